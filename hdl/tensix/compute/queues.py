"""The three queues, each of which decides when its oldest command is taken."""

from typing import Any, NamedTuple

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
from waferlab.hdl.tensix.compute.sequencer import JOB
from waferlab.hdl.tensix.ports import CommandPort, PagesPort


def _members() -> dict[str, Member]:
    """`working` says that the queue's units are. It changes no state unless it is `moving`."""
    return {
        "port": In(CommandPort()),
        "stopped": In(1),
        "working": In(1),
        "moving": Out(1),
        "trace": Out(struct(QUEUE)),
    }


class _Head(NamedTuple):
    """The oldest command is `offered` unless it is `blocked`, and then taken if it `may_go`."""

    command: Value
    blocked: Signal
    offered: Signal
    may_go: Signal


def _hold(m: Module, queue: Any, depth: int) -> tuple[_Head, Value]:
    """Also gives whether a command enters. The caller drives `blocked`, `may_go` and `refusal`."""
    port, head, trace = queue.port, queue.port.head, queue.trace
    entry = Cat(port.command, port.pc)
    m.submodules.commands = fifo = SyncFIFO(width=len(entry), depth=depth)
    enters = named(m, "enters", port.valid & port.ready & (port.refusal.cause == 0))
    blocked, may_go = Signal(Blocked), Signal()
    offered = named(m, "offered", fifo.r_rdy & ~queue.stopped & (blocked == Blocked.NO))
    taken = named(m, "taken", offered & may_go)
    m.d.comb += [
        fifo.w_en.eq(enters),
        fifo.w_data.eq(entry),
        fifo.r_en.eq(taken),
        port.ready.eq(fifo.w_rdy),
        port.drained.eq(~fifo.r_rdy & ~queue.working),
        head.valid.eq(fifo.r_rdy),
        Cat(head.command, head.pc).eq(fifo.r_data),
        head.blocked.eq(Mux(fifo.r_rdy, blocked, Blocked.NO)),
        queue.moving.eq(enters | taken),
        trace.taken.valid.eq(taken),
        trace.taken.command.eq(head.command),
        trace.taken.pc.eq(head.pc),
        trace.blocked.eq(head.blocked),
        trace.working.eq(queue.working),
    ]
    return _Head(head.command, blocked, offered, may_go), enters


def _offer_pages(m: Module, port: Any, head: Value, when: Value) -> None:
    command = read_as(PAGES, head)
    m.d.comb += [port.valid.eq(when), port.buffer.eq(command.buffer), port.pages.eq(command.pages)]


def _first_of(sources: Value) -> Value:
    return Mux(sources[0], Blocked.SRC_A, Mux(sources[1], Blocked.SRC_B, Blocked.NO))


class UnpackQueue(Component):
    """Its two-bit ports have a bit for each of SrcA and SrcB."""

    def __init__(self, arch: Arch) -> None:
        members = {"has_room": In(2), "reading": In(2), "starts": Out(2), "pop": Out(PagesPort())}
        self._arch = arch
        super().__init__(_members() | members)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        (head, blocked, offered, may_go), _ = _hold(m, self, self._arch.queue_depth)
        check_unpack(m, self._arch, self.port)
        command = read_as(UNPACK, head)
        pops = named(m, "pops", command.op == Op.POP)
        src = named(m, "src", Mux(pops, 0, command.src))
        is_free = named(m, "is_free", self.reading & Mux(pops, Src.A | Src.B, src) == 0)
        _offer_pages(m, self.pop, head, offered & pops & is_free)
        m.d.comb += [
            blocked.eq(_first_of(src & ~self.has_room)),
            self.starts.eq(Mux(offered & is_free, src, 0)),
            may_go.eq(is_free & (~pops | self.pop.ready)),
        ]
        return m


class MathQueue(Component):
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
        self._arch = arch
        super().__init__(_members() | members)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        (head, blocked, offered, may_go), enters = _hold(m, self, self._arch.queue_depth)
        check_math(m, self.port, enters)
        command, job = read_as(MATH, head), self.job
        op, half = command.op, named(m, "own_half", self.half & ~command.whole)
        needs = Signal(2)
        with m.Switch(op):
            with m.Case(Op.MATMUL, Op.ADD, Op.SUBTRACT, Op.MULTIPLY):
                m.d.comb += needs.eq(Src.A | Src.B)
            with m.Case(Op.COPY, Op.MOVE):
                m.d.comb += needs.eq(command.src)
            with m.Case(Op.MAX):
                m.d.comb += needs.eq(Src.A)
        with m.Switch(op):
            with m.Case(Op.ACQUIRE):
                m.d.comb += may_go.eq(1)
            with m.Case(Op.DEFINE):
                m.d.comb += may_go.eq(~self.vector_active)
            with m.Case(Op.COMMIT, Op.RUN):
                m.d.comb += may_go.eq(~self.working)
            with m.Default():
                m.d.comb += may_go.eq(self.matrix_ready & ~self.vector_active)

        goes = named(m, "goes", offered & may_go)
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
        return m


class PackQueue(Component):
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
        self._arch = arch
        super().__init__(_members() | members)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        (head, blocked, offered, may_go), _ = _hold(m, self, self._arch.queue_depth)
        check_pack(m, self._arch, self.port)
        command, next_half = read_as(PACK, head), Signal()
        op, half = command.op, named(m, "own_half", next_half & ~command.whole)
        pushes, goes = named(m, "pushes", op == Op.PUSH), named(m, "goes", offered & ~self.working)
        _offer_pages(m, self.push, head, goes & pushes)
        m.d.comb += [
            blocked.eq(Mux(pushes | self.committed.bit_select(half, 1), Blocked.NO, Blocked.DST)),
            may_go.eq((op == Op.WAIT) | ~self.working & (~pushes | self.push.ready)),
            self.starts.eq(goes & (op == Op.PACK)),
            self.place.eq(locate(m, "located", command.tile, command, next_half)),
            self.releases.eq(one_hot(half, 2, goes & (op == Op.RELEASE))),
            self.clears.eq(self.releases | Mux(command.whole, self.releases << 1, 0)),
        ]
        with m.If(self.releases.any() & ~command.whole):
            m.d.sync += next_half.eq(~next_half)
        return m
