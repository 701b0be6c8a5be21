"""A core in a tile of Python: memories, queues and a host."""

import re
from collections import deque
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from tests.support.compiled import Compiled
from waferlab.firmware.riscv.assembler import assemble
from waferlab.firmware.riscv.isa import InstructionSet
from waferlab.firmware.riscv.rv32 import RV32IM
from waferlab.firmware.sunway import trace
from waferlab.firmware.sunway.arch import SW26010
from waferlab.firmware.sunway.cores import ISA, Atomic, File, Role
from waferlab.firmware.sunway.faults import Fault
from waferlab.firmware.sunway.memory_map import CODE_BASE, LDM_BASE, MAIN_BASE, WORD_BYTES
from waferlab.firmware.sunway.trace import Access, Wait
from waferlab.hdl.sunway.core.core import Core
from waferlab.hdl.sunway.ports import REFUSAL, RESUME, SITE

DIRECT_CYCLES = 9
PLACE = {"id": 6, "row": 1, "column": 2, "rows": 3, "columns": 4, "group": 1, "groups": 2}


def _written(each):
    """The assembler has aliases only for RV32, and knows no `(rs1)` without an offset."""
    narrow = RV32IM.decode(each.match)
    if narrow and narrow.mask == each.mask:
        return narrow
    return replace(each, syntax=each.syntax.replace(" (rs1)", " rs1").removesuffix(", v0"))


_WRITTEN = InstructionSet(map(_written, ISA))


@cache
def _compiled(arch, role):
    core = Core(arch, role)
    return core, Compiled(core)


class Retired(NamedTuple):
    cycle: int
    pc: int
    name: str


