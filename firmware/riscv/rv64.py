"""RV64IMAFD with Zicsr.

An operand's name tells its register file: `rd` and `rs1` are integers, `fd` and `fs1` floats.
"""

from collections.abc import Iterator
from dataclasses import replace

from waferlab.firmware.riscv.isa import Instruction, InstructionSet, Kind, Operand
from waferlab.firmware.riscv.rv32 import (
    ANY_ROUNDING,
    EXACT,
    IMM_I,
    IMM_S,
    RD,
    RS1,
    RS2,
    RS3,
    RV32,
    RV32IM,
    SHAMT,
    encoding,
    plain,
)

FLOAT_NAMES = (
    *(f"ft{number}" for number in range(8)),
    *("fs0", "fs1"),
    *(f"fa{number}" for number in range(8)),
    *(f"fs{number}" for number in range(2, 12)),
    *(f"ft{number}" for number in range(8, 12)),
)
_FLOATS = {name: number for number, name in enumerate(FLOAT_NAMES)}
FD, FS1, FS2, FS3 = (
    Operand(f"f{each.name[1:]}", Kind.NAME, each.pieces, _FLOATS) for each in (RD, RS1, RS2, RS3)
)
CSR = Operand("csr", Kind.UNSIGNED, ((20, 12, 0),))
UIMM = Operand("imm", Kind.UNSIGNED, ((15, 5, 0),))
_LONG_SHAMT = Operand("imm", Kind.UNSIGNED, ((20, 6, 0),))
_ORDER = Operand("order", Kind.UNSIGNED, ((25, 2, 0),), default=0, keyword=True)

ATOMIC_OPERATIONS = {  # and the top five bits of each
    "add": 0,
    "swap": 1,
    "xor": 4,
    "or": 8,
    "and": 12,
    "min": 16,
    "max": 20,
    "minu": 24,
    "maxu": 28,
}


def load(name: str, match: int, summary: str, register: Operand) -> Instruction:
    return Instruction(name, f"{register.name}, imm(rs1)", (register, IMM_I, RS1), match, summary)


def store(name: str, match: int, summary: str, register: Operand) -> Instruction:
    return Instruction(name, f"{register.name}, imm(rs1)", (register, IMM_S, RS1), match, summary)


def _integer() -> Iterator[Instruction]:
    summaries = {"lw": "load a signed word", "ecall": "wait until the host has served a call"}
    summaries["fence"] = "wait until this core's stores have reached their memory"
    for each in RV32IM:
        operands = tuple(_LONG_SHAMT if operand is SHAMT else operand for operand in each.operands)
        summary = summaries.get(each.name, each.summary.replace(" word of", " half of"))
        yield replace(each, operands=operands, summary=summary)
    yield load("lwu", encoding(0x03, 6), "load an unsigned word", RD)
    yield load("ld", encoding(0x03, 3), "load a doubleword", RD)
    yield store("sd", encoding(0x23, 3), "store a doubleword", RS2)
    for name in "addi slli srli srai add sub sll srl sra mul div divu rem remu".split():  # noqa: SIM905
        each = RV32IM[name]
        summary = f"`{name}` on the low 32 bits, sign-extended"
        yield replace(each, mnemonic=f"{name}w", match=each.match | 8, summary=summary)


def _atomic() -> Iterator[Instruction]:
    for size, funct3 in (("w", 2), ("d", 3)):
        match = encoding(0x2F, funct3, 2 << 2)
        summary = "load, and remember the address and the value"
        yield Instruction(f"lr.{size}", "rd, (rs1), order", (RD, RS1, _ORDER), match, summary)
        others = {"sc": (3, "store rs2 if the memory still holds what `lr` found; rd = 0 if so")}
        for name, funct5 in ATOMIC_OPERATIONS.items():
            others[f"amo{name}"] = funct5, f"rd = the memory; `{name}` rs2 into it"
        for name, (funct5, summary) in others.items():
            match, operands = encoding(0x2F, funct3, funct5 << 2), (RD, RS2, RS1, _ORDER)
            yield Instruction(f"{name}.{size}", "rd, rs2, (rs1), order", operands, match, summary)


def _floating(suffix: str, fmt: int) -> Iterator[Instruction]:
    floats = {RD: FD, RS1: FS1, RS2: FS2, RS3: FS3}
    for each in RV32:
        name, *formats = each.name.split(".")
        if formats != ["s"]:
            continue
        own = floats | ({RD: RD} if name in ("feq", "flt", "fle", "fclass") else {})
        operands = (own.get(operand, ANY_ROUNDING) for operand in each.operands)
        summary = each.summary.replace("rs", "fs").replace("rd", own[RD].name)
        yield plain(f"{name}.{suffix}", each.match | fmt << 25, summary, *operands)

    def match(funct5: int, rs2: int = 0) -> int:
        return encoding(0x53, 0, funct5 << 2 | fmt, rs2)

    for rs2, name in enumerate(("w", "wu", "l", "lu")):
        what = f"{'an unsigned' if 'u' in name else 'a signed'} {'double' * (rs2 > 1)}word"
        rounding = EXACT if fmt and rs2 < 2 else ANY_ROUNDING
        yield plain(f"fcvt.{name}.{suffix}", match(0x18, rs2), f"to {what}", RD, FS1, ANY_ROUNDING)
        yield plain(f"fcvt.{suffix}.{name}", match(0x1A, rs2), f"from {what}", FD, RS1, rounding)
    size = "wd"[fmt]
    yield plain(f"fmv.x.{size}", match(0x1C), "rd = the bits of fs1", RD, FS1)
    yield plain(f"fmv.{size}.x", match(0x1E), "fd = the bits of rs1", FD, RS1)
    yield load(f"fl{size}", encoding(0x07, 2 + fmt), f"load an f{32 << fmt}", FD)
    yield store(f"fs{size}", encoding(0x27, 2 + fmt), f"store an f{32 << fmt}", FS2)


def _control() -> Iterator[Instruction]:
    effects = {"w": "write {} to it", "s": "set the bits {}", "c": "clear the bits {}"}
    for funct3, (letter, effect) in enumerate(effects.items(), 1):
        for suffix, operand in (("", RS1), ("i", UIMM)):
            match = encoding(0x73, funct3 + 4 * bool(suffix))
            summary = f"rd = the register; {effect.format(operand.name)}"
            yield plain(f"csrr{letter}{suffix}", match, summary, RD, CSR, operand)


INTEGER = [*_integer(), *_control()]
ATOMIC = list(_atomic())
FLOATING = [
    *_floating("s", 0),
    *_floating("d", 1),
    plain("fcvt.s.d", encoding(0x53, 0, 0x20, 1), "f64 to f32", FD, FS1, ANY_ROUNDING),
    plain("fcvt.d.s", encoding(0x53, 0, 0x21, 0), "f32 to f64", FD, FS1, EXACT),
]
RV64 = InstructionSet([*INTEGER, *ATOMIC, *FLOATING])
