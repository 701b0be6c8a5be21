import re
from dataclasses import replace

import numpy as np
import pytest

from waferlab.firmware import EAST, RAMP, SMALL, WEST, WSE3, InputError, Pop, Program, assemble
from waferlab.firmware.wse.core import core_config
from waferlab.firmware.wse.features import Feature
from waferlab.firmware.wse.instructions import instruction_set
from waferlab.firmware.wse.refusals import of_instruction
from waferlab.firmware.wse.registers import ROUTES, TIMESTAMP


def without(*features, base=SMALL):
    if Feature.F32 in features:
        features += (Feature.SCALAR_FPU,)
    return replace(base, name="lean", **{f.key: 0 if f.is_counted else False for f in features})


USES = [
    (Feature.F32, "t.fmacs vd0, va0, vb0, a0", "t.fmacs"),
    (Feature.F16, "fadd.h a0, a1, a2", "fadd.h"),
    (Feature.BF16, "li t0, FLOAT_MODE", "FLOAT_MODE"),
    (Feature.SCALAR_FPU, "fneg.s a0, a1", "fneg.s"),
    (Feature.MULTIPLY, "mulhu a0, a1, a2", "mulhu"),
    (Feature.DIVIDE, "rem a0, a1, a2", "rem"),
    (Feature.DIVIDE, "fsqrt.s a0, a1", "fsqrt.s"),
    (Feature.INTEGER_OPS, "t.add16 vd0, va0, vb0", "t.add16"),
    (Feature.BIT_OPS, "t.popcnt vd0, vb0", "t.popcnt"),
    (Feature.CONVERSIONS, "t.fs2h vd0, vb0", "t.fs2h"),
    (Feature.CURVES, "t.frcps vd0, vb0", "t.frcps"),
    (Feature.LOOPS, "dsr.loop2 vd0, t0, t1", "dsr.loop2"),
    (Feature.RINGS, "dsr.ring vd0, t0, t1", "dsr.ring"),
    (Feature.SAVING, "dsr.options vd0, step=1", "step"),
    (Feature.INDEXING, "t.index t0", "t.index"),
    (Feature.ZEROING, "dsr.options vd0, zero=src0", "zero"),
    (Feature.WAVELET_MODES, "dsr.options vd0, wavelets=packed", "wavelets"),
    (Feature.FIFOS, "fifo.init fifo0, t0, t1", "fifo.init"),
    (Feature.FILTERS, ".filter 0, 1", "filter 0"),
    (Feature.SWITCHES, ".switch 1, tx1=EAST", "a switch position"),
    (Feature.SWITCHES, "dsr.options vd0, advance=LATER; .equ LATER, 1", "advance"),
    (Feature.SWITCHES, "li t0, %control(op3=1)", "the command OP_ADVANCE"),
    (Feature.TEARDOWN, "li t0, OP_TEARDOWN", "OP_TEARDOWN"),
    (Feature.TEARDOWN, "li t0, %route(teardown=1)", "a route's teardown"),
    (Feature.COLOR_SWAP, ".route 1, WEST, RAMP, swap_ew=1", "a route's swap_ew"),
    (Feature.INJECTION, "li t0, INJECT_LOW", "INJECT_LOW"),
    (Feature.MESSAGES, "li t0, MESSAGES", "MESSAGES"),
    (Feature.CONTROL_TASKS, ".control_task 40, here; here: nop", ".control_task"),
    (Feature.PRIORITIES, "t.async priority=low", "priority"),
    (Feature.FLUSHING, "li t0, QUEUES_FULL", "QUEUES_FULL"),
    (Feature.RANDOM, "rand.next", "rand.next"),
    (Feature.EVENT_COUNTERS, "li t0, EVENTS + 4", "EVENTS"),
    (Feature.STOPWATCH, "li t0, TIMESTAMP", "TIMESTAMP"),
]


def test_every_feature_is_tried():
    assert {feature for feature, _, _ in USES} == set(Feature)


