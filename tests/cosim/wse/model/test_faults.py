import pytest

from tests.cosim.wse.model.rig import Rig
from waferlab.firmware.wse.arch import WSE3
from waferlab.firmware.wse.registers import Fault

# vd0, va0 and vb0 are in memory. va1 and vb1 read color 1, and vd1 writes color 2.
SETUP = """
    li t0, 0x1000; li t1, 8
    dsr.mem vd0, t0, t1; dsr.mem va0, t0, t1; dsr.mem vb0, t0, t1
    li t0, %channel(color=1, queue=3); dsr.in va1, t0, t1; dsr.in vb1, t0, t1
    li t0, %channel(color=2, queue=4); dsr.out vd1, t0, t1
"""
# vd2 and vb2 are the ends of FIFO 1.
FIFO = "with fifo.init, fifo1, 0x2000, 8; dsr fifo, vd2, 1, 8; dsr fifo, vb2, 1, 8"
READER = f"{FIFO}; t.async thread=0; t.mov16 vd0, vb2"
WRITER = f"{FIFO}; t.async thread=0; t.mov16 vd2, vb0"


@pytest.mark.parametrize(
    ("before", "instruction", "cause", "detail"),
    [
        ("", ".word 0", Fault.ILLEGAL_INSTRUCTION, 0),
        ("", "sw zero, 4(zero)", Fault.BAD_ADDRESS, 4),
        ("li t0, 0xC000", "lb t0, 0(t0)", Fault.BAD_ADDRESS, 0xC000),
        ("li t0, 0x11000", "lw t0, 0(t0)", Fault.BAD_ADDRESS, 0x1000),
        ("li t0, PE_X", "lw t0, 0(t0)", Fault.BAD_ADDRESS, 0xFD10),
        ("li t0, CODE_END", "sh t0, 0(t0)", Fault.BAD_ADDRESS, 0xFD00),
        ("li t0, STACK_LIMIT; sh sp, 0(t0)", "addi sp, sp, -4", Fault.STACK_OVERFLOW, 0xBFFC),
        ("li t0, 30", "task.block 1(t0)", Fault.BAD_TASK, 31),
        ("", "t.fadds vd5, va6, vb7", Fault.BAD_DESCRIPTOR, 16 + 6),
        ("", "t.fadds vd5, va0, vb7", Fault.BAD_DESCRIPTOR, 32 + 7),
        ("", "t.mov32 va1, vb0", Fault.BAD_DESCRIPTOR, 16 + 1),
        ("li t0, 0x1001; dsr.base vd0, t0", "t.mov16 vd0, vb0", Fault.BAD_DESCRIPTOR, 0),
        ("li t0, 512; dsr.base vd1, t0", "t.mov16 vd1, vb0", Fault.BAD_DESCRIPTOR, 1),
        ("li t0, 6 << 5; dsr.base vd1, t0", "t.mov16 vd1, vb0", Fault.BAD_DESCRIPTOR, 1),
        ("li t0, 24; dsr.base vd1, t0", "t.mov16 vd1, vb0", Fault.BAD_DESCRIPTOR, 1),
        ("li t0, 31; dsr.base vb1, t0", "t.mov16 vd0, vb1", Fault.BAD_DESCRIPTOR, 32 + 1),
        ("t.async thread=1", "t.mov32 vd0, vb0", Fault.BAD_THREAD, 0),
        ("t.async thread=8", "t.mov32 vd0, vb1", Fault.BAD_THREAD, 0),
        ("t.async; t.mov32 vd1, vb1; t.async", "t.mov32 vd1, vb1", Fault.THREAD_IN_USE, 4),
        ("t.async; t.mov32 vd1, vb1", "t.mov32 vd1, vb1", Fault.COLOR_IN_USE, 1),
        ("", "t.fadds vd0, va1, vb1", Fault.COLOR_IN_USE, 1),
        ("t.async; t.mov32 vd1, vb1", "t.mov32 vd1, vb0", Fault.QUEUE_IN_USE, 4),
        ("dsr.base vd0, zero", "t.mov32 vd0, vb0", Fault.BAD_ADDRESS, 0),
        ("li t0, 0xBFFE; dsr.base vb0, t0", "t.mov32 vd0, vb0", Fault.BAD_ADDRESS, 0xBFFE),
        ("dsr mem, vb0, 0xF0FE, 1", "t.mov32 vd0, vb0", Fault.BAD_ADDRESS, 0xF0FE),
        (
            "dsr.options vd1, zero=src1; dsr mem, vb0, 8, 1",
            "t.mov32 vd1, vb0",
            Fault.BAD_ADDRESS,
            8,
        ),
        (f"{FIFO}; with fifo.init, fifo1, 4, 8", "t.mov32 vd2, vb0", Fault.BAD_ADDRESS, 4),
        (f"{FIFO}; fifo.mode fifo1, empty=fault", "t.mov32 vd2, vb2", Fault.FIFO_MISS, 1),
        (f"{FIFO}; t.async", "t.mov32 vd2, vb0", Fault.BAD_THREAD, 0),
        (READER, "fifo.init fifo1, t0, t0", Fault.QUEUE_IN_USE, 17),
        (READER, "t.mov16 vd0, vb2", Fault.QUEUE_IN_USE, 17),
        (WRITER, "t.mov16 vd2, vb0", Fault.QUEUE_IN_USE, 17),
    ],
)
def test_misuse_halts_the_pe_at_the_instruction(before, instruction, cause, detail):
    rig = Rig(f"{SETUP}\n{before}\nhere: {instruction}\nhost.done; task.end")
    status = rig.launch()
    assert (status.fault, status.busy) == (True, True)
    assert rig.fault() == (cause, rig.address("here"), detail)


