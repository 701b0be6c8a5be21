"""RV32IM with Zfinx and Zhinx: floats live in the integer registers."""

import enum
from collections.abc import Iterator

from waferlab.firmware.riscv.isa import Instruction, InstructionSet, Kind, Operand

ABI_NAMES = (
    *("zero", "ra", "sp", "gp", "tp", "t0", "t1", "t2", "s0", "s1"),
    *(f"a{number}" for number in range(8)),
    *(f"s{number}" for number in range(2, 12)),
    *(f"t{number}" for number in range(3, 7)),
)
REGISTERS = (
    {name: number for number, name in enumerate(ABI_NAMES)}
    | {f"x{number}": number for number in range(32)}
    | {"fp": 8}
)


class Trap(enum.IntEnum):
    """Why the scalar core stops."""

    ILLEGAL_INSTRUCTION = 1
    BAD_FETCH = 2
    BAD_ADDRESS = 3
    MISALIGNED = 4
    BREAKPOINT = 5
    STACK_OVERFLOW = 6


class Rounding(enum.IntEnum):
    """The rounding field. There is no fcsr, so DYN always means RNE."""

    RNE = 0
    RTZ = 1
    RDN = 2
    RUP = 3
    RMM = 4
    DYN = 7


def _rounding(default: Rounding, *modes: Rounding) -> Operand:
    return Operand("rm", Kind.NAME, ((12, 3, 0),), {m.name.lower(): m for m in modes}, default)


def _ordering(name: str, position: int) -> Operand:
    names = {
        "".join(letter for letter, bit in zip("iorw", (8, 4, 2, 1), strict=True) if value & bit)
        or "0": value
        for value in range(16)
    }
    return Operand(name, Kind.NAME, ((position, 4, 0),), names, default=15)


RD = Operand("rd", Kind.NAME, ((7, 5, 0),), REGISTERS)
RS1 = Operand("rs1", Kind.NAME, ((15, 5, 0),), REGISTERS)
RS2 = Operand("rs2", Kind.NAME, ((20, 5, 0),), REGISTERS)
RS3 = Operand("rs3", Kind.NAME, ((27, 5, 0),), REGISTERS)
IMM_I = Operand("imm", Kind.SIGNED, ((20, 12, 0),))
IMM_S = Operand("imm", Kind.SIGNED, ((7, 5, 0), (25, 7, 5)))
IMM_U = Operand("imm", Kind.UNSIGNED, ((12, 20, 0),))
SHAMT = Operand("imm", Kind.UNSIGNED, ((20, 5, 0),))
BRANCH = Operand("target", Kind.TARGET, ((8, 4, 1), (25, 6, 5), (7, 1, 11), (31, 1, 12)))
JUMP = Operand("target", Kind.TARGET, ((21, 10, 1), (20, 1, 11), (12, 8, 12), (31, 1, 20)))
NEAREST = _rounding(Rounding.DYN, Rounding.DYN, Rounding.RNE)
ANY_ROUNDING = _rounding(Rounding.DYN, *Rounding)
EXACT = _rounding(Rounding.RNE, *Rounding)
# RISC-V has a core run any fence whose mode or register fields it does not know as a plain one.
_FENCE = (
    Operand("fm", Kind.UNSIGNED, ((28, 4, 0),), default=0, keyword=True),
    Operand("reserved", Kind.UNSIGNED, ((7, 5, 0), (15, 5, 5)), default=0, keyword=True),
)


def plain(mnemonic: str, match: int, summary: str, *operands: Operand) -> Instruction:
    """An instruction whose operands are written in order, with commas between."""
    return Instruction(mnemonic, ", ".join(o.name for o in operands), operands, match, summary)


def encoding(opcode: int, funct3: int = 0, funct7: int = 0, rs2: int = 0) -> int:
    return opcode | funct3 << 12 | rs2 << 20 | funct7 << 25


def _integer() -> Iterator[Instruction]:
    yield plain("lui", 0x37, "rd = imm << 12", RD, IMM_U)
    yield plain("auipc", 0x17, "rd = pc + (imm << 12)", RD, IMM_U)
    yield plain("jal", 0x6F, "rd = pc + 4; go to target", RD, JUMP)
    yield Instruction(
        "jalr", "rd, imm(rs1)", (RD, IMM_I, RS1), 0x67, "rd = pc + 4; go to rs1 + imm"
    )
    for name, funct3, test in (
        ("beq", 0, "rs1 == rs2"),
        ("bne", 1, "rs1 != rs2"),
        ("blt", 4, "rs1 < rs2"),
        ("bge", 5, "rs1 >= rs2"),
        ("bltu", 6, "rs1 < rs2, unsigned"),
        ("bgeu", 7, "rs1 >= rs2, unsigned"),
    ):
        yield plain(name, encoding(0x63, funct3), f"go to target if {test}", RS1, RS2, BRANCH)
    for name, funct3, what in (
        ("lb", 0, "a signed byte"),
        ("lh", 1, "a signed halfword"),
        ("lw", 2, "a word"),
        ("lbu", 4, "an unsigned byte"),
        ("lhu", 5, "an unsigned halfword"),
    ):
        match = encoding(0x03, funct3)
        yield Instruction(name, "rd, imm(rs1)", (RD, IMM_I, RS1), match, f"load {what}")
    for name, funct3, what in (("sb", 0, "a byte"), ("sh", 1, "a halfword"), ("sw", 2, "a word")):
        match = encoding(0x23, funct3)
        yield Instruction(name, "rs2, imm(rs1)", (RS2, IMM_S, RS1), match, f"store {what}")
    for name, with_immediate, funct3, funct7, formula in (
        ("add", "addi", 0, 0x00, "rs1 + {}"),
        ("sub", None, 0, 0x20, "rs1 - {}"),
        ("sll", "slli", 1, 0x00, "rs1 << {}"),
        ("slt", "slti", 2, 0x00, "rs1 < {}"),
        ("sltu", "sltiu", 3, 0x00, "rs1 < {}, unsigned"),
        ("xor", "xori", 4, 0x00, "rs1 xor {}"),
        ("srl", "srli", 5, 0x00, "rs1 >> {}, unsigned"),
        ("sra", "srai", 5, 0x20, "rs1 >> {}"),
        ("or", "ori", 6, 0x00, "rs1 or {}"),
        ("and", "andi", 7, 0x00, "rs1 and {}"),
    ):
        summary = f"rd = {formula}"
        yield plain(name, encoding(0x33, funct3, funct7), summary.format("rs2"), RD, RS1, RS2)
        if with_immediate:
            immediate = SHAMT if funct3 in (1, 5) else IMM_I
            match = encoding(0x13, funct3, funct7)
            yield plain(with_immediate, match, summary.format("imm"), RD, RS1, immediate)
    yield plain("fence", 0x0F, "nothing", _ordering("pred", 24), _ordering("succ", 20), *_FENCE)
    yield plain("ecall", 0x73, "halt with a breakpoint fault")
    yield plain("ebreak", encoding(0x73, rs2=1), "halt with a breakpoint fault")


