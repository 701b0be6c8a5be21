"""Switches, filters and route flags set from Python, and the route check's view of them."""

from dataclasses import replace

import pytest

from waferlab.firmware import (
    EAST,
    NORTH,
    RAMP,
    SMALL,
    SOUTH,
    WEST,
    WSE2,
    WSE3,
    InputError,
    Pop,
    Program,
    Rect,
    assemble,
)
from waferlab.firmware.wse.assembly import register_writes
from waferlab.firmware.wse.fabric import route_word
from waferlab.firmware.wse.registers import INJECT_HIGH, INJECT_LOW, RANDOM, ROUTES, SWITCHES


def loaded(program):
    return {address: values.tolist() for address, values in program.registers()}


def idle(width, height, arch=WSE2):
    program = Program(width, height, arch)
    program.place(assemble("task.end", arch=arch))
    return program


@pytest.mark.parametrize("arch", [WSE2, WSE3, SMALL], ids=lambda arch: arch.name)
def test_calls_set_what_directives_do_and_survive_a_file(arch, tmp_path):
    program = Program(2, 1, arch)
    program.route(3, WEST, EAST, Rect(1, 0), swap_ew=True, pop=Pop.ON_ADVANCE, teardown=True)
    program.switch(3, Rect(1, 0), tx1=RAMP, rx2=NORTH, ring=True, position=2)
    program.filter(0, 3, Rect(1, 0), kind="sparse", count_data=True, limit=9, max=4, reload=7)
    source = """
        .route 3, WEST, EAST, swap_ew=1, pop=POP_ON_ADVANCE, teardown=1
        .switch 3, tx1=RAMP, rx2=NORTH, ring=1, position=2
        .filter 0, 3, kind=sparse, count_data=1, limit=9, max=4, reload=7"""
    expected = {
        address: [[0x555 if address == SWITCHES.at(3) else 0, value]]
        for address, value in register_writes(assemble(source, arch=arch)).items()
    }
    program.save(tmp_path / "saved")
    for each in (program, Program.load(tmp_path / "saved")):
        assert {at: values for at, values in loaded(each).items() if at in expected} == expected


def test_a_call_overrides_an_image_even_with_zero():
    program = Program(2, 1)
    program.place(assemble(".route 0, WEST, EAST; .switch 0, tx1=RAMP"))
    program.route(0, (), (), Rect(0, 0))
    program.switch(0, Rect(0, 0), tx1=WEST, tx2=WEST, tx3=WEST)
    assert loaded(program)[ROUTES.at(0)] == [[0, route_word([WEST], [EAST])]]
    assert loaded(program)[SWITCHES.at(0)] == [[0, 0x554]]


def test_each_color_has_its_own_bit_of_injection():
    program = Program(2, 1)
    program.inject(17, high=True)
    program.inject(20, Rect(0, 0), high=True)
    program.inject(17, Rect(1, 0), high=False)
    assert loaded(program)[INJECT_HIGH.at(1)] == [[0b10010, 0]]
    assert loaded(program)[INJECT_LOW.at(1)] == [[0, 0b10]]
    with pytest.raises(InputError, match="wse3 has no injection"):
        Program(1, 1, WSE3).inject(0, high=True)


def test_other_pes_keep_their_reset_values():
    program = Program(2, 2)
    program.place(assemble(".section .config; .half RANDOM, 0, RANDOM + 2, 7"), Rect(0, 0))
    assert loaded(program)[RANDOM.at(0)] == [[0, 0xBEEE], [0xBEEF, 0xBEEE]]
    assert loaded(program)[RANDOM.at(1)] == [[7, 0xDEAD], [0xDEAC, 0xDEAC]]


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda p: p.switch(24, tx1=EAST), "belongs to the host"),
        (lambda p: p.switch(0, tx1="east"), "tx1 must be a Direction"),
        (lambda p: p.switch(0, tx1=(EAST, RAMP)), "on generation 2 a switch position has one"),
        (lambda p: p.switch(0, position=4), "position must be 0 to 3"),
        (lambda p: p.route(0, WEST, EAST, pop="always"), "pop must be 0 to 3"),
        (lambda p: p.filter(6, 0), "filter 6 does not exist"),
        (lambda p: p.filter(0, 0, limt=3), "a counter filter has no limt"),
        (lambda p: p.filter(0, 0, kind="range", max=1.5), "max must be 0 to 65535, not 1.5"),
        (lambda p: p.filter(0, 0, Rect(2, 0)), "does not lie within"),
    ],
)
def test_a_refused_call_changes_nothing(action, message):
    program = Program(2, 1)
    with pytest.raises(InputError, match=message):
        action(program)
    assert loaded(program) == loaded(Program(2, 1))


