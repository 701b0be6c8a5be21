"""The tensor, descriptor and task instructions, in RISC-V's custom opcode space."""

import enum
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache

from waferlab.firmware.layout import Layout
from waferlab.firmware.riscv.isa import Instruction, InstructionSet, Kind, Operand
from waferlab.firmware.riscv.rv32 import RS1, RS2, RV32, encoding, parts_needed, plain
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import COLOR_BITS
from waferlab.firmware.wse.features import Feature, Needs
from waferlab.firmware.wse.operations import TENSOR_OPERATIONS, TensorOperation, tensor_operations
from waferlab.firmware.wse.registers import NO_TASK

TENSOR, TENSOR_WITH_SCALAR, CONTROL, ASYNC = 0x0B, 0x2B, 0x5B, 0x7B  # custom-0 to custom-3

DSR_FILES = ("vd", "va", "vb")  # dest, src0, src1
DSR_INDEX_BITS = 4  # a DSR's number is its file, then its index
AUTO_THREAD = 15
EXTENT_BITS = 24
ENDLESS = 0x7FFF  # the extent that never runs out, if LENGTH_MODE is 1
LOOPS = (1, 2, 3)  # a DSR's loops, from the innermost

# What `dsr.in` and `dsr.out` take in rs1. The bits above are reserved and must be zero.
CHANNEL = Layout(color=COLOR_BITS, queue=4)


class Descriptor(enum.IntEnum):
    """What a DSR holds."""

    EMPTY = 0
    MEMORY = 1
    FABRIC_IN = 2
    FABRIC_OUT = 3
    FIFO = 4


class Wavelets(enum.IntEnum):
    """How a fabric operand's elements travel."""

    PLAIN = 0
    PACKED = 1
    SPARSE = 2
    TRANSFORM = 3


class Zero(enum.IntEnum):
    """The source that a fabric output clears."""

    NONE = 0
    SRC0 = 1
    SRC1 = 2


class Priority(enum.IntEnum):
    DEFAULT = 0
    LOW = 1
    MEDIUM = 2
    HIGH = 3


class OnControl(enum.IntEnum):
    """What a control wavelet does to a microthread that meets it."""

    READ = 0
    TERMINATE = 1
    ACTIVATE = 2
    UNBLOCK = 3


class OnMiss(enum.IntEnum):
    """What an operation does when its FIFO is empty, or full."""

    DEFAULT = 0  # a microthread waits, and the main thread stops
    STOP = 1
    WAIT = 2
    FAULT = 3


class Form(enum.Enum):
    """Which source, if any, is the register rs1 rather than a DSR."""

    VECTOR = "v"
    SCALAR_SRC0 = "s0"
    SCALAR_SRC1 = "s1"


def forms(operation: TensorOperation) -> tuple[Form, ...]:
    if operation.function.has_factor:
        return (Form.VECTOR,)
    return tuple(Form) if operation.function.has_src0 else (Form.VECTOR, Form.SCALAR_SRC1)


# Where the operands lie, whatever the number of DSRs.
OPERATION_FIELD = Operand("operation", Kind.UNSIGNED, ((12, 3, 0), (28, 3, 3)))
SCALAR_IS_SRC1 = 1 << 31
DEST_PIECES = ((7, 5, 0),)
SRC0_PIECES = ((20, 4, 0),)
SRC1_PIECES = ((24, 4, 0),)
DSR_PIECES = ((7, 5, 0), (25, 1, 5))


@dataclass(frozen=True, eq=False, kw_only=True)
class TensorInstruction(Instruction):
    operation: TensorOperation
    form: Form


def _dsr_names(arch: Arch, *files: int) -> dict[str, int]:
    return {
        f"{DSR_FILES[file]}{index}": position << DSR_INDEX_BITS | index
        for position, file in enumerate(files)
        for index in range(arch.dsrs[file])
    }


