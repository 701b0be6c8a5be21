"""The three queues, each of which decides when its oldest command is taken."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Member, Out

from waferlab.firmware.tensix.arch import Arch
from waferlab.firmware.tensix.commands import PACK, PAGES, UNPACK, Op, Src
from waferlab.firmware.tensix.trace import QUEUE, Blocked
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.logic import named, one_hot
from waferlab.hdl.tensix.compute.checks import check_math, check_pack, check_unpack
from waferlab.hdl.tensix.compute.decode import MATH, read_as
from waferlab.hdl.tensix.compute.dst import PLACE, locate
from waferlab.hdl.tensix.compute.matrix import JOB
from waferlab.hdl.tensix.ports import CommandPort, PagesPort


class _Queue(Component):
    """`port.head` has the oldest command. Nothing in the queue changes unless it is `moving`."""

    def __init__(self, arch: Arch, members: dict[str, Member]) -> None:
        self._arch = arch
        super().__init__(
            {
                "port": In(CommandPort()),
                "stopped": In(1),
                "working": In(1),  # its units are
                "moving": Out(1),
                "trace": Out(struct(QUEUE)),
                **members,
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        port, head, trace = self.port, self.port.head, self.trace
        entry = Cat(port.command, port.pc)
        m.submodules.commands = fifo = SyncFIFO(width=len(entry), depth=self._arch.queue_depth)
        enters = named(m, "enters", port.valid & port.ready & (port.refusal.cause == 0))
        self._check(m, enters)

        blocked = Signal(Blocked)
        offered = named(m, "offered", fifo.r_rdy & ~self.stopped & (blocked == Blocked.NO))
        taken = named(m, "taken", offered & self._decide(m, head.command, blocked, offered))
        m.d.comb += [
            fifo.w_en.eq(enters),
            fifo.w_data.eq(entry),
            fifo.r_en.eq(taken),
            port.ready.eq(fifo.w_rdy),
            port.drained.eq(~fifo.r_rdy & ~self.working),
            head.valid.eq(fifo.r_rdy),
            Cat(head.command, head.pc).eq(fifo.r_data),
            head.blocked.eq(Mux(fifo.r_rdy, blocked, Blocked.NO)),
            self.moving.eq(enters | taken),
            trace.taken.valid.eq(taken),
            trace.taken.command.eq(head.command),
            trace.taken.pc.eq(head.pc),
            trace.blocked.eq(head.blocked),
            trace.working.eq(self.working),
        ]
        return m

    def _check(self, m: Module, enters: Value) -> None:
        """Drives the port's `refusal`."""
        raise NotImplementedError

    def _decide(self, m: Module, head: Value, blocked: Signal, offered: Value) -> Value:
        """Drives `blocked`. Gives whether the oldest command goes if it is `offered`."""
        raise NotImplementedError


def _offer_pages(m: Module, port: Any, head: Value, when: Value) -> None:
    command = read_as(PAGES, head)
    m.d.comb += [port.valid.eq(when), port.buffer.eq(command.buffer), port.pages.eq(command.pages)]


def _first_of(sources: Value) -> Value:
    return Mux(sources[0], Blocked.SRC_A, Mux(sources[1], Blocked.SRC_B, Blocked.NO))


class UnpackQueue(_Queue):
    """Its two-bit ports have a bit for each of SrcA and SrcB."""

    def __init__(self, arch: Arch) -> None:
        members = {"has_room": In(2), "reading": In(2), "starts": Out(2), "pop": Out(PagesPort())}
        super().__init__(arch, members)

    def _check(self, m: Module, enters: Value) -> None:
        check_unpack(m, self._arch, self.port)

    def _decide(self, m: Module, head: Value, blocked: Signal, offered: Value) -> Value:
        command = read_as(UNPACK, head)
        pops = named(m, "pops", command.op == Op.POP)
        src = named(m, "src", Mux(pops, 0, command.src))
        is_free = named(m, "is_free", self.reading & Mux(pops, Src.A | Src.B, src) == 0)
        _offer_pages(m, self.pop, head, offered & pops & is_free)
        m.d.comb += [
            blocked.eq(_first_of(src & ~self.has_room)),
            self.starts.eq(Mux(offered & is_free, src, 0)),
        ]
        return is_free & (~pops | self.pop.ready)


