"""What the columns of a product cost each other: its sums and broadcasts along x."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

from waferlab.firmware.problems.shapes import share
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.streaming.firmware import Sink, Source
from waferlab.firmware.wse.streaming.steps.products.along_x import OPERAND_BYTES
from waferlab.firmware.wse.streaming.steps.products.cutting import Matrix, packed
from waferlab.firmware.wse.streaming.steps.products.multiplier import PIECE
from waferlab.firmware.wse.streaming.steps.products.stopwatch import Counts, Stopwatch
from waferlab.firmware.wse.streaming.steps.tally import HOP

Kind = TypeVar("Kind", bound=Hashable)

START = Counts(commands=70)  # of a step: its first packet, and its first `shape`
RELAY_HOP = HOP + PIECE
_HANDOVER = 12  # cycles for a column to turn from passing lines on to sending its own
_RELAY_WORDS = 3


class Total(NamedTuple):
    counts: Counts
    groups: int  # that must take turns


def passing(arch: Arch, matrix: Matrix, lines: int, tokens: int, columns: int) -> Counts:
    """Of one `Passage`."""
    if columns == 1:
        return Counts()
    watch = Stopwatch(arch, matrix.size)
    words = lines * share(tokens * matrix.size, 4)
    watch.relay(watch.work, words, Source.WEST, *[Sink.EAST] * (columns > 2))
    total = watch.lap().across(columns) + owning(arch, matrix, lines, tokens, columns)
    if columns > 2:  # the ends have longer commands, and those west of the owner an odd piece
        odd = (columns - 2) / 2 * bool(words % PIECE and words > PIECE)
        total += Counts(words=_RELAY_WORDS * odd + 4)
    return total


def owning(arch: Arch, matrix: Matrix, lines: int, tokens: int, columns: int) -> Counts:
    """What the owners add to a `Passage`. Each holds up the rest, and so the next owner too."""
    more = min(lines - 1, (lines - 1) * (columns - 1) / max(1, matrix.each - 1))  # than one
    watch, own = Stopwatch(arch, matrix.size), round(lines / (1 + more))
    source = matrix.walk(0, range(own), range(tokens))
    watch.copy(packed(watch.work, own, tokens, matrix.size), source)
    copy = watch.lap().across(1 + more)  # they copy at once
    handover = _hop(matrix, lines, tokens, columns) + _HANDOVER * (columns > 2)
    return copy + Counts(waiting=handover, words=2 * _RELAY_WORDS) * more


def crossing(matrix: Matrix, tokens: int, chunks: int, columns: int) -> Counts:
    """Of a group's passages: the owner moves east, and the last one's lines go all the way west."""
    hop = _hop(matrix, matrix.each / chunks, tokens, columns)
    return Counts(waiting=hop * (columns - 1 + min(chunks, columns) - 1))


def summing(
    arch: Arch, result: Matrix, made: Counts, shape: tuple[float, int], columns: int, ring: bool
) -> Counts:
    """Of one batch of `RowSums`, with so many lines and tokens, which it takes `made` to make."""
    (rows, tokens), watch = shape, Stopwatch(arch, result.size)
    whole = max(1, round(rows))
    sums = packed(watch.work + OPERAND_BYTES, whole, tokens)
    if result.size == 2:
        watch.store(result.walk(0, range(whole), range(tokens)), sums, 2)
    rounding = watch.lap()
    rounding = replace(rounding, moving=rounding.moving * rows / whole)
    if columns == 1:
        return rounding
    watch.sum(sums, Source.WEST, Sink.EAST)
    adding = replace(watch.lap(), moving=rows * tokens)
    # A column may be a batch ahead of its sum, which hides that much of an owner's rounding.
    batches = result.lines / rows * len(result.tokens) / tokens
    shown = max(1 / columns, 1 - (made + adding).cycles / max(1, batches * rounding.cycles))
    # But an owner that adds from both sides waits for the first, and so for the owner before it.
    both = 0 if ring else (columns - 2) / columns
    shown = max(shown, both * (1 - 1 / max(1, batches)) + 1 / columns)
    owner = replace(adding, commands=0) * both + replace(rounding * shown, words=rounding.words)
    return adding.across(columns - 1 / 3) + owner


def critical(
    order: Sequence[tuple[int, range]],
    kinds: Sequence[Kind],
    counts: Callable[[Kind], Counts],
    multiplied: Matrix,
    meetings: float,
    hop: float = 0,
) -> Total:
    """Of a schedule, in which groups of one kind take the same.

    A group's columns wait for each other so many times. After the last, one that holds fewer of
    the `multiplied` lines is free sooner. And a group's last wave, which takes `hop` cycles a
    column, goes west while the next group's first goes east.
    """
    by_kind = {kind: counts(kind) for kind in set(kinds)}
    free: dict[int, Total] = {}  # what each column has been through
    for (group, columns), kind in zip(order, kinds, strict=True):
        before = _latest(free.get(x, Total(START, 0)) for x in columns)
        end = Total(before.counts + by_kind[kind], before.groups + 1)
        free |= dict.fromkeys(columns, end)
        lines = multiplied.group(group)
        for x in columns[0], columns[-1]:  # only these can have another group
            spared = 1 - len(multiplied.held(x, lines)) / multiplied.most_held(lines)
            sooner = Counts(-spared * by_kind[kind].multiplying / meetings)
            sooner += Counts(waiting=-hop * (len(columns) - 1) * (len(columns) > 2))
            free[x] = end._replace(counts=end.counts + sooner)
    total, groups = _latest(free.values())
    return Total(replace(total, words=sum(by_kind[kind].words for kind in kinds)), groups)


def _hop(matrix: Matrix, lines: float, tokens: int, columns: int) -> float:
    return HOP + min(PIECE, lines * tokens * matrix.size / 4) * (columns > 2)


def _latest(totals: Iterable[Total]) -> Total:
    return max(totals, key=lambda each: each.counts.cycles)
