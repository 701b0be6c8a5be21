"""Integer operations, branches and jumps."""

from waferlab.cosim.riscv.operations import (
    WORD_MASK,
    Operation,
    conditions,
    integer_operations,
    signed,
)
from waferlab.cosim.sunway.model.hart import MASK, SINK, SP, Action, Decoders, Faulting, Hart
from waferlab.firmware.sunway.faults import Fault
from waferlab.firmware.sunway.memory_map import CODE_BASE

_TOP = 1 << 31


def _on_words(operation: Operation) -> Operation:
    return lambda a, b: (operation(a & WORD_MASK, b & WORD_MASK) + _TOP & WORD_MASK) - _TOP


OPERATIONS = integer_operations(64) | {
    f"{name}w": _on_words(operation) for name, operation in integer_operations(32).items()
}
MULTIPLYING = {name for name in OPERATIONS if name.startswith(("mul", "div", "rem"))}
PLAIN = {*OPERATIONS, "lui", "auipc"} - MULTIPLYING  # the integer operations of RV64I
JUMPS = {*conditions(64), "jal", "jalr"}


def _minding_stack(unchecked: Action) -> Action:
    def act(hart: Hart, x: list[int], pc: int) -> int:
        before, limit = x[SP], hart.stack_limit
        unchecked(hart, x, pc)
        if limit and signed(x[SP], 64) < signed(limit, 64):
            x[SP], sp = before, x[SP]
            raise Faulting(Fault.STACK_OVERFLOW, sp)
        return pc + 4

    return act


def _operation(name: str, rd: int, rs1: int, rs2: int = 0, imm: int | None = None) -> Action:
    operation, constant, rd = OPERATIONS[name], (imm or 0) & MASK, rd or SINK

    def on_registers(hart: Hart, x: list[int], pc: int) -> int:
        x[rd] = operation(x[rs1], x[rs2]) & MASK
        return pc + 4

    def on_constant(hart: Hart, x: list[int], pc: int) -> int:
        x[rd] = operation(x[rs1], constant) & MASK
        return pc + 4

    act = on_registers if imm is None else on_constant
    return _minding_stack(act) if rd == SP and name in PLAIN else act


def _upper(name: str, rd: int, imm: int) -> Action:
    constant, relative, rd = signed(imm << 12), name == "auipc", rd or SINK

    def act(hart: Hart, x: list[int], pc: int) -> int:
        x[rd] = (pc + constant if relative else constant) & MASK
        return pc + 4

    return _minding_stack(act) if rd == SP else act


def _branch(name: str, rs1: int, rs2: int, target: int) -> Action:
    taken = conditions(64)[name]

    def act(hart: Hart, x: list[int], pc: int) -> int:
        if not taken(x[rs1], x[rs2]):
            return pc + 4
        pc += target
        if pc & 3 or not CODE_BASE <= pc < hart.code_end:
            raise Faulting(Fault.BAD_FETCH, pc)
        return pc

    return act


def _jump(_: str, rd: int, target: int = 0, rs1: int | None = None, imm: int = 0) -> Action:
    rd = rd or SINK

    def act(hart: Hart, x: list[int], pc: int) -> int:
        address = pc + target if rs1 is None else x[rs1] + imm & MASK - 1
        hart.check_target(address)
        x[rd] = pc + 4
        return address

    return act


DECODERS: Decoders = {
    **dict.fromkeys(OPERATIONS, _operation),
    **dict.fromkeys(("lui", "auipc"), _upper),
    **dict.fromkeys(conditions(64), _branch),
    **dict.fromkeys(("jal", "jalr"), _jump),
}
