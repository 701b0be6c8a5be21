"""Writes docs/reference.md from the tables: `python -m waferlab.tools.reference > FILE`."""

from collections.abc import Iterable, Iterator

from waferlab.firmware.layout import Layout
from waferlab.firmware.riscv.forms import Form, describe
from waferlab.firmware.riscv.isa import Instruction, Operand
from waferlab.firmware.riscv.rv32 import REGISTERS as CORE_REGISTERS
from waferlab.firmware.riscv.rv32 import RV32
from waferlab.firmware.wse.arch import WSE2, Arch
from waferlab.firmware.wse.instructions import TENSOR_OPERATIONS, extension
from waferlab.firmware.wse.registers import REGISTERS, STATUS_FLAGS, THREAD_CHANNELS, Fault
from waferlab.firmware.wse.vocabulary import FORMATS

_INTRODUCTION = """\
# Reference

The instructions and registers of the `{arch}` preset. [The tile](architecture.md) says how they
behave, and [Assembly](assembly.md) gives the language. This page is generated from the tables in
`firmware/` by `python -m waferlab.tools.reference > docs/reference.md`.

An instruction's *fixed bits* are its word with every operand zero. Operands in square brackets may
be left out.
"""


def _table(title: str, heads: str, rows: Iterable[Iterable[object]]) -> str:
    columns = heads.split(", ")
    lines = [f"| {' | '.join(str(cell) for cell in row)} |" for row in [columns, *rows]]
    lines.insert(1, "|---" * len(columns) + "|")
    return "\n".join([f"## {title}", "", *lines, ""])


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


def _operand_rows(instructions: Iterable[Instruction]) -> Iterator[tuple[object, ...]]:
    operands: Iterable[Operand] = dict.fromkeys(o for each in instructions for o in each.operands)
    for operand in operands:
        pieces = sorted(operand.pieces, key=lambda piece: -piece[2])
        yield (
            f"`{operand.name}`",
            ", ".join(_bits(at, width) for at, width, _ in pieces),
            "x0 to x31" if operand.names == CORE_REGISTERS else describe(operand),
            "" if operand.default is None else operand.default,
        )


def _fields(layout: Layout) -> str:
    return ", ".join(
        f"`{name}` {_bits(layout.offsets[name], width)}" for name, width in layout.widths.items()
    )


def page(arch: Arch = WSE2) -> str:
    ours = extension(arch)
    layouts = {f"`%{name}`": layout for name, layout in FORMATS.items()}
    layouts |= {"`STATUS`": STATUS_FLAGS, "`THREAD_COLORS`": THREAD_CHANNELS}
    sections = [
        _INTRODUCTION.format(arch=arch.name),
        _instructions("Tensor, descriptor and task instructions", ours),
        _table("Their operands", "operand, bits, values, default", _operand_rows(ours)),
        _table(
            "Tensor widths",
            "operation, element bits, elements a cycle at best",
            ((f"`t.{op.name}`", op.format.width, op.width(arch)) for op in TENSOR_OPERATIONS),
        ),
        _table(
            "Registers",
            "name, address, halfwords, written by, holds",
            (
                (f"`{r.name}`", f"0x{r.address:04X}", r.count(arch), r.writer.value, r.summary)
                for r in REGISTERS
            ),
        ),
        _table(
            "Formats",
            "format, fields and their bits",
            ((name, _fields(layout)) for name, layout in layouts.items()),
        ),
        _table(
            "Fault causes",
            "`FAULT_CAUSE`, name",
            ((each.value, f"`{each.name}`") for each in Fault),
        ),
        _instructions("Scalar instructions", RV32),
    ]
    return "\n".join(sections)


if __name__ == "__main__":
    print(page(), end="")
