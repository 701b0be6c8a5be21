"""Trace words: how a back end hands them to a recorder, and how a machine explains them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from waferlab.firmware.grid import PE, Mask
from waferlab.firmware.image import SourceLine
from waferlab.firmware.layout import Layout
from waferlab.firmware.riscv.isa import InstructionSet

Words = NDArray[np.uint32]
Bytes = NDArray[np.uint8]
Change = tuple[int, str, str]  # the cycle, a lane, and what that now does, or "" for nothing
Numbers = NDArray[np.int64]
Placed = tuple[Sequence[str], int, int]  # a signal's path, its first byte, and its bits


class Batch(NamedTuple):
    """Trace words of awake PEs, in order of time. Each is a row of `words`, low word first."""

    cycles: Numbers
    x: Numbers
    y: Numbers
    words: Words

    def only(self, rows: NDArray[Any] | slice) -> "Batch":
        return Batch(self.cycles[rows], self.x[rows], self.y[rows], self.words[rows])

    def field(self, layout: Layout, *path: str, low: int = 0) -> Numbers:
        """At most 32 bits of one such as ("retire", "pc"), from its bit `low` up."""
        offset, inner = layout.offsets[path[0]], layout.fields[path[0]]
        if isinstance(inner, Layout):
            offset, inner = offset + inner.offsets[path[1]], inner.widths[path[1]]
        (at, bit), inner = divmod(offset + low, 32), min(inner - low, 32)
        values = self.words[:, at].astype(np.int64) >> bit
        if bit + inner > 32:
            values |= self.words[:, at + 1].astype(np.int64) << 32 - bit
        return values & (1 << inner) - 1

    def each(self) -> Iterable[tuple[int, int, int, int]]:
        """(cycle, x, y, word), as for an `Observer`."""
        words = (int.from_bytes(row.tobytes(), "little") for row in self.words)
        return zip(self.cycles.tolist(), self.x.tolist(), self.y.tolist(), words, strict=True)


class TraceSink(Protocol):
    traced: Mask  # the PEs whose words it needs
    sampled: Mask  # and those whose signals it needs, in each cycle of `window`
    window: range

    def take(self, batch: Batch, end: int) -> None:
        """It has all the words of the cycles before `end`."""

    def name_signals(self, signals: Iterable[Placed]) -> None: ...

    def sample(self, cycle: int, states: Bytes) -> None:
        """A row for each of the `sampled` PEs, in reading order, as they are in that cycle."""


class TraceDecoder:
    """What a machine's trace words mean. A subclass adds its lanes and the program's lines.

    In `layout`, a nested layout is an event, whose first field is `valid`. It must have the event
    `retire`, with `pc` and `instruction`, and the plain field `asleep`. A PE of several cores has
    such an event for each, whose name starts with that core's entry in `cores`.
    """

    cores: Sequence[str] = ("",)
    levels: tuple[str, ...] = ("asleep",)  # the other fields and events last for one cycle
    lanes: Sequence[str] = ()  # rows of text that say what a PE is doing
    blocks: Mapping[
        str, tuple[str, ...]
    ] = {}  # a viewer's groups, by how their events' names start

    def __init__(
        self, layout: Layout, instructions: InstructionSet, constants: Mapping[str, int]
    ) -> None:
        self.layout, self.instructions = layout, instructions
        self.constants = constants  # go in the top scope. One is the `mark` of its `Network`

    def activity(self, pe: PE) -> Callable[[int, int], Iterable[Change]]:
        """A function that is given each of that PE's cycles and words in turn."""
        return lambda _cycle, _word: ()

    def line(self, pe: PE, pc: int) -> SourceLine | None:
        return None

    def line_on(self, pe: PE, _core: str, pc: int) -> SourceLine | None:
        """A PE of several cores needs this in place of `line`."""
        return self.line(pe, pc)

    def is_shown(self, event: Any) -> bool:
        """Whether that event, unpacked, earns its signals a place in a viewer's first view."""
        return True


def brief(line: SourceLine | None, pc: int) -> str:
    """A library's code has the line 0."""
    if not line:
        return f"pc {pc:#06x}"
    return f"{line.place if line.line else line.file}: {line.text}"
