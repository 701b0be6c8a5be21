# amaranth: UnusedElaboratable=no
"""Both whole NoCs on the tiled engine, with a source and a sink in Python at every router."""

import random
from collections import Counter, defaultdict
from contextlib import closing
from functools import partial
from unittest.mock import patch

import numpy as np
import pytest

from tests.hdl.tensix.noc.links import Sink, Source, lower
from tests.hdl.tensix.noc.routes import random_flit, tree
from waferlab.cosim.rtl.engine import floorplan as engine
from waferlab.cosim.rtl.engine.grid import Grid, Sleep, build_engine
from waferlab.cosim.rtl.engine.kinds import Kind
from waferlab.firmware.layout import Layout
from waferlab.firmware.tensix.arch import SMALL, WORMHOLE
from waferlab.firmware.tensix.flits import FLIT
from waferlab.firmware.tensix.floorplan import NOCS, Floorplan
from waferlab.hdl.tensix.noc import router
from waferlab.hdl.tensix.noc.allocator import Allocator

FACE = Layout(channel=3, flit=FLIT.width, valid=1)
FLIT_BYTES, CREDIT_BYTES = 48, 16  # of a face, each way
COUNTERS = "first_flits", "second_flits"


def compiled(arch, *, cached=True):
    faces = {port: [port] for port in router.INPUTS + router.OUTPUTS}
    fixed, recipe = ("x", "y", "noc", "worker"), repr(arch) if cached else None
    return build_engine([Kind(partial(router.Router, arch), faces, fixed, recipe=recipe)])


def tori(plan, routers):
    layout = engine.Floorplan([[0] * len(routers)])
    workers = plan.workers.values()
    values = zip(*((*place, noc, place in workers) for place, noc in routers), strict=True)
    for port, each in zip(("x", "y", "noc", "worker"), values, strict=True):
        layout.fix(port, np.array(each, int))
    for leg in (0, 1):
        following = [routers.index((plan.following(at, noc, leg), noc)) for at, noc in routers]
        layout.link(layout.tiles, router.OUTPUTS[leg], following, router.INPUTS[leg])
    return layout


def words(faces, size):
    return [int.from_bytes(faces[at : at + size], "little") for at in range(0, len(faces), size)]


def carry(grid, sources, sinks, dice):
    """Run until nothing moves any more."""
    tiles = grid.floorplan.tiles
    feeds = np.concatenate([grid.feeds(tiles, face) for face in ("inject", "eject")])
    taps = np.concatenate([grid.taps(tiles, face) for face in ("eject", "inject")])
    while True:
        shown, split = grid.shown(taps).tobytes(), FLIT_BYTES * len(sinks)
        flits, credits = b"", b""
        for source, credit in zip(sources, words(shown[split:], CREDIT_BYTES), strict=True):
            sent = source.step(grid.cycle, dice, credit)
            word = FACE.pack(channel=sent[0], flit=sent[1], valid=1) if sent else 0
            flits += word.to_bytes(FLIT_BYTES, "little")
        for sink, face in zip(
            sinks, map(FACE.unpack, words(shown[:split], FLIT_BYTES)), strict=True
        ):
            credit = sink.step(grid.cycle, dice, face.valid and (face.channel, face.flit))
            credits += credit.to_bytes(CREDIT_BYTES, "little")
        awake, _ = grid.run(1, feeds=feeds, fed=np.frombuffer(flits + credits, np.uint8)[None])
        if not awake and all(sink.done for sink in sinks):
            return


def storm(built, plan, seed, *, flits, multicast, stalls):
    """Every router sends so many flits, as fast as it may."""
    dice = random.Random(seed)
    routers = [(place, noc) for noc in range(NOCS) for place in plan.places]
    sources = [Source(plan.arch) for _ in routers]
    sinks = [Sink(plan.arch, dice.choice(stalls)) for _ in routers]
    wanted, loads, senders = defaultdict(list), Counter(), {}
    for (place, noc), source in zip(routers, sources, strict=True):
        for _ in range(flits):
            source.add(flit := random_flit(plan, dice, place, multicast=multicast))
            links, receivers = tree(plan, noc, flit)
            loads.update((at, noc, leg) for at, leg in links)
            senders[flit] = place
            for receiver in receivers:
                wanted[place, receiver, noc, lower(flit)].append(flit)

    with closing(Grid(built, tori(plan, routers), threads=1, sleep=Sleep.CHECK)) as grid:
        carry(grid, sources, sinks, dice)
        slots = [dict(built.kinds[0].map.state)[f"tile.{name}"] for name in COUNTERS]
        counted = grid.values(grid.floorplan.tiles, slots).tolist()
    assert all(source.done for source in sources), "deadlock"
    found = defaultdict(list)
    for (place, noc), sink in zip(routers, sinks, strict=True):
        for _, channel, flit in sink.got:
            found[senders[flit], place, noc, channel].append(flit)
    assert found == wanted
    assert counted == [[loads[*each, leg] for leg in (0, 1)] for each in routers]


@pytest.fixture(scope="module")
def small():
    return compiled(SMALL)


@pytest.mark.parametrize(
    ("seed", "multicast", "stalls"), [(0, 1, [0]), (1, 0.6, [0, 0.5, 0.8]), (2, 0, [0, 0, 0.9])]
)
def test_random_traffic_all_arrives_once_and_in_order(small, seed, multicast, stalls):
    storm(small, Floorplan(SMALL, 3, 3), seed, flits=80, multicast=multicast, stalls=stalls)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_and_so_it_does_on_the_real_floor_plan(seed):
    plan = Floorplan(WORMHOLE, 8, 10 - seed)
    storm(compiled(WORMHOLE), plan, seed, flits=60, multicast=0.3 * (seed + 1), stalls=[0, 0.5])


@pytest.mark.slow
def test_without_its_datelines_the_same_traffic_deadlocks():
    with patch.object(
        router, "Allocator", lambda arch, channels, dateline: Allocator(arch, channels)
    ):
        built = compiled(SMALL, cached=False)
    with pytest.raises(AssertionError, match="deadlock"):
        storm(built, Floorplan(SMALL, 3, 3), 0, flits=80, multicast=1, stalls=[0])
