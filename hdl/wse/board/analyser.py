"""A logic analyser for a mesh, as `firmware/wse/analyser.py` lays it out."""

from typing import Any

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.errors import InputError
from waferlab.firmware.wse.analyser import (
    COLLECTED,
    FIRST_ROW_COLUMN,
    MOST_ROWS,
    ROW_BITS,
    STATE,
    Plan,
    words_in,
)
from waferlab.firmware.wse.bridge import COUNT_BITS, MOST_SENT, Order
from waferlab.firmware.wse.trace import PROBE
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.logic import named
from waferlab.hdl.wse.board.columns import ColumnReader, column
from waferlab.hdl.wse.board.conditions import Conditions


class AnalyserPort(wiring.Signature):
    """As the bridge sees it. `order` lasts while a request's words go by, and the reply's come."""

    def __init__(self) -> None:
        super().__init__(
            {
                "order": Out(Order),
                "valid": Out(1),
                "number": Out(ROW_BITS),
                "word": Out(32),
                "answers": In(1),
                "answer": In(32),
                # These two are a cycle late, as the analyser's own taps are.
                "cycle": Out(COUNT_BITS),
                "collected": Out(32),
            }
        )


class Analyser(Component):
    """Stores a row for each cycle that the settings want, in a ring. Every input is registered.

    `reset` is the mesh's. It starts a capture afresh that has yet to trigger, and ends any other.
    """

    def __init__(self, plan: Plan) -> None:
        if words_in(plan.settings) > MOST_SENT:
            raise InputError(f"the analyser cannot watch {len(plan.pes):,} PEs: use --no-analyser")
        self._plan = plan
        super().__init__(
            {
                "port": In(AnalyserPort()),
                "probes": In(struct(PROBE)).array(plan.height, plan.width),
                **dict.fromkeys(("busy", "hold", "reset"), In(1)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        plan, port = self._plan, self.port
        m.submodules.conditions = conditions = Conditions(plan)
        row: Any = Signal(struct(plan.row))
        state: Any = Signal(struct(STATE))
        told = Signal(32 * words_in(plan.settings))
        is_told = named(m, "is_told", port.valid & (port.order == Order.ARM))
        with m.If(is_told):
            m.d.sync += told.eq(Cat(told[32:], port.word))
        m.d.comb += [conditions.settings.eq(told), conditions.row.eq(row)]
        self._tap(m, row)
        ends = self._count_launches(m, row)
        self._capture(m, state, row, conditions, conditions.wanted | row.begins | ends)

        m.submodules.reader = reader = ColumnReader(FIRST_ROW_COLUMN + words_in(plan.row))
        address, state_nibble = reader.address, Signal(4)
        m.d.sync += state_nibble.eq(Value.cast(state).word_select(address[:3], 4))
        bits = Cat(row, Const(0, 32))
        nibbles = [
            state_nibble,
            column(m, "settings", port.word, row=port.number, write=is_told, address=address),
            *(
                column(
                    m,
                    f"column_{at}",
                    bits[32 * at : 32 * at + 32],
                    row=state.next_row,
                    write=state.armed,
                    address=address,
                )
                for at in range(words_in(plan.row))
            ),
        ]
        m.d.comb += [
            Cat(reader.nibbles).eq(Cat(nibbles)),
            reader.start.eq(port.valid & (port.order == Order.READ)),
            reader.asked.eq(port.word),
            port.answers.eq(reader.valid),
            port.answer.eq(reader.word),
        ]
        return m

    def _tap(self, m: Module, row: Any) -> None:
        for name, (((x, y), event), part) in self._plan.taps.items():
            tap = Signal(self._plan.row.widths[name], name=name, reset_less=True)
            m.d.sync += tap.eq(self.probes[y][x][event][part])
            m.d.comb += row[name].eq(tap)
        m.d.comb += [row[COLLECTED].eq(self.port.collected), row.cycle.eq(self.port.cycle)]

    def _count_launches(self, m: Module, row: Any) -> Any:
        """A launch runs from when `hold` lets it until no PE is busy. Returns whether one ends."""
        busy, held, ran = Signal(), Signal(), Signal()
        launches, launched_at = Signal.like(row.launches), Signal.like(row.launched_at)
        m.d.sync += [busy.eq(self.busy), held.eq(self.hold), ran.eq(row.running)]
        with m.If(self.reset):
            m.d.sync += [busy.eq(0), ran.eq(0), launches.eq(0)]
        with m.Elif(row.begins):
            m.d.sync += launches.eq(launches + 1)
        with m.If(row.begins):
            m.d.sync += launched_at.eq(row.cycle)
        m.d.comb += [
            row.running.eq(busy & (ran | ~held)),
            row.begins.eq(busy & ~held & ~ran),
            row.launches.eq(launches),
            row.launched_at.eq(launched_at),
        ]
        return ran & ~busy

    def _capture(self, m: Module, state: Any, row: Any, conditions: Any, wanted: Any) -> None:
        """Every cycle is written to the next row, so only its number depends on what is wanted."""
        settings, order = conditions.settings, self.port.order
        is_due, has_begun, was_arming = Signal(), Signal(), Signal()
        left = Signal(ROW_BITS)  # of the rows that are kept for after the trigger
        begins = named(m, "begins", row.begins & is_due)
        looks = ~state.triggered & (~settings.waits | has_begun | begins)
        is_full = state.triggered & state.filled & ~left.any()
        m.d.comb += row.trigger.eq(looks & (conditions.matches | settings.on_launch & begins))
        m.d.sync += [is_due.eq(row.launches >= settings.skipped), was_arming.eq(order == Order.ARM)]

        with m.If(state.armed & ~self.reset & (wanted | row.trigger)):
            with m.If(is_full):
                m.d.sync += state.overflowed.eq(1)
            with m.Else():
                m.d.sync += [
                    state.next_row.eq(state.next_row + 1),
                    state.filled.eq(state.filled | (state.next_row == MOST_ROWS - 1)),
                    state.wrapped.eq(state.filled),
                    state.triggered.eq(state.triggered | row.trigger),
                    has_begun.eq(has_begun | begins),
                ]
                with m.If((state.triggered | row.trigger) & left.any()):
                    m.d.sync += left.eq(left - 1)
        with m.If((order == Order.STOP) | self.reset & state.triggered):
            m.d.sync += state.armed.eq(0)
        with m.If(was_arming | self.reset & state.armed & ~state.triggered):
            m.d.sync += [state.eq(STATE.pack(used=1, armed=1)), has_begun.eq(0)]
            m.d.sync += left.eq(settings.after)
