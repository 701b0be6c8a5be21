"""One router, between sources and sinks in Python."""

import random
from collections import Counter, defaultdict
from dataclasses import replace

import pytest

from tests.hdl.tensix.noc.links import Sink, Source, addressed, lower, run
from tests.hdl.tensix.noc.routes import random_flit, tree
from waferlab.firmware.tensix.arch import SMALL, WORMHOLE
from waferlab.firmware.tensix.flits import FLIT, Kind
from waferlab.firmware.tensix.floorplan import Floorplan
from waferlab.hdl.tensix.noc import Router

FIRST, SECOND, ENDPOINT = range(3)
WIDEST = replace(SMALL, columns=16, rows=16, worker_columns=(1, 2, 15))


def route(arch, sources, sinks, place=(1, 1), noc=0, worker=True, **options):
    block = Router(arch)
    links = block.first_in, block.second_in, block.inject
    links += block.first_out, block.second_out, block.eject
    fixed = {"x": place[0], "y": place[1], "noc": noc, "worker": worker}
    run(block, list(zip((*sources, *sinks), links, strict=True)), fixed=fixed, **options)


def ends(arch, idle=0, stall=0, **options):
    legs = True, True, False
    sinks = [Sink(arch, stall, on_leg=each, **options) for each in legs]
    return [Source(arch, idle, on_leg=each) for each in legs], sinks


@pytest.mark.parametrize(
    ("arch", "place", "noc", "idle", "stall"),
    [
        (SMALL, (3, 3), 0, 0, 0.8),
        (SMALL, (1, 0), 1, 0.4, 0.4),
        (WORMHOLE, (0, 4), 1, 0, 0),
        (replace(WIDEST, channel_flits=2, hop_cycles=3), (15, 1), 0, 0.7, 0),
    ],
)
def test_each_flit_leaves_once_by_each_of_its_ways_and_in_order(arch, place, noc, idle, stall):
    plan, dice = Floorplan(arch, 3, 3), random.Random(noc)
    sources, sinks = ends(arch, idle, stall)
    behind = [
        next(at for at in plan.places if plan.following(at, noc, leg) == place) for leg in (0, 1)
    ]
    wanted, queue_of, count = defaultdict(list), {}, Counter()
    while count.total() < 180:
        origin = dice.choice(plan.places) if count[ENDPOINT] == 60 else place
        links, receivers = tree(plan, noc, flit := random_flit(plan, dice, origin, multicast=0.6))
        entries = [(leg, links[behind[leg], leg]) for leg in (0, 1) if (behind[leg], leg) in links]
        for entry, upper in [(ENDPOINT, False)] if origin == place else entries:
            if count[entry] < 60:
                count[entry] += 1
                sources[entry].add(flit, upper)
                queue_of[flit] = entry, lower(flit) + upper
                exits = {leg: links[place, leg] for leg in (0, 1) if (place, leg) in links}
                for way, upper in (
                    exits | ({ENDPOINT: False} if place in receivers else {})
                ).items():
                    wanted[queue_of[flit], way].append((lower(flit) + upper, flit))
    route(arch, sources, sinks, place, noc, place in plan.workers.values())
    found = defaultdict(list)
    for way, sink in enumerate(sinks):
        for _, channel, flit in sink.got:
            found[queue_of[flit], way].append((channel, flit))
    assert found == wanted
    assert all(sink.got for sink in sinks)


def test_a_hop_and_a_way_in_take_their_cycles_and_a_stream_is_limited_only_by_credits():
    sources, sinks = ends(WORMHOLE, late=2 * WORMHOLE.hop_cycles - 2)  # as the next router is
    for _ in range(48):
        sources[FIRST].add(addressed((0, 1), (3, 1), kind=Kind.WRITE))
    sources[ENDPOINT].add(addressed((1, 1), (1, 3), kind=Kind.READ))
    route(WORMHOLE, sources, sinks)
    assert sinks[FIRST].cycles == [9 + 18 * burst + at for burst in range(3) for at in range(16)]
    assert sinks[SECOND].cycles == [5]


def test_two_streams_of_responses_fill_a_link():
    sources, sinks = ends(WORMHOLE, late=2 * WORMHOLE.hop_cycles - 2)
    for entry in [FIRST, ENDPOINT] * 48:
        sources[entry].add(addressed((int(entry == ENDPOINT), 1), (3, 1), kind=Kind.DATA))
    route(WORMHOLE, sources, sinks)
    assert sinks[FIRST].cycles == [*range(5, 101)]


def test_inputs_share_a_starved_channel_evenly_beside_another_stream():
    sources, sinks = ends(SMALL, late=12)
    for _ in range(20):
        for source, origin in zip(sources, [(0, 1), (1, 0), (1, 1)], strict=True):
            source.add(addressed(origin, (1, 2), kind=Kind.WRITE))
        sources[SECOND].add(addressed((1, 0), (1, 2), kind=Kind.DATA))
    route(SMALL, sources, sinks)
    order = [
        (each.source_x, each.source_y) for each in sinks[SECOND].flits if each.kind == Kind.WRITE
    ]
    assert order == order[:3] * 20


def test_a_jammed_multicast_takes_its_free_branches_and_blocks_no_other_class():
    sources, sinks = ends(SMALL)
    sinks[SECOND].blocked = {2}
    for number in range(7):
        sources[FIRST].add(
            addressed((0, 1), (2, 2), (1, 1), kind=Kind.WRITE, multicast=1, data=number)
        )
        sources[FIRST].add(addressed((0, 1), (1, 2), kind=Kind.DATA))
    route(SMALL, sources, sinks, done=lambda: True)  # it sleeps in the jam
    writes = [[each.data for each in sink.flits if each.kind == Kind.WRITE] for sink in sinks]
    assert writes == [[0, 1, 2, 3, 4], [0, 1, 2, 3], [0, 1, 2, 3, 4]]
    assert sum(FLIT.unpack(flit).kind == Kind.DATA for _, _, flit in sinks[SECOND].got) == 7


def test_a_sender_that_ignores_its_credits_breaks_an_assertion():
    sources, sinks = ends(SMALL, blocked=[2])
    sources[FIRST].credits[2] = 9
    for _ in range(13):
        sources[FIRST].add(addressed((0, 1), (3, 1), kind=Kind.WRITE))
    with pytest.raises(AssertionError, match="finds its buffer full"):
        route(SMALL, sources, sinks)
