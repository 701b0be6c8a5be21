"""Seeded random tensor programs, crowded into a few banks so that every hazard occurs."""

import random

import numpy as np
import pytest

from tests.support.traced import MACROS, one_pe
from waferlab.cosim import Device
from waferlab.firmware.wse.instructions import TENSOR_OPERATIONS, Form, Function

ARENA = 512  # bytes that operands start in, with as many again on each side for them to run into
LOOPS = 3  # colors that go from ramp to ramp


def _memory(rng, dsr, extent):
    offset = ARENA + rng.randrange(0, rng.choice([24, 96, ARENA]), rng.choice([2, 4, 8]))
    stride = rng.choice([1, 1, 1, 1, 1, 0, -1, 2, 3, -4])
    return f"vector {dsr}, arena + {offset}, {extent}, {stride}"


def _instruction(rng, dest, *, forms=tuple(Form)):
    operation = rng.choice(TENSOR_OPERATIONS)
    form = rng.choice([form for form in operation.forms if form in forms])
    src0 = "a1" if form is Form.SCALAR_SRC0 else "va1"
    src1 = "a1" if form is Form.SCALAR_SRC1 else "vb1"
    operands = {
        Function.MOVE: src1,
        Function.MULTIPLY_ADD: f"{src0}, {src1}, a1",
    }.get(operation.function, f"{src0}, {src1}")
    return f"t.{operation.name} {dest}, {operands}"


def _scalar(rng):
    offset = 4 * rng.randrange(24)
    return rng.choice(
        [
            f"lw a1, {offset}(s0)",
            f"lh a2, {offset + 2}(s0)",
            f"sw a2, {offset}(s0)",
            f"sb a1, {offset + 3}(s0)",
            "fmadd.s a2, a1, a2, a1",
            "fmul.h a2, a1, a2",
        ]
    )


def _program(rng):
    lines = [f".route {color}, RAMP, RAMP" for color in range(LOOPS)]
    lines += ["main:", f"la s0, arena + {ARENA}"]
    for _ in range(60):
        extent = rng.choice([0, 1, 2, 3, 5, 8, 13, 24, 31])
        lines += [_memory(rng, dsr, extent) for dsr in ("vd1", "va1", "vb1")]
        if rng.random() < 0.3:
            color = rng.randrange(LOOPS)
            lines += [
                "1: li t0, THREADS_LIVE",
                "lhu t0, 0(t0)",
                f"andi t0, t0, {3 << 2 * color}",
                "bnez t0, 1b",
                f"fabric out, vd2, {color}, {color}, {extent}",
                f"t.async thread={2 * color}",
                _instruction(rng, "vd2"),
                f"fabric in, vb1, {color}, {color}, {extent}",
                f"t.async thread={2 * color + 1}",
                _instruction(rng, "vd1", forms=(Form.VECTOR, Form.SCALAR_SRC0)),
            ]
        else:
            lines += [_instruction(rng, rng.choice(["vd1", "va1"]))] * rng.choice([1, 1, 2])
        lines += [_scalar(rng) for _ in range(rng.randrange(4))]
    lines += ["finish", ".bss", ".balign 32", f"arena: .space {3 * ARENA}"]
    return one_pe(MACROS + "\n".join(lines))


@pytest.mark.parametrize("seed", range(8))
def test_random_programs_pass_in_lockstep(seed):
    values = np.random.default_rng(seed).standard_normal(3 * ARENA // 2).astype(np.float16)
    with Device(_program(random.Random(seed)), backend="cocotb") as device:
        device.write("arena", values)
        device.launch("main")
        after = device.read("arena", np.uint16)
    assert (after != values.view(np.uint16)).sum() > 50
    assert device.checked > 2000
