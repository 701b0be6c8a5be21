"""A hub with a bus to its members, and another from them."""

from contextlib import closing

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from waferlab.cosim.rtl.engine.floorplan import Floorplan
from waferlab.cosim.rtl.engine.grid import Grid, build_engine
from waferlab.cosim.rtl.engine.kinds import Kind


class Listener(wiring.Component):
    """Shows its name for one cycle, and adds up all that it hears."""

    name_bit: In(8)
    hears: In(8)
    says: Out(8)
    heard: Out(8)
    asleep: Out(1)

    def elaborate(self, platform):
        m = Module()
        started = Signal()
        m.d.sync += [started.eq(1), self.says.eq(self.name_bit * ~started)]
        m.d.sync += self.heard.eq(self.heard + self.hears)
        m.d.comb += self.asleep.eq(started & (self.hears == 0) & (self.says == 0))
        return m


def test_members_hear_only_their_hub_and_it_hears_them_all():
    engine = build_engine([Kind(Listener, faces={"bus": ["hears", "says"]}, fixed=["name_bit"])])
    plan = Floorplan([[0] * 7])
    plan.star(0, "bus", [1, 2, 3], "bus")
    plan.star(6, "bus", [4, 5], "bus")
    plan.fix("name_bit", 1 << plan.tiles)
    with closing(Grid(engine, plan)) as grid:
        grid.run(10)
        heard = dict(engine.kinds[0].map.state)["tile.heard"]
        assert grid.values(plan.tiles, [heard]).ravel().tolist() == [14, 1, 1, 1, 64, 64, 48]
