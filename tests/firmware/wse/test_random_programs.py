"""The generator, judged by its images and by what they do on the model."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from waferlab.cosim import Device, Faulted, Stalled
from waferlab.cosim.wse.fuzzing import run_random
from waferlab.cosim.wse.options import DeviceOptions
from waferlab.firmware import EAST, SMALL, TINY, WSE2, WSE3, Program, assemble
from waferlab.firmware.dice import Dice
from waferlab.firmware.wse.features import SWITCHED, Feature
from waferlab.firmware.wse.instructions import KEYWORD_NEEDS, instruction_set
from waferlab.firmware.wse.random_programs import random_arch, random_program
from waferlab.firmware.wse.random_programs.faults import causes_of, misbehave
from waferlab.firmware.wse.random_programs.lacking import lacking_instruction
from waferlab.firmware.wse.random_programs.mechanisms import Mechanism, mechanisms_of
from waferlab.firmware.wse.random_programs.scalar import HALTING
from waferlab.firmware.wse.random_programs.script import Script
from waferlab.firmware.wse.refusals import with_every_feature
from waferlab.firmware.wse.registers import Fault

LEAST = replace(SMALL, name="least", colors=4, microthreads=1, dsrs=(1, 1, 1), sram_bytes=1024)


def _tame(arch, count, mesh=(2, 2)):
    cases = (random_program(arch, *mesh, seed) for seed in range(100))
    return [next(each for each in cases if each.tame) for _ in range(count)]


def test_every_instruction_of_the_table_is_generated():
    isa = instruction_set(WSE3)
    missing = set(isa)
    for seed in range(100):
        for image in random_program(WSE3, 2, 2, seed).program.images:
            missing -= set(
                map(isa.decode, np.frombuffer(image.data[: image.code_end], "<u4").tolist())
            )
        if not missing:
            break
    assert [each.name for each in missing] == []


@pytest.mark.parametrize("arch", [WSE2, WSE3], ids=lambda arch: arch.name)
def test_every_mechanism_is_reached(arch):
    reached, wanted = Counter(), set(mechanisms_of(arch))
    for seed in range(60):
        case = random_program(arch, 2, 2, seed)
        reached += run_random(case, DeviceOptions(backend="model", seed=seed)).reached
        if wanted <= set(reached):
            break
    assert set(Mechanism) & set(reached) == wanted


def test_every_instruction_and_mechanism_of_tiny_is_reached_and_no_other_mechanism():
    reached, mechanisms = set(), set(mechanisms_of(TINY))
    wanted = mechanisms | {each.name for each in instruction_set(TINY) if each not in HALTING}
    for seed in range(60):
        case = random_program(TINY, 2, 2, seed)
        reached |= set(run_random(case, DeviceOptions(backend="model", seed=seed)).reached)
        if wanted <= reached:
            break
    assert (wanted - reached, set(Mechanism) & reached) == (set(), mechanisms)


def test_the_two_generations_have_every_mechanism_between_them():
    assert {*mechanisms_of(WSE2), *mechanisms_of(WSE3)} == set(Mechanism)


@pytest.mark.parametrize(
    "arch", [WSE2, WSE3, SMALL, LEAST, *map(random_arch, range(1, 6))], ids=lambda arch: arch.name
)
def test_programs_with_no_planted_trouble_run_to_their_ends(arch):
    for case in _tame(arch, 2):
        assert run_random(case, DeviceOptions(backend="model")).endings == {"finished": 4}


@pytest.mark.parametrize("number", range(6, 16))
def test_a_tile_that_lacks_features_is_asked_only_for_those_that_it_has(number):
    arch = random_arch(number)
    (case,) = _tame(arch, 1, (2, 1))
    outcome = run_random(case, DeviceOptions(backend="model"))
    assert outcome.endings == {"finished": 2}
    assert set(Mechanism) & set(outcome.reached) <= set(mechanisms_of(arch))


@pytest.mark.parametrize("mesh", [(1, 1), (1, 3), (4, 3)])
def test_any_mesh_will_do(mesh):
    (case,) = _tame(WSE2, 1, mesh)
    assert run_random(case, DeviceOptions(backend="model")).endings == {
        "finished": mesh[0] * mesh[1]
    }


def _cause(arch, cause, seed):
    script = Script(arch, Dice(seed), colors=[0, 1])
    misbehave(script, cause, edges=[EAST])
    script.finish()
    program = Program(1, 1, arch)
    program.place(assemble(script.source(), arch=arch))
    try:
        with Device(program, backend="model") as device:
            device.launch("main")
    except Faulted as fault:
        return fault.cause
    except Stalled:
        pass
    return Fault.NONE


@pytest.mark.parametrize("cause", [each for each in Fault if each], ids=lambda cause: cause.name)
def test_each_planted_fault_has_its_cause(cause):
    causes = Counter(_cause(arch, cause, seed) for arch in (WSE2, WSE3) for seed in range(8))
    # Descriptors are drawn blindly, so a few are well formed.
    assert causes[cause] >= (10 if cause is Fault.BAD_DESCRIPTOR else 16), causes


def test_each_fault_that_tiny_can_have_is_planted():
    assert set(Fault) - set(causes_of(TINY)) == {Fault.NONE, Fault.FIFO_MISS}
    for cause in causes_of(TINY):
        assert cause in (_cause(TINY, cause, seed) for seed in range(3))


def test_planted_faults_try_every_instruction_and_keyword_that_tiny_lacks():
    script, full = Script(TINY, Dice(0), colors=[0]), instruction_set(with_every_feature(TINY))
    for _ in range(4000):
        lacking_instruction(script)
    code = script.source().partition(".data")[0]
    words = [int(each, 16) for each in re.findall(r"\.word (\w+)", code)]
    assert not any(map(instruction_set(TINY).decode, words))
    lacking = {each.name for each in full} - {each.name for each in instruction_set(TINY)}
    assert {full.decode(word).name for word in words} == lacking | {"dsr.options", "t.async"}
    given = {
        key for word in words for key, value in full.decode(word).fields(word).items() if value
    }
    assert given >= set(KEYWORD_NEEDS)


def test_a_seed_fixes_the_program():
    first, again, other = (random_program(SMALL, 2, 1, seed) for seed in (5, 5, 6))
    assert (first.sources, first.host_steps) == (again.sources, again.host_steps)
    assert first.sources != other.sources


def test_five_random_tiles_in_a_row_have_the_odd_corners():
    archs = [random_arch(number) for number in range(1, 6)]
    corners = {"microthreads": 1, "banks": 2, "lanes": 16, "cache_bytes": 0, "filters": 0}
    for name, value in (*corners.items(), ("generation", 2), ("generation", 3), ("colors", 32)):
        assert value in [getattr(arch, name) for arch in archs], name
    assert any(set(arch.input_queues + arch.output_queues) == {1} for arch in archs)
    assert len({random_arch(number) for number in range(200)}) == 200


def test_random_tiles_from_the_sixth_have_each_feature_on_and_off_in_both_generations():
    assert all(random_arch(number).has(*SWITCHED) for number in range(1, 6))
    archs = [random_arch(number) for number in range(6, 16)]
    for feature in Feature:
        seen = {(arch.generation, arch.has(feature)) for arch in archs}
        assert seen == {(2, False), (2, True), (3, False), (3, True)}, feature
        assert 3 <= sum(arch.has(feature) for arch in archs) <= 7, feature
