"""Turns instruction statements into words."""

from collections import defaultdict
from functools import cache

from waferlab.firmware.riscv.expressions import Expression, signed
from waferlab.firmware.riscv.forms import Form, choose, describe
from waferlab.firmware.riscv.isa import Instruction, InstructionSet, Kind, Operand
from waferlab.firmware.riscv.lexer import Statement
from waferlab.firmware.riscv.pseudo import aliases, symbol_access, word_value, words
from waferlab.firmware.riscv.rv32 import BRANCH, JUMP, RV32
from waferlab.firmware.riscv.unit import Unit

_INVERT_BRANCH = RV32["beq"].match ^ RV32["bne"].match


@cache
def forms_by_mnemonic(isa: InstructionSet) -> dict[str, list[Form]]:
    forms = defaultdict(list)
    for instruction in isa:
        forms[instruction.mnemonic].append(Form(instruction, instruction.syntax))
    present = set(isa)
    for mnemonic, form in aliases():
        if form.instruction in present:
            forms[mnemonic].append(form)
    return dict(forms)


def encode(unit: Unit, statement: Statement, forms: list[Form]) -> None:
    operands = statement.operands()
    if expand := symbol_access(statement.name, operands):
        expand(unit, statement)
        return
    instruction, arguments = choose(forms, statement, operands)
    word = instruction.match
    pending: list[tuple[Operand, Expression]] = []
    for operand in instruction.operands:
        argument = arguments[operand.name]
        if isinstance(argument, int):
            word |= operand.insert(argument)
        else:
            pending.append((operand, unit.symbols.parse(argument)))
    if BRANCH in instruction.operands:
        _branch(unit, statement, word, target=pending[0][1])
        return

    def render(pc: int, _: int) -> bytes:
        whole = word + sum(_field(instruction, *each, pc) for each in pending)
        if refusal := unit.refuse_instruction(whole, statement.name):
            raise statement.head.error(refusal)
        return words(whole)

    unit.section.append(statement.head, 4, render if pending else render(0, 4), is_code=True)


def _distance(target: Expression, pc: int) -> int:
    return signed(word_value(target) - pc, 32)


def _displacement(operand: Operand, target: Expression, pc: int) -> int:
    distance = _distance(target, pc)
    if not operand.allows(distance):
        raise target.span.error(
            f"the distance to the target must be {describe(operand)}, not {distance}"
        )
    return operand.insert(distance)


def _field(instruction: Instruction, operand: Operand, expression: Expression, pc: int) -> int:
    if operand.kind is Kind.TARGET:
        return _displacement(operand, expression, pc)
    value = expression.value()
    if operand.signed and 0 < value < 1 << 32:
        value = signed(value, 32)
    if not operand.allows(value):
        what = operand.name if operand.keyword else f"the immediate of {instruction.mnemonic}"
        raise expression.span.error(f"{what} must be {describe(operand)}, not {value}")
    return operand.insert(value)


def _branch(unit: Unit, statement: Statement, word: int, target: Expression) -> None:
    """A branch that does not reach becomes the opposite branch over a jump."""
    reach = BRANCH.values

    def measure(pc: int) -> int:
        return 4 if reach.start <= _distance(target, pc) < reach.stop else 8

    def render(pc: int, size: int) -> bytes:
        if size == 4:
            return words(word | _displacement(BRANCH, target, pc))
        jump = RV32["jal"].match | _displacement(JUMP, target, pc + 4)
        return words(word ^ _INVERT_BRANCH | BRANCH.insert(8), jump)

    unit.section.append(statement.head, 4, render, is_code=True, measure=measure)
