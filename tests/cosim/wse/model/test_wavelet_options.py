"""How elements become wavelets, and wavelets elements."""

import numpy as np
import pytest

from tests.cosim.wse.model.rig import Rig
from waferlab.firmware.wse import registers

# Color 1 loops back. Nothing reads it, so its queue shows what was sent.
LOOP = ".route 1, RAMP, RAMP\n.input_queue 0, 1\n.blocked 1\n"


def run(source, data=()):
    rig = Rig(f"{LOOP}{source}\ntask.end")
    rig.poke(0x1000, np.array([*data, 0], np.uint16))
    assert not rig.launch().fault
    return rig


def unread(rig):
    return [each[:3:2] for each in rig.backend.mesh.tiles[0, 0].inputs.wavelets[1]]


@pytest.mark.parametrize(
    ("options", "bits", "payloads", "control"),
    [
        ("save=1", 16, [5, 0, 0x8007], [0, 0, 0]),
        ("control=1", 16, [5, 0, 0x8007], [1, 1, 1]),
        ("indexed=1", 32, [0xFFFF_0005, 0xFFFF_8007, 0xFFFF_0001], [0, 0, 0]),
        ("wavelets=packed", 16, [5, 0x8007], [0, 0]),
        ("wavelets=packed, step=1", 16, [5], [0]),
        ("wavelets=sparse", 16, [0xFFFF_0005, 0x0001_8007], [0, 0]),
        ("wavelets=transform", 32, [5, 0x0003_8007, 0x0002_0001], [0, 1, 0]),
    ],
)
def test_an_output(options, bits, payloads, control):
    source = f"""
        li t0, -1; t.index t0
        dsr out, vd0, 1, 0; dsr.options vd0, {options}
        dsr mem, vb0, 0x1000, 3; t.mov{bits} vd0, vb0
    """
    rig = run(source, [5, 0, 0x8007, 0xC003, 1, 0x4002])
    assert unread(rig) == list(zip(payloads, control, strict=True))


def test_a_packed_input_gives_up_its_last_wavelet_half_read():
    source = """
        dsr out, vd0, 1, 0; dsr.options vd0, wavelets=packed
        dsr mem, vb0, 0x1000, 6; t.mov16 vd0, vb0
        dsr in, vb0, 1, 3; dsr.options vb0, wavelets=packed
        dsr mem, vd0, 0x2000, 0; t.mov16 vd0, vb0
    """
    rig = run(source, [1, 2, 3, 4, 5, 6])
    assert (rig.halves(0x2000, 4), unread(rig)) == ([1, 2, 3, 0], [(0x6_0005, 0)])


def test_a_transformed_input_shows_its_control_flag():
    rig = run("""
        li a0, 0x40000001; li a1, 0xC0000002
        dsr out, vd0, 1, 1; t.mov32 vd0, a1
        dsr.options vd0, control=1; t.mov32 vd0, a0
        dsr in, vb0, 1, 2; dsr.options vb0, wavelets=transform
        dsr mem, vd0, 0x2000, 0; t.mov32 vd0, vb0
    """)
    assert rig.peek(0x2000, 2).tolist() == [2, 0x8000_0001]


def test_a_source_is_zeroed_once_both_have_been_read():
    source = """
        dsr out, vd0, 1, 0; dsr.options vd0, zero=src0
        dsr mem, va0, 0x1000, 3; dsr mem, vb0, 0x1000, 3; dsr.stride vb0, zero
        t.add16 vd0, va0, vb0
    """
    rig = run(source, [10, 20, 30, 40])
    assert (rig.halves(0x1000, 4), unread(rig)) == ([0, 0, 0, 40], [(20, 0), (20, 0), (30, 0)])


def test_a_fifo_that_runs_dry_loses_an_odd_packed_element():
    source = """
        with fifo.init, fifo0, 0x3000, 8
        dsr fifo, vd0, 0, 0; dsr mem, vb0, 0x1000, 3; t.mov16 vd0, vb0
        dsr out, vd0, 1, 0; dsr.options vd0, wavelets=packed
        dsr fifo, vb0, 0, 4; t.mov16 vd0, vb0
    """
    assert unread(run(source, [1, 2, 3])) == [(0x2_0001, 0)]


def test_a_channel_may_take_its_color_from_its_queue():
    rig = run("""
        .output_queue 2, 1
        li a0, 9; dsr out, vd0, 31 + 2 * 32, 2; t.mov32 vd0, a0
        dsr in, vb0, 31, 1; dsr mem, vd0, 0x2000, 0; t.mov32 vd0, vb0
    """)
    assert (rig.halves(0x2000, 1), unread(rig)) == ([9], [(9, 0)])


def test_a_flush_completes_once_its_queue_is_empty():
    rig = Rig("""
        .task 29, flushed
        dsr out, vd0, 1 + 2 * 32, 2; t.mov32 vd0, zero
        set_register FLUSH, 0xFF04
        task.end
    flushed: log_register FLUSH; log_register FLUSHED
        set_register FLUSHED, 4; log_register FLUSHED
        task.end
    """)
    rig.launch()
    assert (rig.register(registers.FLUSH), rig.log()) == (4, [])
    rig.write(registers.ROUTES.at(1), 0x210)
    rig.run()
    assert rig.log() == [0, 4, 0]


@pytest.mark.parametrize("control", [0, 1])
def test_the_transform_mask_changes_the_task_of_a_relayed_control_wavelet(control):
    source = f"""
        set_register TRANSFORM_MASK, 0xFFE1; set_register THREADS_BLOCKED, 1
        dsr out, vd0, 1, 0; dsr.options vd0, wavelets=transform, control={control}
        dsr mem, vb0, 0x1000, 2; t.async; t.mov32 vd0, vb0
        set_register TRANSFORM_MASK, 2; set_register THREADS_BLOCKED, 0
    """
    rig = run(source, [5, 0x0003, 5, 0x8003])
    assert unread(rig) == [(0x0003_0005, control), (0x0022_0005, 1)]
