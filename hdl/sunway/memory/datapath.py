"""What the controller does with a command."""

from itertools import pairwise
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out

from waferlab.firmware.sunway import trace
from waferlab.firmware.sunway.arch import MAX_SIDE, Arch
from waferlab.firmware.sunway.memory_map import WORD_BYTES
from waferlab.firmware.sunway.trace import WORD_BITS, Access, Agent
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.delays import LateQueue
from waferlab.hdl.lib.logic import named, one_hot
from waferlab.hdl.lib.sram import SramPort
from waferlab.hdl.sunway.memory.atomics import apply_atomic
from waferlab.hdl.sunway.memory.buses import GIVE, LANES, RESPONSE, Give
from waferlab.hdl.sunway.memory.commands import COMMAND, DRAM_STAGE, GIVING_STAGE, OFFER

_LANE_BITS = WORD_BITS // LANES


def _realigned(m: Module, name: str, command: Any, word: Value, is_read: Value) -> Value:
    """The word for a DMA's destination. `word` is from its source, if that `is_read`."""
    for bit, turns in enumerate(command.rotation):
        word = named(m, f"{name}{bit}", Mux(turns, word.rotate_left(_LANE_BITS << bit), word))
    before = Signal(WORD_BITS, name=f"{name}_before")
    with m.If(is_read & command.rotation.any()):
        m.d.sync += before.eq(word)
    return Cat(
        Mux(is_held, before.word_select(at, _LANE_BITS), word.word_select(at, _LANE_BITS))
        for at, is_held in enumerate(command.held)
    )


