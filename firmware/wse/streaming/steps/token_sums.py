"""Reducing a column's tokens: each PE its own, and then a chain northwards."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from itertools import groupby

from waferlab.firmware.grid import MAX_MESH_SIDE, Indices
from waferlab.firmware.wse.streaming.commands import Column, Walk
from waferlab.firmware.wse.streaming.firmware import Sink, Source
from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.plan import Buffer
from waferlab.firmware.wse.streaming.steps.holdings import places_held, rows_used
from waferlab.firmware.wse.streaming.steps.reducer import CHUNK, Reducer
from waferlab.firmware.wse.streaming.steps.tally import Tally
from waferlab.firmware.wse.streaming.traffic import Words

Held = tuple[int, ...]  # the places of each row that has any on the first wafer
Write = Callable[[Column, Held, int], None]  # the commands of a column that has so many lines


def held(source: Buffer, target: Target, wafer: int = 0) -> Held:
    layout = source.layout
    return tuple(places_held(target, layout, wafer)[: rows_used(target, layout)].tolist())


def written(write: Write, source: Buffer, target: Target, lines: Indices) -> list[list[Words]]:
    """As [wafer][column]. Wafers that hold as many tokens share their words."""

    @cache
    def words(places: Held, count: int) -> Words:
        write(column := Column(target.arch), places, count)
        return column.words()

    wafers = (held(source, target, wafer) for wafer in range(target.wafers))
    return [[words(places, count) for count in lines.tolist()] for places in wafers]


def tallied(write: Write, places: Held, target: Target, lines: Indices) -> tuple[float, int]:
    """The cycles of the column with most lines, and the words of all columns."""
    cycles, words = 0.0, 0
    for count, columns in sorted(Counter(lines.tolist()).items()):
        write(tally := Tally(target.arch), places, count)
        cycles, words = tally.cycles, words + columns * len(tally.words())
    return cycles, words


def reduce_rows(
    column: Column, reducer: Reducer, target: Target, places: Held, lines: int
) -> Iterator[tuple[int, Walk]]:
    """For each lot of lines, give the first of them and where every row then has its totals."""
    source = reducer.source
    pitch = target.block(source.layout)[1]
    span = 1 if source.layout.tokens is None else target.spread(source.layout).span
    period = span if 1 < span < len(places) else MAX_MESH_SIDE
    for line in range(0, lines, CHUNK):
        reducer.forget()
        totals = reducer.totals(min(CHUNK, lines - line))
        if not all(places):
            reducer.clear(column, totals)
        if period == span and any(places):
            column.bands(span, span * sum(map(bool, places[::span])))
        first = 0
        for count, alike in groupby(places[:period]):
            rows = len(list(alike))
            if count:
                start = source.address + line * pitch * source.element_bytes
                with column.rows(first, rows, period):
                    reducer.reduce(column, totals, Walk(start, (count, totals.size), (1, pitch)))
            first += rows
        yield line, totals


def chain(column: Column, reducer: Reducer, totals: Walk, rows: int, sink: Sink | None) -> None:
    """Join the totals of so many rows. The first sends the outcome to `sink`, or else keeps it."""
    with column.together():
        if rows > 1:
            with column.rows(rows - 1):
                reducer.join(column, totals, None, Sink.NORTH)
        if rows > 2:
            with column.rows(1, rows - 2):
                reducer.join(column, totals, Source.SOUTH, Sink.NORTH)
        with column.rows(0):
            reducer.join(column, totals, Source.SOUTH if rows > 1 else None, sink)
