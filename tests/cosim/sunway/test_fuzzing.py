from collections import Counter

import pytest

from waferlab.cosim.run.failures import CycleLimit
from waferlab.cosim.sunway.fuzzing import SunwayFuzzer
from waferlab.firmware.sunway.arch import SMALL, SW26010

LOCKSTEP = {"lockstep": True, "threads": 1}


def fuzz(arch, size, seeds, **options):
    with SunwayFuzzer(arch, size) as fuzzer:
        return fuzzer.goals, [fuzzer.run(seed, **options) for seed in seeds]


def test_random_programs_pass_in_lockstep():
    outcomes = fuzz(SMALL, (2, 2), range(10), **LOCKSTEP)[1]
    assert all(each.checked for each in outcomes)
    assert len(sum((each.endings for each in outcomes), Counter())) == 3


def test_no_sleeping_tile_changes_in_a_random_program():
    assert fuzz(SMALL, (3, 2), [10], sleep="check", **LOCKSTEP)[1][0].checked


@pytest.mark.slow
def test_random_programs_reach_every_instruction_and_every_fault():
    goals, outcomes = fuzz(SMALL, (3, 3), range(300), **LOCKSTEP)
    for kind, names in goals.items():
        assert not [name for name in names if not any(o.reached[kind][name] for o in outcomes)]


@pytest.mark.slow
def test_random_programs_pass_on_sw26010():
    assert all(each.checked for each in fuzz(SW26010, (8, 8), range(4), **LOCKSTEP)[1])


@pytest.mark.parametrize(("arch", "size"), [(SMALL, (1, 1)), (SMALL, (3, 3)), (SW26010, (8, 2))])
def test_random_programs_run_on_the_model(arch, size):
    for outcome in fuzz(arch, size, range(2), backend="model")[1]:
        assert outcome.cycles is None
        assert outcome.endings.total() % (size[0] * size[1] + 1) == 0 < outcome.endings.total()


def test_a_seed_gives_one_program_which_can_be_saved():
    first, again, other = (SunwayFuzzer(SMALL, (1, 1)).files(seed) for seed in (1, 1, 2))
    assert first == again != other
    assert b"dram_latency" in first["arch.toml"]
    assert " stop\n" in first["code.txt"]


def test_a_program_has_a_limit():
    with pytest.raises(CycleLimit):
        fuzz(SMALL, (1, 1), [0], backend="model", max_cycles=5)
