import struct

import pytest

from waferlab.firmware.image import SourceLine, Symbol
from waferlab.firmware.riscv.assembler import Extension, Function, assemble
from waferlab.firmware.riscv.rv32 import RV32


def code(source, **options):
    return assemble(source, RV32, **options).data


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("1 + 2 * 3", 7),
        ("1 + 1 << 4", 17),
        ("2 + 3 & 4", 2),
        ("10 - 3 - 2", 5),
        ("-(1 + 2) * ~0", 3),
        ("!5 + !0", 1),
        ("(1 <= 1) + (1 <> 1) + (2 > 1)", -2),
        ("0xffffffffffffffff", -1),
        ("1 << 63 << 1", 0),
        ("'A + ''' + '\\x10' + ','", 65 + 39 + 16 + 44),
        ("%hi(0x1800) * 4096 + %lo(0x1800)", 0x1800),
        ("7 % %lo(4)", 3),
        ("later * 2", 42),
        ("+".join(["1"] * 5000), 5000),
    ],
    ids=lambda each: str(each)[:30],
)
def test_expressions(expression, value):
    assert code(f".quad {expression}\nlater = 21") == struct.pack("<q", value)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (".byte -128, 255; .half -2; .short 0x102", "80ff feff 0201"),
        (".float 1.5, -inf, 3, 0x1p-149", "0000c03f 000080ff 00004040 01000000"),
        (".float16 1.0, -0.0, 65504, 1e-7, nan, 2*2", "003c 0080 ff7b 0200 007e 0044"),
        (".double .5", "000000000000e03f"),
        (r'.ascii "a,#", ";\"//"; .asciz "\101\x42\né"', "612c23 3b222f2f 41420ac3a900"),
        (".space 2, 7; .zero 1; .fill 2, 2, 0x102; .fill 1", "0707 00 02010201 00"),
        (".byte 1; .space n; .byte 2; n = 2", "01 0000 02"),
        ("a: .byte 1; .space 4 - (. - a), 9", "01 090909"),
        (".data; .byte 1; .balign 4, 0xee; .byte 2; .align 1; .byte 3", "01eeeeee 0200 03"),
        (".data; .byte 1; .p2align 3,,2; .byte 2", "01 02"),
        (".byte 1; .balign 8", "01000000 13000000"),
        ("nop; .data; .byte 1; .org 3, 9; .org . + 1; .byte 2", "13000000 01 0909 00 02"),
        ("1: .byte 1f, 1b; 1: .byte 1b, 1f; 1:", "02 00 02 04"),
        (".set i, 1; .byte i; .set i, i + 1; .byte i", "01 02"),
        ("size = end - start; .byte size; start: .half 0; end:", "02 0000"),
        ('.byte "a b"; "a b": .byte 7', "01 07"),
        (".byte 1 /* two\nlines */ .byte /**/ 2 // more\n# it's all", "01 02"),
        (".byte 1; .end\nnot read", "01"),
    ],
)
def test_data(source, expected):
    assert code(source) == bytes.fromhex(expected)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (r".macro m a, b=5; .byte \a, \b; .endm; m 1; M 2, 3; m b=4, a=6", [1, 5, 2, 3, 6, 4]),
        (r".macro m a b; .byte \a, \b; .endm; m 1 + 1 3; m (4 ) 5", [2, 3, 4, 5]),
        (r".macro m a, more:vararg; .byte \more, \a; .endm; m 1, 2, 3", [2, 3, 1]),
        (r'.macro m text; \text; .endm; m ".byte 1, 2; .byte 3"', [1, 2, 3]),
        (r".macro m; .L\@: .byte .L\@, \@; .endm; m; m", [0, 0, 2, 1]),
        (r".macro m a; .byte \a\()0, 1\()\a; .endm; m 2", [20, 12]),
        (r".macro m n; .if \n == 0; .exitm; .endif; .byte \n; m (\n-1); .endm; m 3", [3, 2, 1]),
        (r".macro m a; .macro n b; .byte \b\()\a; .endm; .endm; m 1; n 2", [21]),
        (r".macro m; .byte 1; .endm; .purgem m; .macro m; .byte 2; .endm; m", [2]),
        (r".macro m a; .ifb \a; .byte 0; .else; .byte 1; .endif; .endm; m; m x", [0, 1]),
        (r"i = 0; .rept 2; .rept 2; .byte i; i = i + 1; .endr; .endr", [0, 1, 2, 3]),
        (r".rept 0; junk; .endr; .irp n, 4, 5; .byte \n; .endr", [4, 5]),
        (r".irpc n, 78; l\n: .byte \n; .endr", [7, 8]),
        (r".if 0; .if 1; junk; .else; ?; .endif; .elseif 2; .byte 1; .else; junk; .endif", [1]),
        (r".if 1; .byte 1; .elseif undefined; junk; .endif", [1]),
        (r".ifndef a; .byte 1; .endif; a: .ifdef a; .byte 2; .endif", [1, 2]),
        (r'.ifc a, a; .byte 1; .endif; .ifnes "a", "a"; .byte 2; .endif', [1]),
        (r".iflt -1; .byte 1; .endif; .ifeq 1; .byte 2; .endif; .ifge 0; .byte 3; .endif", [1, 3]),
    ],
)
def test_macros_repeats_and_conditionals(source, expected):
    assert list(code(source)) == expected


