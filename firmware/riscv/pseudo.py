"""The standard pseudo-instructions, expanded as LLVM expands them."""

from collections.abc import Iterator
from functools import partial

from waferlab.firmware.riscv.expressions import Expression, signed
from waferlab.firmware.riscv.forms import Form, split_address
from waferlab.firmware.riscv.lexer import Statement
from waferlab.firmware.riscv.rv32 import REGISTERS, RV32
from waferlab.firmware.riscv.spans import Span
from waferlab.firmware.riscv.symbols import high_part, low_part
from waferlab.firmware.riscv.unit import Directive, Unit

_RA, _T1 = REGISTERS["ra"], REGISTERS["t1"]
_UNIMP = 0xC000_1073  # a write to a read-only CSR: illegal on every RISC-V core
_LOADS = ("lb", "lh", "lw", "lbu", "lhu")
_STORES = ("sb", "sh", "sw")

# What is written, in the names of the real instruction's operands; that instruction; the rest.
_ALIASES: list[tuple[str, str, dict[str, int]]] = [
    ("nop", "addi", {"rd": 0, "rs1": 0, "imm": 0}),
    ("mv rd, rs1", "addi", {"imm": 0}),
    ("move rd, rs1", "addi", {"imm": 0}),
    ("not rd, rs1", "xori", {"imm": -1}),
    ("neg rd, rs2", "sub", {"rs1": 0}),
    ("zext.b rd, rs1", "andi", {"imm": 255}),
    ("seqz rd, rs1", "sltiu", {"imm": 1}),
    ("snez rd, rs2", "sltu", {"rs1": 0}),
    ("sltz rd, rs1", "slt", {"rs2": 0}),
    ("sgtz rd, rs2", "slt", {"rs1": 0}),
    ("sgt rd, rs2, rs1", "slt", {}),
    ("sgtu rd, rs2, rs1", "sltu", {}),
    ("beqz rs1, target", "beq", {"rs2": 0}),
    ("bnez rs1, target", "bne", {"rs2": 0}),
    ("bltz rs1, target", "blt", {"rs2": 0}),
    ("bgez rs1, target", "bge", {"rs2": 0}),
    ("bgtz rs2, target", "blt", {"rs1": 0}),
    ("blez rs2, target", "bge", {"rs1": 0}),
    ("bgt rs2, rs1, target", "blt", {}),
    ("ble rs2, rs1, target", "bge", {}),
    ("bgtu rs2, rs1, target", "bltu", {}),
    ("bleu rs2, rs1, target", "bgeu", {}),
    ("j target", "jal", {"rd": 0}),
    ("jal target", "jal", {"rd": _RA}),
    ("jr rs1", "jalr", {"rd": 0, "imm": 0}),
    ("jr imm(rs1)", "jalr", {"rd": 0}),
    ("jr rs1, imm", "jalr", {"rd": 0}),
    ("jalr rs1", "jalr", {"rd": _RA, "imm": 0}),
    ("jalr imm(rs1)", "jalr", {"rd": _RA}),
    ("jalr rd, rs1", "jalr", {"imm": 0}),
    ("jalr rs1, imm", "jalr", {"rd": _RA}),
    ("jalr rd, rs1, imm", "jalr", {}),
    ("ret", "jalr", {"rd": 0, "rs1": _RA, "imm": 0}),
    ("pause", "fence", {"pred": 1, "succ": 0}),
    ("fence.tso", "fence", {"fm": 8, "pred": 3, "succ": 3}),
    ("scall", "ecall", {}),
    ("sbreak", "ebreak", {}),
    ("sltu rd, rs1, imm", "sltiu", {}),
    *(
        (f"{name} rd, rs1, imm", f"{name}i", {})
        for name in ("add", "and", "or", "xor", "sll", "srl", "sra", "slt")
    ),
    *(
        (f"{name}.{suffix} {syntax}", f"{real}.{suffix}", {})
        for suffix in "sh"
        for name, syntax, real in (
            ("fmv", "rd, rs1=rs2", "fsgnj"),
            ("fneg", "rd, rs1=rs2", "fsgnjn"),
            ("fabs", "rd, rs1=rs2", "fsgnjx"),
            ("fgt", "rd, rs2, rs1", "flt"),
            ("fge", "rd, rs2, rs1", "fle"),
        )
    ),
]


def aliases() -> Iterator[tuple[str, Form]]:
    """The pseudo-instructions that stand for one real one."""
    for written, real, fixed in _ALIASES:
        mnemonic, _, syntax = written.partition(" ")
        yield mnemonic, Form(RV32[real], syntax, fixed)


def words(*values: int) -> bytes:
    return b"".join(value.to_bytes(4, "little") for value in values)


def word_value(expression: Expression) -> int:
    """A 32-bit value, which may be written signed or unsigned."""
    return signed(expression.within(-(1 << 31), (1 << 32) - 1, "a value of 32 bits"), 32)


