"""The manual's page of instructions and registers, written from the tables."""

from collections.abc import Iterable, Iterator

from waferlab.firmware.layout import Layout
from waferlab.firmware.riscv.forms import Form, describe
from waferlab.firmware.riscv.isa import Instruction, Operand
from waferlab.firmware.riscv.rv32 import REGISTERS as CORE_REGISTERS
from waferlab.firmware.riscv.rv32 import RV32
from waferlab.firmware.wse.arch import PRESETS, WSE2
from waferlab.firmware.wse.instructions import (
    FIFO_MODE,
    OPERATION_FIELD,
    OPTIONS,
    SETTINGS,
    TensorInstruction,
    extension,
)
from waferlab.firmware.wse.operations import TENSOR_OPERATIONS, TensorOperation, tensor_operations
from waferlab.firmware.wse.registers import (
    REGISTERS,
    STATUS_FLAGS,
    THREAD_CHANNELS,
    THREAD_PLACES,
    Event,
    Fault,
)
from waferlab.firmware.wse.vocabulary import CONSTANTS, FORMATS

_INTRODUCTION = """\
# Reference

The instructions and registers. [The tile](../how-it-works/tile.md),
[the fabric](../how-it-works/fabric.md) and
[tensor instructions](../how-it-works/tensors.md) say how they behave, and
[Assembly](assembly.md) gives the
language. This page is generated from the tables in `firmware/` by
`python -m waferlab.tools.reference > docs/reference/instructions.md`.

An instruction's *fixed bits* are its word with every operand zero. Operands in square brackets may
be left out. The DSRs and FIFOs listed are those of `wse2`; each [preset](presets.md) has its own.
"""

_OPERATIONS = """\
Each is written `t.NAME dest, src0, src1`, without `src0` where its formula has none, and with a
last operand `rs1` where its formula has that. A move keeps any bits, whatever its type. Under each
preset is the width, in elements a cycle [at best](../how-it-works/tensors.md#speed),
or nothing if it lacks it.
"""

_FORMS = """\
A source may be the register `rs1` in place of a DSR, unless the formula already has `rs1`. The
operation's code adds its low three bits at 14:12, and its high three at 30:28.
"""


def _table(title: str, heads: str, rows: Iterable[Iterable[object]], preface: str = "") -> str:
    columns = heads.split(", ")
    lines = [f"| {' | '.join(str(cell) for cell in row)} |" for row in [columns, *rows]]
    lines.insert(1, "|---" * len(columns) + "|")
    return "\n".join([f"## {title}", "", *[preface] * bool(preface), *lines, ""])


def _instructions(title: str, instructions: Iterable[Instruction]) -> str:
    rows = (
        (
            f"`{Form(each, each.syntax).usage(each.mnemonic)}`",
            f"`{each.match:08x}`",
            each.summary.replace("*", r"\*"),
        )
        for each in instructions
    )
    return _table(title, "instruction, fixed bits, effect", rows)


def _bits(lowest: int, width: int) -> str:
    return f"{lowest + width - 1}:{lowest}" if width > 1 else str(lowest)


def _operand_rows(operands: Iterable[Operand]) -> Iterator[tuple[object, ...]]:
    for operand in dict.fromkeys(operands):
        names = {value: name for name, value in operand.names.items()}
        pieces = sorted(operand.pieces, key=lambda piece: -piece[2])
        yield (
            f"`{operand.name}`",
            ", ".join(_bits(at, width) for at, width, _ in pieces),
            "x0 to x31" if operand.names == CORE_REGISTERS else describe(operand),
            "" if operand.default is None else names.get(operand.default, operand.default),
        )


def _fields(layout: Layout) -> str:
    return ", ".join(
        f"`{name}` {_bits(layout.offsets[name], width)}" for name, width in layout.widths.items()
    )


def _operation_row(operation: TensorOperation) -> tuple[object, ...]:
    function, archs = operation.function, PRESETS.values()
    return (
        f"`t.{operation.name}`",
        operation.code,
        function.value.format(a="src0", b="src1").replace("*", r"\*"),
        operation.dest.value,
        operation.src0.value if function.has_src0 else "",
        operation.src1.value,
        *(operation.width(a) if operation in tensor_operations(a) else "" for a in archs),
    )


def _form_rows(name: str) -> Iterator[tuple[object, ...]]:
    for each in extension(WSE2):
        if isinstance(each, TensorInstruction) and each.operation.name == name:
            fixed = each.match & ~OPERATION_FIELD.mask
            yield f"`t.NAME {each.syntax}`", f"`{fixed:08x}`"


def page() -> str:
    ours = list(extension(WSE2))
    keywords = {"dsr.options": OPTIONS, "t.async": SETTINGS, "fifo.mode": FIFO_MODE}
    layouts = {f"`%{name}`": layout for name, layout in FORMATS.items()}
    layouts |= {"`STATUS`": STATUS_FLAGS, "`THREAD_COLORS`": THREAD_CHANNELS}
    layouts["`THREAD_QUEUES`"] = THREAD_PLACES
    presets = ", ".join(f"`{name}`" for name in PRESETS)
    sections = [
        _INTRODUCTION,
        _table(
            "Tensor operations",
            f"operation, code, dest =, dest, src0, src1, {presets}",
            map(_operation_row, TENSOR_OPERATIONS),
            _OPERATIONS,
        ),
        _table("Their forms", "form, fixed bits", _form_rows("fadds"), _FORMS),
        _instructions(
            "Descriptor and task instructions",
            (each for each in ours if not isinstance(each, TensorInstruction)),
        ),
        _table(
            "Operands",
            "operand, bits, values, default",
            _operand_rows(o for each in ours for o in each.operands if not o.keyword),
        ),
        *(
            _table(f"Keywords of `{name}`", "keyword, bits, values, default", _operand_rows(each))
            for name, each in keywords.items()
        ),
        _table(
            "Registers",
            f"name, address, {presets}, written by, holds",
            (
                (
                    f"`{r.name}`",
                    f"0x{r.address:04X}",
                    *map(r.count, PRESETS.values()),
                    r.writer.value,
                    r.summary,
                )
                for r in REGISTERS
            ),
            "Under each preset is the number of halfwords.\n",
        ),
        _table(
            "Event counts",
            "address, count",
            ((f"`EVENTS + {4 * each}`", f"`{each.name.lower()}`") for each in Event),
        ),
        _table(
            "Formats",
            "format, fields and their bits",
            ((name, _fields(layout)) for name, layout in layouts.items()),
        ),
        _table("Constants", "name, value", ((f"`{name}`", n) for name, n in CONSTANTS.items())),
        _table(
            "Fault causes",
            "`FAULT_CAUSE`, name",
            ((each.value, f"`{each.name}`") for each in Fault),
        ),
        _instructions("Scalar instructions", RV32),
    ]
    return "\n".join(sections)
