"""The corner cases of the arithmetic blocks' own tests, through a whole tile in lockstep."""

import re

import numpy as np
import pytest

from tests.support import scalar_cases, tensor_oracle
from tests.support.directed import LOG, tensor_instruction
from tests.support.traced import MACROS, checked_device, one_pe
from waferlab.firmware import WSE2
from waferlab.firmware.floats import BF16, F16
from waferlab.firmware.riscv.rv32 import RV32
from waferlab.firmware.wse.operations import Element, Function, tensor_operations

COUNT, GROUP = 512, 16  # the elements of a group share rs1


@pytest.mark.parametrize(
    ("operation", "half"),
    [
        pytest.param(each, half, id=f"{each.name}-{half.name}")
        for each in tensor_operations(WSE2)
        for half in (F16, BF16)
        if half is F16 or Element.HALF in (each.dest, each.src1)
        if each.function is not Function.ADD_WITH_CARRY  # its carry comes from its neighbour
    ],
)
def test_a_tensor_operation(operation, half):
    _check(operation, half, *tensor_oracle.cases(operation, half, np.random.default_rng(0), COUNT))


@pytest.mark.parametrize("half", [F16, BF16], ids=lambda half: half.name)
def test_each_lane_underflows_by_each_number_of_bits(half):
    (multiply,) = (each for each in tensor_operations(WSE2) if each.name == "fmulh")
    a = np.arange(1 << half.exponent_bits).repeat(WSE2.lanes) << half.fraction_bits | 0x55
    _check(multiply, half, a, np.full_like(a, 1 << half.fraction_bits | 0x33), np.zeros_like(a))


def _check(operation, half, a, b, scalars):
    source = f"""{MACROS}{LOG}
    main:
        poke FLOAT_MODE, {int(half is BF16)}
        vector vd0, results, {GROUP}; dsr.options vd0, save=1
        vector va0, first, {GROUP}; dsr.options va0, save=1
        vector vb0, second, {GROUP}; dsr.options vb0, save=1
        .irp scalar, {", ".join(map(str, scalars[::GROUP]))}
        li a0, \\scalar
        {tensor_instruction(operation)}
        .endr
        finish
    .bss
    .balign 32
    results: .space {4 * len(a)}
    first: .space {4 * len(a)}
    second: .space {4 * len(a)}
    """
    with checked_device(one_pe(source)) as device:
        device.write("first", a.astype(f"u{operation.src0.size}"))
        device.write("second", b.astype(f"u{operation.src1.size}"))
        device.launch("main")
        found = device.read("results", f"u{operation.dest.size}", len(a)).ravel()
    expected = tensor_oracle.expected(operation, half, a, b, scalars[::GROUP].repeat(GROUP))
    assert found.tolist() == expected.tolist()


@pytest.mark.parametrize("name", [each.name for each in RV32 if re.match(r"f\w+\.", each.name)])
def test_a_scalar_operation(name):
    """Lockstep is the judge here."""
    names = [each.name for each in RV32[name].operands]
    operands = [
        "a0",
        *(f"a{n}" for n in (1, 2, 3) if f"rs{n}" in names),
        *["\\mode"] * ("rm" in names),
    ]
    modes = "rne, rtz, rdn, rup, rmm" if name.startswith("fcvt") else "rne"
    source = f"""
    main:
        la s2, cases
        li s3, {COUNT // 4}
    1:  lw a1, 0(s2); lw a2, 4(s2); lw a3, 8(s2)
        .irp mode, {modes}
        {name} {", ".join(operands)}
        .endr
        addi s2, s2, 12; addi s3, s3, -1
        bnez s3, 1b
        host.done; task.end
    .bss
    cases: .space {3 * COUNT}
    """
    columns = [*scalar_cases.sources(np.random.default_rng(0), name, COUNT // 4)] * 3
    with checked_device(one_pe(source)) as device:
        device.write("cases", np.stack(columns[:3], axis=1).astype(np.uint32).ravel())
        device.launch("main")
        assert device.checked > COUNT
