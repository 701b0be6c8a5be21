"""LLVM is the oracle: its assembly, through our assembler, must give its own object code."""

import struct
from pathlib import Path

import llvmlite.binding as llvm
import pytest
import unicorn
from unicorn import riscv_const

from waferlab.firmware.riscv.assembler import assemble
from waferlab.firmware.riscv.rv32 import RV32

# LLVM selects this only for a relocated address, so its object code has a hole there. The
# compiled program below runs it, and llvm_mc.txt has its encoding.
ONLY_WITH_RELOCATION = {"auipc"}
# No IR selects this, and llvmlite aborts on inline assembly. llvm_mc.txt has it too.
NEVER_SELECTED = {"ecall"}


@pytest.fixture(scope="module")
def machine():
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target = llvm.Target.from_triple("riscv32-unknown-elf")
    machine = target.create_target_machine(
        features="+m,+zfinx,+zhinx", reloc="static", codemodel="small"
    )
    machine.set_asm_verbosity(True)
    return machine


def integer_bodies():
    """Each computes %r from the i32 values %a and %b and the pointer %p."""
    for op in ("add", "sub", "mul", "sdiv", "udiv", "srem", "urem", "and", "or", "xor"):
        yield f"%r = {op} i32 %a, %b"
    for op in ("add", "and", "or", "xor"):
        for constant in (-2048, -1, 255, 2047, 0x12345678, 0xFFFF):
            yield f"%r = {op} i32 %a, {constant}"
    for op in ("shl", "lshr", "ashr"):
        yield f"%r = {op} i32 %a, %b"
        yield f"%r = {op} i32 %a, 21"
    yield "%r = sub i32 0, %a"
    for a, b in (("sext", "sext"), ("sext", "zext"), ("zext", "zext")):
        yield f"""%x = {a} i32 %a to i64
            %y = {b} i32 %b to i64
            %m = mul i64 %x, %y
            %h = lshr i64 %m, 32
            %r = trunc i64 %h to i32"""
    for test in ("eq", "ne", "slt", "sge", "ult", "uge", "sgt", "ule"):
        for right in ("%b", "0", "100"):
            yield f"%c = icmp {test} i32 %a, {right}\n %r = zext i1 %c to i32"
            yield f"""br label %loop
                loop:
                %r = load volatile i32, ptr %p
                %c = icmp {test} i32 %r, {right}
                br i1 %c, label %loop, label %done
                done:"""
    for kind in ("i8", "i16"):
        for extend in ("sext", "zext"):
            yield f"""%q = getelementptr i8, ptr %p, i32 -1366
                %v = load {kind}, ptr %q
                %r = {extend} {kind} %v to i32"""
    for kind in ("i8", "i16", "i32"):
        yield f"%q = getelementptr i8, ptr %p, i32 1364\n store {kind} 7, ptr %q\n %r = or i32 0, 0"
    for order in ("seq_cst", "acquire", "release"):
        yield f"fence {order}\n %r = or i32 0, 0"
    yield "call void @llvm.debugtrap()\n %r = call i32 %p()"
    yield "call void @llvm.trap()\n %r = or i32 0, 0"
    # A loop too long for a branch, which LLVM closes with `j`.
    stores = "store volatile i32 %a, ptr %p\n" * 1100
    yield f"""br label %loop
        loop:
        {stores} %r = load volatile i32, ptr %p
        %c = icmp eq i32 %r, %b
        br i1 %c, label %loop, label %done
        done:"""


def float_bodies(t, suffix):
    """The result's type, and a body that computes %r from %a, %b, %c and the i32 %i."""

    def call(name, *arguments, result=t):
        return f"call {result} @llvm.{name}.{suffix}({', '.join(f'{t} {x}' for x in arguments)})"

    negated = f"%na = fneg {t} %a\n %nc = fneg {t} %c\n"
    for op in ("fadd", "fsub", "fmul", "fdiv"):
        yield t, f"%r = {op} {t} %a, %b"
    for a in ("%a", "%na"):
        for c in ("%c", "%nc"):
            yield t, f"{negated} %r = {call('fma', a, '%b', c)}"
    for name in ("minnum", "maxnum", "copysign"):
        yield t, f"%r = {call(name, '%a', '%b')}"
    yield t, f"%r = {call('sqrt', '%a')}"
    for body in (f"fneg {t} %s", call("fabs", "%s")):
        yield t, f"%s = fadd {t} %a, %b\n %n = {body}\n %r = fdiv {t} %n, %s"
    for test in ("oeq", "olt", "ole"):
        yield "i1", f"%r = fcmp {test} {t} %a, %b"
    yield "i1", f"%r = call i1 @llvm.is.fpclass.{suffix}({t} %a, i32 264)"
    for sign in "su":
        yield t, f"%r = {sign}itofp i32 %i to {t}"
        yield "i32", f"%r = fpto{sign}i {t} %a to i32"
    for mode in ("floor", "ceil", "round", "roundeven"):
        yield "i32", f"%w = {call(mode, '%a')}\n %r = fptosi {t} %w to i32"
    yield (
        ("half", "%r = fptrunc float %a to half")
        if t == "float"
        else ("float", "%r = fpext half %a to float")
    )


