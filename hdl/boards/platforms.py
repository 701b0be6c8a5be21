"""The boards of amaranth-boards that we know, and a design with a UART on their pins."""

from importlib import import_module
from typing import Any, NamedTuple

from amaranth import ClockDomain, Elaboratable, Module, Signal
from amaranth.lib import io
from amaranth.lib.cdc import ResetSynchronizer

from waferlab.hdl.lib.component import Component

CLOCK_HZ = 25_000_000
_POWER_ON_CYCLES = 255


class Resources(NamedTuple):
    luts: int
    ffs: int
    brams: int
    dsps: int


class Target(NamedTuple):
    """`capacity` is known for those that the open tools can build."""

    module: str
    platform_name: str
    reset: str  # the resource of a button
    leds: tuple[str, str]  # the resource, and its member if it has several
    loader: str  # what openFPGALoader calls it
    capacity: Resources | None = None

    def platform(self) -> Any:
        return getattr(import_module(f"amaranth_boards.{self.module}"), self.platform_name)()


_ECP5_45, _ECP5_85 = Resources(43_848, 43_848, 108, 72), Resources(83_640, 83_640, 208, 156)
TARGETS = {
    "ulx3s-85f": Target("ulx3s", "ULX3S_85F_Platform", "button", ("led", ""), "ulx3s", _ECP5_85),
    "ulx3s-45f": Target("ulx3s", "ULX3S_45F_Platform", "button", ("led", ""), "ulx3s", _ECP5_45),
    "ecpix5-85f": Target("ecpix5", "ECPIX585Platform", "rst", ("rgb_led", "g"), "ecpix5", _ECP5_85),
    "arty-a7-100": Target("arty_a7", "ArtyA7_100Platform", "rst", ("led", ""), "arty_a7_100t"),
}


class Pins(Elaboratable):
    """The board's oscillator must run at `CLOCK_HZ` times a power of two."""

    def __init__(self, board: Component, target: Target) -> None:
        self._board, self._target = board, target

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.board = board = self._board

        def pin(direction: Any, name: str, number: int = 0, member: str = "") -> Any:
            port = platform.request(name, number, dir="-")
            return buffered(direction, f"{name}{number}", getattr(port, member) if member else port)

        def buffered(direction: Any, name: str, port: Any) -> Any:
            m.submodules[name] = buffer = io.Buffer(direction, port)
            return getattr(buffer, direction)

        oscillator: Any = ClockDomain("oscillator", reset_less=True)
        domain: Any = ClockDomain("sync")
        m.domains += [oscillator, domain]
        m.d.comb += oscillator.clk.eq(pin("i", platform.default_clk))
        if halvings := round(platform.default_clk_frequency / CLOCK_HZ).bit_length() - 1:
            divider = Signal(halvings)
            m.d.oscillator += divider.eq(divider + 1)
            m.d.comb += domain.clk.eq(divider[-1])
            platform.add_clock_constraint(domain.clk, CLOCK_HZ)
        else:
            m.d.comb += domain.clk.eq(oscillator.clk)

        age = Signal(range(_POWER_ON_CYCLES + 1))
        resets = Signal(init=1)
        m.d.oscillator += [
            age.eq(age + (age != _POWER_ON_CYCLES)),
            resets.eq((age != _POWER_ON_CYCLES) | pin("i", self._target.reset)),
        ]
        m.submodules.reset = ResetSynchronizer(resets)

        uart = platform.request("uart", 0, dir="-")
        m.d.comb += board.rx.eq(buffered("i", "rx", uart.rx))
        m.d.comb += buffered("o", "tx", uart.tx).eq(board.tx)
        name, member = self._target.leds
        m.d.comb += [pin("o", name, at, member).eq(led) for at, led in enumerate(board.leds)]
        return m
