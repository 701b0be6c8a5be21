"""Control wavelets, color swap, filters and flushes."""

from tests.cosim.wse.lockstep.script import END, T0, T1, Script, arrive, fault, idle, refused
from waferlab.firmware.wse import registers
from waferlab.firmware.wse.fabric import CONTROL_PAYLOAD, Opcode
from waferlab.firmware.wse.registers import Fault
from waferlab.firmware.wse.trace import PENDING_CONTROL_TASK, FaultOrigin


def command(opcode, **fields):
    return {"color": 1, "control": 1, "payload": CONTROL_PAYLOAD.pack(op0=opcode, **fields)}


def storing(source, address, value):
    """It writes a register in cycle 6."""
    script = Script(f"""{source}
        lui t0, 0x10; addi t1, zero, {value}; sh t1, {address - 0x10000}(t0); task.end
    """)
    script.retire(4, 0, 0, (T0, 0x10000), (T1, value), None, END)
    script[6, 0]["access"] = {"write": 1, "size": 1, "address": address, "value": value}
    return script


def test_a_command_closes_its_color_until_it_is_obeyed():
    script = idle(".route 1, WEST, RAMP\n.switch 1, rx1=NORTH")
    script[10, 0]["in_west"] = command(Opcode.ADVANCE, hide0=1)
    assert refused(script, "to be obeyed")
    script[13, 0]["obeyed"] = 1 << 1
    script[14, 0]["in_north"] = script[15, 0]["out_ramp"] = {"color": 1}
    script.run()
    script[14, 0]["obeyed"] = 1 << 1
    assert refused(script, "the router holds none") == 14
    script[13, 0]["in_west"] = {"color": 1}
    assert refused(script, "receives from NORTH") == 13
    script[12, 0]["out_ramp"] = command(Opcode.ADVANCE, hide0=1)
    assert refused(script, "to go nowhere") == 12
    script[11, 0]["in_west"] = {"color": 1}
    assert refused(script, "yet to obey") == 11


def test_a_command_is_popped_on_its_way_and_obeyed_once_it_has_left():
    script = Script(".route 1, WEST, EAST, pop=1\ntask.end", ".route 1, WEST, RAMP\ntask.end")
    script.retire(4, 0, 0, END)
    script.retire(4, 1, 0, END)
    sent = script[10, 0]["in_west"] = command(Opcode.NOP, op1=Opcode.TEARDOWN, hide1=1)
    script[11, 0]["out_east"] = script[11, 1]["in_west"] = command(Opcode.TEARDOWN, hide0=1)
    script[11, 0]["obeyed"] = script[12, 1]["obeyed"] = 1 << 1
    assert script.run().mesh.tiles[1, 0].router.torn_down == 1 << 1
    script[13, 0]["in_west"] = script[14, 0]["out_east"] = script[14, 1]["in_west"] = {"color": 1}
    assert refused(script, "color 1 is in teardown") == 14
    script[11, 0]["out_east"] = sent
    assert refused(script, "leaves by EAST") == 11
    del script[11, 0]["out_east"]
    assert refused(script, "to go EAST") == 11


def test_an_old_switch_position_lasts_two_cycles():
    script = storing(".route 1, WEST, RAMP\n.switch 1, rx1=NORTH, position=1", 0xFE82, 0)
    script[8, 0]["in_north"] = script[9, 0]["out_ramp"] = {"color": 1}
    script.run()
    script[9, 0]["in_north"] = {"color": 1}
    assert refused(script, "receives from WEST") == 9


def test_a_wavelet_enters_as_the_partner_that_swaps():
    receiver = ".route 2, WEST, RAMP, swap_ew=1\n.route 3, WEST, RAMP, swap_ew=1\ntask.end"
    script = Script(".route 2, WEST, EAST\ntask.end", receiver)
    script.retire(4, 0, 0, END)
    script.retire(4, 1, 0, END)
    script[10, 0]["in_west"] = script[11, 0]["out_east"] = {"color": 2}
    script[11, 1]["in_west"] = script[12, 1]["out_ramp"] = {"color": 3}
    script.run()
    script[11, 1]["in_west"] = {"color": 2}
    assert refused(script, "as the swap bits stand") == 11