def every_operation():
    functions = [("i32", "i32 %a, i32 %b, ptr %p", body) for body in integer_bodies()]
    for t, suffix in (("float", "f32"), ("half", "f16")):
        parameters = f"{t} %a, {t} %b, {t} %c, i32 %i"
        functions += [(result, parameters, body) for result, body in float_bodies(t, suffix)]
    return "\n".join(
        f"define {result} @f{index}({parameters}) {{\n{body}\n ret {result} %r\n}}"
        for index, (result, parameters, body) in enumerate(functions)
    )


def names_in(code):
    decoded = (RV32.decode(word) for (word,) in struct.iter_unpack("<I", code))
    return {instruction.name for instruction in decoded if instruction}


def test_llvms_assembly_gives_llvms_object_code(machine):
    source = every_operation()
    image = assemble(machine.emit_assembly(llvm.parse_assembly(source)), RV32)
    elf = llvm.ObjectFileRef.from_data(machine.emit_object(llvm.parse_assembly(source)))
    (code,) = (section.data() for section in elf.sections() if section.is_text())
    assert image.data == code
    missed = {instruction.name for instruction in RV32} - names_in(code)
    assert missed == ONLY_WITH_RELOCATION | NEVER_SELECTED


RECORDED = [
    row.split("|", 1)
    for row in Path(__file__).with_name("llvm_mc.txt").read_text().splitlines()
    if not row.startswith("#")
]


@pytest.mark.parametrize(("words", "source"), RECORDED, ids=[row[1].strip() for row in RECORDED])
def test_encodings_recorded_from_llvm_mc(words, source):
    expected = b"".join(int(word, 16).to_bytes(4, "little") for word in words.split())
    assert assemble(source, RV32).data == expected


def test_the_recording_has_what_llvm_cannot_be_made_to_emit():
    code = b"".join(assemble(source, RV32).data for _, source in RECORDED)
    assert names_in(code) >= ONLY_WITH_RELOCATION | NEVER_SELECTED


PROGRAM = r"""
@squares = constant [4 x i16] [i16 0, i16 1, i16 4, i16 -9]
@text = private unnamed_addr constant [6 x i8] c"a#\22;\FF\00"
@"pointer<i32>" = global ptr getelementptr (i32, ptr @cells, i32 700)
@cells = internal global [1000 x i32] zeroinitializer, align 32
@shared = common global i32 0
@wide = global { i64, half, float } { i64 -2, half 1.5, float 2.5 }

define internal i32 @triple(i32 %n) noinline {
  %r = mul i32 %n, 3
  ret i32 %r
}

define i32 @pick(i32 %n) {
  switch i32 %n, label %other [
    i32 0, label %short  i32 1, label %letter  i32 2, label %cell
    i32 3, label %jump   i32 4, label %high    i32 5, label %common
  ]
short:
  %s = load volatile i16, ptr getelementptr (i16, ptr @squares, i32 3)
  %s32 = sext i16 %s to i32
  ret i32 %s32
letter:
  %l = load volatile i32, ptr getelementptr (i8, ptr @text, i32 1), align 1
  ret i32 %l
cell:
  %p = load volatile ptr, ptr @"pointer<i32>"
  store volatile i32 14, ptr %p
  %c = load volatile i32, ptr getelementptr (i32, ptr @cells, i32 700)
  %t = call i32 @triple(i32 %c)
  %u = add i32 %t, 1
  ret i32 %u
jump:
  %j = tail call i32 @triple(i32 %n)
  ret i32 %j
high:
  %h = load volatile i32, ptr getelementptr (i8, ptr @wide, i32 12)
  ret i32 %h
common:
  %z = load volatile i32, ptr @shared
  ret i32 %z
other:
  ret i32 77
}
"""


@pytest.mark.parametrize(
    ("case", "expected"),
    list(enumerate([2**32 - 9, 0xFF3B2223, 43, 9, 0x40200000, 0, 77])),
)
def test_a_compiled_program_with_data_calls_and_a_jump_table_runs(machine, case, expected):
    listing = machine.emit_assembly(llvm.parse_assembly(PROGRAM))
    assert all(mark in listing for mark in (".LJTI", "%hi(", "tail", ".comm", ".cfi_"))
    image = assemble(listing, RV32)
    assert image.symbols["cells"].size == 4000
    assert image.symbols["cells"].address % 32 == 0
    core = unicorn.Uc(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32)
    core.mem_map(0, 0x10000)
    core.mem_write(0, image.data)
    core.reg_write(riscv_const.UC_RISCV_REG_SP, 0xC000)
    core.reg_write(riscv_const.UC_RISCV_REG_RA, 0xF000)
    core.reg_write(riscv_const.UC_RISCV_REG_A0, case)
    core.emu_start(image.symbols["pick"].address, 0xF000, count=100)
    assert core.reg_read(riscv_const.UC_RISCV_REG_A0) == expected