@pytest.mark.parametrize(("feature", "line", "subject"), USES)
def test_the_assembler_names_the_line_the_feature_and_its_key(feature, line, subject):
    base = WSE3 if feature is Feature.CURVES else SMALL
    assemble(f"nop\n{line}", arch=base)
    with pytest.raises(InputError) as refused:
        assemble(f"nop\n{line}", arch=without(feature, base=base), name="k.s")
    assert str(refused.value).startswith("k.s:2:")
    assert f"{subject} needs {feature.value}, which lean lacks" in str(refused.value)
    assert f"set {feature.setting} in a preset file" in str(refused.value)


def test_all_the_keys_are_given_at_once():
    arch = without(Feature.F32, Feature.DIVIDE)
    with pytest.raises(InputError, match="set scalar_fpu = true, divide = true and f32 = true in"):
        assemble("fdiv.s a0, a1, a2", arch=arch)


def test_a_program_may_ask_what_the_tile_has():
    source = """
        dsr.options vd0, advance=TILE_HAS_SWITCHES, control=1
        .if TILE_HAS_RANDOM
        rand.next
        .endif
    EVENTS: .word EVENTS
    """
    assert assemble(source, arch=without(*Feature)).code_end == 8
    assert assemble(source, arch=SMALL).code_end == 12


def test_halves_need_either_format():
    for kept in (Feature.F16, Feature.BF16):
        assemble("t.faddh vd0, va0, vb0", arch=without(*{*Feature} - {kept}))
    with pytest.raises(InputError, match="set f16 = true"):
        assemble("t.faddh vd0, va0, vb0", arch=without(*Feature))
    assemble("t.fmovh vd0, vb0; t.fmovs vd0, vb0", arch=without(*Feature))


@pytest.mark.parametrize("feature", Feature)
def test_just_what_is_illegal_is_refused(feature):
    arch, random = without(feature, base=WSE3), np.random.default_rng(0)
    table = instruction_set(arch)
    assert {each.name for each in core_config(arch).instructions} == {each.name for each in table}
    for each in instruction_set(WSE3):
        keywords = (operand for operand in each.operands if operand.keyword)
        for word in (
            each.match,
            *(each.match | k.insert(int(random.choice(k.values))) for k in keywords),
        ):
            assert bool(of_instruction(arch, word)) == (table.decode(word) is None), each.name


@pytest.mark.parametrize(
    ("use", "cause"),
    [
        (lambda p: p.place(assemble("nop\ndiv a0, a1, a2", name="k.s")), "k.s:2: div needs"),
        (lambda p: p.place(assemble(".switch 1, tx1=EAST")), "SWITCHES needs switches"),
        (lambda p: p.place(assemble(".route 1, WEST, RAMP, pop=1")), "a route's pop needs"),
        (lambda p: p.route(0, WEST, RAMP, pop=Pop.ALWAYS), "a route's pop needs switches"),
        (lambda p: p.switch(0, tx1=EAST), "set switches = true"),
        (lambda p: p.filter(0, 1), "set filters = 1"),
        (lambda p: p.inject(0, high=True), "set injection = true"),
        (lambda p: p.set_register(TIMESTAMP.address, 0, p.select(None)), "set stopwatch = true"),
        (
            lambda p: p.set_register(ROUTES.at(1), np.array([1, 1 << 14]), p.select(None)),
            "set teardown = true",
        ),
    ],
)
def test_a_program_refuses_what_its_tile_lacks(use, cause):
    use(Program(2, 1, SMALL))
    with pytest.raises(InputError, match=re.escape(cause)):
        use(Program(2, 1, without(*Feature)))


def test_a_program_file_keeps_the_switches(tmp_path):
    Program(1, 1, arch := without(Feature.LOOPS, Feature.FIFOS)).save(tmp_path / "p")
    assert Program.load(tmp_path / "p").arch == arch
