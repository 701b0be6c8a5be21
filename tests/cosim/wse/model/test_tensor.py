import random

import numpy as np
import pytest

from tests.cosim.wse.model.rig import Rig
from tests.support.scalar_floats import float_result
from waferlab.firmware.wse.instructions import TENSOR_OPERATIONS, Form, Function
from waferlab.firmware.wse.registers import Fault

ARENA, ARENA_BYTES = 0x1000, 0x1000
MIDDLE = ARENA + ARENA_BYTES // 2


def element(operation, a, b, scalar):
    """By SoftFloat."""
    if operation.function is Function.MOVE:
        return b
    name, sources = {
        Function.ADD: ("fadd", [a, b]),
        Function.SUBTRACT: ("fsub", [a, b]),
        Function.MULTIPLY: ("fmul", [a, b]),
        Function.MULTIPLY_ADD: ("fmadd", [b, scalar, a]),
    }[operation.function]
    return float_result(f"{name}.{operation.name[-1]}", sources, 0) % (1 << operation.format.width)


@pytest.mark.parametrize(
    ("operation", "form"),
    [(operation, form) for operation in TENSOR_OPERATIONS for form in operation.forms],
    ids=lambda each: each.name,
)
def test_an_operation_means_its_elements_in_order_however_operands_overlap(operation, form):
    rng = random.Random(f"{operation.name} {form}")
    size, dtype = operation.element_bytes, f"<f{operation.element_bytes}"
    a = "a0" if form is Form.SCALAR_SRC0 else "va0"
    b = "a0" if form is Form.SCALAR_SRC1 else "vb0"
    operands = {Function.MOVE: b, Function.MULTIPLY_ADD: f"{a}, {b}, a0"}
    lines = ["li s0, 0x800", "lw a0, 0(s0)", "lw a1, 4(s0)"]
    for index, dsr in enumerate(("vd0", "va0", "vb0")):
        lines += [f"lw t0, {8 + 8 * index}(s0)", f"dsr.mem {dsr}, t0, a1"]
        lines += [f"lw t0, {12 + 8 * index}(s0)", f"dsr.stride {dsr}, t0"]
    lines += [
        f"t.{operation.name} vd0, {operands.get(operation.function, f'{a}, {b}')}",
        "task.end",
    ]
    rig = Rig("\n".join(lines))
    for _ in range(25):
        length = rng.choice([0, 1, 5, 40, 60])
        scalar = int(np.array(rng.uniform(-2, 2), dtype).view(f"<u{size}"))
        places = [
            (
                MIDDLE + rng.choice([0, 0, 2, size, -size, 400, -600]),
                rng.choice([1, 1, 1, 0, -1, 3]),
            )
            for _ in range(3)
        ]
        memory = np.random.default_rng(length).normal(size=ARENA_BYTES // size).astype(dtype)
        rig.poke(ARENA, memory)
        noisy = scalar | 0x5555 << 16 if size == 2 else scalar
        rig.poke(0x800, np.array([noisy, length, *np.ravel(places)]).astype(np.uint32))
        rig.launch()

        expected = bytearray(memory.tobytes())
        for index in range(length):
            starts = [base - ARENA + index * stride * size for base, stride in places]
            x, y = (int.from_bytes(expected[at : at + size], "little") for at in starts[1:])
            result = element(
                operation, scalar if a == "a0" else x, scalar if b == "a0" else y, scalar
            )
            expected[starts[0] : starts[0] + size] = result.to_bytes(size, "little")
        assert rig.peek(ARENA, ARENA_BYTES, np.uint8).tobytes() == expected, (length, places)


@pytest.mark.parametrize(
    ("instruction", "length"),
    [("t.fadds vd0, va0, vb0", 2), ("t.fadds vd0, a0, vb0", 3), ("t.mov32 vd0, a0", 4)],
)
def test_the_length_is_that_of_the_first_dsr(instruction, length):
    rig = Rig(f"""
        li t0, 0x1000; li t1, 4; dsr.mem vd0, t0, t1
        li t0, 0x2000; li t1, 2; dsr.mem va0, t0, t1
        li t1, 3; dsr.mem vb0, t0, t1
        li a0, 1
        {instruction}
        task.end
    """)
    rig.poke(0x2000, np.ones(8, np.float32))
    rig.launch()
    assert np.count_nonzero(rig.peek(0x1000, 8)) == length


@pytest.mark.parametrize(("stride", "done", "detail"), [(1, 30, 0xC000), (-127, 97, 0xFF0C)])
def test_the_elements_before_a_bad_address_take_effect(stride, done, detail):
    rig = Rig(f"""
        li t0, 0x1000; li t1, 200; dsr.mem vd0, t0, t1
        li t0, 0xC000 - 120; dsr.mem vb0, t0, t1
        li t0, {stride}; dsr.stride vb0, t0
        li a0, 0x3F800000
    here: t.fadds vd0, a0, vb0
        task.end
    """)
    rig.launch()
    assert rig.fault() == (Fault.BAD_ADDRESS, rig.address("here"), detail)
    assert np.count_nonzero(rig.peek(0x1000, 200)) == done
