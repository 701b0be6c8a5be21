"""A tile that lacks a feature, where that means more than an illegal instruction."""

from dataclasses import replace

import pytest

from tests.cosim.wse.model.rig import Rig
from tests.cosim.wse.model.test_switches import END, SENDER, SINK, control, received, run, send
from waferlab.firmware.wse import registers
from waferlab.firmware.wse.arch import SMALL, TINY, WSE2
from waferlab.firmware.wse.registers import Fault


@pytest.mark.parametrize(
    ("features", "kept"),
    [
        ({}, 0x03FF),
        ({"color_swap": True}, 0x0FFF),
        ({"switches": True}, 0x33FF),
        ({"teardown": True}, 0x43FF),
    ],
)
def test_a_route_word_keeps_only_the_fields_that_the_tile_has(features, kept):
    rig = Rig(END, arch=replace(TINY, **features))
    rig.write(registers.ROUTES.at(2), 0xFFFF)
    assert rig.register(registers.ROUTES, 2) == kept


def test_a_lacking_command_does_nothing_and_is_not_popped_as_if_it_were_none():
    word = int(control(op0=3, op1=1), 16)
    sender = ".route 2, RAMP, EAST, pop=3\n" + send(1, "", 2).replace("%control()", f"{word}")
    rig = run(sender, SINK, arch=replace(WSE2, teardown=False))
    assert received(rig, 1) == [1, hex(word), 2]


def test_a_lacking_teardown_wakes_no_task():
    sender = SENDER + send("").replace("%control()", control(op0=3))
    rig = run(sender, f"{SINK}\nwoken: ebreak; .task 29, woken", arch=TINY)
    assert (received(rig, 1), rig.fault(1)[0]) == ([control(op0=3)], Fault.NONE)


def test_a_lacking_register_is_a_bad_address_and_is_zero_to_the_host():
    address = registers.RANDOM.address
    rig = Rig(f"log_register {address}{END}", arch=TINY)
    rig.write(address, 7)
    rig.launch()
    assert (rig.fault()[::2], rig.read(address)) == ((Fault.BAD_ADDRESS, address), [0])


@pytest.mark.parametrize(("lacking", "total"), [("bf16", 0x4380), ("f16", 0x4000)])
def test_halves_have_the_one_format_that_the_tile_has(lacking, total):
    source = """
        li t0, 0x900; li a0, 0x3F80; sh a0, 0(t0)
        dsr mem, va0, 0x900, 1; t.faddh va0, va0, a0
    """
    rig = Rig(source + END, arch=replace(SMALL, **{lacking: False}))
    assert not rig.launch().fault
    assert rig.halves(0x900, 1) == [total]
