import dataclasses
import random
import struct

import pytest

from waferlab.firmware.errors import InputError
from waferlab.firmware.riscv.disassembler import disassemble_word
from waferlab.firmware.wse.arch import PRESETS, WSE2
from waferlab.firmware.wse.assembly import (
    AssemblyError,
    assemble,
    assemble_file,
    disassemble,
    register_writes,
)
from waferlab.firmware.wse.instructions import instruction_set

ISA = instruction_set(WSE2)


@pytest.mark.parametrize(
    ("source", "name", "fields"),
    [
        ("t.fadds vd1, va2, vb3", "t.fadds.v", {"dest": 1, "src0": 2, "src1": 3}),
        ("t.fadds va1, a0, vb3", "t.fadds.s0", {"dest": 17, "rs1": 10, "src1": 3}),
        ("T.FADDS VD1, VA2, A0", "t.fadds.s1", {"dest": 1, "src0": 2, "rs1": 10}),
        ("t.fmovh vd1, vb2", "t.mov16.v", {"dest": 1, "src1": 2}),
        ("t.fmovs vd1, a0", "t.mov32.s1", {"dest": 1, "rs1": 10}),
        ("t.async", "t.async", {"thread": 15, "activate": 31, "unblock": 31}),
        (
            "t.async activate=2+3, THREAD = 2",
            "t.async",
            {"thread": 2, "activate": 5, "unblock": 31},
        ),
        ("task.activate 5", "task.activate", {"imm": 5, "rs1": 0}),
        ("task.block 5(a0)", "task.block", {"imm": 5, "rs1": 10}),
        ("task.unblock (a0)", "task.unblock", {"imm": 0, "rs1": 10}),
        ("task.activate (ID); ID = 7", "task.activate", {"imm": 7, "rs1": 0}),
        ("dsr.stride vb13, t0", "dsr.stride", {"dsr": 45, "rs1": 5}),
    ],
)
def test_our_instructions(source, name, fields):
    assert assemble(source).data == struct.pack("<I", ISA[name].encode(**fields))


def test_predefined_names_and_functions():
    source = """.half ROUTES + 2 * 3, PE_X, WEST, EAST, SOUTH, NORTH, RAMP
        .half %channel(color=3, queue=2), %route(rx=WEST, tx=EAST|RAMP), STATUS
        STATUS:"""
    values = struct.unpack("<10H", assemble(source).data)
    assert values == (0xFE46, 0xFD10, 1, 2, 4, 8, 16, 0x43, 0x32, 20)


def test_directives_fill_the_config_section():
    image = assemble(
        """
        .task 30, second
        .data_task COLOR, second
        .input_queue 7, COLOR
        .route COLOR, NORTH, SOUTH | RAMP
        .blocked 1
        .blocked 17
        .blocked COLOR
        .pushsection .config
        .half STACK_LIMIT, 0x8000
        .popsection
        first: nop
        second: task.end
        COLOR = 3
        """
    )
    assert register_writes(image) == {
        0xFC3C: 0b101,
        0xFC06: 0b111,
        0xFC8E: 0x23,
        0xFE46: 8 << 5 | 4 | 16,
        0xFD20: 0b1010,
        0xFD22: 0b10,
        0xFD02: 0x8000,
    }
    assert image.size == len(image.data) == 8
    assert register_writes(assemble("nop")) == {}


@pytest.mark.parametrize(
    ("marked", "cause"),
    [
        ("t.fadds vd0, va0, »va1", "expected vb0 to vb13 or a register, not 'va1'"),
        ("t.mov16 »vb0, vb0", "expected vd0 to vd15 or va0 to va13, not 'vb0'"),
        ("»t.fmacs vd0, va0, vb0", "write t.fmacs dest, src0, src1, rs1"),
        ("»t.async 5", "write t.async [thread=N], [activate=N], [unblock=N]"),
        ("t.async »start=1", "expected thread= or activate= or unblock= or priority= or"),
        ("t.async thread=1, »thread=1", "thread is given twice"),
        ("t.async activate=»32", "activate must be 0 to 31, not 32"),
        ("task.activate »32", "must be 0 to 31, not 32"),
        ("li a0, %channel(»colour=1)", "expected color= or queue=, not 'colour'"),
        ("li a0, %channel(color=1, »color=1)", "color is given twice"),
        ("li a0, %»channel(color=32)", "color must be 0 to 31, not 32"),
        (".route »27, WEST, EAST", "color 27 does not exist; programs have 0 to 23"),
        (".route »24, WEST, EAST", "color 24 belongs to the host"),
        (".route 1, WEST, »32", "a set of directions must be 0 to 31"),
        (".route 1, »west, EAST", "west is not defined; did you mean WEST?"),
        (".input_queue »8, 0", "an input queue must be 0 to 7, not 8"),
        (".input_queue 0, »26", "color 26 belongs to the host"),
        ("a: nop; .data_task »25, a", "color 25 belongs to the host"),
        ("a: nop; .task »31, a", "a task ID must be 0 to 30, not 31"),
        (".blocked »-1", "a task ID must be 0 to 30, not -1"),
        ("nop; .task 1, »a; .data; a:", "a task must start at an instruction in .text"),
        ("a: nop; .task 1, a; .data_task »1, a", "TASK[1] is already set otherwise, at <source>:1"),
        (".bss; .space »50000", "848 bytes more than the 49,152 of memory"),
    ],
)
def test_each_mistake_is_named_and_pointed_at(marked, cause):
    with pytest.raises(AssemblyError) as caught:
        assemble(marked.replace("»", ""))
    assert str(caught.value).startswith(f"<source>:1:{marked.index('»') + 1}: error: ")
    assert cause in str(caught.value)


