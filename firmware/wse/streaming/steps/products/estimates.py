"""Counting what a product's commands take, for the steps' costs."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from waferlab.firmware.problems.shapes import share
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.streaming.steps.products.cutting import Matrix, longest_chain, pieces
from waferlab.firmware.wse.streaming.steps.products.multiplier import DEPTH, PIECE, longest_axpy

Kind = TypeVar("Kind", bound=Hashable)

LATENCY = 4  # cycles from one tensor instruction to another that needs its result
COMMAND_WORD = 6  # cycles to read and obey a word of a command
SUM_HOP = 7  # cycles for a sum to cross a PE
STRIDING = 0.5  # cycles that a strided AXPY loses to the core, in the banks
RELAY = 2 + 5 / PIECE  # cycles for a word to cross one


@dataclass(frozen=True)
class Counts:
    """Along the critical PE. All but the commands are in cycles, as the instructions count."""

    multiplying: float = 0
    moving: float = 0  # loads, copies, sums and broadcasts
    commands: float = 0  # their words, which are fetched and then read
    waiting: float = 0  # for a wave to cross the mesh, or for a column that has more to do

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def __mul__(self, times: float) -> "Counts":
        return Counts(*(each * times for each in vars(self).values()))

    @property
    def cycles(self) -> float:
        """Roughly, to choose between ways of doing a product."""
        return sum(self.terms("any").values())

    def terms(self, step: str) -> dict[str, float]:
        cycles = vars(self) | {"commands": COMMAND_WORD * self.commands}
        return {f"{step}_{name}": each for name, each in cycles.items()}


def adding(arch: Arch, elements: float) -> float:
    """The cycles of adding or copying f32 in memory."""
    return elements / (arch.lanes // 2)


def converting(arch: Arch, elements: float) -> float:
    return adding(arch, elements) if arch.generation > 2 else elements


def storing(arch: Arch, elements: float, size: int) -> Counts:
    return Counts(moving=(converting if size == 2 else adding)(arch, elements), commands=7)


def axpys(arch: Arch, size: int, length: int) -> list[int]:
    """The beats of each AXPY that a line is cut into."""
    width = arch.lanes // 2 if size == 2 else 1
    return [share(len(each), width) for each in pieces(range(length), longest_axpy(arch), 2)]


def dense(arch: Arch, size: int, rows: float, depth: int, length: int) -> Counts:
    """Of `Multiplier.multiply`, less its first `shape`."""
    beats, parts = axpys(arch, size, length), share(depth, DEPTH)
    row = sum(depth * max(LATENCY, each + 2) + parts * (6 if depth > 1 else 3) for each in beats)
    return Counts(rows * row, commands=4 * parts * len(beats) + 14 * (parts > 1))


def passing(arch: Arch, matrix: Matrix, lines: float, tokens: float, columns: int) -> Counts:
    """Of one `Passage`."""
    if columns == 1:
        return Counts()
    owners = max(1, min(lines, lines / matrix.each * columns))
    words = lines * tokens * matrix.size / 4
    moving = words * (RELAY if columns > 2 else 1) + adding(arch, words / owners)
    return Counts(moving=moving, commands=12) + crossing(1.5 * (owners - 1))


def crossing(hops: float) -> Counts:
    """Of a broadcast's first words."""
    return Counts(waiting=hops * (PIECE + SUM_HOP))


def summing(
    arch: Arch, elements: float, columns: int, result: Matrix, ring: bool, sparse: bool = False
) -> Counts:
    """Of one batch of `RowSums`."""
    rounding = storing(arch, elements, 2) * (result.size == 2)
    if columns == 1:
        return rounding
    both_sides = 0 if ring else (columns - 2) / columns  # how often the owner adds twice
    # The other columns are a batch ahead of the one that rounds, which hides some of that.
    return Counts(moving=elements * (1 + both_sides), commands=5) + rounding * (
        0.7 if sparse else 0.3
    )


def critical(
    order: Sequence[tuple[int, range]], kinds: Sequence[Kind], counts: Callable[[Kind], Counts]
) -> Counts:
    """Of a schedule, in which groups of one kind take the same."""
    by_kind = {kind: counts(kind) for kind in set(kinds)}
    chain = longest_chain(order, [by_kind[kind].cycles for kind in kinds])
    times = Counter(kinds[at] for at in chain)
    return sum((by_kind[kind] * each for kind, each in times.items()), Counts())
