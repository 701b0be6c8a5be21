"""The event counters."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.registers import Event
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import any_of, named
from waferlab.hdl.wse.ports import RegisterPort
from waferlab.hdl.wse.register_bus import show

COUNT_BITS = 32


class EventCounters(Component):
    """Adds `amounts[event]` to its count a cycle later, since most come late in their cycle."""

    def __init__(self) -> None:
        super().__init__(
            {
                "amounts": In(6).array(len(Event)),
                "cycle": In(COUNT_BITS),
                "registers": In(RegisterPort()),
                "asleep": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        counts, changes = [], []
        for event, amount in zip(Event, self.amounts, strict=True):
            counter = self._stopwatch if event is Event.STALLED_CYCLES else self._adder
            count, changing = counter(m, event.name.lower(), amount)
            counts.append(count)
            changes.append(changing)
        show(m, self.registers, Cat(counts))
        m.d.comb += self.asleep.eq(~any_of(changes))
        return m

    def _adder(self, m: Module, name: str, amount: Signal) -> tuple[Any, Any]:
        count, due = Signal(COUNT_BITS, name=name), Signal.like(amount, name=f"{name}_due")
        m.d.sync += [due.eq(amount), count.eq(count + due)]
        return count, due.any()

    def _stopwatch(self, m: Module, name: str, amount: Signal) -> tuple[Any, Any]:
        """A stalled tile is asleep, so this count must grow while no state changes.

        While it runs, `mark` is the cycle at which the count would have been 0; otherwise it is
        the count. One subtraction turns either into the other.
        """
        mark, running = Signal(COUNT_BITS, name=f"{name}_mark"), Signal(name=f"{name}_running")
        since = named(m, f"{name}_since", (self.cycle - mark)[:COUNT_BITS])
        toggles = amount[0] != running
        with m.If(toggles):
            m.d.sync += [mark.eq(since), running.eq(amount[0])]
        return Mux(running, since, mark), toggles
