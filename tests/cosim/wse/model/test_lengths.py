"""The extents to which `LENGTH_MODE` gives a meaning."""

import pytest

from tests.cosim.wse.model.rig import Rig
from waferlab.firmware.wse import registers
from waferlab.firmware.wse.arch import WSE2
from waferlab.firmware.wse.fabric import CONTROL_PAYLOAD
from waferlab.firmware.wse.instructions import ENDLESS

MAIN = WSE2.main_thread


def run(source, mode=1):
    rig = Rig(f"set_register LENGTH_MODE, {mode}\n{source}\ntask.end")
    assert not rig.launch().fault
    return rig


def is_endless(rig, thread):
    return registers.THREAD_OPERANDS.unpack(rig.register(registers.THREAD_QUEUES, thread)).endless


@pytest.mark.parametrize(
    ("mode", "extents", "more", "length"),
    [
        (0, (0, 3, 5), "", 0),
        (1, (2, 3, 5), "", 2),
        (1, (0, 3, 5), "", 3),
        (1, (0, 0, 5), "", 5),
        (1, (0, 0, 0), "", 0),
        (1, (0, 0, 5), "dsr.options vb0, step=1", 0),
    ],
)
def test_an_extent_of_zero_is_passed_over(mode, extents, more, length):
    src0, src1, dest = extents
    source = f"""
        dsr mem, va0, 0x1000, {src0}; dsr mem, vb0, 0x1000, {src1}; dsr mem, vd0, 0x1000, {dest}
        {more}
        t.add16 vd0, va0, vb0
    """
    assert run(source, mode).register(registers.THREAD_LENGTH, MAIN) == length


@pytest.mark.parametrize(
    ("mode", "kind", "more", "endless"),
    [
        (0, "in", "", 0),
        (1, "in", "", 1),
        (1, "in", "with dsr.loop1, vb0, 4, 1", 1),
        (1, "mem", "", 1),
        (1, "mem", "with dsr.loop2, vb0, 4, 1", 1),
        (1, "mem", "with dsr.loop1, vb0, 4, 1", 0),
    ],
)
def test_an_endless_instruction_does_not_count_down(mode, kind, more, endless):
    source = f"""
        .route 2, WEST, RAMP
        with fifo.init, fifo0, 0x1000, 6
        dsr fifo, vd0, 0, 1; dsr {kind}, vb0, 2, {ENDLESS}; {more}
        t.async thread=3; t.mov16 vd0, vb0
    """
    rig = run(source, mode)
    rig.send(2, [1, 2, 3])
    rig.run()
    assert rig.register(registers.THREAD_LEFT, 3) == ENDLESS - (0 if endless else 3)
    assert is_endless(rig, 3) == endless


def test_an_endless_instruction_ends_at_a_miss():
    rig = run(f"""
        with fifo.init, fifo0, 0x1000, 4
        dsr fifo, vd0, 0, {ENDLESS}; dsr mem, vb0, 0x2000, 0; dsr.options vb0, save=1
        t.mov16 vd0, vb0
    """)
    assert rig.read(registers.UNDONE.address, 3) == [ENDLESS, 0, 1]
    assert rig.backend.mesh.tiles[0, 0].descriptors.dsrs[32].base == 0x2004


@pytest.mark.parametrize(("stepping", "undone"), [("vd0", ENDLESS), ("vb0", ENDLESS - 1)])
def test_only_another_operands_step_leaves_it_endless(stepping, undone):
    rig = run(f"""
        dsr mem, vd0, 0x1000, 1; dsr mem, vb0, 0x2000, {ENDLESS}; dsr.options {stepping}, step=1
        t.mov16 vd0, vb0
    """)
    assert rig.register(registers.UNDONE) == undone


@pytest.mark.slow
def test_an_endless_sum_takes_more_than_its_extent_and_ends_on_a_control_wavelet():
    count = ENDLESS + 5
    rig = Rig(f"""
        .route 2, RAMP, RAMP; .input_queue 0, 2; .task 9, done
        set_register LENGTH_MODE, 1
        dsr mem, va0, 0x1000, 0; dsr.stride va0, zero; dsr in, vb0, 2, {ENDLESS}
        t.async thread=1, on_control=activate, control_task=9; t.add16 va0, va0, vb0
        dsr out, vd0, 2 + 2 * 32, {count}; li a0, 1; t.mov16 vd0, a0
        dsr out, vd0, 2 + 2 * 32, 1; dsr.options vd0, control=1
        li a0, {CONTROL_PAYLOAD.pack(task=31)}; t.mov32 vd0, a0
        task.end
    done: host.done; task.end
    """)
    assert not rig.launch(cycles=500_000).busy
    assert rig.halves(0x1000, 1) == [count]