@pytest.mark.parametrize(
    ("before", "instruction", "dsr"),
    [
        ("dsr fifo, va0, 1, 1", "add16 vd5, va0, vb5", 16),
        ("dsr fifo, vb0, 4, 1", "mov16 vd0, vb0", 32),
        (f"{FIFO}; with fifo.init, fifo1, 0x2000, 6", "mov32 vd2, vb0", 2),
        (f"{FIFO}; dsr mem, vb0, 0, 1; t.mov16 vd2, vb0", "mov32 vd2, vb2", 2),
        ("dsr out, vd1, 31, 1", "mov16 vd1, vb0", 1),
        ("dsr.options vb1, wavelets=packed", "fs2h vd0, vb1", 33),
        ("dsr.options vb1, wavelets=sparse", "mov16 vd0, vb1", 33),
        ("dsr.options vd1, wavelets=sparse", "fh2s vd1, vb0", 1),
        ("dsr.options vd1, wavelets=transform", "mov16 vd1, vb0", 1),
        ("dsr.options vd1, wavelets=packed, indexed=1", "mov16 vd1, vb0", 1),
        ("dsr.options vd1, wavelets=transform, indexed=1", "mov32 vd1, vb0", 1),
        ("dsr.options vd1, advance=1, control=1", "mov16 vd1, vb0", 1),
        ("dsr.options vd1, advance=1, wavelets=sparse", "mov16 vd1, vb0", 1),
        ("dsr.options vd1, zero=src0", "mov16 vd1, vb0", 1),
        ("dsr.options vd1, zero=src1", "mov16 vd1, vb1", 1),
        (
            "dsr mem, va2, 0x1000, 1; dsr.options va2, save=1; dsr.options va0, step=1",
            "add16 va2, va0, vb0",
            18,
        ),
    ],
)
def test_a_malformed_descriptor(before, instruction, dsr):
    rig = Rig(f"{SETUP}\n{before}\nhere: t.{instruction}\ntask.end")
    rig.launch()
    assert rig.fault() == (Fault.BAD_DESCRIPTOR, rig.address("here"), dsr)


def test_generation_3_has_one_source_on_the_fabric():
    rig = Rig(f"{SETUP}\nhere: t.fadds vd0, va1, vb1", arch=WSE3)
    rig.launch()
    assert rig.fault() == (Fault.BAD_DESCRIPTOR, rig.address("here"), 33)


@pytest.mark.parametrize("binding", ["", ".data_task 7, 0"])
def test_activating_what_is_not_a_local_task(binding):
    rig = Rig(f"{binding}\ntask.activate 7(zero); task.end")
    rig.launch()
    assert rig.fault() == (Fault.BAD_TASK, 0, 7)


@pytest.mark.parametrize("tx", ["0", "SOUTH | NORTH"])
def test_a_wavelet_with_nowhere_to_go_is_lost(tx):
    rig = Rig(f".route 4, WEST, {tx}\n.data_task 4, 0\nebreak")
    rig.send(4, [1])
    assert rig.run(fault=True).fault
    assert rig.fault() == (Fault.WAVELET_LOST, 0, 4)


def test_a_bad_element_waits_for_its_wavelet():
    rig = Rig(f".route 1, WEST, RAMP\n{SETUP}\ndsr.base vd0, zero; t.mov32 vd0, vb1")
    assert not rig.launch().fault
    rig.send(1, [1])
    assert rig.run().fault