def _tensor(arch: Arch) -> Iterator[Instruction]:
    dest = Operand("dest", Kind.NAME, DEST_PIECES, _dsr_names(arch, 0, 1))
    src0 = Operand("src0", Kind.NAME, SRC0_PIECES, _dsr_names(arch, 1))
    src1 = Operand("src1", Kind.NAME, SRC1_PIECES, _dsr_names(arch, 2))
    for operation in tensor_operations(arch):
        function = operation.function
        for form in forms(operation):
            a = RS1 if form is Form.SCALAR_SRC0 else src0
            b = RS1 if form is Form.SCALAR_SRC1 else src1
            operands = (dest, *[a] * function.has_src0, b, *[RS1] * function.has_factor)
            opcode = {
                Form.VECTOR: TENSOR,
                Form.SCALAR_SRC0: TENSOR_WITH_SCALAR,
                Form.SCALAR_SRC1: TENSOR_WITH_SCALAR | SCALAR_IS_SRC1,
            }[form]
            yield TensorInstruction(
                f"t.{operation.name}",
                ", ".join(operand.name for operand in operands),
                operands,
                opcode | OPERATION_FIELD.insert(operation.code),
                "dest = "
                + function.value.format(a=a.name, b=b.name)
                + ", discarding data wavelets" * operation.discards_data,
                form.value,
                operation=operation,
                form=form,
            )


def _settings(position: int, **fields: tuple[int, int] | type[enum.IntEnum]) -> list[Operand]:
    """Keyword operands from bit `position` up: each a (width, default), or a choice of four."""
    operands = []
    for name, field in fields.items():
        width, default = field if isinstance(field, tuple) else (2, 0)
        names = {} if isinstance(field, tuple) else {e.name.lower(): e.value for e in field}
        kind = Kind.NAME if names else Kind.UNSIGNED
        operands.append(Operand(name, kind, ((position, width, 0),), names, default, keyword=True))
        position += width
    return operands


def _code(group: int, number: int) -> int:
    return encoding(CONTROL, group, number << 1)


_FLAG, _TASK = (1, 0), (5, NO_TASK)
OPTIONS = _settings(
    15,
    save=_FLAG,
    step=_FLAG,
    indexed=_FLAG,
    control=_FLAG,
    advance=_FLAG,
    wavelets=Wavelets,
    zero=Zero,
)
SETTINGS = _settings(
    7,
    thread=(4, AUTO_THREAD),
    activate=_TASK,
    unblock=_TASK,
    priority=Priority,
    on_control=OnControl,
    control_task=_TASK,
    keep_control=_FLAG,
)
FIFO_MODE = _settings(15, empty=OnMiss, full=OnMiss, on_push=_TASK, on_pop=_TASK)


# A tile that lacks the feature lacks the keyword, whose bits must then be zero.
KEYWORD_NEEDS = {
    "save": Feature.SAVING,
    "step": Feature.SAVING,
    "indexed": Feature.INDEXING,
    "advance": Feature.SWITCHES,
    "wavelets": Feature.WAVELET_MODES,
    "zero": Feature.ZEROING,
    "priority": Feature.PRIORITIES,
}
_CORE_PARTS = {
    "fpu": Feature.SCALAR_FPU,
    "half": Feature.F16,
    "multiply": Feature.MULTIPLY,
    "divide": Feature.DIVIDE,
}
MNEMONIC_NEEDS: dict[str, Needs] = {
    **{each.name: tuple(_CORE_PARTS[part] for part in parts_needed(each)) for each in RV32},
    **{f"t.{each.name}": each.needs for each in TENSOR_OPERATIONS},
    **{f"dsr.loop{loop}": (Feature.LOOPS,) for loop in LOOPS},
    **dict.fromkeys(("dsr.fifo", "fifo.init", "fifo.mode"), (Feature.FIFOS,)),
    "dsr.ring": (Feature.RINGS,),
    "t.index": (Feature.INDEXING,),
    "rand.next": (Feature.RANDOM,),
}


