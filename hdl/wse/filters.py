"""The filters between the ramp and the input queues."""

from typing import Any

from amaranth import Module, Mux, Signal, Value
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


def _counts(settings: Any) -> Any:
    return (settings.kind == Filter.COUNTER) | (settings.kind == Filter.SPARSE_COUNTER)


class _Filter:
    """The registers `now`, and `then`, which is what they will be after a cycle with a change."""

    def __init__(self, number: int) -> None:
        self.now: dict[str, Any]
        self.then: dict[str, Any]
        self.now, self.then = (
            {
                name: Signal(shape, name=f"{name}{number}{suffix}")
                for name, shape in REGISTERS.items()
            }
            for suffix in ("", "_next")
        )
        self.over = Signal(name=f"over{number}")  # the count is above the maximum

    def keeps(self, wavelet: Any) -> Value:
        settings, count, limit, highest, _ = self.now.values()
        index = wavelet.payload[16:]
        in_range = wavelet.control | (index >= limit) & (index <= highest)
        in_turn = Mux(settings.only_control, wavelet.control & (count == highest), ~self.over)
        return Mux(settings.kind == Filter.RANGE, in_range, in_turn)

    def count(self, m: Module, wavelet: Any) -> None:
        settings, count, limit, _, reload = self.now.values()
        next_settings, next_count, next_limit, _, _ = self.then.values()
        counted = Mux(wavelet.control, settings.count_control, settings.count_data)
        with m.If(_counts(settings) & counted):
            m.d.comb += next_count.eq(Mux(count == limit, 0, count + 1))
            with m.If((count == limit) & (settings.kind == Filter.SPARSE_COUNTER)):
                with m.If(settings.reload):
                    m.d.comb += [next_settings.reload.eq(0), next_limit.eq(reload)]
                with m.Else():
                    m.d.comb += next_settings.kind.eq(Filter.OFF)


class Filters(Component):
    """`keep` judges a `valid` wavelet within the cycle. A write wins over its effect on a register.

    `closed` is a register. It marks the colors whose acting filter is a counter above its maximum,
    so that their next wavelet needs no room.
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
        self._arch = arch

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.d.comb += self.keep.eq(1)
        filters = [_Filter(number) for number in range(self._arch.filters)]
        if not filters:
            return m
        ports = {name: getattr(self, name) for name in REGISTERS}
        for name, port in ports.items():
            m.d.comb += port.read_data.eq(select(port.index, [each.now[name] for each in filters]))
        m.d.comb += [each.then[name].eq(each.now[name]) for each in filters for name in ports]

        acted = self._act(m, filters)
        for name, port in ports.items():
            with m.If(port.write), m.Switch(port.index):
                for number, each in enumerate(filters):
                    with m.Case(number):
                        m.d.comb += each.then[name].eq(port.write_data)
        with m.If(acted | any_of(port.write for port in ports.values())):
            self._update(m, filters)
        return m

    def _act(self, m: Module, filters: list[_Filter]) -> Signal:
        """Let the first filter that is on for the wavelet's color act. Says if there is one."""
        acted = Signal()
        with m.If(self.valid):
            for number, each in enumerate(filters):
                settings = each.now["filter"]
                applies = (settings.kind != Filter.OFF) & (settings.color == self.wavelet.color)
                with m.Elif(applies) if number else m.If(applies):
                    m.d.comb += [acted.eq(1), self.keep.eq(each.keeps(self.wavelet))]
                    each.count(m, self.wavelet)
        return acted

    def _update(self, m: Module, filters: list[_Filter]) -> None:
        closed = []
        earlier: list[Any] = []
        for number, each in enumerate(filters):
            m.d.sync += [each.now[name].eq(each.then[name]) for name in REGISTERS]
            settings, count, _, highest, _ = each.then.values()
            over = named(m, f"over{number}_next", count > highest)
            m.d.sync += each.over.eq(over)
            shadowed = any_of(
                (other.kind != Filter.OFF) & (other.color == settings.color) for other in earlier
            )
            # The comparison comes last, so it goes in last.
            color = one_hot(settings.color, len(self.closed), _counts(settings) & ~shadowed)
            closed.append(Mux(over, color, 0))
            earlier.append(settings)
        m.d.sync += self.closed.eq(any_of(closed))