class Bench:
    """Starts the source with a0 at the LDM and a1 at main memory. A ; ends a line too.

    The LDM's byte n is n modulo 256 at first. Main memory takes DIRECT_CYCLES.
    """

    def __init__(self, source, *, arch=SW26010, role=Role.CPE, at=CODE_BASE):
        self.core, self.sim = core, sim = _compiled(arch, role)
        sim.reset()
        source = re.sub(r", \((\w+)\)", r", \1", source.replace(";", "\n"))
        self.image = assemble(source, _WRITTEN)
        self.memory = dict(enumerate(self.image.data, at))
        self.memory |= {LDM_BASE + n: n % 256 for n in range(1024)}
        self._valid = range(LDM_BASE, LDM_BASE + arch.ldm_bytes), range(CODE_BASE, 2 * MAIN_BASE)
        self.files = {file: [0] * 32 for file in File}
        self.x, self.f, self.v = self.files.values()
        self.x[10:12] = LDM_BASE, MAIN_BASE
        self.cycle, self.retired, self.accesses, self.requests = 0, [], [], []
        self.received, self.sent, self.room = (deque(), deque()), ([], []), [True, True]
        self.fault, self._answer, self._settles = None, None, 0
        sim[core.site] = SITE.const(PLACE).as_bits()
        sim[core.drained] = sim[core.request.ready] = 1
        self.pulse(core.start, trace.START.pack(valid=1, pc=at, a0=LDM_BASE, a1=MAIN_BASE))

    def run(self, limit=2000):
        """Until it sleeps with no answer to come."""
        for _ in range(limit):
            if self.tick() and not self._answer and self.cycle > self._settles:
                return self
        raise AssertionError("the core never sleeps")

    def pulse(self, port, value=1):
        self.sim[port] = value
        self.tick()
        self.sim[port] = 0
        return self

    def resume(self, a0):
        return self.pulse(self.core.resume, RESUME.const({"valid": 1, "a0": a0}).as_bits()).run()

    def cycles(self, name=None):
        """In which instructions retired, or those of one name, from the first of all."""
        first = self.retired[0].cycle
        return [each.cycle - first for each in self.retired if name in (None, each.name)]

    def load(self, address, size):
        return int.from_bytes(bytes(self.memory.get(address + n, 0) for n in range(size)), "little")

    def store(self, address, size, value):
        self.memory |= enumerate((value % (1 << 8 * size)).to_bytes(size, "little"), address)

    def tick(self):
        """Whether the core was asleep, which is checked."""
        core, sim = self.core, self.sim
        due = self._answer and self._answer[0] == self.cycle
        sim[core.data.answered], sim[core.data.answer] = bool(due), self._answer[1] if due else -1
        self._answer = None if due else self._answer
        sim[core.data.settled] = self.cycle >= self._settles
        sim[core.cycle] = self.cycle
        for port, queue, room in zip(core.messages, self.received, self.room, strict=True):
            sim[port.room], sim[port.waiting] = room, bool(queue)
            sim[port.oldest] = queue[0] if queue else -1
        self._serve_data()
        self._observe()
        fetched = sim[core.fetch.valid] and sim[core.fetch.ready]
        word = self.load(sim[core.fetch.address] & -WORD_BYTES, WORD_BYTES) if fetched else -1
        asleep, before = sim[core.asleep], sim.state()
        sim.tick()
        assert not asleep or (before == sim.state()).all(), "it changes while it is asleep"
        sim[core.fetch.word] = word
        self.cycle += 1
        return asleep

    def _serve_data(self):
        sim, port = self.sim, self.core.data
        sim[port.ready], sim[port.refusal], sim[self.core.fetch.ready] = 1, 0, 1
        if not sim[port.valid]:
            return
        address, kind, chosen, data = (
            sim[each] for each in (port.address, port.kind, port.bytes, port.data)
        )
        base = address & -WORD_BYTES
        assert chosen & -chosen == 1 << address - base
        if not any(address in each for each in self._valid):
            refusal = REFUSAL.const({"cause": Fault.BAD_ADDRESS, "detail": address})
            sim[port.ready], sim[port.refusal] = 0, refusal.as_bits()
            return
        self.accesses.append((address, chosen.bit_count()))
        sim[self.core.fetch.ready] = not CODE_BASE <= address < MAIN_BASE
        done = self.cycle + (DIRECT_CYCLES if address >= MAIN_BASE else 1)
        if kind == Access.STORE:
            self._settles = done
            for n in (n for n in range(WORD_BYTES) if chosen >> n & 1):
                self.store(base + n, 1, data >> 8 * n)
            return
        self._answer = done, self.load(base, WORD_BYTES)
        if kind == Access.ATOMIC:
            self._apply(Atomic(sim[port.atomic]), address, chosen.bit_count(), data)

    def _apply(self, atomic, address, size, data):
        old, given, expected = self.load(address, size), data, data >> 64
        if atomic is Atomic.ADD:
            self.store(address, size, old + given)
        elif atomic is Atomic.SWAP or old == expected % (1 << 8 * size):
            self.store(address, size, given)

    def _observe(self):
        core, sim = self.core, self.sim
        seen = trace.CORE.unpack(sim[core.trace])
        self.wait = Wait(seen.wait)
        for each in map(trace.RETIRE.unpack, (seen.first, seen.second)):
            if each.valid:
                self.retired.append(Retired(self.cycle, each.pc, ISA.decode(each.instruction).name))
        for name, layout in trace.CORE.fields.items():
            if name.endswith("_write") and (write := layout.unpack(getattr(seen, name))).valid:
                self.files[getattr(write, "file", File.INTEGER)][write.register] = write.value
        if (fault := trace.FAULT.unpack(seen.fault)).valid:
            self.fault = Fault(fault.cause), fault.pc, fault.detail
        request = core.request
        if sim[request.valid] and sim[request.ready]:
            self.requests.append((sim[request.index], sim[request.rs1], sim[request.rs2]))
        for port, received, sent in zip(core.messages, self.received, self.sent, strict=True):
            if sim[port.take]:
                received.popleft()
            if sim[port.put]:
                sent.append((sim[port.target], sim[port.sent]))
