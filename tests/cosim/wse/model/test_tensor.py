import random

import numpy as np
import pytest

from tests.cosim.wse.model.rig import Rig
from tests.support import tensor_oracle
from tests.support.directed import tensor_instruction
from waferlab.firmware.floats import BF16, F16
from waferlab.firmware.wse import registers
from waferlab.firmware.wse.arch import WSE3
from waferlab.firmware.wse.instructions import Form, forms
from waferlab.firmware.wse.operations import TENSOR_OPERATIONS
from waferlab.firmware.wse.registers import Fault

ARENA, ARENA_BYTES = 0x1000, 0x1000
MIDDLE = ARENA + ARENA_BYTES // 2


def in_order(operation, half, memory, length, places, scalars):
    """The arena after the elements, one at a time. `scalars` has the operands that are rs1."""
    arena, carry = bytearray(memory), 0
    sizes = {"dest": operation.dest.size, "a": operation.src0.size, "b": operation.src1.size}
    for index in range(length):
        spans = {}
        for (name, size), (base, stride) in zip(sizes.items(), places, strict=True):
            start = base - ARENA + index * stride * size
            spans[name] = slice(start, start + size)
        values = {name: int.from_bytes(arena[spans[name]], "little") for name in "ab"}
        values["scalar"] = carry
        values |= {name: rs1 % 256 ** sizes.get(name, sizes["b"]) for name, rs1 in scalars.items()}
        columns = {name: np.array([value]) for name, value in values.items()}
        result = int(tensor_oracle.expected(operation, half, **columns)[0])
        carry, result = divmod(result, 256 ** sizes["dest"])
        arena[spans["dest"]] = result.to_bytes(sizes["dest"], "little")
    return arena


@pytest.mark.parametrize(
    ("operation", "form"),
    [(operation, form) for operation in TENSOR_OPERATIONS for form in forms(operation)],
    ids=lambda each: each.name,
)
def test_an_operation_means_its_elements_in_order_however_operands_overlap(operation, form):
    rng = random.Random(f"{operation.name} {form}")
    function, size = operation.function, operation.dest.size
    a = "a0" if form is Form.SCALAR_SRC0 else "va0"
    b = "a0" if form is Form.SCALAR_SRC1 else "vb0"
    from_rs1 = [name for name, each in (("a", a), ("b", b)) if each == "a0"]
    from_rs1 += ["scalar"] * function.has_factor
    lines = ["li s0, 0x800", "lw a0, 0(s0)", "lw a1, 4(s0)"]
    for index, dsr in enumerate(("vd0", "va0", "vb0")):
        lines += [f"lw t0, {8 + 8 * index}(s0)", f"dsr.mem {dsr}, t0, a1"]
        lines += [f"lw t0, {12 + 8 * index}(s0)", f"dsr.stride {dsr}, t0"]
    lines += [tensor_instruction(operation, a, b), "task.end"]
    rig = Rig("\n".join(lines), arch=WSE3)
    for length in (0, 1, 5, 30, 30, 30):
        half, scalar = rng.choice([F16, BF16]), rng.getrandbits(32) & 0xBFFF_BFFF | 0x3800_3800
        rig.write(registers.FLOAT_MODE.address, half is BF16)
        places = [
            (
                MIDDLE + rng.choice([0, 0, 2, size, -size, 400, -600]),
                rng.choice([1, 1, 1, 0, -1, 3]),
            )
            for _ in range(3)
        ]
        memory = np.random.default_rng(scalar).normal(size=ARENA_BYTES // 2).astype("<f2")
        rig.poke(ARENA, memory)
        rig.poke(0x800, np.array([scalar, length, *np.ravel(places)]).astype(np.uint32))
        rig.launch()
        scalars = dict.fromkeys(from_rs1, scalar)
        expected = in_order(operation, half, memory.tobytes(), length, places, scalars)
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