def keywords(arch: Arch, operands: Iterable[Operand]) -> list[Operand]:
    """Those of OPTIONS or SETTINGS that a tile has."""
    lacking = {name for name, feature in KEYWORD_NEEDS.items() if arch.lacks(feature)}
    return [each for each in operands if each.name not in lacking]


def _descriptors(arch: Arch) -> Iterator[Instruction]:
    dsr = Operand("dsr", Kind.NAME, DSR_PIECES, _dsr_names(arch, 0, 1, 2))
    yield plain("dsr.mem", _code(0, 0), "rs2 elements from address rs1, stride 1", dsr, RS1, RS2)
    yield plain("dsr.in", _code(0, 1), "rs2 wavelets from the channel rs1", dsr, RS1, RS2)
    yield plain("dsr.out", _code(0, 2), "rs2 wavelets to the channel rs1", dsr, RS1, RS2)
    yield plain("dsr.fifo", _code(0, 3), "rs2 elements from or to FIFO number rs1", dsr, RS1, RS2)
    yield plain("dsr.base", _code(1, 0), "set the address, channel or FIFO", dsr, RS1)
    yield plain("dsr.extent", _code(1, 1), "set the number of elements", dsr, RS1)
    yield plain("dsr.stride", _code(1, 2), "set the stride, in elements", dsr, RS1)
    yield plain("dsr.async", _code(1, 3), "move the settings of `t.async` into the DSR", dsr)
    yield plain("dsr.ring", _code(4, 0), "go back to address rs1 on reaching rs2", dsr, RS1, RS2)
    for loop in LOOPS:
        turns = "elements" if loop == 1 else f"turns of loop {loop - 1}"
        summary = f"step by rs2 after every rs1 {turns}"
        yield plain(f"dsr.loop{loop}", _code(4, loop), summary, dsr, RS1, RS2)
    options = keywords(arch, OPTIONS)
    yield plain("dsr.options", _code(5, 0), "set all the DSR's options", dsr, *options)

    names = {f"fifo{number}": number for number in range(arch.fifos)}
    fifo = Operand("fifo", Kind.NAME, ((7, 3, 0),), names)
    yield plain("fifo.init", _code(6, 0), "an empty FIFO of rs2 bytes at rs1", fifo, RS1, RS2)
    yield plain("fifo.mode", _code(7, 0), "set what its misses do", fifo, *FIFO_MODE)


def _control(arch: Arch) -> Iterator[Instruction]:
    task = Operand("imm", Kind.UNSIGNED, ((20, 5, 0),), default=0)
    for number, verb in enumerate(("activate", "block", "unblock")):
        summary = f"{verb} task rs1 + imm"
        yield Instruction(f"task.{verb}", "imm(rs1)", (task, RS1), _code(2, number), summary)
    yield plain("task.end", _code(3, 0), "end the task and reset sp")
    yield plain("host.done", _code(3, 1), "tell the host that the launch is finished")
    yield plain("rand.next", _code(3, 2), "advance the random generator")
    yield plain("t.index", _code(3, 3), "set the index for later tensor instructions", RS1)
    settings = keywords(arch, SETTINGS)
    yield plain("t.async", ASYNC, "run the next tensor instruction as a microthread", *settings)


def _fitted(arch: Arch, instructions: Iterable[Instruction]) -> Iterator[Instruction]:
    return (each for each in instructions if arch.has(*MNEMONIC_NEEDS.get(each.mnemonic, ())))


@cache
def extension(arch: Arch) -> InstructionSet:
    """The instructions that waferlab adds to RISC-V."""
    return InstructionSet(_fitted(arch, [*_tensor(arch), *_descriptors(arch), *_control(arch)]))


@cache
def instruction_set(arch: Arch) -> InstructionSet:
    """Every instruction of a tile."""
    return InstructionSet([*_fitted(arch, RV32), *extension(arch)])
