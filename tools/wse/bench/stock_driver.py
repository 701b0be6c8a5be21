"""The cocotb test that replays a script. It has the shape of flat_driver.cpp.

No Python runs during the launch: the clock is cocotb's own, in C++, and one trigger ends the wait.
"""

import time
from collections import deque
from pathlib import Path
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import FallingEdge, RisingEdge, with_timeout

from waferlab.firmware.wse.fabric import WEST
from waferlab.hdl.wse.mesh import MeshManifest
from waferlab.tools.wse.bench.script import Outcome, Script

_PERIOD_NS = 10


class _Row:
    """The two links at a row's west end."""

    def __init__(self, dut: Any, mesh: MeshManifest, y: int, color: int) -> None:
        def pins(way: str, *members: str) -> list[Any]:
            return [dut[mesh.link(0, y, WEST, way, member)] for member in members]

        self._valid, self._wavelet, self._pending = pins("in", "valid", "wavelet", "pending")
        self._room1, self._room2 = pins("in", "room1", "room2")
        self._replying, self._reply = pins("out", "valid", "wavelet")
        self._color_bit, self._ready = 1 << color, False
        self.unsent: deque[int] = deque()
        self.replies: list[int] = []

    def serve(self) -> bool:
        """Act for one cycle, and return whether there was anything to send."""
        if self._replying.value:
            self.replies.append(int(self._reply.value))
        pending = bool(self.unsent)
        push = pending and self._ready
        self._pending.value = self._color_bit if pending else 0
        self._valid.value = int(push)
        if push:
            self._wavelet.value = self.unsent.popleft()
        room = self._room2 if push else self._room1
        self._ready = pending and bool(int(room.value) & self._color_bit)
        return pending


@cocotb.test()
async def replay(dut: Any) -> None:
    script = Script.load(Path())
    await with_timeout(_replay(dut, script), script.cycle_limit * _PERIOD_NS, "ns")


async def _replay(dut: Any, script: Script) -> None:
    mesh = MeshManifest(script.width, script.height)
    rows = [_Row(dut, mesh, y, script.color) for y in range(script.height)]
    for edge in mesh.edges:
        for member in ("room1", "room2"):
            dut[mesh.link(*edge, "out", member)].value = (1 << script.colors) - 1
    dut.rst.value = 1
    Clock(dut.clk, _PERIOD_NS, "ns").start(start_high=False)
    await RisingEdge(dut.clk)
    await FallingEdge(dut.clk)
    dut.rst.value = 0

    cycles, seconds = 0, 0.0
    for phase in script.phases:
        dut.hold.value = int(phase.hold)
        if dut.busy.value and not phase.hold:
            first, start = int(dut.cycle.value), time.perf_counter()
            await FallingEdge(dut.busy)
            seconds = time.perf_counter() - start
            await FallingEdge(dut.clk)
            cycles = int(dut.cycle.value) - first
        for row, wavelets in zip(rows, phase.wavelets, strict=True):
            row.unsent.extend(wavelets)
        going = True
        while going:
            sending = sum(row.serve() for row in rows)
            await FallingEdge(dut.clk)
            going = sending > 0 or not dut.asleep.value
    Outcome(cycles, seconds, [row.replies for row in rows]).save(Path())
