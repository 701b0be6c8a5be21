"""A row of routers, and a bench with a driver or monitor on every port that is left open."""

import dataclasses
import json
import os

import cocotb
from amaranth import Module
from amaranth.lib import wiring
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge

from waferlab.cosim.rtl import run_cocotb
from waferlab.cosim.wse.bench.drivers import LinkDriver, LinkMonitor, RampDriver, RampMonitor
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import (
    CONTROL_PAYLOAD,
    EAST,
    NO_DIRECTION,
    POSITION,
    RAMP,
    ROUTE,
    SWITCH,
    SWITCH_AT_RESET,
    WEST,
    Direction,
    route_word,
)
from waferlab.hdl.lib.block import Block
from waferlab.hdl.lib.component import Component
from waferlab.hdl.wse.router import Router
from waferlab.hdl.wse.router.router import REGISTER_PORTS as ALL_PORTS

REGISTER_PORTS = ("routes", "switches", "switch_tx", "torn_down")
REGISTER_PINS = ("write", "index", "write_data")


def is_open(length, x, way):
    return not 0 <= x + way.step[0] < length or way not in (WEST, EAST)


class Chain(Component):
    """Router x's ports are `r{x}`, but for the links that join it to its neighbours."""

    def __init__(self, arch, length):
        whole = Router(arch)
        self.block = Block("router", whole.signature, lambda: whole)
        self.length = length
        members = {}
        for x in range(length):
            joined = tuple(way.name.lower() for way in Direction if not is_open(length, x, way))
            outer = {n: m for n, m in whole.signature.members.items() if not n.startswith(joined)}
            members[f"r{x}"] = wiring.Out(wiring.Signature(outer))
        super().__init__(members)

    def elaborate(self, platform):
        m = Module()
        routers = [self.block.copy() for _ in range(self.length)]
        for x, router in enumerate(routers):
            m.submodules[f"router{x}"] = router
            outer = getattr(self, f"r{x}")
            for path, member, pin in outer.signature.flatten(outer):
                inner = router
                for name in path:
                    inner = inner[name] if isinstance(name, int) else getattr(inner, name)
                m.d.comb += inner.eq(pin) if member.flow == wiring.In else pin.eq(inner)
            if x:
                wiring.connect(m, routers[x - 1].east_out, router.west_in)
                wiring.connect(m, router.west_out, routers[x - 1].east_in)
        return m


def run_on_chain(design, module, arch, length, **options):
    shape = dataclasses.asdict(arch)
    return run_cocotb(design, module, env={"CHAIN": json.dumps([shape, length])}, **options)


class Bench:
    """`source` and `sink` are indexed by (x, direction). Methods return at a rising edge."""

    def __init__(self, dut, seed):
        shape, self.length = json.loads(os.environ["CHAIN"])
        self.dut, self.arch = dut, Arch(**shape)
        self.source, self.sink = {}, {}
        self.ways = [way for way in Direction if is_open(self.length, 0, way)]  # of router 0
        for x in range(self.length):
            for name in ("edges", "stream_out", "x", "y"):
                self.pin(x, name).value = 0
            for port in ALL_PORTS:
                for name in REGISTER_PINS:
                    self.pin(x, f"{port}__{name}").value = 0
            for way in Direction:
                if is_open(self.length, x, way):
                    driver = RampDriver if way is RAMP else LinkDriver
                    monitor = RampMonitor if way is RAMP else LinkMonitor
                    port = f"r{x}__{way.name.lower()}"
                    self.source[x, way] = driver(dut, f"{port}_in", seed=seed)
                    self.sink[x, way] = monitor(dut, f"{port}_out", seed=seed)

    @classmethod
    async def start(cls, dut, seed=0):
        dut.rst.value = 1
        cocotb.start_soon(Clock(dut.clk, 10, "ns").start())
        await RisingEdge(dut.clk)
        bench = cls(dut, seed)
        await ClockCycles(dut.clk, 2)
        dut.rst.value = 0
        await bench.sleep()
        return bench

    def pin(self, x, name):
        return self.dut[f"r{x}__{name}"]

    async def wait(self, cycles):
        for _ in range(cycles):
            await RisingEdge(self.dut.clk)

    def begin_write(self, x, index, word, port):
        self.pin(x, f"{port}__index").value = index
        self.pin(x, f"{port}__write_data").value = word
        self.pin(x, f"{port}__write").value = 1

    async def write(self, x, index, word, port="routes"):
        self.begin_write(x, index, word, port)
        await self.wait(1)
        self.pin(x, f"{port}__write").value = 0

    async def read(self, x, index, port="routes"):
        self.pin(x, f"{port}__index").value = index
        await self.wait(1)
        return int(self.pin(x, f"{port}__read_data").value)

    async def route(self, x, color, rx, tx, **flags):
        await self.write(x, color, route_word(rx, tx) | ROUTE.pack(**flags))

    async def switch(self, x, color, *positions, **fields):
        """A position is a transmit direction, or what `receiving` gives."""
        given = dict(zip(SWITCH.fields, [*positions, *[NO_DIRECTION] * 3][:3], strict=False))
        await self.write(x, color, SWITCH.pack(**given, **fields), "switches")

    async def position(self, x, color):
        return SWITCH.unpack(await self.read(x, color, "switches")).position

    async def route_eastwards(self, color, first=WEST, last=EAST):
        for x in range(self.length):
            rx, tx = first if x == 0 else WEST, last if x == self.length - 1 else EAST
            await self.route(x, color, [rx], [tx])

    async def sleep(self, limit=2000):
        """Until every router has slept for two cycles, since a driver takes one to answer."""
        quiet = 0
        for _ in range(limit):
            await self.wait(1)
            asleep = all(self.pin(x, "asleep").value for x in range(self.length))
            quiet = quiet + 1 if asleep else 0
            if quiet == 2:
                return
        raise AssertionError(f"still awake after {limit} cycles")

    def lost(self, x):
        return int(self.pin(x, "lost_color").value) if self.pin(x, "lost").value else None

    async def finish(self):
        """Check that nothing is left anywhere: a wavelet without a route would show as lost."""
        await self.sleep()
        assert [source.unsent for source in self.source.values()] == [0] * len(self.source)
        assert not any(sink.overruns for sink in self.sink.values())
        for color in range(self.arch.colors):
            for x in range(self.length):
                await self.write(x, color, 0)
                await self.write(x, color, SWITCH_AT_RESET, "switches")
        await self.sleep()
        assert [self.lost(x) for x in range(self.length)] == [None] * self.length


def receiving(way):
    return POSITION.pack(direction=way, input=1)


def commands(*opcodes, **fields):
    """A control wavelet's payload."""
    return CONTROL_PAYLOAD.pack(**{f"op{slot}": op for slot, op in enumerate(opcodes)}, **fields)


def consecutive(first, count, step=1):
    return list(range(first, first + count * step, step))