class MathQueue(_Queue):
    """`committed` and `commits` have a bit for each half of Dst, and the others for each Src."""

    def __init__(self, arch: Arch) -> None:
        members = {
            "has_tile": In(2),
            "banks": In(2),
            "leaves": Out(2),
            "committed": In(2),
            "commits": Out(2),
            "half": Out(1),
            "matrix_ready": In(1),
            "matrix_starts": Out(1),
            "job": Out(JOB),
            "vector_active": In(1),
            "defines": Out(1),
            "runs": Out(1),
        }
        super().__init__(arch, members)

    def _check(self, m: Module, enters: Value) -> None:
        check_math(m, self.port, enters)

    def _decide(self, m: Module, head: Value, blocked: Signal, offered: Value) -> Value:
        command, job = read_as(MATH, head), self.job
        op, half = command.op, named(m, "own_half", self.half & ~command.whole)
        needs, is_free = Signal(2), Signal()
        with m.Switch(op):
            with m.Case(Op.MATMUL, Op.ADD, Op.SUBTRACT, Op.MULTIPLY):
                m.d.comb += needs.eq(Src.A | Src.B)
            with m.Case(Op.COPY, Op.MOVE):
                m.d.comb += needs.eq(command.src)
            with m.Case(Op.MAX):
                m.d.comb += needs.eq(Src.A)
        with m.Switch(op):
            with m.Case(Op.ACQUIRE):
                m.d.comb += is_free.eq(1)
            with m.Case(Op.DEFINE):
                m.d.comb += is_free.eq(~self.vector_active)
            with m.Case(Op.COMMIT, Op.RUN):
                m.d.comb += is_free.eq(~self.working)
            with m.Default():
                m.d.comb += is_free.eq(self.matrix_ready & ~self.vector_active)

        goes = named(m, "goes", offered & is_free)
        lacks_dst = self.committed.bit_select(half, 1) & (op != Op.DEFINE)
        m.d.comb += [
            blocked.eq(Mux(lacks_dst, Blocked.DST, _first_of(needs & ~self.has_tile))),
            job.command.eq(command),
            job.place.eq(locate(m, "place", command.tile, command, self.half)),
            job.banks.eq(self.banks),
            job.frees.eq(Mux(op == Op.MOVE, 0, needs & ~command.keep)),
            self.matrix_starts.eq(goes & needs.any()),
            self.leaves.eq(Mux(goes, job.frees, 0)),
            self.commits.eq(one_hot(half, 2, goes & (op == Op.COMMIT))),
            self.defines.eq(goes & (op == Op.DEFINE)),
            self.runs.eq(goes & (op == Op.RUN)),
        ]
        with m.If(self.commits.any() & ~command.whole):
            m.d.sync += self.half.eq(~self.half)
        return is_free


class PackQueue(_Queue):
    """Its two-bit ports have a bit for each half of Dst."""

    def __init__(self, arch: Arch) -> None:
        members = {
            "committed": In(2),
            "releases": Out(2),
            "clears": Out(2),
            "starts": Out(1),
            "place": Out(PLACE),
            "push": Out(PagesPort()),
        }
        super().__init__(arch, members)

    def _check(self, m: Module, enters: Value) -> None:
        check_pack(m, self._arch, self.port)

    def _decide(self, m: Module, head: Value, blocked: Signal, offered: Value) -> Value:
        command, next_half = read_as(PACK, head), Signal()
        op, half = command.op, named(m, "own_half", next_half & ~command.whole)
        pushes, goes = named(m, "pushes", op == Op.PUSH), named(m, "goes", offered & ~self.working)
        _offer_pages(m, self.push, head, goes & pushes)
        m.d.comb += [
            blocked.eq(Mux(pushes | self.committed.bit_select(half, 1), Blocked.NO, Blocked.DST)),
            self.starts.eq(goes & (op == Op.PACK)),
            self.place.eq(locate(m, "located", command.tile, command, next_half)),
            self.releases.eq(one_hot(half, 2, goes & (op == Op.RELEASE))),
            self.clears.eq(self.releases | Mux(command.whole, self.releases << 1, 0)),
        ]
        with m.If(self.releases.any() & ~command.whole):
            m.d.sync += next_half.eq(~next_half)
        return (op == Op.WAIT) | ~self.working & (~pushes | self.push.ready)