def test_only_a_counter_past_its_maximum_passes_a_full_queue():
    script = idle(".route 1, WEST, RAMP\n.filter 0, 1, count_data=1, limit=3, max=1")
    for cycle in range(10, 14):
        arrive(script, cycle, 1)
    script.run()
    arrive(script, 14, 1)
    assert refused(script, "input queue of color 1 is full") == 15


def controlled(source):
    """The scheduler takes a control wavelet for task 40 in cycle 12."""
    script = idle(f".route 1, WEST, RAMP\n{source}")
    arrive(script, 10, 1, CONTROL_PAYLOAD.pack(task=40), control=1)
    script[11, 0]["obeyed"] = 1 << 1
    script[12, 0]["task"] = {"id": 1}
    return script


def test_a_control_wavelet_is_taken_and_then_starts_its_task():
    script = controlled(".control_task 40, 0")
    assert refused(script, "the pending control task to start")
    script.start(13, 0, PENDING_CONTROL_TASK, CONTROL_PAYLOAD.pack(task=40))
    script.retire(16, 0, 0, END)
    script.run()
    script[14, 0]["writeback"] = script[15, 0]["writeback"]
    assert refused(script, "a register write") == 14


def test_an_unbound_control_task_must_fault():
    script = controlled("")
    script[13, 0]["fault"] = fault(FaultOrigin.SCHEDULER, Fault.BAD_TASK, detail=64 + 40)
    script.run()
    script[13, 0]["fault"]["detail"] += 1
    assert refused(script, "detail 0x68") == 13


def test_a_flush_completes_after_it_is_asked_for():
    script = storing("", registers.FLUSH.address, 4)
    assert refused(script, "the flush of output queue 2 to complete")
    script[7, 0]["flushed"] = 4
    script.run()
    script[6, 0]["flushed"] = 4
    assert refused(script, "none was asked for") == 6


def test_an_input_flush_is_judged_as_its_cycle_begins():
    script = storing(".route 1, WEST, RAMP; .input_queue 2, 1", registers.INPUT_FLUSH.address, 4)
    assert refused(script, "the flush of input queue 2 to complete")
    script[8, 0]["input_flushed"] = 4
    arrive(script, 7, 1)
    script.run()
    arrive(script, 6, 1)
    assert refused(script, "it is not empty") == 8


def test_a_low_task_may_not_start_while_a_high_one_is_ready():
    tasks = ".route 1, WEST, RAMP; .route 2, WEST, RAMP; .data_task 1, 12; .data_task 2, 12"
    script = storing(tasks, registers.HIGH_PRIORITY.address, 1 << 2)
    arrive(script, 10, 1)
    arrive(script, 11, 2)
    for cycle, task in ((13, 2), (19, 1)):
        script.start(cycle, 0, task)
        script.retire(cycle + 3, 0, 12, END)
    script.run()
    script[13, 0]["task"] = {"id": 1}
    assert refused(script, "expected task 2") == 13


def test_the_queues_status_is_compared_though_it_is_volatile():
    script = idle(".route 1, WEST, RAMP; .input_queue 2, 1")
    arrive(script, 10, 1)
    read = {"host": 1, "size": 1, "address": registers.QUEUES_EMPTY.address, "value": 0xFF}
    script[12, 0]["access"] = read
    assert refused(script, "0x00fb") == 12


def test_a_blocked_thread_does_no_beat_and_lets_the_mesh_sleep():
    blocked = ".section .config; .half THREADS_BLOCKED, 1; .text"
    script = Script(f"""{blocked}
        addi t0, zero, 1; dsr.out vd0, zero, t0; t.async; t.mov32 vd0, t0; task.end
    """)
    script.retire(4, 0, 0, (T0, 1), None, None, None, END)
    script[7, 0]["started"] = {"thread": 0}
    script.run()
    script[9, 0]["beat"] = {"thread": 0, "count": 1}
    assert refused(script, "that thread is blocked") == 9
