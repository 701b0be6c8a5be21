"""The compute engine's units, joined up."""

from typing import Any

from amaranth import Cat, Module, Mux, ResetInserter, Signal, Value
from amaranth.hdl import Assert
from amaranth.lib.wiring import In, Out, connect, flipped

from waferlab.firmware.tensix.arch import Arch
from waferlab.firmware.tensix.commands import FACE_SIDE
from waferlab.firmware.tensix.trace import compute_layout
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.logic import any_of, named
from waferlab.hdl.tensix.compute.dst import Dst, dst_lanes
from waferlab.hdl.tensix.compute.matrix import MatrixUnit
from waferlab.hdl.tensix.compute.packer import Packer
from waferlab.hdl.tensix.compute.queues import MathQueue, PackQueue, UnpackQueue
from waferlab.hdl.tensix.compute.rows import elements
from waferlab.hdl.tensix.compute.source import Source
from waferlab.hdl.tensix.compute.tiles import ACCESS_WORDS
from waferlab.hdl.tensix.compute.unpacker import Unpacker
from waferlab.hdl.tensix.compute.vector import VectorUnit
from waferlab.hdl.tensix.ports import CommandPort, L1Port, PagesPort


class Compute(Component):
    """`queues` are those of unpack, math and pack. A command can be taken a cycle after it enters.

    `reset` starts a launch. Under `halt` the queues take nothing, and the units finish their work.
    `multiply_adds` counts a product once, however many phases it takes.
    """

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        super().__init__(
            {
                "reset": In(1),
                "halt": In(1),
                "queues": In(CommandPort()).array(3),
                "unpacker_a": Out(L1Port(ACCESS_WORDS)),
                "unpacker_b": Out(L1Port(ACCESS_WORDS)),
                "packer": Out(L1Port(ACCESS_WORDS, writes=True)),
                "pop": Out(PagesPort()),
                "push": Out(PagesPort()),
                "multiply_adds": Out(16),
                "asleep": Out(1),
                "trace": Out(struct(compute_layout(arch))),
            }
        )

    def elaborate(self, platform: Any) -> Any:
        m, arch = Module(), self._arch
        m.submodules.dst = dst = Dst(arch)
        m.submodules.matrix = matrix = MatrixUnit(arch)
        sources = [
            Source(lanes=lanes, moved_rows=arch.matrix_rows)
            for lanes in (FACE_SIDE, dst_lanes(arch))
        ]
        m.submodules.src_a, m.submodules.src_b = sources
        unpack = self._unpack(m, sources, matrix.moving)
        math = self._math(m, sources, matrix, dst)
        pack = self._pack(m, dst)

        committed = Signal(2)
        m.d.comb += [math.committed.eq(committed), pack.committed.eq(committed)]
        m.d.sync += [
            committed.eq(committed & ~pack.releases | math.commits),
            Assert(math.commits & committed == 0, "a half of Dst is committed twice"),
            Assert(pack.releases & ~committed == 0, "a half of Dst is released before its commit"),
        ]
        queues: dict[str, Component] = {"unpack": unpack, "math": math, "pack": pack}
        for port, (name, queue) in zip(self.queues, queues.items(), strict=True):
            m.submodules[f"{name}_queue"] = queue
            connect(m, flipped(port), queue.port)
            m.d.comb += [queue.stopped.eq(self.halt | self.reset), self.trace[name].eq(queue.trace)]
        busy = any_of(queue.moving | queue.working for queue in queues.values())
        m.d.comb += self.asleep.eq(~(busy | self.reset))
        self._trace_l1(m)
        self._trace_dst(m, dst)
        return ResetInserter(self.reset)(m)

    def _unpack(self, m: Module, sources: list[Source], moving: Value) -> UnpackQueue:
        queue, units = UnpackQueue(self._arch), [Unpacker(), Unpacker()]
        m.submodules.unpacker_a, m.submodules.unpacker_b = units
        ports = self.unpacker_a, self.unpacker_b
        for index, (unit, source, port) in enumerate(zip(units, sources, ports, strict=True)):
            connect(m, unit.l1, flipped(port))
            connect(m, unit.fill, source.fill)
            m.d.comb += [
                unit.start.eq(queue.starts[index]),
                unit.command.eq(queue.port.head.command),
                unit.blocked.eq(moving[index]),
                source.reserves.eq(unit.start),
                source.filled.eq(unit.filled),
            ]
        connect(m, queue.pop, flipped(self.pop))
        m.d.comb += [
            queue.has_room.eq(Cat(source.has_room for source in sources)),
            queue.reading.eq(Cat(unit.active for unit in units)),
            queue.working.eq(any_of(unit.active | unit.fill.valid for unit in units)),
        ]
        self._share_words(m, *units)
        return queue

    def _share_words(self, m: Module, a: Unpacker, b: Unpacker) -> None:
        """When the two want more than `unpack_words`, they take turns and save up the rest."""
        saved, is_turn_of_b = Signal(range(ACCESS_WORDS)), Signal()
        allowance = named(m, "allowance", saved + self._arch.unpack_words)
        enough = named(m, "enough", a.wants + b.wants <= allowance)
        m.d.comb += [a.allowed.eq(enough | ~is_turn_of_b), b.allowed.eq(enough | is_turn_of_b)]
        with m.If(a.wants.any() & b.wants.any()):
            spent = [Mux(unit.l1.valid & unit.l1.ready, unit.wants, 0) for unit in (a, b)]
            left = named(m, "left", (allowance - spent[0] - spent[1])[: len(allowance)])
            m.d.sync += saved.eq(Mux(left < ACCESS_WORDS, left, ACCESS_WORDS - 1))
            with m.If(spent[0].any() != spent[1].any()):
                m.d.sync += is_turn_of_b.eq(spent[0].any())

    def _math(self, m: Module, sources: list[Source], matrix: MatrixUnit, dst: Dst) -> MathQueue:
        queue = MathQueue(self._arch)
        m.submodules.vector = vector = VectorUnit(self._arch)
        for index, read in enumerate((matrix.src_a, matrix.src_b)):
            source = sources[index]
            connect(m, read, source.read)
            connect(m, matrix.moves[index], source.move)
            m.d.comb += [
                source.leaves.eq(queue.leaves[index]),
                source.frees.eq(matrix.frees[index]),
            ]
        connect(m, matrix.dst, dst.matrix)
        connect(m, matrix.write, dst.matrix_write)
        connect(m, vector.dst, dst.vector)
        connect(m, vector.write, dst.vector_write)
        m.d.comb += [
            queue.has_tile.eq(Cat(source.has_tile for source in sources)),
            queue.banks.eq(Cat(source.bank for source in sources)),
            queue.matrix_ready.eq(matrix.ready),
            queue.vector_active.eq(vector.active),
            queue.working.eq(matrix.active | vector.active),
            matrix.start.eq(queue.matrix_starts),
            matrix.job.eq(queue.job),
            vector.define.eq(queue.defines),
            vector.run.eq(queue.runs),
            vector.command.eq(queue.port.head.command),
            vector.half.eq(queue.half),
            self.multiply_adds.eq(matrix.multiply_adds | vector.multiply_adds),
            self.trace.finished.eq(matrix.finished | vector.finished),
        ]
        m.d.sync += Assert(~(matrix.active & vector.active), "both math units are at work")
        return queue

    def _pack(self, m: Module, dst: Dst) -> PackQueue:
        queue = PackQueue(self._arch)
        m.submodules.packer = packer = Packer(self._arch)
        connect(m, packer.l1, flipped(self.packer))
        connect(m, packer.dst, dst.packer)
        connect(m, queue.push, flipped(self.push))
        m.d.comb += [
            packer.start.eq(queue.starts),
            packer.command.eq(queue.port.head.command),
            packer.place.eq(queue.place),
            queue.working.eq(packer.active),
            dst.clear.eq(queue.clears),
        ]
        return queue

    def _trace_l1(self, m: Module) -> None:
        trace = self.trace
        for name in ("unpacker_a", "unpacker_b", "packer"):
            port, access = getattr(self, name), trace[name]
            m.d.comb += [
                access.valid.eq(port.valid & port.ready),
                access.word.eq(port.word),
                access.count.eq(port.count),
            ]
        m.d.comb += trace.packer.write.eq(self.packer.write)
        m.d.comb += trace.packer.data.eq(self.packer.write_data)

    def _trace_dst(self, m: Module, dst: Dst) -> None:
        trace = self.trace.dst
        for write in (dst.matrix_write, dst.vector_write):
            with m.If(write.valid):
                m.d.comb += [
                    trace.valid.eq(1),
                    trace.slot.eq(write.place.slot),
                    trace.wide.eq(write.place.wide),
                    trace.row.eq(write.row),
                    trace.count.eq(len(write.data)),
                    trace.data.eq(Cat(Cat(elements(row)) for row in write.data)),
                ]
