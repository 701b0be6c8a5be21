import numpy as np
import pytest

from tests.cosim.wse.model.rig import Rig
from waferlab.firmware.wse import registers
from waferlab.firmware.wse.registers import Fault

# FIFO 1 has room for three halfwords. vb1 counts from 1, and vd1 gathers.
SETUP = """
    .route 1, WEST, RAMP
    with fifo.init, fifo1, 0x3001, 7
    dsr mem, vb1, 0x1000, 0; dsr.options vb1, save=1
    dsr mem, vd1, 0x2000, 0; dsr.options vd1, save=1
    .macro push count
    li t0, \\count; dsr.extent vb1, t0; dsr fifo, vd0, 1, 0; t.mov16 vd0, vb1
    .endm
    .macro pop count
    dsr fifo, vb0, 1, \\count; t.mov16 vd1, vb0
    .endm
    .blocked 8; .blocked 9; .blocked 10
"""
OUTCOME = "log_register UNDONE; log_register STOPPED"
ACTIVATED = "log_register ACTIVATED"


def run(source, seed=0):
    rig = Rig(f"{SETUP}\n{source}\nhost.done; task.end", seed=seed)
    rig.poke(0x1000, np.arange(1, 50, dtype=np.uint16))
    rig.launch()
    return rig


def test_the_main_thread_stops_when_it_misses_and_the_fifo_wraps():
    rig = run(f"push 5; {OUTCOME}; pop 2; {OUTCOME}; push 1; pop 6; {OUTCOME}")
    assert rig.log() == [2, 1, 0, 0, 4, 1]
    assert (rig.halves(0x2000, 5), rig.halves(0x3000, 4)) == ([1, 2, 3, 4, 0], [4, 2, 3, 0])


def test_only_a_miss_makes_a_push_or_a_pop_activate():
    rig = run(f"""
        fifo.mode fifo1, on_push=8, on_pop=9
        push 3; pop 4; {ACTIVATED}
        push 4; {ACTIVATED}
        pop 1; {ACTIVATED}
    """)
    assert rig.log() == [0, 1 << 8, 3 << 8]


def test_a_starved_reader_needs_a_whole_element():
    rig = run(f"""
        with fifo.init, fifo1, 0x3000, 8; fifo.mode fifo1, on_push=8
        dsr fifo, vb0, 1, 1; t.mov32 vd1, vb0
        push 1; {ACTIVATED}; push 1; {ACTIVATED}
    """)
    assert rig.log() == [0, 1 << 8]


@pytest.mark.parametrize("seed", range(3))
def test_a_microthread_and_a_waiting_main_thread_pass_a_stream_through(seed):
    source = """
        fifo.mode fifo1, empty=wait
        dsr in, vb2, 1, 20; dsr fifo, vd2, 1, 0; t.async; t.mov16 vd2, vb2
        pop 20
    """
    rig = run(source, seed)
    assert rig.run().asleep
    rig.send(1, range(20))
    assert not rig.run().busy
    assert rig.halves(0x2000, 20) == list(range(20))


def test_a_microthread_that_stops_ends_as_if_done():
    rig = run("fifo.mode fifo1, full=stop; t.async thread=5, activate=10; push 9")
    assert rig.register(registers.ACTIVATED) == 1 << 10
    assert rig.register(registers.THREADS_LIVE) == rig.register(registers.UNDONE) == 0


def test_a_thread_misses_only_when_its_element_could_otherwise_start():
    rig = run("""
        fifo.mode fifo1, full=fault; push 3
        dsr in, vb2, 1, 1; t.mov16 vd0, vb2
    """)
    assert not rig.run().fault
    rig.send(1, [1])
    assert rig.run().fault
    assert rig.fault()[::2] == (Fault.FIFO_MISS, 1)


def test_a_thread_that_waits_on_one_fifo_misses_on_no_other():
    rig = run("""
        push 4; fifo.mode fifo0, empty=fault
        dsr fifo, vb2, 0, 1; t.async thread=0; t.mov16 vd0, vb2
    """)
    assert not rig.run().fault
    assert rig.register(registers.THREADS_LIVE) == 1
