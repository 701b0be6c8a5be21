"""The manual's page of instructions and registers, written from the tables."""

from collections.abc import Iterable, Iterator

from waferlab.firmware.reference import bits, field_bits, instruction_table, table
from waferlab.firmware.riscv.forms import describe
from waferlab.firmware.riscv.isa import Operand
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
    THREAD_OPERANDS,
    Event,
    Fault,
)
from waferlab.firmware.wse.vocabulary import CONSTANTS, FORMATS

_INTRODUCTION = """\
# Instructions and registers

This page lists every instruction and register of the tile, for anyone who writes
[assembly](assembly.md) or reads a disassembly. [The tile](../how-it-works/tile.md),
[The fabric](../how-it-works/fabric.md) and [Tensor instructions](../how-it-works/tensors.md) say
how they behave, and [Assembly by example](../how-to/assembly-examples.md) shows them in use.

An instruction's *fixed bits* are its 32-bit word, in hexadecimal, with every operand zero. `rs1`
and `rs2` are scalar registers that it reads, and `rd` is one that it writes. Operands in square
brackets may be left out. The [DSRs](../glossary.md#dsr) and FIFOs that are listed are those of
`wse2`, and each [preset](presets.md) has its own numbers of them.

This page is generated from the tables in `firmware/`. After changing one of those, run
`python -m waferlab.tools.reference > docs/reference/instructions.md`.
"""

_OPERATIONS = """\
A tensor operation applies its formula to each element in turn. It is written
`t.NAME dest, src0, src1`, as in `t.fadds vd0, va0, vb0`. Leave out `src0` if the formula has none,
and add a scalar register as the last operand if the formula has `rs1`.

The columns `dest`, `src0` and `src1` give each operand's element type, where a *half* is a 16-bit
float. A move keeps any bits, whatever its type. The column of each preset gives the operation's
width, which is the number of elements that it does in a cycle
[at best](../how-it-works/tensors.md#speed). An empty cell means that the preset lacks it.
"""

_FORMS = """\
Either source may be the scalar register `rs1` in place of a DSR, unless the formula already has
`rs1`. To get an instruction's word, take the fixed bits of its form. Then put the low three bits of
the operation's code at bits 14:12, and its high three at bits 30:28.
"""

_CONTROL = """\
These instructions describe operands in DSRs, set up FIFOs, and control tasks and microthreads.
A *channel* here is a color and a queue, packed as [`%channel`](#formats).
"""

_OPERANDS = "This table says which bits of the word hold each operand of the instructions above.\n"

_KEYWORDS = {
    "dsr.options": (OPTIONS, "these options", "descriptors"),
    "t.async": (SETTINGS, "these settings. Task 31 means no task", "threads"),
    "fifo.mode": (FIFO_MODE, "these modes. Task 31 means no task", "fifos"),
}

_REGISTERS = """\
The tile's registers are mapped into memory at these byte addresses. A program reaches them with
16-bit loads and stores. Many are arrays, and the column of each preset gives the length in
halfwords (16 bits). A dash under "written by" marks a register that can only be read.
"""

_EVENTS = """\
Each PE keeps these [32-bit counts](../how-it-works/tile.md#time-random-numbers-and-event-counts).
`Device.events` gives them under the same names.
"""

_FORMATS = """\
These are the values that have several fields, each shown with its bits. A name that starts with `%`
is also a function of the assembler that packs the fields, as in `%channel(color=3, queue=2)`. The
other names are those of registers.
"""

_CONSTANTS = "The assembler defines these names, for use in the formats' fields.\n"

_FAULTS = """\
When misuse halts a PE, the register `FAULT_CAUSE` holds one of these numbers.
[The tile](../how-it-works/tile.md#faults) says what leads to each.
"""

_SCALAR = "The core runs RISC-V's RV32IM, with Zfinx and Zhinx for floats in the same registers.\n"


def _operand_rows(operands: Iterable[Operand]) -> Iterator[tuple[object, ...]]:
    for operand in dict.fromkeys(operands):
        names = {value: name for name, value in operand.names.items()}
        pieces = sorted(operand.pieces, key=lambda piece: -piece[2])
        yield (
            f"`{operand.name}`",
            ", ".join(bits(at, width) for at, width, _ in pieces),
            "x0 to x31" if operand.names == CORE_REGISTERS else describe(operand),
            "" if operand.default is None else names.get(operand.default, operand.default),
        )


def _keywords(mnemonic: str, operands: Iterable[Operand], subject: str, anchor: str) -> str:
    preface = f"[Tensor instructions](../how-it-works/tensors.md#{anchor}) explains {subject}.\n"
    heads = "keyword, bits, values, default"
    return table(f"Keywords of `{mnemonic}`", heads, _operand_rows(operands), preface)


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
    layouts = {f"`%{name}`": layout for name, layout in FORMATS.items()}
    layouts |= {"`STATUS`": STATUS_FLAGS, "`THREAD_COLORS`": THREAD_CHANNELS}
    layouts["`THREAD_QUEUES`"] = THREAD_OPERANDS
    presets = ", ".join(f"`{name}`" for name in PRESETS)
    sections = [
        _INTRODUCTION,
        table(
            "Tensor operations",
            f"operation, code, dest =, dest, src0, src1, {presets}",
            map(_operation_row, TENSOR_OPERATIONS),
            _OPERATIONS,
        ),
        table("Their forms", "form, fixed bits", _form_rows("fadds"), _FORMS),
        instruction_table(
            "Descriptor and task instructions",
            (each for each in ours if not isinstance(each, TensorInstruction)),
            _CONTROL,
        ),
        table(
            "Operands",
            "operand, bits, values, default",
            _operand_rows(o for each in ours for o in each.operands if not o.keyword),
            _OPERANDS,
        ),
        *(_keywords(name, *each) for name, each in _KEYWORDS.items()),
        table(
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
            _REGISTERS,
        ),
        table(
            "Event counts",
            "address, count",
            ((f"`EVENTS + {4 * each}`", f"`{each.name.lower()}`") for each in Event),
            _EVENTS,
        ),
        table(
            "Formats",
            "format, fields and their bits",
            ((name, field_bits(layout)) for name, layout in layouts.items()),
            _FORMATS,
        ),
        table(
            "Constants",
            "name, value",
            ((f"`{name}`", n) for name, n in CONSTANTS.items()),
            _CONSTANTS,
        ),
        table(
            "Fault causes",
            "`FAULT_CAUSE`, name",
            ((each.value, f"`{each.name}`") for each in Fault),
            _FAULTS,
        ),
        instruction_table("Scalar instructions", RV32, _SCALAR),
    ]
    return "\n".join(sections)
