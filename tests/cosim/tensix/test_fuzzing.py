from collections import Counter

import pytest

from waferlab.cosim.run.failures import CycleLimit, Mismatch
from waferlab.cosim.run.options import RunOptions
from waferlab.cosim.tensix.backend import Memory
from waferlab.cosim.tensix.backends.opening import open_backend
from waferlab.cosim.tensix.fuzzing import TensixFuzzer
from waferlab.firmware.tensix.arch import SMALL, WORMHOLE
from waferlab.firmware.tensix.floorplan import Floorplan
from waferlab.firmware.tensix.random_programs.generator import random_program

LOCKSTEP = {"lockstep": True, "threads": 1}


def fuzz(arch, size, seeds, back_to_back=False, **options):
    with TensixFuzzer(arch, size, back_to_back=back_to_back) as fuzzer:
        return fuzzer.goals, [fuzzer.run(seed, **options) for seed in seeds]


def unreached(goals, outcomes):
    return {
        kind: missed
        for kind, names in goals.items()
        if (missed := [name for name in names if not any(o.reached[kind][name] for o in outcomes)])
    }


def test_random_programs_pass_in_lockstep_and_reach_everything_but_the_rarer_faults():
    goals, outcomes = fuzz(SMALL, (2, 2), range(20), back_to_back=True, **LOCKSTEP)
    assert all(each.checked > each.cycles for each in outcomes)
    assert unreached(goals, outcomes).keys() <= {"faults"}
    assert len(sum((each.endings for each in outcomes), Counter())) == 3


def test_no_sleeping_tile_changes_in_a_random_program():
    assert fuzz(SMALL, (2, 2), [20], sleep="check", **LOCKSTEP)[1][0].checked


@pytest.mark.slow
def test_random_programs_reach_every_fault():
    assert not unreached(*fuzz(SMALL, (3, 3), range(150), **LOCKSTEP))


@pytest.mark.slow
def test_random_programs_pass_on_wormhole():
    assert all(each.checked for each in fuzz(WORMHOLE, (3, 2), range(10), **LOCKSTEP)[1])


@pytest.mark.parametrize(("arch", "size"), [(SMALL, (1, 1)), (SMALL, (3, 3)), (WORMHOLE, (5, 2))])
def test_random_programs_run_on_the_model(arch, size):
    for outcome in fuzz(arch, size, range(2), backend="model")[1]:
        assert (outcome.cycles, outcome.endings.total()) == (None, size[0] * size[1])


def test_a_seed_gives_one_program():
    first, again, other = (random_program(Floorplan(SMALL, 2, 1), seed) for seed in (1, 1, 2))
    assert (first.launches, first.l1) == (again.launches, again.l1)
    assert first.launches != other.launches


def test_a_program_can_be_saved():
    files = TensixFuzzer(SMALL, (1, 1), back_to_back=False).files(0)
    assert b"l1_bytes" in files.pop("arch.toml")
    assert all(listing.endswith("stop\n") for listing in files.values())


def test_a_program_has_a_limit():
    with pytest.raises(CycleLimit):
        fuzz(SMALL, (1, 1), [0], backend="model", max_cycles=5)


def test_an_audit_finds_a_write_that_no_trace_showed():
    l1 = Memory("l1", (0, 0))
    with open_backend(Floorplan(SMALL, 1, 1), RunOptions(**LOCKSTEP)) as chip:
        chip.checker.audit(chip, {l1: range(64)})
        chip.simulator.poke([l1], 40, b"\1")
        with pytest.raises(Mismatch, match="the host reads 0x28"):
            chip.checker.audit(chip, {l1: range(64)})
