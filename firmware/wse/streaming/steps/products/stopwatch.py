"""Timing a product's commands on one PE, as if it never waited for another."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from waferlab.firmware.grid import MAX_MESH_SIDE
from waferlab.firmware.problems.shapes import share
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.streaming.commands import Walk
from waferlab.firmware.wse.streaming.firmware import Sink, Source
from waferlab.firmware.wse.streaming.steps.beats import beats
from waferlab.firmware.wse.streaming.steps.products.cutting import lengths
from waferlab.firmware.wse.streaming.steps.products.multiplier import (
    DEPTH,
    PIECE,
    Multiplier,
    longest_axpy,
)

LATENCY = 4  # cycles from one tensor instruction to another that needs its result
RELAY = 2 + 5 / PIECE  # cycles for a word to come in and go out again

# The cycles of each command's own instructions, by the last word of its name.
_COMMANDS = {
    "memory": 10,
    "loop": 8,
    "loops": 12,
    "link": 8,
    "rows": 9,
    "again": 11,
    "shape": 30,
    "multiply": 17,
    "weights": 12,
    "dots": 40,
    "call": 7,
    "back": 4,
    "settle": 12,
    "sum": 25,
    "relay": 24,
    "fork": 26,
    "gather": 125,
    "scatter": 122,
}
_OPERATION = 7  # the other commands each start one tensor instruction


@dataclass(frozen=True)
class Counts:
    """Cycles along the critical PE, and the words that go with them."""

    multiplying: float = 0
    moving: float = 0  # loads, copies, sums and broadcasts
    commands: float = 0  # fetching them, and their scalar instructions
    waiting: float = 0  # for a wave to cross the mesh, or for a column that has more to do
    words: float = 0  # of all the columns concerned

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def __mul__(self, times: float) -> "Counts":
        return Counts(*(each * times for each in vars(self).values()))

    def across(self, columns: float) -> "Counts":
        """If so many columns do the same at once."""
        return replace(self, words=self.words * columns)

    @property
    def cycles(self) -> float:
        return self.multiplying + self.moving + self.commands + self.waiting

    def terms(self, step: str) -> dict[str, float]:
        return {f"{step}_{name}": each for name, each in vars(self).items() if name != "words"}


PACKET = Counts(commands=30, words=2)  # its count, and the command that fetches the next
SHAPE = Counts(commands=_COMMANDS["shape"] + 7, words=7)


class Stopwatch(Multiplier):
    """A column that counts its commands instead of keeping them. It times its first row."""

    def __init__(self, arch: Arch, size: int) -> None:
        super().__init__(arch, size)
        self._counts, self._obeyed = Counts(), True

    def lap(self) -> Counts:
        """Of the commands since the last lap."""
        counts, self._counts = self._counts, Counts()
        return counts

    def command(self, name: str, *fields: int) -> None:
        words = len(fields) // 2 + 1
        cycles = _COMMANDS.get(name.split("_")[-1], _OPERATION) * self._obeyed
        self._counts += Counts(commands=words + cycles, words=words)

    @contextmanager
    def rows(self, first: int, count: int = 1, period: int = MAX_MESH_SIDE) -> Iterator[None]:
        self.command("rows", first, count, 0)
        self._obeyed = first == 0
        yield
        self._obeyed = True

    def transfer(
        self, operation: str, dest: Walk | Sink, *sources: Walk | Source, count: int = 0
    ) -> None:
        super().transfer(operation, dest, *sources, count=count)
        self._counts += Counts(moving=beats(self.arch, operation, dest, *sources))

    def multiply(self, dest: Walk, scalars: Walk, vectors: Walk, add: bool = False) -> None:
        super().multiply(dest, scalars, vectors, add)
        (rows, depth), strided = scalars.shape, vectors.strides[1] != 1
        length, arch = dest.shape[1], self.arch
        jumps = 6 if depth > 1 else 3
        # A row's writes meet its reads once each time that they go round the banks.
        conflicts = length / arch.banks / (arch.word_bytes // 4 if self.size == 2 else 1)
        row = share(depth, DEPTH) * max(2, conflicts)
        for each in axpys(arch, self.size, length):
            # A strided AXPY meets the core's fetches too.
            row += depth * (max(LATENCY, each + 2) + strided / 2) + share(depth, DEPTH) * jumps
        self._counts += Counts(rows * row)

    def sum(self, sums: Walk, source: Source | None, dest: Sink | Walk) -> None:
        super().sum(sums, source, dest)
        self._counts += Counts(moving=sums.size * self._obeyed)

    def relay(self, at: int, words: int, source: Source | None, *sinks: Sink) -> None:
        super().relay(at, words, source, *sinks)
        if bool(source) + len(sinks) == 2:
            self._counts += Counts(moving=RELAY * words)


def axpys(arch: Arch, size: int, length: int) -> list[int]:
    """The beats of each AXPY that a line is cut into."""
    width = arch.lanes // 2 if size == 2 else 1
    cut = lengths(length, longest_axpy(arch), 2)
    return [share(each, width) for each in cut.elements()]
