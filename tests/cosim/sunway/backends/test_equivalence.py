"""Every way of running the RTL gives the same cycles, results and counts."""

from functools import cache

import numpy as np
import pytest

from tests.cosim.sunway.backends.programs import RELAY, S2, S3, start
from tests.support.marks import slow
from waferlab.cosim.sunway.backend import EVENTS, Memory
from waferlab.cosim.sunway.backends.opening import open_backend
from waferlab.cosim.sunway.options import Options
from waferlab.firmware.sunway.arch import SMALL
from waferlab.firmware.sunway.floorplan import MPE, Core, Floorplan
from waferlab.firmware.sunway.memory_map import MAIN_BASE

FLOORPLAN = Floorplan(SMALL, 2, 2)
MAIN = Memory("main", 0)


def serve(chip, core):
    a0, *_, a7 = chip.arguments(core)
    if a7 == 2:
        chip.poke([MAIN], MAIN_BASE + 0x200, (a0 + 5).to_bytes(4, "little"))
    chip.resume(core, a0 << core.number + 1)


@cache
def outcome(stretch=10_000, **options):
    """What the host sees after each run, and then at the end."""
    seen, traced = [], []
    observers = [
        lambda traces: traced.append((traces.cycle, [*traces.cores], [*traces.controllers]))
    ]
    with open_backend(FLOORPLAN, Options(**options), observers * options["lockstep"]) as chip:
        chip.poke([MAIN], MAIN_BASE, np.arange(1, 33, dtype="<u4").tobytes())
        start(chip, RELAY)
        for _ in range(2):
            while True:
                progress = chip.run(stretch)
                seen.append((progress, chip.states(FLOORPLAN.cores), chip.events()))
                for core in progress.callers:
                    serve(chip, core)
                if progress.asleep:
                    break
            chip.skip(1 << 40)
            chip.poke([MAIN], MAIN_BASE + 0x204, b"\1")
        return (seen, traced), (sum(progress.cycles for progress, *_ in seen), *seen[-1][1:])


def test_data_cross_the_chip():
    _, (cycles, states, events) = outcome(lockstep=True, threads=1)
    assert not any(state.running for state in states.values())
    registers = states[Core(0, MPE)].registers
    assert registers[S3] == 25 * 2 + 17 * 4 + 9 * 8 + 1 * 16 + 5
    assert (cycles, registers[S2] - (1 << 40)) == (206, 188)
    assert events == dict(zip(EVENTS, (151, 0, 36, 16, 544), strict=True))


@pytest.mark.parametrize(
    "options",
    [
        {"stretch": 7},
        {"sleep": "check"},
        {"threads": 2},
        slow({"lockstep": False}),
        slow({"lanes": 1}),
    ],
    ids=str,
)
def test_no_option_of_the_engine_changes_a_run(options):
    expected = outcome(lockstep=True, threads=1)[1]
    assert outcome(**{"lockstep": True, "threads": 1} | options)[1] == expected


@pytest.mark.slow
def test_cocotb_agrees_with_the_engine_throughout():
    assert outcome(7, lockstep=True, backend="cocotb") == outcome(7, lockstep=True, threads=1)
