"""Wavelets that enter as two colors, and those of messages."""

from tests.cosim.wse.lockstep.script import END, Script, idle, refused
from tests.cosim.wse.lockstep.test_commands import command
from waferlab.firmware.wse.arch import WSE3
from waferlab.firmware.wse.fabric import EAST, MESSAGE_COLORS, MESSAGE_HEADER, RAMP, WEST, Opcode

TAPPED = ".route 0, WEST, RAMP\n.route 1, WEST, RAMP, swap_ew=1\n"
MESSAGES = ".section .config; .half MESSAGES, 1; .text; .input_queue 0, 18; .blocked 0; task.end"
EASTWARD, INBOX = MESSAGE_COLORS[EAST], MESSAGE_COLORS[RAMP]


def test_a_wavelet_that_both_colors_hear_must_enter_as_both():
    script = idle(TAPPED)
    script[10, 0].update(in_west={"color": 0}, doubled=1 << WEST)
    script[11, 0]["out_ramp"] = {"color": 0}
    assert refused(script, "on color 1 to leave by RAMP")
    script[12, 0]["out_ramp"] = {"color": 1}
    script.run()
    script[10, 0]["doubled"] = 0
    assert refused(script, "must enter as itself and as color 1") == 10


def test_a_wavelet_that_one_color_hears_may_not_enter_as_both():
    script = idle(".route 0, WEST, RAMP\n.route 1, WEST, RAMP")
    script[10, 0].update(in_west={"color": 0}, doubled=1 << WEST)
    assert refused(script, "color 1 does not take color 0") == 10


def test_the_terms_outlive_the_move_of_the_partners_switch_by_two_cycles():
    script = idle(".route 0, WEST, RAMP\n.route 1, NORTH, RAMP, swap_ew=1\n.switch 1, rx1=WEST")
    script[10, 0]["in_north"] = command(Opcode.ADVANCE, hide0=1)
    script[11, 0]["obeyed"] = 1 << 1
    script[13, 0]["in_west"] = script[14, 0]["out_ramp"] = {"color": 0}
    script.run()
    script[14, 0]["in_west"] = {"color": 0}
    assert refused(script, "must enter as itself and as color 1") == 14
    script[12, 0]["in_north"] = {"color": 1}  # but nothing was on its way behind the command
    assert refused(script, "color 1 receives from WEST") == 12


def message():
    """A header enters PE 0 and goes on to PE 1, whose message it is."""
    script = Script(MESSAGES, MESSAGES, arch=WSE3)
    script.retire(4, 0, 0, END)
    script.retire(4, 1, 0, END)
    header = {"payload": MESSAGE_HEADER.pack(x=1), "color": INBOX}
    script[10, 0]["in_west"] = header | {"color": EASTWARD}
    script[11, 0]["out_east"] = script[11, 1]["in_west"] = script[12, 1]["out_ramp"] = header
    return script


def test_a_message_leaves_on_the_color_of_the_neighbours_way():
    script = message()
    script.run()
    script[11, 0]["out_east"] = script[10, 0]["in_west"]
    assert refused(script, "on color 18") == 11


def test_a_color_takes_one_direction_until_its_message_ends():
    script = message()
    script[14, 1]["in_north"] = script[15, 1]["out_ramp"] = {"color": INBOX}
    assert refused(script, "in the middle of a message from WEST") == 14
    end = {"color": INBOX, "control": 1}
    script[11, 0]["in_west"] = end | {"color": EASTWARD}
    script[12, 0]["out_east"] = script[12, 1]["in_west"] = script[13, 1]["out_ramp"] = end
    script[12, 0]["obeyed"], script[13, 1]["obeyed"] = 1 << EASTWARD, 1 << INBOX
    script.run()