def _multiply() -> Iterator[Instruction]:
    for funct3, (name, result) in enumerate(
        {
            "mul": "the low word of rs1 * rs2",
            "mulh": "the high word of rs1 * rs2",
            "mulhsu": "the high word of rs1 * unsigned rs2",
            "mulhu": "the high word of rs1 * rs2, unsigned",
            "div": "rs1 / rs2",
            "divu": "rs1 / rs2, unsigned",
            "rem": "rs1 % rs2",
            "remu": "rs1 % rs2, unsigned",
        }.items()
    ):
        yield plain(name, encoding(0x33, funct3, 1), f"rd = {result}", RD, RS1, RS2)


def _floating(suffix: str, fmt: int) -> Iterator[Instruction]:
    def match(funct5: int, funct3: int = 0, rs2: int = 0) -> int:
        return encoding(0x53, funct3, funct5 << 2 | fmt, rs2)

    for name, opcode, formula in (
        ("fmadd", 0x43, "rs1 * rs2 + rs3"),
        ("fmsub", 0x47, "rs1 * rs2 - rs3"),
        ("fnmsub", 0x4B, "-(rs1 * rs2) + rs3"),
        ("fnmadd", 0x4F, "-(rs1 * rs2) - rs3"),
    ):
        fused = encoding(opcode, funct7=fmt)
        yield plain(f"{name}.{suffix}", fused, f"rd = {formula}", RD, RS1, RS2, RS3, NEAREST)
    for funct5, (name, sign) in enumerate(
        {"fadd": "+", "fsub": "-", "fmul": "*", "fdiv": "/"}.items()
    ):
        yield plain(
            f"{name}.{suffix}", match(funct5), f"rd = rs1 {sign} rs2", RD, RS1, RS2, NEAREST
        )
    yield plain(f"fsqrt.{suffix}", match(0x0B), "rd = the square root of rs1", RD, RS1, NEAREST)
    for name, funct5, funct3, result in (
        ("fsgnj", 0x04, 0, "rs1 with the sign of rs2"),
        ("fsgnjn", 0x04, 1, "rs1 with the sign of -rs2"),
        ("fsgnjx", 0x04, 2, "rs1 with the sign of rs1 * rs2"),
        ("fmin", 0x05, 0, "the lesser of rs1 and rs2"),
        ("fmax", 0x05, 1, "the greater of rs1 and rs2"),
        ("fle", 0x14, 0, "rs1 <= rs2"),
        ("flt", 0x14, 1, "rs1 < rs2"),
        ("feq", 0x14, 2, "rs1 == rs2"),
    ):
        yield plain(f"{name}.{suffix}", match(funct5, funct3), f"rd = {result}", RD, RS1, RS2)
    yield plain(f"fclass.{suffix}", match(0x1C, 1), "rd = the class of rs1", RD, RS1)
    for rs2, (name, what) in enumerate({"w": "a signed", "wu": "an unsigned"}.items()):
        to_integer, from_integer = match(0x18, rs2=rs2), match(0x1A, rs2=rs2)
        yield plain(f"fcvt.{name}.{suffix}", to_integer, f"to {what} word", RD, RS1, ANY_ROUNDING)
        yield plain(
            f"fcvt.{suffix}.{name}", from_integer, f"from {what} word", RD, RS1, ANY_ROUNDING
        )


RV32I = InstructionSet(_integer())
RV32IM = InstructionSet([*RV32I, *_multiply()])
RV32 = InstructionSet(
    [
        *RV32IM,
        *_floating("s", 0),
        *_floating("h", 2),
        plain("fcvt.s.h", encoding(0x53, 0, 0x20, 2), "f16 to f32", RD, RS1, EXACT),
        plain("fcvt.h.s", encoding(0x53, 0, 0x22, 0), "f32 to f16", RD, RS1, ANY_ROUNDING),
    ]
)


def parts_needed(instruction: Instruction) -> tuple[str, ...]:
    """The fields of a CoreConfig that must all be true for it to have an instruction of RV32."""
    stem, *formats = instruction.name.split(".")
    needs = {
        "fpu": bool(formats),
        "half": "h" in formats,
        "multiply": stem.startswith("mul"),
        "divide": stem.startswith(("div", "rem", "fdiv", "fsqrt")),
    }
    return tuple(part for part, needed in needs.items() if needed)
