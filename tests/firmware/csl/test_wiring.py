"""Where an SdkLayout's connections go, and which colors they get. Nothing here is compiled."""

import random
from itertools import pairwise
from pathlib import Path

import pytest

from waferlab.firmware import SMALL, WSE2, WSE3, InputError
from waferlab.firmware.csl.colors import check_switch
from waferlab.firmware.csl.sdklayout.allocation import allocate
from waferlab.firmware.csl.sdklayout.floor import Floor
from waferlab.firmware.csl.sdklayout.parts import Color, Edge, Route, RoutingPosition
from waferlab.firmware.csl.sdklayout.plan import Plan
from waferlab.firmware.csl.sdklayout.wiring import wire
from waferlab.firmware.wse.fabric import RAMP

SENDS = [RoutingPosition().set_input([Route.RAMP])]
TAKES = [RoutingPosition().set_output([Route.RAMP])]
LOOPS = [RoutingPosition().set_input([Route.RAMP]).set_output([Route.RAMP])]


def region(plan, x, y, width=1, height=1):
    made = plan.add_region(Path(__file__), f"r{len(plan.regions)}", width, height, None)
    made.place(x, y)
    return made


def connect(plan, sender, receiver, edges=(Edge.RIGHT, Edge.LEFT), colors=None):
    number = len(plan.connections)
    tx, rx = colors or (sender.color(f"tx{number}"), receiver.color(f"rx{number}"))
    ports = (
        sender.create_output_port(tx, edges[0], SENDS, 8, "out"),
        receiver.create_input_port(rx, edges[1], TAKES, 8, "in"),
    )
    plan.connect(*ports)
    return ports


def wired(plan):
    floor = Floor(plan)
    wire(plan, floor)
    return floor


def followed(floor, color, pe):
    """The PEs that a wavelet passes, as the routers would take it."""
    path, side = [], RAMP
    while True:
        ((rx, (out,)),) = floor.route(floor.nets[color], pe)
        assert rx == {side}
        assert min(pe) >= 0
        assert pe not in path
        path.append(pe)
        if out is RAMP:
            return path
        pe, side = (pe[0] + out.step[0], pe[1] + out.step[1]), out.opposite


def test_a_path_is_as_short_as_can_be_and_neighbours_need_none():
    plan = Plan(WSE2)
    first, second, third = region(plan, 2, 2), region(plan, 7, 4), region(plan, 8, 4)
    far, near = connect(plan, first, second)[0], connect(plan, second, third)[0]
    floor = wired(plan)
    assert len(followed(floor, far.color, (2, 2))) == 1 + 5 + 2
    assert followed(floor, near.color, (7, 4)) == [(7, 4), (8, 4)]
    assert floor.size() == (9, 5)


def test_a_path_goes_round_a_small_region_and_through_a_tall_one():
    for height, passes in ((1, False), (30, True)):
        plan = Plan(WSE2)
        wall = region(plan, 1, 0, 2, height)
        tx, _ = connect(plan, region(plan, 0, 0), region(plan, 3, 0))
        floor = wired(plan)
        assert (wall in map(floor.region_at, followed(floor, tx.color, (0, 0)))) == passes


@pytest.mark.parametrize("seed", range(40))
def test_each_lane_of_a_bus_reaches_its_own_pe(seed):
    rng, plan = random.Random(seed), Plan(WSE2)
    lanes, edges = rng.randint(2, 5), (rng.choice(list(Edge)), rng.choice(list(Edge)))
    places = [
        (lanes, rng.randint(lanes, 4 * lanes)),
        (3 * lanes + 1, rng.randint(lanes, 4 * lanes)),
    ]
    ends = [region(plan, *each, lanes, lanes) for each in rng.sample(places, 2)]
    tx, rx = connect(plan, *ends, edges)
    floor = wired(plan)
    assert [followed(floor, tx.color, pe)[-1] for pe in tx.pes] == rx.pes


def test_a_wide_bus_bends():
    plan = Plan(WSE2)
    tx, rx = connect(plan, region(plan, 0, 0, 1, 40), region(plan, 42, 25, 1, 40))
    floor = wired(plan)
    paths = [followed(floor, tx.color, pe) for pe in tx.pes]
    assert [(each[-1], len(each)) for each in paths] == [(pe, 1 + 42 + 25) for pe in rx.pes]


def test_a_port_that_its_own_color_walls_in_is_refused():
    plan = Plan(WSE2)
    color, sender = Color("c"), region(plan, 0, 0)
    for wall in (region(plan, 1, 0), region(plan, 0, 1)):
        wall.paint_all(color, LOOPS)
    connect(plan, sender, region(plan, 5, 5), colors=(color, Color("d")))
    with pytest.raises(InputError, match="no way was found for the output port out_c_port of r0"):
        wired(plan)


def test_colors_are_used_again_but_never_on_one_pe():
    plan = Plan(SMALL)
    stages = [region(plan, 2 * x, x % 3) for x in range(30)]
    for pair in [*pairwise(stages), (stages[-1], stages[0])]:
        connect(plan, *pair)
    floor = wired(plan)
    values = allocate(SMALL, floor)
    uses = [(pe, value) for net, value in values.items() for pe in net.wired]
    assert len(values) == 30
    assert len(set(uses)) == len(uses)
    assert set(values.values()) <= set(range(SMALL.program_colors))


def test_a_given_value_spreads_over_a_connection_and_is_avoided_by_others():
    plan = Plan(WSE2)
    sender, receiver = region(plan, 0, 0), region(plan, 3, 0)
    receiver.set_param_all(Color("free"))
    connect(plan, sender, receiver, colors=(Color("given", 0), Color("joined")))
    floor = wired(plan)
    values = allocate(WSE2, floor)
    assert {name: values[net] for name, net in floor.nets.items()} == {
        "free": 1,
        "given": 0,
        "joined": 0,
    }


def test_a_route_that_leads_nowhere_cannot_reach_another_color():
    plan = Plan(SMALL)
    east = [RoutingPosition().set_input([Route.RAMP]).set_output([Route.EAST])]
    region(plan, 0, 0).paint_all(Color("loose"), east)
    neighbour = region(plan, 1, 0)
    for number in range(SMALL.program_colors):
        neighbour.paint_all(Color(f"c{number}"), LOOPS)
    with pytest.raises(InputError, match=r"no color is left for c\d: small has"):
        allocate(SMALL, wired(plan))


def test_a_switch_gets_a_color_that_has_one():
    plan = Plan(WSE3)
    only = region(plan, 0, 0)
    for number in range(WSE3.program_colors):
        only.paint_all(Color(f"c{number}"), LOOPS * (1 + (number >= 12)))
    floor = wired(plan)
    values = allocate(WSE3, floor)
    assert sorted(values.values()) == list(range(WSE3.program_colors))
    for number in range(12, WSE3.program_colors):
        check_switch(WSE3, values[floor.nets[f"c{number}"]])
