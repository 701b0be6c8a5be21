"""Input selection: the one direction from which each color takes wavelets at a time."""

from typing import Any

from amaranth import Const, Module, Signal, Value
from amaranth.hdl import Assert
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import COMPASS, RAMP, Direction
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import any_of, named
from waferlab.hdl.lib.planes import in_several


class InputSelection(Component):
    """`selected` comes from registers, and holds at most one direction of `rx` for each color.

    A direction keeps its turn until it has pushed a wavelet or has none pending, so turns stand
    still in a jam. With nothing pending, the turn rests on the lowest direction of `rx`: a lone
    direction never waits for it, and past traffic leaves no trace in the timing.

    A link may push in the cycle after it was last selected. No direction is selected in that
    cycle, so that the next one is offered only room that is really there.

    For a color in `ramp_first`, or else in `ramp_last`, only one side's pending wavelets count
    while both the ramp and the links have some.
    """

    def __init__(self, arch: Arch) -> None:
        directions = In(arch.colors).array(len(Direction))
        super().__init__(
            {
                "rx": directions,
                "pending": directions,
                **dict.fromkeys(("pushed", "ramp_first", "ramp_last"), In(arch.colors)),
                "selected": directions.flip(),
                "settled": Out(1),  # nothing changes, unless there is a push
            }
        )
        self.colors = arch.colors

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        turn = [Signal(self.colors, name=f"turn_{way.name.lower()}") for way in Direction]
        served = Signal(self.colors)  # the direction in turn pushed in the last cycle
        handover = Signal(self.colors)  # a link that has lost its turn may be pushing

        following = self._next_turn(m, turn, served)
        moved = named(
            m, "moved", any_of(old ^ new for old, new in zip(turn, following, strict=True))
        )
        for way in Direction:
            m.d.comb += self.selected[way].eq(turn[way] & self.rx[way] & ~handover)
            m.d.sync += turn[way].eq(following[way])
        m.d.sync += [
            served.eq(self.pushed & ~handover & ~moved),
            handover.eq(moved & any_of(self.selected[side] for side in COMPASS)),
            Assert(in_several(turn) == 0, "two directions have a color's turn"),
        ]
        m.d.comb += self.settled.eq(~(moved | served | handover).any())
        return m

    def _wanting(self, m: Module) -> list[Signal]:
        *links, ramp = (self.rx[way] & self.pending[way] for way in Direction)
        links_wait = named(m, "links_wait", self.ramp_first & ramp)
        ramp_waits = self.ramp_last & ~self.ramp_first & any_of(links)
        wanting = {side: links[side] & ~links_wait for side in COMPASS} | {RAMP: ramp & ~ramp_waits}
        return [named(m, f"wanting_{way.name.lower()}", wanting[way]) for way in Direction]

    def _next_turn(self, m: Module, turn: list[Signal], served: Signal) -> list[Signal]:
        """The first that wants in, going round from the present turn; else the lowest of `rx`."""
        wanting, ahead = self._wanting(m), []
        passed: Value = Const(0, self.colors)
        for way in Direction:
            name = way.name.lower()
            ahead.append(named(m, f"ahead_{name}", wanting[way] & (passed | turn[way] & ~served)))
            passed = passed | turn[way]
        none_ahead = named(m, "none_ahead", ~any_of(ahead))
        none_wanting = named(m, "none_wanting", ~any_of(wanting))

        following = []
        taken: Value = Const(0, self.colors)
        for way in Direction:
            name = way.name.lower()
            candidate = ahead[way] | none_ahead & wanting[way] | none_wanting & self.rx[way]
            candidate = named(m, f"candidate_{name}", candidate)
            following.append(named(m, f"following_{name}", candidate & ~taken))
            taken = taken | candidate
        return following
