"""A kind whose tiles each have a group to themselves, and so another layout of their state."""

from contextlib import closing

import pytest
from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from waferlab.cosim.rtl.engine.floorplan import Floorplan
from waferlab.cosim.rtl.engine.grid import Grid, Sleep, build_engine
from waferlab.cosim.rtl.engine.kinds import Kind
from waferlab.firmware.errors import RunError


class Liar(wiring.Component):
    """Counts on while it says that it is asleep, unless its step is 0."""

    step: In(8)
    total: Out(64)
    asleep: Out(1)

    def elaborate(self, platform):
        m = Module()
        parts = [Signal(64, init=at, name=f"part{at}") for at in range(9)]
        m.d.sync += [each.eq(each + self.step * (each is parts[7])) for each in parts]
        m.d.comb += [self.total.eq(sum(parts)), self.asleep.eq(1)]
        return m


def opened(sleep):
    plan = Floorplan([[0, 0]])
    plan.fix("step", [0, 5])
    engine = build_engine([Kind(Liar, faces={}, fixed=["step"], solitary=True)])
    return closing(Grid(engine, plan, sleep=sleep))


def test_its_state_can_be_read_and_copied():
    with opened(Sleep.SKIP) as grid:
        slots = [dict(grid.engine.kinds[0].map.state)[f"tile.part{at}"] for at in (7, 8)]
        grid.run(1)
        assert grid.values([0, 1], slots).tolist() == [[7, 8], [12, 8]]
        grid.copy_state(1, [0])
        assert grid.values([0], slots).tolist() == [[12, 8]]


def test_a_change_in_sleep_is_named():
    with opened(Sleep.CHECK) as grid, pytest.raises(RunError, match=r"1, 0\) changed tile.part7"):
        grid.run(1)
