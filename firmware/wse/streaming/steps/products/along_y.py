"""Sums and broadcasts along a column of PEs."""

from waferlab.firmware.wse.streaming.commands import Walk
from waferlab.firmware.wse.streaming.firmware import Sink, Source
from waferlab.firmware.wse.streaming.steps.products.multiplier import Multiplier


def sum_north(column: Multiplier, sums: Walk, height: int) -> None:
    """Out of the mesh, on the microthread."""
    with column.together():
        with column.rows(height - 1):
            column.sum(sums, None, Sink.NORTH)
        if height > 1:
            with column.rows(0, height - 1):
                column.sum(sums, Source.SOUTH, Sink.NORTH)


class Spans:
    """The rows of each sample, which work together. A row's rank is its place among them."""

    def __init__(self, column: Multiplier, span: int, samples: int) -> None:
        self.column, self.span = column, span
        if span > 1:  # any rows below the last sample's would be an incomplete span
            column.bands(span, span * samples)

    def broadcast(self, root: int, source: Walk, dest: Walk) -> None:
        """Give each row the root's `source` in `dest`, which has no gaps but to fill words."""
        column, last = self.column, self.span - 1
        if not last:
            column.copy(dest, source)
            return
        at, words = dest.address, -(-dest.shape[0] * dest.strides[0] * column.size // 4)
        with column.together():
            with column.rows(root, 1, self.span):
                column.copy(dest, source)
                sinks = [Sink.NORTH] * (root > 0) + [Sink.SOUTH] * (root < last)
                column.relay(at, words, None, *sinks)
            for ranks, end, inward, outward in self._sides(root):
                with column.rows(ranks.start, len(ranks), self.span):
                    column.relay(at, words, Source[inward], *[Sink[outward]] * (not end))

    def sum(self, root: int, sums: Walk, dest: Walk, size: int) -> None:
        """Add the rows' sums into the root's `dest`. The other rows' microthreads stay live."""
        column = self.column
        with column.together():
            for ranks, end, inward, outward in self._sides(root):
                with column.rows(ranks.start, len(ranks), self.span):
                    column.sum(sums, None if end else Source[outward], Sink[inward])
            with column.rows(root, 1, self.span):
                for source in [Source.NORTH] * (root > 0) + [Source.SOUTH] * (root < self.span - 1):
                    column.sum(sums, source, sums)
                column.settle()
                column.store(dest, sums, size)

    def _sides(self, root: int) -> list[tuple[range, bool, str, str]]:
        """The other ranks: whether they end the span, and their sides to and from the root."""
        last = self.span - 1
        sides = [
            (range(min(root, 1)), True, "SOUTH", "NORTH"),
            (range(1, root), False, "SOUTH", "NORTH"),
            (range(root + 1, last), False, "NORTH", "SOUTH"),
            (range(max(root + 1, last), last + 1), True, "NORTH", "SOUTH"),
        ]
        return [each for each in sides if each[0]]
