"""The claims of docs/tensix/silicon.md, its one miss among them."""

from statistics import mean

import pytest

from tests.cosim.tensix.silicon import measure

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def device():
    with measure.open_chip() as chip:
        yield chip


def test_one_offset_brings_all_but_one_latency_within_a_tenth(device):
    cycles = measure.latencies(device)
    missed = {cell: round(by, 3) for cell, by in measure.errors(cycles).items() if abs(by) > 0.1}
    assert (measure.offset(cycles), missed) == (38, {("DRAM read", 8192): -0.165})


def test_a_round_trip_is_as_long_as_its_rings_whatever_the_distance(device):
    others = (1, 0), (7, 0), (0, 1), (0, 9), (1, 1), (6, 5)
    cycles = [measure.timed(device, {(0, 0): other}, 64) for other in others]
    assert cycles == [58 + 9 * hops for hops in (10, 10, 12, 12, 22, 22)]


def test_well_placed_readers_get_all_that_their_channels_give(device):
    workers = measure.beside_their_banks()
    assert measure.bandwidth(device, workers[:1]) == pytest.approx(measure.ONE_CHANNEL, rel=0.01)
    assert measure.bandwidth(device, workers) == pytest.approx(measure.WELL_PLACED, rel=0.01)


def test_random_placements_are_in_silicons_order(device):
    best, second, third, worst = (
        mean(measure.at_random(device, *way)) for way in measure.AT_RANDOM
    )
    assert best > second > third > worst
    assert [best, second, third, worst] == pytest.approx([*measure.AT_RANDOM.values()], rel=0.13)
