"""Every instruction, crossed with every kind of operand that it takes, in lockstep."""

import os

import pytest

from tests.support import operand_kinds
from tests.support.traced import TracedDevice
from waferlab.firmware import SMALL, WSE2, WSE3

SAMPLE = ("t.fmachs.v", "t.add16.s0", "sw", "jalr", "fmadd.s", "dsr.ring", "task.activate")
EVERYTHING = bool(os.environ.get("WAFERLAB_ALL_KINDS"))


@pytest.mark.parametrize(
    ("arch", "instruction"),
    [
        pytest.param(arch, each, id=f"{arch.name}-{each.name}")
        for arch in (WSE2, WSE3, SMALL)
        for each in operand_kinds.instructions(arch)
        if EVERYTHING or (arch is WSE2 and each.name in SAMPLE)
    ],
)
def test_each_case_retires_and_agrees_with_the_model(arch, instruction):
    program, streams = operand_kinds.program_of(arch, instruction)
    with TracedDevice(program) as device:
        for color, words in streams.items():
            device.send(color, words)
        device.launch("main")
        device.events()  # so that the last of it has run
        retired = {each.fields.pc: each.fields.instruction for each in device.traced("retire")}
    for number, case in enumerate(operand_kinds.cases(arch, instruction)):
        word = retired[program.images[0].symbols[f"case{number}"].address]
        assert word & instruction.mask == instruction.match, case
