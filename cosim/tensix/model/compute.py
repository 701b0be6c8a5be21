"""The compute engine: three queues, and when each may take its oldest command."""

from collections import Counter, deque
from collections.abc import Iterable
from typing import Any

import numpy as np

from waferlab.cosim.riscv.core import Waiting
from waferlab.cosim.tensix.model import tile_math, vector
from waferlab.cosim.tensix.model.buffers import Buffers
from waferlab.cosim.tensix.model.commands import Command, Gate
from waferlab.cosim.tensix.model.jobs import Calculation, Packing, Unpacking
from waferlab.cosim.tensix.model.memory import Ram, Write
from waferlab.cosim.tensix.model.registers import HALF_SLOTS, Dst, DstTile, Holds, SrcRegister
from waferlab.cosim.tensix.model.tiles import ELEMENTS, SRC_BITS
from waferlab.firmware.tensix.arch import Arch
from waferlab.firmware.tensix.commands import FACES, TILE_SIDE, Function, Op, Src
from waferlab.firmware.tensix.cores import COMPUTE_CORES, Core
from waferlab.firmware.tensix.trace import Blocked

_BLOCKED_BY = {Src.A: Blocked.SRC_A, Src.B: Blocked.SRC_B}
_MULTIPLY_ADDS = {Op.MATMUL: TILE_SIDE * ELEMENTS, Op.MULTIPLY: ELEMENTS}  # at any fidelity
_AFTER_EARLIER = (Op.POP, Op.COMMIT, Op.RELEASE, Op.PUSH)


class Compute:
    """A launch starts with a new one. Whoever takes a command must see its job through."""

    def __init__(
        self, arch: Arch, l1: Ram, write: Write, buffers: Buffers, events: Counter[str]
    ) -> None:
        self._events, self._erratum = events, bool(arch.sum_erratum)
        self._depth, self._l1, self._write, self._buffers = arch.queue_depth, l1, write, buffers
        self.gate = Gate(arch.l1_bytes)
        self.queues: dict[Core, deque[Command]] = {core: deque() for core in COMPUTE_CORES}
        self.unpackings: dict[Src, deque[Unpacking]] = {src: deque() for src in Src}
        self.calculations: deque[Calculation] = deque()
        self.packings: deque[Packing] = deque()
        self._src = {src: SrcRegister() for src in Src}
        self._dst = Dst()
        self._program: list[Any] = []
        self._halves = {Core.MATH: 0, Core.PACK: 0}
        self._committed = [False, False]

    def enqueue(self, core: Core, command: Command) -> None:
        if len(self.queues[core]) >= self._depth:
            raise Waiting
        self.queues[core].append(command)
        self.gate.admit(command)
        self._events["commands"] += 1

    def is_working(self, core: Core) -> bool:
        if core is Core.UNPACK:
            return any(self.unpackings.values())
        return bool(self.calculations if core is Core.MATH else self.packings)

    def is_drained(self, core: Core) -> bool:
        return not (self.queues[core] or self.is_working(core))

    def obstacles(self, core: Core) -> list[Blocked]:
        """What the oldest command waits for, apart from earlier commands."""
        command = self.queues[core][0]
        if command.op in (Op.POP, Op.PUSH, Op.DEFINE):
            return []
        if core is Core.UNPACK:
            src = Src(command.fields.src)
            return [] if self._src[src].to_fill.holds is Holds.NOTHING else [_BLOCKED_BY[src]]
        has_half = self._committed[self._half(core, command)] == (core is Core.PACK)
        lacking = [
            s for s in tile_math.needs(command) if self._src[s].in_use.holds is not Holds.TILE
        ]
        return [Blocked.DST] * (not has_half) + [_BLOCKED_BY[src] for src in lacking]

    def can_take(self, core: Core) -> bool:
        queue = self.queues[core]
        if not queue or self.obstacles(core):
            return False
        return not (queue[0].op in _AFTER_EARLIER and self.is_working(core))

    def take(self, core: Core) -> Command:
        command = self.queues[core].popleft()
        fields = command.fields
        match command.op:
            case Op.POP:
                self._buffers.change(fields.buffer, used=-fields.pages)
            case Op.PUSH:
                self._buffers.change(fields.buffer, filled=fields.pages)
            case Op.UNPACK:
                bank = self._src[fields.src].claim()
                self.unpackings[fields.src].append(Unpacking(command, bank, self._l1))
            case Op.GRANT:
                bank = self._src[fields.src].claim()
                bank.tile, bank.holds = np.zeros(ELEMENTS, np.uint32), Holds.TILE
            case Op.ACQUIRE | Op.WAIT:
                pass
            case Op.COMMIT | Op.RELEASE:
                half = self._half(core, command)
                if command.op is Op.RELEASE:
                    self._dst.clear(self.slots_of_half(core, command))
                self._committed[half] = command.op is Op.COMMIT
                self._halves[core] ^= not fields.whole
            case Op.DEFINE:
                self._program.append(fields)
            case Op.PACK:
                tile = self._dst.read(self._tile(core, command))
                self.packings.append(Packing(command, tile, self._l1, self._write))
            case _:
                self._calculate(command)
        return command

    def finish_calculation(self) -> None:
        for bank in self.calculations.popleft().spent:
            bank.holds = Holds.NOTHING

    def slots_of_half(self, core: Core, command: Command) -> slice:
        first = HALF_SLOTS * self._half(core, command)
        return slice(first, first + (HALF_SLOTS << command.fields.whole))

    def _half(self, core: Core, command: Command) -> int:
        return 0 if command.fields.whole else self._halves[core]

    def _tile(self, core: Core, command: Command) -> DstTile:
        return DstTile.named(command.fields.tile, self._half(core, command), command.fields.wide)

    def _calculate(self, command: Command) -> None:
        fields, dst, spent = command.fields, self._dst, []
        slots: Iterable[int] = ()
        if command.op is Op.RUN:
            slots = vector.run(self._program, fields.faces, dst, self._half(Core.MATH, command))
            fused = sum(define.function == Function.FMA for define in self._program)
            self._events["multiply_adds"] += fused * fields.faces.bit_count() * ELEMENTS // FACES
            self._program = []
        elif command.op is Op.MOVE:
            self._src[fields.src].in_use.tile = dst.read(self._tile(Core.MATH, command)) & SRC_BITS
        else:
            tile = self._tile(Core.MATH, command)
            a, b = (self._src[src].in_use.tile for src in Src)
            dst.write(tile, tile_math.result(command, a, b, dst, tile, erratum=self._erratum))
            slots = tile.slots
            self._events["multiply_adds"] += _MULTIPLY_ADDS.get(command.op, 0)
            spent = [self._src[s].spend() for s in tile_math.needs(command) if not s & fields.keep]
        written = {slot: dst.slots[slot].copy() for slot in slots}
        self.calculations.append(Calculation(command, spent, written))
