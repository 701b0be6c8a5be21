import re

import pytest

from waferlab.firmware.errors import InputError
from waferlab.firmware.riscv import preprocessor, sections
from waferlab.firmware.riscv.assembler import AssemblyError, assemble
from waferlab.firmware.riscv.rv32 import RV32


def message(source, **options):
    with pytest.raises(AssemblyError) as caught:
        assemble(source, RV32, name="k.s", memory_bytes=49152, **options)
    assert isinstance(caught.value, InputError)
    return str(caught.value)


def test_an_error_shows_the_place_the_line_and_a_caret():
    assert message("nop\r\n\taddi\ta0, a0, 5000 # far") == (
        "k.s:2:15: error: the immediate of addi must be -2048 to 2047, not 5000\n"
        "        addi    a0, a0, 5000 # far\n"
        "                        ^"
    )


def test_an_error_shows_the_macros_and_includes_that_led_to_it(tmp_path):
    included = tmp_path / "m.inc"
    included.write_text(".macro clear r\nli \\r, 0\n.endm\nclear q7\n")
    assert message('\n.include "m.inc"', include_dirs=[tmp_path]).splitlines() == [
        f"{included}:2:4: error: expected a register, not 'q7'",
        "    li q7, 0",
        "       ^",
        f"  in macro clear, called from {included}:4: clear q7",
        '  included from k.s:2: .include "m.inc"',
    ]


# The caret belongs under the character after each `»`.
@pytest.mark.parametrize(
    ("marked", "cause"),
    [
        ("»addii a0, a0, 1", "no instruction or macro is named 'addii'; did you mean addi?"),
        ("».wrod 1", "no directive is named '.wrod'; did you mean .word?"),
        ("a: »?", "expected a label, an instruction or a directive, not '?'"),
        ("nop »/* open", "this comment has no closing */"),
        ("»sub a0, a1", "wrong operands; write sub rd, rs1, rs2"),
        ("»li a0", "li takes 2 operands, not 1"),
        ("tail a, »b", "tail takes 1 operand, not 2"),
        ("sub a0, »a9, a1", "expected a register, not 'a9'"),
        ("lw a0, 4(»a9)", "expected a register, not 'a9'"),
        ("sw a0, »buffer", "expected an address such as 4(sp), not 'buffer'"),
        ("addi a0, a0, »a1", "expected a number or an address, not the register a1"),
        ("fadd.s a0, a0, a0, »rtz", "expected dyn or rne, not 'rtz'"),
        ("slli a0, a0, »32", "must be 0 to 31, not 32"),
        ("li a0, »1 << 32", "a value of 32 bits must be"),
        ("j »3", "the distance to the target must be -1048576 to 1048574 in steps of 2, not 3"),
        ("beqz a0, »1 << 21", "the distance to the target must be"),
        (".byte 1; »nop", "this instruction is at 0x1, not a multiple of 4"),
        ("loop: j »Loop", "Loop is not defined; did you mean loop?"),
        ("1: j »1f", "there is no label 1 after this"),
        ("j »1b; 1:", "there is no label 1 before this"),
        ("a: »a:", "a is already defined at k.s:1"),
        ("a: .set »a, 1", "a is already defined"),
        ("a = 1; .equiv »a, 1", "a is already defined"),
        (".set ».,  1", "'.' cannot be defined"),
        (".set »1, 1", "expected a name, not '1'"),
        ("a = b; b = »a; .byte a", "a is defined in terms of itself"),
        (".byte 1 »2", "expected an operator or a comma, not '2'"),
        (".byte 1 +»", "expected a number or a symbol, not nothing"),
        (".byte (1»", "expected ')', not nothing"),
        (".byte »1.5", "'1.5' is not an integer"),
        (".byte »08", "a leading 0 means octal"),
        (".byte »'é'", "is more than one byte"),
        (".quad »0x10000000000000000", "does not fit in 64 bits"),
        (".byte »256", "a value of 8 bits must be -128 to 255, not 256"),
        (".byte 1 »/ 0", "division by zero"),
        (".byte 1 »<< 64", "a shift must be by 0 to 63, not 64"),
        (".byte %»high(1)", "no function is named 'high'; choose from %hi, %lo"),
        ("a: addi a0, a0, %»pcrel_lo(a)", "takes the label of an instruction that uses %pcrel_hi"),
        (".float16 »65520", "too large for .float16"),
        (".double »1e999", "too large for .double"),
        ('.ascii »"open', "expected a string between double quotes"),
        (r'.ascii »"\q"', r"\q is not an escape"),
        (".space »-1", "the count must not be negative"),
        ("a: .space »b - a + 1; b:", "does it depend on itself?"),
        (".balign »3", "must be a power of two, not 3"),
        (".p2align »40", "must be 0 to 16, not 40"),
        ("nop; .org »1", ".org cannot go back, by 3 bytes"),
        ("a: .data; .org »a", ".org cannot leave .data"),
        (".bss; .word 0, »1", ".bss holds only zeros"),
        (".section ».mine", ".mine is not a standard section; give it flags"),
        (".section »a b", "expected the name of a section"),
        ("».popsection", "has no .pushsection"),
        ("a: .size a, »8", "the size of a must be 0 to 0, not 8"),
        (".if »later; .endif; later = 1", "'later' must be a constant at this point"),
        ("».if 1", "this has no .endif"),
        ("».if 0", "this has no .endif"),
        ("».else", ".else has no .if before it"),
        (".if 1; .else; ».else; .endif", ".else cannot follow .else"),
        (".if 0; .else »if 1; .endif", ".else takes 0 operands"),
        ("».macro m", "this has no .endm"),
        ("».endr", ".endr has no .rept or .irp before it"),
        ("».exitm", "outside any macro"),
        (".macro »1; .endm", "expected the macro's name"),
        (".irp »1; .endr", "expected a parameter's name"),
        (".macro m; .endm; .macro »m; .endm", "m is already defined at k.s:1"),
        (".macro m »a:b; .endm", "expected name, name=default"),
        (".macro m a, »a; .endm", "two parameters are named a"),
        (".macro m a:vararg, »b; .endm", "no parameter may follow a:vararg"),
        (".macro m a; .endm; m 1, »2", "too many arguments: m takes a"),
        (".macro m a; .endm; m »b=1", "m has no parameter named b"),
        (".macro m a; .endm; m 1, »a=1", "a is given twice"),
        (".macro m a:req; .endm; »m", "m needs a value for a"),
        (".purgem »m", "no macro is named m"),
        ('».error "too few PEs"', "too few PEs"),
        ('.include »"absent.inc"', 'cannot find "absent.inc" in .'),
        ("nop; .space »49149", "needs 49,153 bytes, which is 1 byte more than the 49,152"),
        (".bss; .space »1<<40", "1,099,511,578,624 bytes more than the 49,152 of memory"),
        (".section .note; .space »1<<40", "not loaded may hold 1,048,576 bytes"),
        (".rept »1<<40; nop; .endr", "the count must be 0 to 100000"),
        (".macro m; »m; .endm; m", "nested more than 100 deep"),
        (".byte " + "(" * 51 + "»" + "(" * 5000, "nested more than 50 deep"),
        (r".macro m a; »m \a\a; .endm; m x", "expands to more than 65,536 characters"),
    ],
    ids=lambda each: each[:30],
)
def test_each_mistake_is_named_and_pointed_at(marked, cause):
    text = message(marked.replace("»", ""))
    assert text.startswith(f"k.s:1:{marked.index('»') + 1}: error: ")
    assert cause in text.splitlines()[0]
    assert len(text) < 2000


