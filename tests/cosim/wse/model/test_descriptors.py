"""Loops, rings and the options of memory DSRs."""

import numpy as np
import pytest

from tests.cosim.wse.model.rig import Rig
from waferlab.firmware.wse.arch import SMALL
from waferlab.firmware.wse.registers import Fault


def run(source):
    """Each halfword from 0x1000 holds its own number, and vd0 gathers at 0x2000."""
    rig = Rig(f"dsr mem, vd0, 0x2000, 0; dsr.options vd0, save=1\n{source}\ntask.end")
    rig.poke(0x1000, np.arange(0x800, dtype=np.uint16))
    assert not rig.launch().fault
    return rig


def gathered(source, count):
    return run(source).halves(0x2000, count)


@pytest.mark.parametrize("row", [2, 30])
@pytest.mark.parametrize("pieces", [1, 4])
def test_four_dimensions_whole_or_saved_in_pieces(row, pieces):
    expected = [
        1000 - 200 * i + 7 * j + 50 * k + 3 * n
        for i in range(2)
        for j in range(3)
        for k in range(2)
        for n in range(row)
    ]
    back = 3 * (row - 1)
    source = f"""
        dsr mem, vb0, 0x1000 + 2000, {len(expected) // pieces}
        li t0, 3; dsr.stride vb0, t0
        with dsr.loop1, vb0, {row}, {50 - back}
        with dsr.loop2, vb0, 2, {7 - 50 - back}
        with dsr.loop3, vb0, 3, {-200 - 14 - 50 - back}
        dsr.options vb0, save=1
        .rept {pieces}; t.mov16 vd0, vb0; .endr
    """
    assert gathered(source, len(expected) + 1) == [*expected, 0]


@pytest.mark.parametrize(
    ("setup", "expected"),
    [
        ("with dsr.ring, vb0, 0x1003, 0x100A", [3, 4, 1, 2, 3, 4]),
        ("with dsr.ring, vb0, 0x1002, 0x100B", [3, 4, 5, 6, 7, 8]),
        ("with dsr.loop1, vb0, 2, 9; with dsr.ring, vb0, 0x1002, 0x100A", [3, 4, 1, 2, 3, 4]),
        ("with dsr.ring, vb0, 0x1002, 0x100A; with dsr.loop1, vb0, 3, 9", [3, 4, 5, 14, 15, 16]),
        ("with dsr.loop1, vb0, 2, 9; dsr mem, vb0, 0x1006, 6", [3, 4, 5, 6, 7, 8]),
        ("li t0, 10; t.index t0", [3, 4, 5, 6, 7, 8]),
        ("li t0, -2; t.index t0; dsr.options vb0, indexed=1", [1, 2, 3, 4, 5, 6]),
        ("li t0, 0x8000 + 200; dsr.stride vb0, t0", [3, 203, 403, 603, 803, 1003]),
    ],
)
def test_where_the_elements_lie(setup, expected):
    assert gathered(f"dsr mem, vb0, 0x1006, 6; {setup}; t.mov16 vd0, vb0", 6) == expected


def test_a_step_does_one_element_and_counts_down():
    rig = run("""
        dsr mem, vb0, 0x1002, 2; dsr.options vb0, step=1
        .rept 3; t.mov16 vd0, vb0; log_register UNDONE; log_register STOPPED; .endr
        li t0, 0xFF030005; dsr.extent vb0, t0
        t.mov16 vd0, vb0; log_register UNDONE; log_register UNDONE + 2
    """)
    assert rig.log() == [1, 0, 0, 0, 0, 1, 4, 3]
    assert rig.halves(0x2000, 4) == [1, 2, 3, 0]


def test_the_cache_is_memory_and_a_stride_may_leap_to_it():
    rig = run("""
        dsr mem, vd1, 0xA000, 2; li t0, 0x2800; dsr.stride vd1, t0
        li a0, 5; t.mov16 vd1, a0
        dsr mem, va0, 0xF000, 40; li t0, 0; dsr.stride va0, t0
        dsr mem, vb0, 0x1000, 40
        t.add16 va0, va0, vb0
        log_register 0xF000
        set_register 0xF0FE, 9; log_register 0xF0FE
    """)
    assert rig.log() == [5 + sum(range(40)), 9]


def test_a_tile_without_a_cache_has_nothing_there():
    rig = Rig("log_register 0xF000", arch=SMALL)
    rig.launch()
    assert rig.fault()[::2] == (Fault.BAD_ADDRESS, 0xF000)
