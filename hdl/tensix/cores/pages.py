"""A core's `cb.` instructions, and a compute core's `issue` and `drain`."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib.wiring import In, Out

from waferlab.firmware.tensix.commands import PAGES, Op
from waferlab.firmware.tensix.cores import BUFFERS, COMPUTE_CORES, HANDLE, Core
from waferlab.firmware.tensix.faults import Fault
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.logic import named
from waferlab.hdl.tensix.cores.calls import ANSWER, CALL, refuse
from waferlab.hdl.tensix.counters import CounterPort
from waferlab.hdl.tensix.ports import CommandPort

# The instruction that a core sends through its queue, and the command that it becomes.
_QUEUED = {Core.UNPACK: ("cb_pop", Op.POP), Core.PACK: ("cb_push", Op.PUSH)}


class Pages(Component):
    """Combinational. Only a compute core's has the port `queue`."""

    def __init__(self, core: Core) -> None:
        self._core = core
        members = {"call": In(CALL), "answer": Out(ANSWER), "counters": Out(CounterPort())}
        super().__init__(members | ({"queue": Out(CommandPort())} if core in COMPUTE_CORES else {}))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        call, answer, port = self.call, self.answer, self.counters
        handle, pages = struct(HANDLE)(call.rs1), call.rs2
        fits = named(m, "fits", port.counts.used + pages <= handle.capacity)
        holds = named(m, "holds", pages <= port.counts.filled)
        queued = call[_QUEUED[self._core][0]] if self._core in _QUEUED else Const(0)
        has_room = ~queued | self.queue.ready if self._core in _QUEUED else 1
        m.d.comb += [
            port.buffer.eq(handle.buffer),
            port.push.eq(call.cb_push),
            port.queued.eq(queued),
            port.pages.eq(pages),
            port.pc.eq(call.pc),
        ]
        with m.If(call.cb):
            with m.If(handle.buffer >= BUFFERS):
                m.d.comb += refuse(answer, Fault.BAD_BUFFER, call.rs1)
            with m.Elif(call.cb_push & ~fits):
                m.d.comb += refuse(answer, Fault.NO_ROOM, handle.buffer)
            with m.Elif(call.cb_pop & ~holds):
                m.d.comb += refuse(answer, Fault.NO_DATA, handle.buffer)
            with m.Elif(call.cb_push | call.cb_pop):
                m.d.comb += [port.valid.eq(has_room), answer.waits.eq(~port.ready)]
            with m.Else():
                m.d.comb += [
                    answer.waits.eq(call.cb_reserve & ~fits | call.cb_wait & ~holds),
                    answer.result.eq(call.cb_fits & fits | call.cb_holds & holds),
                ]
        if self._core in COMPUTE_CORES:
            self._add_queue(m, queued)
        else:
            with m.If(call.issue | call.drain):
                m.d.comb += refuse(answer, Fault.WRONG_CORE)
        return m

    def _add_queue(self, m: Module, queued: Value) -> None:
        call, answer, queue = self.call, self.answer, self.queue
        command: Any = Signal(struct(PAGES))
        if self._core in _QUEUED:
            m.d.comb += [
                command.op.eq(_QUEUED[self._core][1]),
                command.buffer.eq(self.counters.buffer),
                command.pages.eq(call.rs2),
            ]
        m.d.comb += [
            queue.valid.eq(call.issue | queued & self.counters.ready),
            queue.command.eq(Mux(queued, command, Cat(call.rs1, call.rs2))),
            queue.pc.eq(call.pc),
            queue.trusted.eq(queued),
        ]
        with m.If(call.issue):
            m.d.comb += answer.waits.eq(~queue.ready)
            with m.If(queue.refusal.cause.any()):
                m.d.comb += refuse(answer, queue.refusal.cause, queue.refusal.detail)
        with m.If(call.drain):
            m.d.comb += answer.waits.eq(~queue.drained)
