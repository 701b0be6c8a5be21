"""Descriptors of memory."""

import numpy as np
import pytest

from tests.support.directed import findings
from waferlab.firmware.wse.arch import SMALL, WSE2, WSE3

# Copies vb0's next `count` elements to the end of what is in `buffer`.
COPY = r"""
.macro copy count
    li t6, \count
    dsr.extent vb0, t6
    t.mov16 vd0, vb0
.endm
main:
    vector vd0, buffer, 0
    dsr.options vd0, save=1
"""


@pytest.mark.parametrize("arch", [WSE2, WSE3, SMALL], ids=lambda arch: arch.name)
def test_four_dimensions_transpose_a_tensor(backend, arch):
    source = f"""{COPY}
        vector vb0, numbers + 2, 0
        pair dsr.loop1, vb0, 5, 60 - 4
        pair dsr.loop2, vb0, 2, 5 - 64
        pair dsr.loop3, vb0, 4, 20 - 79
        copy 120
        finish
    """
    tensor = np.arange(1, 121).reshape(2, 3, 4, 5)
    expected = tensor.transpose(1, 2, 0, 3).ravel().tolist()
    assert findings(source, backend, arch=arch).halves == expected


def test_a_destination_has_loops_too(backend):
    source = """
    main:
        vector vb0, numbers + 2, 6
        vector vd0, buffer, 6, 2
        pair dsr.loop1, vd0, 3, -3
        t.mov16 vd0, vb0
        finish
    """
    assert findings(source, backend).halves == [1, 4, 2, 5, 3, 6]


def test_a_ring_wraps_and_a_saved_one_carries_on(backend):
    source = f"""{COPY}
        vector vb0, numbers + 2 * 12, 0
        pair dsr.ring, vb0, numbers + 2 * 10, numbers + 2 * 13
        dsr.options vb0, save=1
        copy 5
        copy 3
        finish
    """
    assert findings(source, backend).halves == [12, 10, 11] * 2 + [12, 10]


def test_saving_keeps_the_place_within_loops_and_not_saving_does_not(backend):
    source = f"""{COPY}
        vector vb0, numbers + 2, 0
        pair dsr.loop1, vb0, 3, 8
        copy 2
        dsr.options vb0, save=1
        copy 2
        copy 5
        finish
    """
    assert findings(source, backend).halves == [1, 2, 1, 2, 3, 11, 12, 13, 21]


def test_stepping_does_an_element_an_instruction_until_the_extent_is_used_up(backend):
    source = """
    main:
        vector vb0, numbers + 2 * 7, 3, 2
        dsr.options vb0, step=1
        vector vd0, buffer, 1
        dsr.options vd0, save=1
        .rept 4
        t.mov16 vd0, vb0
        peek UNDONE
        peek STOPPED
        .endr
        finish
    """
    found = findings(source, backend)
    assert (found.halves, found.log) == ([7, 9, 11], [2, 0, 1, 0, 0, 0, 0, 1])


def test_the_index_offsets_only_the_operands_that_ask_for_it(backend):
    source = f"""{COPY}
        vector vb0, numbers + 2 * 50, 0
        dsr.options vb0, indexed=1
        .irp index, 30, -4
        li a0, \\index
        t.index a0
        copy 2
        .endr
        finish
    """
    assert findings(source, backend).halves == [80, 81, 46, 47]


def test_a_destination_of_stride_0_is_a_reduction(backend):
    source = """
    main:
        vector va0, buffer, 101, 0
        vector vb0, numbers, 101
        t.add16 va0, va0, vb0
        finish
    """
    assert findings(source, backend).halves == [5050]


def test_an_extent_may_pass_65535():
    source = """
    main:
        vector va0, buffer, 70001, 0
        vector vd0, buffer + 2, 70001, 0
        dsr.options va0, step=1
        t.add16 vd0, va0, a0
        peek UNDONE
        peek UNDONE + 2
        finish
    """
    assert findings(source, "tiled").log == [70000 & 0xFFFF, 1]


@pytest.mark.parametrize("arch", [WSE2, WSE3], ids=lambda arch: arch.name)
def test_long_numbers_add_with_carry(backend, arch):
    source = """
    main:
        vector va0, spare, 20
        li a0, -1
        t.mov16 va0, a0
        vector vb0, numbers + 2, 20
        vector vd0, buffer, 20
        t.addc16 vd0, va0, vb0
        finish
    """
    assert findings(source, backend, arch=arch).halves == [0, *range(2, 21)]


def test_the_cache_is_memory_to_tensors_and_to_the_core(backend):
    source = """
    main:
        vector va0, 0xF000 + 2, 127
        vector vb0, numbers, 127
        t.mov16 va0, vb0
        poke 0xF000 + 4, 1000
        t.add16 va0, va0, vb0
        peek 0xF000 + 254
        vector vb0, 0xF000 + 2, 4
        vector vd0, buffer, 4
        t.mov16 vd0, vb0
        finish
    """
    found = findings(source, backend)
    assert (found.log, found.halves) == ([252], [0, 1001, 4, 6])


def test_float_mode_chooses_bf16_and_mixed_precision_adds_in_f32(backend):
    source = """
    main:
        poke spare, 0x4040              # 2.125 as f16, and 3 as bf16
        vector vb0, spare, 1
        li a0, 0x4040
        .irp mode, 0, 1
        poke FLOAT_MODE, \\mode
        vector va0, buffer + 4 * \\mode, 1
        li a1, 0x47800000               # 65,536, which f16 lacks
        t.mov32 va0, a1
        t.fmachs va0, va0, vb0, a0
        .endr
        finish
    """
    sums = np.array(findings(source, backend).words, np.uint32).view(np.float32)
    assert sums.tolist() == [65536 + 2.125**2, 65536 + 9]
