"""The registers that tell the time."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib.wiring import In

from waferlab.firmware.wse.registers import CYCLE, TIMESTAMP, Register
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import named
from waferlab.hdl.wse.ports import CYCLE_BITS, RegisterPort
from waferlab.hdl.wse.register_bus import show, stored


class Clock(Component):
    """`now` is an input and the stopwatch keeps only its origin, so time passes in sleep.

    `reads` says that the register at `address` is being read.
    """

    def __init__(self, *, stopwatch: bool = True) -> None:
        self._has_stopwatch = stopwatch
        ports = dict.fromkeys(("cycle", "timestamp", "timer_control"), In(RegisterPort()))
        super().__init__({"now": In(CYCLE_BITS), "reads": In(1), "address": In(16), **ports})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        counts: list[tuple[Register, Any, Value]] = [(CYCLE, self.cycle, self.now)]
        if self._has_stopwatch:
            counts.append((TIMESTAMP, self.timestamp, self._stopwatch(m)))
        latched = Signal(CYCLE_BITS - 16)
        for register, port, count in counts:
            show(m, port, Cat(count[:16], latched))
            with m.If(self.reads & (self.address == register.address)):
                m.d.sync += latched.eq(count[16:])
        return m

    def _stopwatch(self, m: Module) -> Value:
        control = stored(m, self.timer_control, "control", 3)
        running = named(m, "running", control.any())
        mark = Signal(CYCLE_BITS)  # the origin while it runs, and its reading while it stands
        flipped = named(m, "flipped", (self.now - mark)[:CYCLE_BITS])
        elapsed = named(m, "elapsed", Mux(running, flipped, mark))
        will_run = self.timer_control.write_data[: len(control)].any()
        with m.If(self.timer_control.write & (will_run != running)):
            m.d.sync += mark.eq(flipped)
        with m.If(self.timestamp.write & (self.timestamp.index == 0)):
            m.d.sync += mark.eq(Mux(running, self.now, 0))
        return elapsed
