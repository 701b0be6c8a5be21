"""Reducing a column's tokens: each PE its own, and then a chain northwards."""

from collections.abc import Iterator
from itertools import groupby

from waferlab.firmware.grid import MAX_MESH_SIDE
from waferlab.firmware.wse.streaming.commands import Column, Walk
from waferlab.firmware.wse.streaming.firmware import Sink, Source
from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.plan import Buffer
from waferlab.firmware.wse.streaming.steps.holdings import places_held, rows_used
from waferlab.firmware.wse.streaming.steps.reducer import CHUNK, Reducer

Held = tuple[int, ...]  # the places of each row that has any on the first wafer


def held(source: Buffer, target: Target, wafer: int = 0) -> Held:
    layout = source.layout
    return tuple(places_held(target, layout, wafer)[: rows_used(target, layout)].tolist())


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
    """The first row sends the outcome there, or else keeps it."""
    with column.together():
        if rows > 1:
            with column.rows(rows - 1):
                reducer.join(column, totals, None, Sink.NORTH)
        if rows > 2:
            with column.rows(1, rows - 2):
                reducer.join(column, totals, Source.SOUTH, Sink.NORTH)
        with column.rows(0):
            reducer.join(column, totals, Source.SOUTH if rows > 1 else None, sink)
