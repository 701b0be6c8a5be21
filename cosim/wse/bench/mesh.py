"""A `Backend` for use inside a cocotb test."""

from collections.abc import Callable
from typing import Any

import numpy as np
from cocotb.triggers import Timer
from numpy.typing import NDArray

from waferlab.cosim.rtl.backdoor import Backdoor
from waferlab.cosim.rtl.signals import Pin, read_signal
from waferlab.cosim.run.options import Observer
from waferlab.cosim.wse.backend import Bytes, Edge, Status, Until, Words, check_rectangle
from waferlab.cosim.wse.bench.edges import EdgeInputs, EdgeOutputs, set_bits
from waferlab.cosim.wse.lockstep import Lockstep
from waferlab.cosim.wse.model.mesh import Mesh
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import Mask
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import Direction
from waferlab.firmware.wse.repair import Repair
from waferlab.hdl.wse.mesh import MeshManifest

_HALF_CYCLE_PS = 5000


class MeshBench:
    """Drives `dut`, a `Mesh(arch, width, height)`, and checks it against the model.

    It owns the clock, the reset and every other input. Between calls the clock stands still, just
    before the edge that ends a cycle. Reset does not clear memories, so a simulation can have only
    one bench. `observer` sees the trace of each awake PE in each cycle, before lockstep does.
    With a `repair`, `dut` is a breakable `SparedMesh`.
    """

    timed = True

    def __init__(
        self,
        dut: Any,
        arch: Arch,
        width: int,
        height: int,
        *,
        lockstep: bool = True,
        observer: Observer | None = None,
        repair: Repair | None = None,
    ) -> None:
        self._repair, self.in_lockstep = repair, lockstep
        self._dut, self._arch, self._observer = dut, arch, observer
        self._manifest = manifest = MeshManifest(width, height)
        corner = manifest.trace(width - 1, height - 1)
        if not hasattr(dut, corner) or len(dut.awake) != width * height:
            raise InputError(f"the design is not a {width}x{height} Mesh with its trace ports")
        self._lockstep = Lockstep(arch, width, height) if lockstep else None
        self._clk, self._hold = Pin(dut, "clk"), Pin(dut, "hold")
        self._awake, self._busy, self._halted = (
            Pin(dut, name) for name in ("awake", "busy", "halted")
        )
        self._traces = [(pe, Pin(dut, manifest.trace(*pe))) for pe in manifest.pes]
        self._inputs = EdgeInputs(dut, manifest, arch.colors)
        self._outputs = EdgeOutputs(dut, manifest, arch.colors)
        self._backdoors: dict[tuple[int, int], Backdoor] = {}
        self._half_cycle = Timer(_HALF_CYCLE_PS, "ps")
        self._late_ps = 0
        self._started = self._held = False
        self._cycle = self._busy_cycles = 0

    async def send(self, edge: Edge, color: int, words: Words) -> None:
        self._inputs.queue(edge, color, words)

    async def take(self) -> dict[tuple[Edge, int], Words]:
        return self._outputs.take()

    async def hold(self, held: bool) -> None:
        self._held = held

    async def idle(self, cycles: int) -> None:
        await self._settle()
        self._cycle += cycles
        self._busy_cycles += cycles if self._busy.read() and not self._held else 0
        for _ in range(cycles):
            await self._tick()

    async def waiting(self, side: Direction, color: int) -> NDArray[np.int64]:
        return np.array([self._inputs.waiting(edge, color) for edge in self._along(side)], np.int64)

    async def set_backpressure(self, side: Direction, color: int, full: Mask) -> None:
        for edge, on in zip(self._along(side), full.tolist(), strict=True):
            self._outputs.set_backpressure(edge, color, on)

    async def run(self, cycles: int, until: Until) -> Status:
        await self._settle()
        last, received = self._cycle + cycles, 0
        while True:
            awake, busy, fault = self._awake.read(), self._busy.read(), self._halted.read()
            asleep = not awake and self._inputs.settled()
            met = until.met(bool(busy), bool(fault), self._inputs.unsent, received)
            if asleep or met or self._cycle >= last:
                break
            self._check(awake)
            received += self._outputs.clock()
            self._inputs.clock()
            self._busy_cycles += busy and not self._held
            self._cycle += 1
            await self._tick()
        if asleep and self._lockstep:
            self._lockstep.all_asleep(self._cycle, hold=self._held)
        return Status(
            cycle=self._cycle,
            asleep=asleep,
            busy=bool(busy),
            fault=bool(fault),
            unsent=self._inputs.unsent,
            busy_cycles=self._busy_cycles,
            checked=self._lockstep.checked if self._lockstep else 0,
        )

    async def poke(self, x: int, y: int, address: int, data: Bytes) -> None:
        for index, pe, backdoor in await self._backdoors_in(x, y, address, data.shape):
            backdoor.write(address, data[index])
            if self._lockstep:
                self._lockstep.poke(*pe, address, data[index])

    async def peek(self, x: int, y: int, address: int, shape: tuple[int, int, int]) -> Bytes:
        backdoors = await self._backdoors_in(x, y, address, shape)
        data = np.empty(shape, np.uint8)
        for index, pe, backdoor in backdoors:
            data[index] = backdoor.read(address, shape[2])
            if self._lockstep:
                self._lockstep.check_memory(self._cycle, *pe, address, data[index])
        return data

    async def signal(self, path: str) -> int:
        """A signal's value in the current cycle. Those inside a PE need a debug build."""
        await self._start()
        return read_signal(self._dut, path)

    async def on_model(self, action: Callable[[Mesh], Any]) -> Any:
        assert self._lockstep
        return action(self._lockstep.mesh)

    async def _backdoors_in(
        self, x: int, y: int, address: int, shape: tuple[int, ...]
    ) -> list[tuple[tuple[int, int], tuple[int, int], Backdoor]]:
        """For each PE of a rectangle: its (row, column) there, its (x, y), and its backdoor."""
        mesh, (rows, columns, _) = self._manifest, shape
        check_rectangle(self._arch, (mesh.width, mesh.height), x, y, address, shape)
        await self._start()
        pes = {(dy, dx): (x + dx, y + dy) for dy in range(rows) for dx in range(columns)}
        for pe in set(pes.values()) - self._backdoors.keys():
            column = int(self._repair.columns[pe[::-1]]) if self._repair else pe[0]
            banks = (mesh.bank(column, pe[1], bank) for bank in range(self._arch.banks))
            self._backdoors[pe] = Backdoor(self._dut, banks, self._arch.word_bytes)
        return [(index, pe, self._backdoors[pe]) for index, pe in pes.items()]

    def _along(self, side: Direction) -> list[Edge]:
        return sorted(Edge(x, y, side) for x, y, own in self._manifest.edges if own == side)

    def _check(self, awake: int) -> None:
        traces = {pe: pin.read() for pe, pin in map(self._traces.__getitem__, set_bits(awake))}
        if self._observer:
            for (x, y), word in traces.items():
                self._observer(self._cycle, x, y, word)
        if self._lockstep:
            self._lockstep.step(self._cycle, traces)

    async def _start(self) -> None:
        """Reset the mesh if this is the first call, which leaves it in cycle 0."""
        if self._started:
            return
        reset = Pin(self._dut, "rst")
        reset.drive(1)
        self._hold.drive(0)
        if self._repair:
            for name, rows in (("skipped", self._repair.skipped()), ("broken", self._repair.dead)):
                for y, row in enumerate(rows):
                    Pin(self._dut, f"{name}__{y}").drive(
                        sum(1 << int(at) for at in row.nonzero()[0])
                    )
        self._clk.drive(0)
        await Timer(2 * _HALF_CYCLE_PS, "ps")
        if Pin(self._dut, "cycle").read():
            raise InputError("this mesh has run before; give each MeshBench its own simulation")
        self._clk.drive(1)
        await self._half_cycle
        reset.drive(0)
        self._clk.drive(0)
        await self._half_cycle
        self._started = True

    async def _settle(self) -> None:
        """Show the mesh what the host has done since the last run, within the current cycle."""
        await self._start()
        self._hold.drive(int(self._held))
        self._inputs.drive()
        await Timer(1, "ps")
        self._late_ps += 1

    async def _tick(self) -> None:
        self._clk.drive(1)
        if self._late_ps:  # catch up, so that waves keep to 10 ns a cycle
            saved = min(self._late_ps, _HALF_CYCLE_PS - 1)
            self._late_ps -= saved
            await Timer(_HALF_CYCLE_PS - saved, "ps")
        else:
            await self._half_cycle
        self._clk.drive(0)
        self._inputs.drive()
        await self._half_cycle
