"""The rules that turn on exact cycles: capacities, route rewrites, faults and register reads."""

import pytest

from tests.cosim.wse.lockstep.script import END, T0, T1, Script, arrive, fault, idle, refused
from waferlab.firmware.wse import registers
from waferlab.firmware.wse.arch import WSE2
from waferlab.firmware.wse.fabric import HEADER, READ_REPLY, REPLY, SPAN, Command
from waferlab.firmware.wse.registers import Fault
from waferlab.firmware.wse.trace import HOST_PORT_SOURCE, FaultOrigin


def test_the_input_queue_and_the_router_hold_no_more_than_their_depths():
    script = idle(".route 1, WEST, RAMP")
    arrive(script, 10, 1)
    arrive(script, 11, 1)
    script[12, 0]["in_west"] = script[13, 0]["in_west"] = {"color": 1}
    script.run()
    script[20, 0]["in_west"] = {"color": 1}
    assert refused(script, "no room in the router") == 20
    script[19, 0]["out_ramp"] = {"color": 1}
    assert refused(script, "input queue of color 1 is full") == 19


def test_a_multicast_wavelet_goes_each_way_once():
    script = Script(".route 1, WEST, RAMP | EAST\ntask.end", "task.end")
    script.retire(4, 0, 0, END)
    script.retire(4, 1, 0, END)
    arrive(script, 10, 1)
    script.run()
    script[12, 0]["out_ramp"] = {"color": 1}
    assert refused(script, "to go EAST") == 12


def test_an_old_receive_direction_lasts_two_cycles():
    script = Script("""
        .route 1, WEST, RAMP
        lui t0, 0x10
        addi t1, zero, %route(rx=NORTH, tx=RAMP)
        sh t1, ROUTES + 2 - 0x10000(t0)
        task.end
    """)
    script.retire(4, 0, 0, (T0, 0x10000), (T1, 0x110), None, END)
    script[6, 0]["access"] = {
        "write": 1,
        "size": 1,
        "address": registers.ROUTES.at(1),
        "value": 0x110,
    }
    arrive(script, 8, 1)
    script.run()
    arrive(script, 9, 1)
    assert refused(script, "receives from NORTH") == 9


def sender(beats):
    """A microthread sends on a color with no route, one element a cycle from cycle 8."""
    script = Script("""
        addi t1, zero, 9
        dsr.out vd0, zero, t1
        t.async
        t.mov32 vd0, t1
        task.end
    """)
    script.retire(4, 0, 0, (T1, 9), None, None, None)
    script[7, 0]["started"] = {"thread": 0}
    script.retire(9, 0, 16, END)
    for cycle in range(8, 8 + beats):
        script[cycle, 0]["beat"] = {"thread": 0, "count": 1}
        script[cycle + 3, 0]["push"] = {"queue": 0, "payload": 9}
    return script


def test_an_output_queue_takes_three_more_than_its_depth():
    depth = WSE2.output_queues[0]
    assert refused(sender(depth - 1), "to go on")
    sender(depth).run()
    sender(depth + 3).run()
    assert refused(sender(depth + 4), "room in its output queue") == 8 + depth + 3


def test_a_new_microthread_goes_before_the_next_instruction():
    script = sender(2)
    script[8, 0]["retire"] = script[9, 0].pop("retire")
    assert refused(script, "first beat") == 8


def test_a_core_fault_must_be_the_right_one_and_halts():
    script = Script("lw t0, 2(zero)")
    script[4, 0]["fault"] = fault(FaultOrigin.CORE, Fault.MISALIGNED, detail=2)
    script.run()
    script.retire(5, 0, 0, None)
    assert refused(script, "has halted") == 5
    script[4, 0]["fault"]["detail"] = 0
    assert refused(script, "MISALIGNED at 0x0000 with detail 0x2") == 4
    del script[4, 0]["fault"]
    assert refused(script, "expected MISALIGNED") == 5


@pytest.mark.parametrize("origin", FaultOrigin)
def test_a_fault_for_no_reason(origin):
    script = Script("task.end")
    script[4, 0]["fault"] = fault(origin, Fault.BAD_ADDRESS)
    assert refused(script, "expected no fault") == 4


def test_a_thread_may_not_overwrite_code():
    script = Script("addi t1, zero, 9; dsr.mem vd0, zero, t1; t.mov32 vd0, t1")
    script.retire(4, 0, 0, (T1, 9), None, None)
    main = WSE2.main_thread
    script[6, 0]["started"] = {"thread": main}
    script[7, 0]["fault"] = fault(FaultOrigin.THREAD, Fault.BAD_ADDRESS, pc=8, thread=main)
    script.run()
    script[7, 0]["beat"] = {"thread": main, "count": 1}
    assert refused(script, "expected BAD_ADDRESS") == 7


def test_an_unbound_task_must_fault():
    script = Script("task.activate 7(zero); task.end")
    script.retire(4, 0, 0, None, END)
    script[6, 0]["fault"] = fault(FaultOrigin.SCHEDULER, Fault.BAD_TASK, detail=7)
    script.run()
    del script[6, 0]["fault"]
    script.start(6, 0, 7)
    assert refused(script, "expected BAD_TASK") == 6


def test_a_lost_wavelet_must_fault_even_as_its_route_is_mended():
    script = Script("""
        .route 1, WEST, 0
        lui t0, 0x10
        addi t1, zero, RAMP
        sh t1, ROUTES + 2 - 0x10000(t0)
        task.end
    """)
    script[5, 0]["in_west"] = {"color": 1}
    script.retire(4, 0, 0, (T0, 0x10000), (T1, 16))
    assert refused(script, "expected WAVELET_LOST")
    script.retire(6, 0, 8, None)
    script[6, 0]["access"] = {"write": 1, "size": 1, "address": registers.ROUTES.at(1), "value": 16}
    script[6, 0]["fault"] = fault(FaultOrigin.ROUTER, Fault.WAVELET_LOST, detail=1)
    script[7, 0]["out_ramp"] = {"color": 1}
    script.run()


def test_a_volatile_register_is_taken_from_the_trace():
    script = Script("lui t0, 0x10; lhu t1, CYCLE - 0x10000(t0); task.end")
    script.retire(4, 0, 0, (T0, 0x10000), (T1, 1234), END)
    script[5, 0]["access"] = {"size": 1, "address": registers.CYCLE.address, "value": 1234}
    script.run()
    script[6, 0]["writeback"]["value"] = 1235
    assert refused(script, "t1 = 0x000004d2") == 6


def test_the_host_reads_a_register_as_the_cycle_starts():
    script, address = Script("task.block 2(zero); task.end"), registers.BLOCKED.address
    script.retire(6, 0, 0, None, END)
    arrive(script, 1, WSE2.command_color, HEADER.pack(action=Command.READ16))
    arrive(script, 2, WSE2.command_color, SPAN.pack(address=address, count=1))
    assert refused(script, "a read of 2 bytes at 0xfd20 by the host port")
    script[6, 0]["access"] = {"host": 1, "size": 1, "address": address, "value": 0}
    reply = {"payload": REPLY.pack(source=READ_REPLY), "color": WSE2.reply_color}
    script[7, 0].update(in_ramp=reply, ramp_source=HOST_PORT_SOURCE)
    script[8, 0]["out_west"] = reply
    script.run()
    reply["payload"] += 4
    assert refused(script, "enters from RAMP") == 7
    script[6, 0]["access"]["value"] = 4
    assert refused(script, r"BLOCKED\[0\]") == 6
    script[6, 0]["access"] |= {"address": 0x100}
    assert refused(script, "the host port's access") == 6
