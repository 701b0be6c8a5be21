"""The Markdown tables of the reference pages that machines generate."""

from collections.abc import Iterable

from waferlab.firmware.layout import Layout
from waferlab.firmware.riscv.forms import Form
from waferlab.firmware.riscv.isa import Instruction


def table(title: str, heads: str, rows: Iterable[Iterable[object]], preface: str) -> str:
    columns = heads.split(", ")
    lines = [f"| {' | '.join(str(cell) for cell in row)} |" for row in [columns, *rows]]
    lines.insert(1, "|---" * len(columns) + "|")
    return "\n".join([f"## {title}", "", preface, *lines, ""])


def instruction_table(title: str, instructions: Iterable[Instruction], preface: str) -> str:
    rows = (
        (
            f"`{Form(each, each.syntax).usage(each.mnemonic)}`",
            f"`{each.match:08x}`",
            each.summary.replace("*", r"\*"),
        )
        for each in instructions
    )
    return table(title, "instruction, fixed bits, effect", rows, preface)


def bits(lowest: int, width: int) -> str:
    return f"{lowest + width - 1}:{lowest}" if width > 1 else str(lowest)


def field_bits(layout: Layout) -> str:
    return ", ".join(
        f"`{name}` {bits(layout.offsets[name], width)}" for name, width in layout.widths.items()
    )