def _register(span: Span) -> int:
    number = REGISTERS.get(span.text.lower())
    if number is None:
        raise span.error(f"expected a register, not {span.quoted}")
    return number


def _load_value(unit: Unit, statement: Statement, rd: int, expression: Expression) -> None:
    """Unlike LLVM's `li`, this takes addresses and later symbols, in as few words as they need."""

    def measure(_: int) -> int:
        value = word_value(expression)
        return 8 if high_part(value) and low_part(value) else 4

    def render(_: int, size: int) -> bytes:
        value = word_value(expression)
        upper = RV32["lui"].encode(rd=rd, imm=high_part(value))
        if size == 8:
            return words(upper, RV32["addi"].encode(rd=rd, rs1=rd, imm=low_part(value)))
        return words(upper if high_part(value) else RV32["addi"].encode(rd=rd, rs1=0, imm=value))

    if expression.known() is None:
        unit.section.append(statement.head, 4, render, is_code=True, measure=measure)
    else:
        unit.section.append(statement.head, measure(0), render, is_code=True)


def _pc_relative(
    unit: Unit, statement: Statement, target: Expression, via: int, second: str, **fields: int
) -> None:
    """`auipc` into the register `via`, then an instruction that adds the rest."""

    def render(pc: int, _: int) -> bytes:
        distance = word_value(target) - pc
        return words(
            RV32["auipc"].encode(rd=via, imm=high_part(distance)),
            RV32[second].encode(rs1=via, imm=low_part(distance), **fields),
        )

    unit.section.append(statement.head, 8, render, is_code=True)


def _li(unit: Unit, statement: Statement) -> None:
    rd, value = statement.operands(2, 2)
    _load_value(unit, statement, _register(rd), unit.symbols.parse(value))


def _la(unit: Unit, statement: Statement) -> None:
    register, address = statement.operands(2, 2)
    rd, target = _register(register), unit.symbols.parse(address)
    if target.known() is None:
        _pc_relative(unit, statement, target, rd, "addi", rd=rd)
    else:
        _load_value(unit, statement, rd, target)


def _callee(unit: Unit, span: Span) -> Expression:
    return unit.symbols.parse(span.part(0, len(span.text.removesuffix("@plt"))))


def _call(unit: Unit, statement: Statement) -> None:
    *link, target = statement.operands(1, 2)
    rd = _register(link[0]) if link else _RA
    _pc_relative(unit, statement, _callee(unit, target), rd, "jalr", rd=rd)


def _tail(unit: Unit, statement: Statement) -> None:
    (target,) = statement.operands(1, 1)
    _pc_relative(unit, statement, _callee(unit, target), _T1, "jalr", rd=0)


def _jump(unit: Unit, statement: Statement) -> None:
    target, scratch = statement.operands(2, 2)
    _pc_relative(unit, statement, _callee(unit, target), _register(scratch), "jalr", rd=0)


def _load_symbol(unit: Unit, statement: Statement) -> None:
    register, address = statement.operands(2, 2)
    rd = _register(register)
    _pc_relative(unit, statement, unit.symbols.parse(address), rd, statement.name, rd=rd)


def _store_symbol(unit: Unit, statement: Statement) -> None:
    register, address, scratch = statement.operands(3, 3)
    rs2, via = _register(register), _register(scratch)
    _pc_relative(unit, statement, unit.symbols.parse(address), via, statement.name, rs2=rs2)


def _extend(unit: Unit, statement: Statement, *, bits: int, shift_right: str) -> None:
    rd, rs1 = map(_register, statement.operands(2, 2))
    code = words(
        RV32["slli"].encode(rd=rd, rs1=rs1, imm=32 - bits),
        RV32[shift_right].encode(rd=rd, rs1=rd, imm=32 - bits),
    )
    unit.section.append(statement.head, 8, code, is_code=True)


def _unimp(unit: Unit, statement: Statement) -> None:
    statement.operands(0, 0)
    unit.section.append(statement.head, 4, words(_UNIMP), is_code=True)


SEQUENCES: dict[str, Directive] = {
    "li": _li,
    "la": _la,
    "lla": _la,
    "call": _call,
    "tail": _tail,
    "jump": _jump,
    "sext.b": partial(_extend, bits=8, shift_right="srai"),
    "sext.h": partial(_extend, bits=16, shift_right="srai"),
    "zext.h": partial(_extend, bits=16, shift_right="srli"),
    "unimp": _unimp,
}


def symbol_access(name: str, operands: list[Span]) -> Directive | None:
    """How to expand `lw rd, symbol` or `sw rs, symbol, scratch`, if this is one of them."""
    if name in _LOADS and len(operands) == 2:
        is_symbol = operands[1].text and split_address(operands[1])[1] is None
        return _load_symbol if is_symbol else None
    return _store_symbol if name in _STORES and len(operands) == 3 else None
