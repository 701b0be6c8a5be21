import struct

import pytest

from waferlab.firmware import SMALL, WSE2, WSE3, assemble
from waferlab.firmware.wse.assembly import AssemblyError, disassemble, register_writes

EVERYTHING = """
    .control_task 40, second
    .output_queue 5, COLOR
    .route COLOR, WEST, EAST, swap_ew=1, pop=POP_ON_ADVANCE, teardown=1
    .switch COLOR, tx1=RAMP, rx2=NORTH, ring=1, position=2
    .filter 1, COLOR, kind=sparse, count_data=1, only_control=1, count=2, limit=9, max=4, reload=7
    .filter 2, 4, kind=range, min=10, max=0xFFFF
    first: nop
    second: task.end
    COLOR = 3
"""


def test_directives_give_these_register_words():
    assert register_writes(assemble(EVERYTHING)) == {
        0xFF50: 0b101,
        0xFCAA: 0x23,
        0xFE46: 0b1_10_10_00001_00010,
        0xFE86: 0b10_1_0101_1011_0100,
        0xFDA2: 0b1101_10_00011,
        0xFDB2: 2,
        0xFDC2: 9,
        0xFDD2: 4,
        0xFDE2: 7,
        0xFDA4: 0b11_00100,
        0xFDB4: 0,
        0xFDC4: 10,
        0xFDD4: 0xFFFF,
        0xFDE4: 0,
    }


def test_letter_case_and_line_ends_change_nothing():
    shouted = EVERYTHING.upper().replace("\n", "\r\n").replace(", ", ",\t").replace("=", " = ")
    assert register_writes(assemble("\ufeff" + shouted)) == register_writes(assemble(EVERYTHING))


def test_generation_3_switches_both_sides_and_multicasts():
    source = ".switch 1, tx1=SOUTH, tx2=EAST|RAMP, rx3=RAMP, tx3=WEST; a: nop; .data_task 7, a"
    assert register_writes(assemble(source, arch=WSE3)) == {
        0xFE82: 0b1100_0101_0010,
        0xFEC2: 0b00001_10010_00000,
        0xFC0E: 0b11,
    }


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("%control()", 31 << 16),
        ("%control(task=40, op0=OP_ADVANCE, hide0=1, argument=-2)", 0x0168_FFFE),
        ("%control(task=0, op2=OP_TEARDOWN, hide2=1, op7=OP_RESET, hide7=1)", 0x3000_C001),
        ("%switch()", 0x555),
        ("%switch(tx1=EAST, pos2=12, ring=1)", 0x15C1),
        ("%switch_sets(pos2=EAST|RAMP)", 18 << 5),
        ("%filter(color=3, kind=KIND_RANGE)", 0x63),
        ("GENERATION", 2),
    ],
)
def test_functions_and_symbols(expression, value):
    assert assemble(f".word {expression}").data == struct.pack("<I", value)


@pytest.mark.parametrize(
    ("arch", "marked", "cause"),
    [
        (WSE2, "a: nop; .control_task »64, a", "a control task's ID must be 0 to 63"),
        (WSE2, "a: nop; .control_task »31, a", "31 means no task"),
        (WSE2, ".output_queue »6, 0", "an output queue must be 0 to 5"),
        (WSE2, ".route 1, WEST, EAST, pop=»4", "pop must be 0 to 3, not 4"),
        (WSE2, ".route 1, WEST, EAST, »swap_we=1", "did you mean swap_ew?"),
        (WSE2, ".route 1, »rx=WEST, tx=EAST", "expected the rx here, with no keyword"),
        (WSE2, ".switch 1, »EAST", "expected rx1= or tx1="),
        (WSE2, ".switch 1, ring=1, »RING=1", "ring is given twice"),
        (WSE2, ".switch 1, tx1=»EAST|RAMP", "on generation 2 a switch position has one direction"),
        (WSE2, ".switch 1, rx1=WEST, tx1=»EAST", "has rx1 or tx1, not both"),
        (WSE3, ".switch 1, rx2=»WEST|EAST", "rx2 must be one direction"),
        (WSE2, ".switch »24", "color 24 belongs to the host"),
        (WSE2, ".filter »6, 1", "filter 6 does not exist: wse2 has filters 0 to 5"),
        (WSE2, ".filter 0, 1, kind=»odd", "kind must be counter or sparse or range"),
        (WSE2, ".filter 0, 1, min=»1", "a counter filter has no min"),
        (WSE2, ".filter 0, 1, kind=range, limit=»1", "a range filter has no limit"),
        (WSE2, ".filter 0, 1, max=»65536", "max must be 0 to 65535"),
        (WSE3, ".route 1, »WEST|RAMP, EAST", "one receive direction"),
        (WSE3, "a: nop; .task »7, a", "a local task's ID must be 8 to 30, not 7"),
        (WSE3, "a: nop; .data_task »8, a", "an input queue, which must be 0 to 7"),
        (WSE2, ".word %»control(argument=1, op3=1)", "argument takes the bits"),
        (WSE2, ".word %»control(argument=65536)", "argument must fit in 16 bits"),
        (WSE2, ".word %»switch(pos1=1, tx1=EAST)", "give pos1, or else"),
        (WSE2, ".cache; .space 250; .space »7", "needs 257 bytes, which is 1 byte more"),
        (SMALL, ".cache; .space »4", "4 bytes more than the 0 that it has"),
        (WSE2, ".cache; .word »1", ".cache holds only zeros"),
    ],
)
def test_each_mistake_is_named_and_pointed_at(arch, marked, cause):
    with pytest.raises(AssemblyError) as caught:
        assemble(marked.replace("»", ""), arch=arch)
    assert str(caught.value).startswith(f"<source>:1:{marked.index('»') + 1}: error: ")
    assert cause in str(caught.value)


def test_the_cache_lies_apart_and_survives_disassembly():
    image = assemble(
        """.half b; .CACHE; a: .space 6; .bss; z: .space 8
        .section .cache.more; .balign 16; b: .space 240; end:"""
    )
    places = {name: (each.address, each.size) for name, each in image.symbols.items()}
    assert places == {"a": (0xF000, 6), "z": (4, 8), "b": (0xF010, 240), "end": (0xF100, 0)}
    assert (image.data, image.size) == (b"\x10\xf0", 12)
    again = assemble(disassemble(image)).symbols
    assert all(again[name].address == address for name, (address, _) in places.items())