def test_the_config_section_holds_whole_pairs():
    with pytest.raises(AssemblyError, match="pairs of halfwords, but has 2 bytes"):
        assemble(".section .config; .half 1")


@pytest.mark.parametrize("source", [".route 5, 1, 1", "dsr.base vd2, a0", ".space 2049"])
def test_limits_follow_the_arch(source):
    assemble(source)
    with pytest.raises(AssemblyError):
        assemble(source, arch=dataclasses.replace(WSE2, colors=8, dsrs=(2, 2, 2), sram_bytes=2048))


def test_files(tmp_path):
    path = tmp_path / "k.s"
    (tmp_path / "n.inc").write_text("N = 1")
    path.write_bytes('\ufeff.include "n.inc"\r\nli a0, N # é\r\n'.encode())
    assert str(assemble_file(path).lines[0]) == f"{path}:2: li a0, N # é"
    assert assemble_file(str(path), name="kernel").lines[0].file == "kernel"
    path.write_bytes(b"nop\n# \xe9\n")
    with pytest.raises(InputError, match=r"k\.s:2: this is not UTF-8"):
        assemble_file(path)
    with pytest.raises(InputError, match=r"cannot read .*No such file"):
        assemble_file(tmp_path / "absent.s")


@pytest.mark.parametrize(
    "text",
    [
        "lw a0, -4(sp)",
        "lui a0, 0xfffff",
        "beq a0, zero, 0x10",
        "fadd.s a0, a1, a2",
        "fcvt.w.s a0, a1, rtz",
        "fence",
        "fence iorw, r",
        "t.async thread=2, unblock=0",
        "t.async priority=high, on_control=unblock, control_task=9",
        "dsr.options vb3, save=1, wavelets=sparse, zero=src1",
        "dsr.options vd0",
        "dsr.loop2 va1, a0, a1",
        "fifo.mode fifo3, empty=wait, on_pop=7",
        "t.fmacs va0, va1, vb2, s0",
        "t.fnegh vd0, a0",
        ".word 0x00000000",
    ],
)
def test_a_word_is_printed_as_it_is_written(text):
    (word,) = struct.unpack_from("<I", assemble(f"nop; {text}").data, 4)
    assert disassemble_word(word, 4, ISA) == text


@pytest.mark.parametrize("arch", PRESETS.values(), ids=PRESETS)
def test_every_instruction_survives_a_round_trip(arch):
    rng = random.Random(1)

    def values(operand):
        return list(operand.names.values()) or operand.values

    words = [
        instruction.encode(**{o.name: pick(values(o)) for o in instruction.operands})
        for instruction in instruction_set(arch)
        for pick in (lambda each: each[0], lambda each: each[-1], *[rng.choice] * 8)
    ]
    data = struct.pack(f"<{len(words)}I", *words)
    listing = disassemble(data, arch=arch)
    assert ".word" not in listing
    assert assemble(listing, arch=arch).data == data


@pytest.mark.parametrize("length", [0, 1, 7, 4002])
def test_any_bytes_survive_a_round_trip(length):
    data = random.Random(length).randbytes(length)
    assert assemble(disassemble(data)).data == data


@pytest.mark.parametrize(
    "source",
    [
        """.task 1, b; .route 2, WEST, RAMP
        a: beqz a0, b; call a; b: j a; .byte 1; odd: .byte 2; .balign 4; nop
        .data; x: .word 1, 2, 3; y: .space 100; .byte 5; end:
        .bss; z: .space 3; .balign 64; w: .space 9; top:""",
        "a: nop; b: .data; c: .byte 1; d:",
        ".bss; a: .space 4",
    ],
)
def test_an_image_survives_a_round_trip(source):
    def essence(image):
        addresses = {name: symbol.address for name, symbol in image.symbols.items()}
        return image.data, image.size, image.code_end, addresses, register_writes(image)

    image = assemble(source)
    assert essence(assemble(disassemble(image))) == essence(image)
