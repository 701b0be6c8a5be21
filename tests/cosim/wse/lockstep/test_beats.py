"""Wide beats, packed wavelets, misses, and the counts of events."""

import pytest

from tests.cosim.wse.lockstep.script import END, T0, T1, Script, arrive, fault, refused
from waferlab.firmware.wse.arch import WSE2
from waferlab.firmware.wse.registers import EVENTS, Event, Fault
from waferlab.firmware.wse.trace import FaultOrigin

MAIN = WSE2.main_thread


def running(*lines, counts, thread=MAIN, config="", ends=True):
    """With t0 = 0x100 and t1 = 3, the last line starts a thread, whose beats begin in cycle 20."""
    start = ["addi t0, zero, 0x100", "addi t1, zero, 3"]
    script = Script("\n".join([config, *start, *lines, "task.end"]))
    script.retire(4, 0, 0, (T0, 0x100), (T1, 3), *[None] * len(lines))
    for cycle, count in enumerate(counts, 20):
        script[cycle, 0]["beat"] = {"thread": thread, "count": count}
    script[5 + len(lines), 0]["started"] = {"thread": thread}
    if ends:
        script[19 + len(counts), 0]["ended"] = {"thread": thread}
    script.retire(30, 0, 4 * (len(lines) + 2), END)
    return script


def test_a_wide_beat_writes_its_elements_side_by_side():
    script = running("dsr.mem vd0, t0, t1", "t.mov16 vd0, t1", counts=[2, 1])
    script[23, 0]["result"] = {"address": 0x100, "length": 4, "data": 0xFFFF_0003_0003}
    script[24, 0]["result"] = {"address": 0x104, "length": 2, "data": 3}
    script.run()
    script[24, 0]["push"] = {}
    assert refused(script, "expected no wavelet") == 24
    script[23, 0]["result"]["data"] = 3
    assert refused(script, "the element at 0x0102") == 23
    script[23, 0]["result"]["length"] = 2
    assert refused(script, "4 bytes to 0x0100 in cycle 23") == 23


@pytest.mark.parametrize(
    ("change", "operation", "most"),
    [
        ("dsr.extent vd0, t0", "mov16", 4),
        ("dsr.extent vd0, t0", "mov32", 2),
        ("dsr.loop1 vd0, t1, t0", "mov16", 3),
        ("dsr.stride vd0, t1", "mov16", 1),
        ("dsr.options vd0, step=1", "mov16", 1),
    ],
)
def test_a_beat_that_is_too_wide(change, operation, most):
    script = running("dsr.mem vd0, t0, t0", change, f"t.{operation} vd0, t1", counts=[most + 1])
    assert refused(script, f"expected 1 to {most} elements") == 20


def test_a_packed_output_pushes_one_wavelet_at_most():
    lines = "dsr.out vd0, t1, t1", "dsr.options vd0, wavelets=packed", "t.mov16 vd0, t1"
    script = running(*lines, counts=[1, 1, 1])
    script[24, 0]["push"], script[25, 0]["push"] = {"payload": 0x3_0003}, {"payload": 3}
    script.run()
    script[23, 0]["push"] = {"payload": 3}
    assert refused(script, "expected no wavelet") == 23
    assert refused(running(*lines, counts=[1, 2]), "at most one wavelet") == 21


def test_a_zeroed_source_gives_a_result_beside_the_wavelet():
    lines = "dsr.out vd0, t1, t1", "dsr.options vd0, zero=src1", "dsr.mem vb0, t0, t1"
    lines += "dsr.options vb0, step=1", "t.mov32 vd0, vb0"
    script = running(*lines, counts=[1], config=".data; .balign 0x100; .word 7; .text")
    script[23, 0]["push"] = {"payload": 7}
    assert refused(script, "4 bytes to 0x0100") == 23
    script[23, 0]["result"] = {"address": 0x100, "length": 4}
    script.run()


def missing(action, counts):
    lines = "dsr.fifo vd0, zero, t1", f"fifo.mode fifo0, full={action}", "t.mov16 vd0, t1"
    return running(*lines, counts=counts, ends=action == "stop")


def test_a_miss_is_a_beat_of_nothing():
    missing("stop", [0]).run()
    assert refused(missing("stop", [1]), "misses on FIFO 0") == 20
    assert refused(missing("wait", [0]), "under way") == 30
    assert refused(missing("wait", [0, 0]), "waits for FIFO 0") == 21


def test_a_miss_may_be_a_fault():
    assert refused(missing("fault", [0]), "expected FIFO_MISS") == 20
    script = missing("fault", [])
    script.cut(20)
    script[20, 0]["fault"] = fault(FaultOrigin.THREAD, Fault.FIFO_MISS, pc=16, thread=MAIN)
    script.run()


@pytest.mark.parametrize("count", [0, 1])
def test_an_end_on_a_control_wavelet_is_a_beat_of_nothing(count):
    lines = "dsr.in vb0, t1, t1", "dsr.mem vd0, t0, t1", "t.async on_control=terminate"
    config = ".route 3, WEST, RAMP"
    script = running(*lines, "t.mov32 vd0, vb0", counts=[count], thread=0, config=config)
    arrive(script, 15, 3, control=1)
    script[16, 0]["obeyed"] = 1 << 3
    if count:
        assert refused(script, "a control wavelet of color 3 ends it") == 20
    else:
        assert not script.run().mesh.tiles[0, 0].inputs.unread


@pytest.mark.parametrize(
    ("event", "cycle", "legal", "illegal"),
    [
        (Event.INSTRUCTIONS, 8, [2, 3, 4], [1, 5]),
        (Event.INSTRUCTIONS, 20, [4], [3]),
        (Event.HOPS, 8, [0], [1]),
        (Event.AWAKE_CYCLES, 8, [0, 999], []),
    ],
)
def test_a_count_of_events_may_lag_by_two_cycles(event, cycle, legal, illegal):
    def reading(value):
        address = EVENTS.at(2 * event)
        script = Script(f"lui t0, 0x10; nop; nop; nop; lhu t1, {address - 0x10000}(t0); task.end")
        script.retire(4, 0, 0, (T0, 0x10000), None, None, None)
        script.retire(cycle, 0, 16, (T1, value), END)
        script[cycle, 0]["access"] = {"size": 1, "address": address, "value": value}
        return script

    for value in legal:
        reading(value).run()
    for value in illegal:
        assert refused(reading(value), f"the count of {event.name}") == cycle
