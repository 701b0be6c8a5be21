"""Every way of running the RTL gives the same cycles, results and counts."""

import random
from functools import cache

import pytest

from tests.cosim.tensix.backends.programs import relay, start, word_at
from tests.support.marks import slow
from waferlab.cosim.run.options import RunOptions
from waferlab.cosim.tensix.backend import EVENTS, Memory
from waferlab.cosim.tensix.backends.opening import open_backend
from waferlab.firmware.tensix.arch import SMALL
from waferlab.firmware.tensix.floorplan import Floorplan

FLOORPLAN = Floorplan(SMALL, 2, 2)
DATA = random.Random(0).randbytes(1000)


@cache
def outcome(stretch=10_000, **options):
    """What the host sees after each stretch of the run, and then at its end."""
    seen = []
    with open_backend(FLOORPLAN, RunOptions(**options)) as chip:
        chip.poke([Memory("dram", 0)], 0x40, DATA)
        start(chip, relay(FLOORPLAN, len(DATA)))
        while not seen or not seen[-1][0].asleep:
            seen.append((chip.run(stretch), chip.states(FLOORPLAN.workers), chip.events()))
        result = chip.peek(Memory("dram", 1), 0x80, len(DATA))
        cycles = sum(progress.cycles for progress, *_ in seen)
        return seen, (
            cycles,
            result,
            word_at(chip, (1, 1), 0x104),
            *seen[-1][1:],
            chip.link_flits(),
        )


def test_data_cross_the_chip():
    seen, (cycles, result, clock, _, events, _) = outcome(lockstep=True, threads=1)
    assert result == DATA
    assert not seen[-1][0].running
    assert (cycles, clock) == (253, 249)
    assert events == dict(zip(EVENTS, (67, 1, 0, 277, 369), strict=True))


@pytest.mark.parametrize(
    "options",
    [
        {"stretch": 7},
        {"sleep": "simulate"},
        {"threads": 2},
        slow({"lockstep": False}),
        slow({"lanes": 8}),
    ],
    ids=str,
)
def test_no_option_of_the_engine_changes_a_run(options):
    expected = outcome(lockstep=True, threads=1)[1]
    assert outcome(**{"lockstep": True, "threads": 1} | options)[1] == expected


@pytest.mark.slow
def test_cocotb_agrees_with_the_engine_throughout():
    assert outcome(7, backend="cocotb") == outcome(7, lockstep=True, threads=1)
