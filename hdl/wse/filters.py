"""The filters between the ramp and the input queues."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.registers import FILTER_SETTINGS, Filter
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.logic import any_of, named, one_hot, select
from waferlab.hdl.wse.ports import RegisterPort, Wavelet

# One filter's registers, named as their ports.
REGISTERS: dict[str, Any] = {
    "filter": struct(FILTER_SETTINGS),
    "filter_count": 16,
    "filter_limit": 16,
    "filter_max": 16,
    "filter_reload": 16,
}

# What a wavelet does to the filter that counts it. `over`: its count is then above its maximum.
_STEP = data.StructLayout({"count": 16, "zero": 1, "over": 1, "reloads": 1, "ends": 1})


def _is_counter(settings: Any) -> Any:
    return (settings.kind == Filter.COUNTER) | (settings.kind == Filter.SPARSE_COUNTER)


def _is_on_for(settings: Any, color: Value) -> Any:
    return (settings.kind != Filter.OFF) & (settings.color == color)


class Filters(Component):
    """`keep` judges a `valid` wavelet within the cycle. A write wins over its effect on a register.

    `closed` comes from registers. It marks the colors whose acting filter is a counter above its
    maximum, so that their next wavelet needs no room. At most one port writes in a cycle.

    Only one filter acts at a time, so all share the arithmetic.
    """

    def __init__(self, arch: Arch) -> None:
        super().__init__(
            dict.fromkeys(REGISTERS, In(RegisterPort()))
            | {
                "valid": In(1),
                "wavelet": In(Wavelet),
                "keep": Out(1),
                "closed": Out(arch.program_colors),
            }
        )
        self._numbers = range(arch.filters)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.d.comb += self.keep.eq(1)
        if not self._numbers:
            return m
        self._registers: dict[str, list[Any]] = {
            name: [Signal(shape, name=f"{name}{number}") for number in self._numbers]
            for name, shape in REGISTERS.items()
        }
        self._over = Signal(len(self._numbers), name="over")  # each count is above its maximum
        self._first = Signal.like(self._over, name="first")  # it is the first on for its color
        self._closing = Signal.like(self._over, name="closing")  # it is that, and a counter
        self._stepping = Signal.like(self._over, name="stepping")  # it counts this wavelet
        self._step: Any = Signal(_STEP, name="step")
        ports = {name: getattr(self, name) for name in REGISTERS}
        for name, port in ports.items():
            m.d.comb += port.read_data.eq(select(port.index, self._registers[name]))
        shut = zip(self._registers["filter"], self._closing & self._over, strict=True)
        m.d.comb += self.closed.eq(any_of(one_hot(f.color, len(self.closed), on) for f, on in shut))

        with m.If(self.valid):
            self._act(m)
        with m.If(self._stepping.any() | any_of(port.write for port in ports.values())):
            self._update(m)
        return m

    def _act(self, m: Module) -> None:
        """Let the first filter that is on for the wavelet's color judge and count it."""
        wavelet, step, registers = self.wavelet, self._step, self._registers
        its_color = Cat(each.color == wavelet.color for each in registers["filter"])
        acting = named(m, "acting", self._first & its_color)

        def read(name: str) -> Signal:
            words = (Mux(acting[n], word, 0) for n, word in enumerate(registers[name]))
            return named(m, f"acting_{name}", any_of(words))

        flags = REGISTERS["filter"](read("filter"))

        def count_is(name: str) -> Signal:
            """Each filter compares for itself, since `acting` comes late."""
            pairs = zip(registers["filter_count"], registers[name], strict=True)
            return named(m, f"at_{name}", (acting & Cat(a == b for a, b in pairs)).any())

        count, limit, highest = map(read, ("filter_count", "filter_limit", "filter_max"))
        over = named(m, "acting_over", (self._over & acting).any())
        wraps = (acting & Cat(each.all() for each in registers["filter_count"])).any()
        at_max, at_limit = count_is("filter_max"), count_is("filter_limit")

        with m.If(flags.kind == Filter.RANGE):
            index = wavelet.payload[16:]
            m.d.comb += self.keep.eq(wavelet.control | ~((index < limit) | (highest < index)))
        with m.Elif(flags.kind != Filter.OFF):
            counted = Mux(wavelet.control, flags.count_control, flags.count_data)
            expires = at_limit & (flags.kind == Filter.SPARSE_COUNTER)
            m.d.comb += [
                self.keep.eq(Mux(flags.only_control, wavelet.control & at_max, ~over)),
                self._stepping.eq(Mux(counted, acting, 0)),
                step.count.eq(Mux(at_limit, 0, count + 1)),
                step.zero.eq(at_limit | wraps),
                step.over.eq((over | at_max) & ~step.zero),
                step.reloads.eq(expires & flags.reload),
                step.ends.eq(expires & ~flags.reload),
            ]

    def _update(self, m: Module) -> None:
        step, registers = self._step, self._registers
        limits, reloads = registers["filter_limit"], registers["filter_reload"]
        written = {}
        for name in REGISTERS:
            port = getattr(self, name)
            chosen = Cat(port.write & (port.index == number) for number in self._numbers)
            written[name] = named(m, f"{name}_written", chosen)

        settings: list[Any] = []  # as they will be, since `closed` must not lag
        for number, old in enumerate(registers["filter"]):
            settings.append(Signal(REGISTERS["filter"], name=f"filter{number}_next"))
            m.d.comb += settings[number].eq(old)
            with m.If(self._stepping[number]):
                m.d.sync += registers["filter_count"][number].eq(step.count)
                with m.If(step.reloads):
                    m.d.comb += settings[number].reload.eq(0)
                    m.d.sync += limits[number].eq(reloads[number])
                with m.If(step.ends):
                    m.d.comb += settings[number].kind.eq(Filter.OFF)
            with m.If(written["filter"][number]):
                m.d.comb += settings[number].eq(self.filter.write_data)
            m.d.sync += old.eq(settings[number])
            for name in list(REGISTERS)[1:]:
                with m.If(written[name][number]):
                    m.d.sync += registers[name][number].eq(getattr(self, name).write_data)

        over = self._next_over(m, written["filter_count"], written["filter_max"])
        m.d.sync += self._over.eq(over)
        for number, each in enumerate(settings):
            shadowed = any_of(_is_on_for(other, each.color) for other in settings[:number])
            m.d.sync += [
                self._first[number].eq((each.kind != Filter.OFF) & ~shadowed),
                self._closing[number].eq(_is_counter(each) & ~shadowed),
            ]

    def _next_over(self, m: Module, count_written: Signal, max_written: Signal) -> Signal:
        """Only a write needs a comparison, and that does not wait for the wavelet."""
        new_count, new_max = self.filter_count, self.filter_max
        old_max = select(new_count.index, self._registers["filter_max"])
        old_count = named(m, "old_count", select(new_max.index, self._registers["filter_count"]))
        above_old = named(m, "above_old_max", new_count.write_data > old_max)
        above_new = named(m, "above_new_max", old_count > new_max.write_data)
        at_new = named(m, "at_new_max", old_count == new_max.write_data)

        over = Signal.like(self._over, name="over_next")
        for number, stepping in enumerate(self._stepping):
            with m.If(count_written[number]):
                m.d.comb += over[number].eq(above_old)
            with m.Elif(max_written[number]):
                stepped = (above_new | at_new) & ~self._step.zero
                m.d.comb += over[number].eq(Mux(stepping, stepped, above_new))
            with m.Else():
                m.d.comb += over[number].eq(Mux(stepping, self._step.over, self._over[number]))
        return over
