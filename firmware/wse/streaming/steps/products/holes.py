"""Zeroing the holes among a buffer's tokens, so that a sum over tokens can take in every place."""

from waferlab.firmware.grid import MAX_MESH_SIDE
from waferlab.firmware.wse.streaming.commands import Column, Walk
from waferlab.firmware.wse.streaming.steps.products.cutting import Matrix


def clear_samples(column: Column, matrix: Matrix, height: int, held: int) -> None:
    """The places of the samples that a wafer with so many lacks."""
    samples, span, positions = matrix.spread
    full, rest = divmod(held, samples)
    _clear(column, matrix, range(full * span, height), rest * positions, MAX_MESH_SIDE)


def clear_positions(column: Column, matrix: Matrix) -> None:
    """The places after the end of each sample that spans rows."""
    assert matrix.buffer.layout.tokens is not None
    full, rest = divmod(matrix.buffer.layout.tokens.shape[1], matrix.spread.positions)
    _clear(column, matrix, range(full, matrix.spread.span), rest, matrix.spread.span)


def _clear(column: Column, matrix: Matrix, rows: range, kept: int, period: int) -> None:
    """The first of the rows keeps so many places, and the others keep none."""
    for chosen, start in [(rows[:1], kept), (rows[1:], 0)] if kept else [(rows, 0)]:
        if chosen:
            first = matrix.buffer.address + start * matrix.size
            holes = Walk(first, (matrix.lines, len(matrix.tokens) - start), (matrix.pitch, 1))
            with column.rows(chosen.start, len(chosen), period):
                column.fill(holes, 0, matrix.size)
