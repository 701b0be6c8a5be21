"""Core groups without their cores. Coroutines stand in for those, and yield once a cycle."""

import copy
from collections import defaultdict
from dataclasses import replace
from functools import cache

import numpy as np

from tests.support.compiled import Compiled
from waferlab.firmware.sunway.arch import SMALL
from waferlab.firmware.sunway.cores import CPE_REQUESTS, Mode
from waferlab.firmware.sunway.faults import Fault
from waferlab.firmware.sunway.memory_map import LDM_BASE
from waferlab.firmware.sunway.trace import Access
from waferlab.hdl.sunway.memory.buses import PEERS, peer_of
from waferlab.hdl.sunway.memory.cache import Cache
from waferlab.hdl.sunway.memory.controller import Controller
from waferlab.hdl.sunway.memory.local import Local
from waferlab.hdl.sunway.ports import FAULT, REFUSAL, SITE

ARCH = replace(SMALL, rows=2, dma_depth=4, ldm_bytes=1 << 14, cache_bytes=1024)
REPLY = LDM_BASE + ARCH.ldm_bytes - 12
_REQUESTS = [each.name for each in CPE_REQUESTS]


class Refused(Exception):
    """Its arguments are the cause, the detail and the other pc."""


class Memory:
    def __init__(self):
        self.words = defaultdict(lambda: bytearray(32))

    def read(self, address, size):
        return bytes(self.words[at // 32][at % 32] for at in range(address, address + size))

    def write(self, address, data):
        for at, byte in enumerate(data, address):
            self.words[at // 32][at % 32] = byte


@cache
def _compiled(kind):
    component = kind(ARCH)
    return component, Compiled(component)


class Part:
    """One copy of a component, with a memory behind one of its ports."""

    def __init__(self, kind, memory, **site):
        self.ports, shared = _compiled(kind)
        self.pins = copy.copy(shared)
        self.pins.reset()
        self.pins[self.ports.site] = SITE.const(site).as_bits()
        self.memory, self._sram = Memory(), getattr(self.ports, memory)

    def tick(self):
        pins, sram, word = self.pins, self._sram, b"rubbish!" * 4
        if pins[sram.enable]:
            found, mask = self.memory.words[pins[sram.row]], pins[sram.write]
            if not mask:
                word = bytes(found)
            for at, byte in enumerate(pins[sram.write_data].to_bytes(32, "little")):
                found[at] = byte if mask >> at & 1 else found[at]
        asleep, before = pins[self.ports.asleep], pins.state()
        pins.tick()
        assert not asleep or np.array_equal(before, pins.state()), "it changed in its sleep"
        pins[sram.read_data] = int.from_bytes(word, "little")
        return asleep


class Side(Part):
    """A `Local` or a `Cache`, as its core sees it."""

    disturbances = 0

    def tick(self):
        self.disturbances += self.pins[self.ports.disturbed]
        return super().tick()

    def _offer(self, port, **values):
        for name, value in {**values, "valid": 1}.items():
            self.pins[getattr(port, name)] = value
        while True:
            refusal, is_taken = REFUSAL.from_bits(self.pins[port.refusal]), self.pins[port.ready]
            yield
            if is_taken or refusal.cause:
                break
        self.pins[port.valid] = 0
        if refusal.cause:
            assert not is_taken
            raise Refused(Fault(refusal.cause), refusal.detail, refusal.other_pc)

    def _access(self, kind, address, size, data=0, atomic=0):
        port, at = self.ports.data, address % 32
        mask = (1 << size) - 1 << at
        yield from self._offer(
            port, kind=kind, address=address, bytes=mask, data=data, atomic=atomic
        )
        if kind == Access.STORE:
            return None
        while not self.pins[port.answered]:
            yield
        return self.pins[port.answer] >> 8 * at & (1 << 8 * size) - 1

    def load(self, address, size=4):
        return self._access(Access.LOAD, address, size)

    def store(self, address, value, size=4):
        return self._access(Access.STORE, address, size, value << 8 * (address % 32))

    def atomic(self, atomic, address, size, operand, expected=0):
        return self._access(Access.ATOMIC, address, size, operand | expected << 64, atomic)

    def fence(self):
        while not self.pins[self.ports.data.settled]:
            yield


class Cpe(Side):
    late_fault = None

    def tick(self):
        if fault := self.pins[self.ports.late_fault]:
            fault = FAULT.from_bits(fault)
            self.late_fault = Fault(fault.cause), fault.detail, fault.pc
        return super().tick()

    def start(
        self, name, memory, ldm, size, *, block=0, gap=0, mode=Mode.PE, rows=0, reply=REPLY, pc=0
    ):
        for request, rs1, rs2 in (
            ("size", size, reply),
            ("blocks", block, gap),
            ("mode", mode, rows),
            (name, memory, ldm),
        ):
            index = _REQUESTS.index(f"dma.{request}")
            yield from self._offer(self.ports.request, index=index, rs1=rs1, rs2=rs2, pc=pc)

    def drain(self):
        while not self.pins[self.ports.drained]:
            yield


class Group:
    def __init__(self, width, height, **site):
        site |= {"columns": width, "rows": height}
        self.controller = Part(Controller, "dram", **site)
        self.dram = self.controller.memory
        self.mpe = Side(Cache, "lines", **site)
        self.rows = [
            [Cpe(Local, "ldm", id=y * width + x, row=y, column=x, **site) for x in range(width)]
            for y in range(height)
        ]
        self.cpes = [cpe for row in self.rows for cpe in row]

    def wire(self):
        hub, mpe = self.controller, self.mpe
        hub.pins[hub.ports.mpe.request] = mpe.pins[mpe.ports.link.request]
        for bus, row in zip(hub.ports.rows, self.rows, strict=False):
            up = 0
            for cpe in row:
                up |= cpe.pins[cpe.ports.bus.up]
            hub.pins[bus.up] = up
        mpe.pins[mpe.ports.link.response] = hub.pins[hub.ports.mpe.response]
        for bus, row in zip(hub.ports.rows, self.rows, strict=False):
            for cpe in row:
                cpe.pins[cpe.ports.bus.down] = hub.pins[bus.down]


class Bench:
    def __init__(self, width=1, height=1, groups=1):
        self.groups = [Group(width, height, group=at, groups=groups) for at in range(groups)]
        self._parts = [p for g in self.groups for p in (g.controller, g.mpe, *g.cpes)]
        self.cycle = 0

    def run(self, *cores, limit=20_000):
        """Until the coroutines have ended and everything sleeps. Returns their results."""
        results, running = [None] * len(cores), dict(enumerate(cores))
        for _ in range(limit):
            self._wire()
            for at, core in list(running.items()):
                try:
                    next(core)
                except StopIteration as end:
                    results[at] = end.value
                    del running[at]
            self.cycle += 1
            if all([part.tick() for part in self._parts]) and not running:  # noqa: C419
                return results
        raise AssertionError("it never ends")

    def _wire(self):
        for number, group in enumerate(self.groups):
            group.wire()
            hub = group.controller
            for at in range(PEERS):
                if (other := peer_of(number, at)) < len(self.groups):
                    link = hub.ports.peers[at]
                    hub.pins[link.received] = self.groups[other].controller.pins[link.sent]