class Datapath(Component):
    """Commands wait out the DRAM's latency, and then go through a pipeline that never stalls.

    `ripe` is the command in stage 0, whose `answer` from a CPE comes in the DRAM's stage. What is
    read, and news of what is written, leave two cycles after the access, and so in its order.
    """

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        super().__init__(
            {
                "i": In(stream.Signature(OFFER, always_ready=True)),
                "ripe": Out(COMMAND),
                "answer": In(WORD_BITS),
                "dram": Out(SramPort(rows=arch.memory_bytes // WORD_BYTES, word_bytes=WORD_BYTES)),
                "give": Out(GIVE),
                "given": Out(MAX_SIDE).array(arch.rows),
                "disturbed": Out(arch.rows),
                "response": Out(RESPONSE),  # but for its `credit`
                "trace": Out(struct(trace.CONTROLLER)),
                "asleep": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, latency, offer = Module(), self._arch.dram_latency, self.i.payload
        m.submodules.late = late = LateQueue(COMMAND.size, depth=latency + 1, latency=latency)
        carried: Any = SyncFIFO(width=WORD_BITS, depth=latency + DRAM_STAGE + 1)
        m.submodules.carried = carried
        stages: list[Any] = [self.ripe]
        stages += [Signal(COMMAND, name=f"stage{at + 1}") for at in range(GIVING_STAGE)]
        used = Signal(GIVING_STAGE + 1)  # the later stages, and the outputs
        is_moving = named(m, "is_moving", late.o.valid | used.any())
        data = Signal(WORD_BITS)
        m.d.comb += [
            late.i.valid.eq(self.i.valid),
            late.i.payload.eq(offer.command),
            late.o.ready.eq(1),
            self.ripe.eq(late.o.payload),
            carried.w_en.eq(self.i.valid & offer.command.carries),
            carried.w_data.eq(offer.data),
            carried.r_en.eq(stages[DRAM_STAGE].carries),
            data.eq(Mux(carried.r_en, carried.r_data, 0)),
            self.asleep.eq(late.asleep & ~is_moving),
        ]
        operands = Signal(128)  # of an atomic or a fault, in the last stage
        with m.If(carried.r_en):
            m.d.sync += operands.eq(data)
        writes = self._access(m, stages[DRAM_STAGE], data, stages[GIVING_STAGE], operands)
        with m.If(is_moving):
            m.d.sync += used.eq(Cat(late.o.valid, used))
            m.d.sync += [later.eq(each) for each, later in pairwise(stages)]
            self._give(m, stages[GIVING_STAGE], operands)
            self._tell(m, stages[GIVING_STAGE], writes)
        return m

    def _access(self, m: Module, command: Any, data: Value, last: Any, operands: Value) -> Value:
        """Drives the DRAM. Returns whether the `last` stage's command has written to it."""
        dram, traced, writes = self.dram, self.trace.dram, Signal()

        def use(whose: Any) -> None:
            m.d.comb += [dram.enable.eq(1), dram.row.eq(whose.word), traced.bytes.eq(whose.bytes)]
            m.d.comb += [traced.agent.eq(whose.agent), traced.number.eq(whose.number)]

        put = _realigned(m, "put", command, self.answer, command.asks)
        with m.If(command.bytes.any()):
            use(command)
            with m.If(command.kind == Access.STORE):
                m.d.comb += dram.write.eq(command.bytes)
                m.d.comb += dram.write_data.eq(Mux(command.carries, data, put))
        m.d.comb += writes.eq((last.kind == Access.STORE) & last.bytes.any())
        with m.If(last.kind == Access.ATOMIC):
            succeeds, word = apply_atomic(m, last.atomic, last.bytes, dram.read_data, operands)
            with m.If(succeeds):
                use(last)
                m.d.comb += [writes.eq(1), dram.write.eq(last.bytes), dram.write_data.eq(word)]
        m.d.comb += [
            traced.valid.eq(dram.enable),
            traced.writes.eq(dram.write.any()),
            traced.word.eq(dram.row),
            traced.data.eq(dram.write_data),
        ]
        return writes

    def _give(self, m: Module, command: Any, operands: Value) -> None:
        give, word = self.give, self.dram.read_data
        is_get = (command.agent == Agent.DMA) & (command.kind == Access.LOAD)
        got = _realigned(m, "got", command, word, is_get & command.bytes.any())
        m.d.sync += [give.eq(0), Cat(self.given).eq(0)]
        with m.If(command.give.any()):
            m.d.sync += [
                give.kind.eq(command.give),
                give.word.eq(command.ldm_word),
                give.lanes.eq(command.lanes),
                give.asker.eq(command.number),
            ]
            with m.If(command.give == Give.WORD):
                m.d.sync += give.data.eq(got)
            with m.If((command.give == Give.ANSWER) & (command.kind != Access.STORE)):
                m.d.sync += give.data.eq(word)
            with m.If(command.give == Give.BAD_MEMORY):
                m.d.sync += give.data.eq(operands)
            is_broadcast = (command.give == Give.WORD) & command.rows.any()
            column = named(m, "column", one_hot(command.column, MAX_SIDE, ~is_broadcast))
            for row, given in enumerate(self.given):
                m.d.sync += given.eq(Mux(command.rows[row], -1, Mux(command.row == row, column, 0)))

    def _tell(self, m: Module, command: Any, writes: Value) -> None:
        """Tells the cache, and the rows that may have parked on a direct load."""
        response, is_mpe = self.response, command.agent == Agent.MPE
        fills = named(m, "fills", command.agent == Agent.FILL)
        answers = named(m, "answers", is_mpe & (command.kind == Access.ATOMIC))
        stored = named(m, "stored", is_mpe & (command.kind == Access.STORE))
        drops = named(m, "drops", writes & ~stored)
        m.d.sync += [
            response.data.eq(Mux(fills | answers, self.dram.read_data, 0)),
            response.word.eq(Mux(fills | drops, command.word, 0)),
            response.fills.eq(fills),
            response.drops.eq(drops),
            response.answers.eq(answers),
            response.stored.eq(stored),
        ]
        watching = Signal.like(self.disturbed)
        m.d.sync += self.disturbed.eq(Mux(writes, watching, 0))
        with m.If(writes):
            m.d.sync += watching.eq(0)
        with m.If((command.agent == Agent.DIRECT) & (command.kind == Access.LOAD)):
            m.d.sync += watching.eq(watching | one_hot(command.row, len(watching)))