def test_memory_may_be_filled_exactly():
    assert assemble("nop; .space 49148", RV32, memory_bytes=49152).size == 49152


def test_runaway_repeats_stop_at_the_limits(monkeypatch):
    monkeypatch.setattr(preprocessor, "MAX_STATEMENTS", 2000)
    monkeypatch.setattr(sections, "MAX_PIECES", 500)
    assert "more than 2,000 statements" in message(".rept 99; .rept 99; 1: ; .endr; .endr")
    assert "more than 500 instructions and values" in message(".rept 501; nop; .endr")


def test_runaway_definitions_stop():
    chain = "; ".join(f"s{n} = s{n + 1} + s{n + 1}" for n in range(60))
    assert assemble(f"{chain}; s60 = 1; .quad s0", RV32).data == (1 << 60).to_bytes(8, "little")
    chain = "; ".join(f"s{n} = s{n + 1}" for n in range(2000))
    assert "a chain of more than 100 definitions" in message(f"{chain}; .byte s0")


def test_runaway_includes_stop(tmp_path):
    (tmp_path / "self.inc").write_text('.include "self.inc"')
    (tmp_path / "empty.inc").touch()
    (tmp_path / "big").write_bytes(bytes(3 << 20))
    options = {"include_dirs": [tmp_path]}
    assert re.search(r"(?s)100 deep.*\d+ more", message('.include "self.inc"', **options))
    assert "1,000 files" in message('.rept 1001; .include "empty.inc"; .endr', **options)
    assert "4 MiB in all" in message('.rept 1000; .incbin "big"; .endr', **options)
    assert "limit of 4 MiB" in message(" " * (5 << 20))


def test_a_define_needs_a_name():
    assert "cannot define '1x'" in message("", defines={"1x": 1})