def test_sections_lie_in_order_with_their_symbols():
    image = assemble(
        """
        .bss
        zeros: .space 10
        .section .sdata,"aw",@progbits
        small: .half 1
        .pushsection .rodata.str1.1
        text: .asciz "hi"
        .popsection
        more: .half 2
        .section .text.late
        late: ret
        .text
        first: nop
        .Lhidden: nop
        sized: nop
        nop
        .size sized, 4
        .section extra, ""
        .byte 9
        .previous
        last: nop
        .comm block, 6, 16
        """,
        RV32,
    )
    assert image.symbols == {
        "first": Symbol(0, 8),
        "sized": Symbol(8, 4),
        "last": Symbol(16, 4),
        "late": Symbol(20, 4),
        "text": Symbol(24, 3),
        "small": Symbol(28, 2),
        "more": Symbol(30, 2),
        "zeros": Symbol(32, 10),
        "block": Symbol(48, 6),
    }
    assert (image.code_end, image.data[24:], image.size) == (24, b"hi\0\0\1\0\2\0", 54)
    assert image.notes == {"extra": b"\x09"}


@pytest.mark.parametrize(
    ("short", "long"),
    [
        ("beq a0, a1, 1f; .space 4088; 1:", "beq a0, a1, 4092; .space 4088"),
        ("beq a0, a1, 1f; .space 4092; 1:", "bne a0, a1, 8; j 4100; .space 4092"),
        ("1: .space 4096; bltu a0, a1, 1b", ".space 4096; bltu a0, a1, 0"),
        ("1: .space 4100; bltu a0, a1, 1b", ".space 4100; bgeu a0, a1, . + 8; j 0"),
        (  # the second branch grows, which puts the first out of reach
            "bgez a0, 1f; beqz a1, 2f; .space 4084; 1: .space 12; 2:",
            "bltz a0, 8; j 4100; bnez a1, 16; j 4112; .space 4096",
        ),
        ("beqz a0, 1f; .org 3000; .org 4000; 1:", "beqz a0, 4000; .space 3996"),
        ("li a0, 1f; 1:", "addi a0, zero, 4"),
        ("li a0, 1f; .space 2044; 1:", "lui a0, 1; addi a0, a0, -2044; .space 2044"),
        ("li a0, 1f; .org 4096; 1:", "lui a0, 1; .space 4092"),
        ("la a0, 5; fmv.s a0, a1", "li a0, 5; fsgnj.s a0, a1, a1"),
        ("lw a0, (a1); lw a0, (2+2)(a1); sw a0, -4 ( sp )", "lw a0,0(a1);lw a0,4(a1);sw a0,-4(x2)"),
        ("addi a0, a0, 0xffffffff", "addi a0, a0, -1"),
        ("t0: lui a0, %hi(t0); call t0@plt", "lui a0, 0; auipc ra, 0; jalr -4(ra)"),
        ("addi a0, a0, %pcrel_lo(1f); 1: auipc a0, %pcrel_hi(0)", "addi a0, a0, -4; auipc a0, 0"),
    ],
)
def test_relaxation_and_other_spellings(short, long):
    assert code(short) == code(long)


def test_lines_name_the_users_source_and_not_the_prelude():
    extension = Extension(prelude=".macro two\nnop\nnop\n.endm")
    source = ".macro mine r\n  li \\r, 0x12345\n  two\n.endm\nmine a0\n.word 0\n\tret # done"
    image = assemble(source, RV32, name="k.s", extension=extension)
    load, two = SourceLine("k.s", 2, "li a0, 0x12345"), SourceLine("k.s", 3, "two")
    assert image.lines == {
        0: load,
        4: load,
        8: two,
        12: two,
        20: SourceLine("k.s", 7, "ret # done"),
    }


def test_the_users_definitions_win_over_an_extensions():
    extension = Extension(
        prelude=".macro m; .byte 1; .endm",
        symbols={"A": 10, "B": 20, "C": 30},
        functions={"twice": Function(lambda value: 2 * value)},
    )
    source = ".macro m; .byte 2; .endm; m; .byte A, B, %twice(C), D; A: B = 3"
    assert list(code(source, extension=extension, defines={"D": 4})) == [2, 5, 3, 60, 4]


def test_includes_are_found_beside_the_source_and_then_in_the_folders(tmp_path):
    for name, text in {
        "src/a.inc": '.byte 1\n.include "b.inc"',
        "lib/a.inc": "junk",
        "lib/b.inc": '\ufeff.byte 2\r\n.incbin "raw", 1, 2\r\n',
        "lib/raw": "wxyz",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
    options = {"name": str(tmp_path / "src/main.s"), "include_dirs": [tmp_path / "lib"]}
    assert code('.include "a.inc"', **options) == b"\1\2xy"


CLEAN = ".macro m r\n addi \\r, \\r, %lo(0x1f)\n.endm\n1: m a0 # one\n fcvt.w.s a0, a1, rtz\n"


@pytest.mark.parametrize(
    "source",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", " \n\n"),
        CLEAN.replace(" ", "\t"),
        CLEAN.replace(" ", "\N{NO-BREAK SPACE}"),
        CLEAN.upper(),
        CLEAN.rstrip(),
        "\ufeff" + CLEAN,
    ],
)
def test_source_as_people_save_it(source):
    assert code(source) == code(CLEAN) == struct.pack("<II", 0x01F50513, 0xC0059553)