def test_positions_add_up_as_far_as_the_switch_can_go():
    program = Program(1, 1, WSE3)
    program.route(0, WEST, EAST)
    program.switch(0, rx1=NORTH, rx2=RAMP, tx2=(SOUTH, WEST), position=1)
    program.route(1, WEST, EAST)
    program.switch(1, tx1=RAMP, tx3=NORTH)
    routing = program.routing()
    assert routing.at_load(0).item() == route_word([NORTH], [EAST])
    assert set(routing.choices(0).ravel()) == {
        route_word([WEST], [EAST]),
        route_word([NORTH], [EAST]),
        route_word([RAMP], [SOUTH, WEST]),
    }
    assert set(routing.choices(1).ravel()) == {route_word([WEST], [tx]) for tx in (EAST, RAMP)}


def test_the_check_follows_switches():
    program = idle(3, 1)
    program.route(0, RAMP, EAST, Rect(0, 0, 2, 1))
    program.route(0, WEST, RAMP, Rect(2, 0))
    assert [warning[:36] for warning in program.check()] == ["color 0 at PE (0, 0) has no receiver"]
    program.switch(0, Rect(1, 0), rx1=WEST)
    assert program.check() == []
    program.switch(0, Rect(2, 0), tx1=NORTH)
    assert program.check() == ["color 0 at PE (2, 0) is routed off the north edge"]


def test_a_switch_that_turns_a_link_round_is_no_loop():
    program = idle(2, 1)
    program.route(0, RAMP, EAST, Rect(0, 0))
    program.switch(0, Rect(0, 0), rx1=EAST, tx2=RAMP)
    program.route(0, WEST, RAMP, Rect(1, 0))
    program.switch(0, Rect(1, 0), rx1=RAMP, tx2=WEST)
    assert program.check() == []


def test_the_check_follows_swaps():
    program = idle(2, 1)
    program.route(2, RAMP, EAST, Rect(0, 0))
    program.route(3, WEST, RAMP, Rect(1, 0), swap_ew=True)
    assert program.check() == []
    program.route(3, WEST, RAMP, Rect(1, 0), swap_ns=True)
    program.route(2, WEST, RAMP, Rect(1, 0), swap_ew=True)
    assert [warning[:36] for warning in program.check()] == ["color 2 at PE (0, 0) has no receiver"]


def test_both_colors_may_listen_to_one():
    program = idle(2, 1)
    program.route(0, EAST, EAST, Rect(0, 0))
    program.route(0, WEST, WEST, Rect(1, 0))
    program.route(1, WEST, RAMP, Rect(1, 0), swap_ew=True)
    assert program.check() == ["color 0 at PEs (0..1, 0) is routed in a loop"]
    program.route(0, WEST, RAMP, Rect(1, 0))
    program.route(1, NORTH, RAMP, Rect(1, 0), swap_ew=True)
    assert program.check() == []


def test_a_swap_on_both_axes_takes_in_the_ramp():
    program = idle(3, 1)
    for x, axes in enumerate([{"swap_ew": True}, {"swap_ns": True}, {"swap_ew": 1, "swap_ns": 1}]):
        program.route(3, RAMP, RAMP, Rect(x, 0), **axes)
    assert program.routing().hears(2, RAMP).tolist() == [[False, False, True]]
    assert program.routing().hears(3, RAMP).tolist() == [[True, True, False]]


def test_an_edge_is_harmless_beside_another_direction():
    program = idle(1, 1)
    program.route(0, RAMP, (RAMP, SOUTH))
    assert program.check() == []
    program.route(0, RAMP, (EAST, SOUTH))
    assert [warning[31:] for warning in program.check()] == [
        "off the east edge",
        "off the south edge",
    ]


def test_a_loop_may_pass_through_both_colors_of_a_pair():
    program = idle(2, 1)
    program.route(0, EAST, EAST, Rect(0, 0), swap_ew=True)
    program.route(1, WEST, WEST, Rect(1, 0), swap_ew=True)
    assert program.check() == [
        "color 0 at PE (0, 0) is routed in a loop",
        "color 1 at PE (1, 0) is routed in a loop",
    ]


def test_the_last_of_an_odd_number_of_colors_does_not_swap():
    program = idle(2, 1, SMALL)
    program.route(4, RAMP, EAST, Rect(0, 0))
    program.route(4, WEST, RAMP, Rect(1, 0), swap_ew=True)
    assert program.check() == []


def test_a_color_that_starts_torn_down_is_not_judged():
    program = idle(2, 1)
    program.route(0, RAMP, EAST, Rect(0, 0))
    program.route(0, (), (), Rect(1, 0), teardown=True)
    assert program.check() == []


def test_an_image_for_another_arch_is_noticed():
    program = Program(1, 1, replace(WSE2, filters=1))
    program.place(assemble(".filter 1, 0"))
    assert program.check() == [
        "the image on PE (0, 0) sets 0xfda2, which is no register of wse2: "
        "was it assembled for another arch?"
    ]
