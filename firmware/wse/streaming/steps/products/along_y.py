"""Sums and broadcasts along a column of PEs."""

from waferlab.firmware.wse.streaming.commands import Walk
from waferlab.firmware.wse.streaming.firmware import Sink, Source
from waferlab.firmware.wse.streaming.steps.products.cutting import packed, turned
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
    """The rows of each sample, which work together. See kernels/spans.s.

    `own` is [channel, place] for all of a row's positions, and a block is [channel, position].
    """

    def __init__(self, column: Multiplier, span: int, samples: int) -> None:
        self.column, self.span = column, span
        if span > 1:  # any rows below the last sample's would be an incomplete span
            column.bands(span, span * samples)

    def all_gather(self, own: Walk, positions: range, at: int) -> Walk:
        """Give each row those positions of the sample, at `at`, with their channels together."""
        size = self.column.size
        block = turned(packed(at, len(positions), own.shape[0], size))
        self.column.end_packet()  # so that all columns wait for the wave at the same point
        self._command("all_gather", own, size, positions, block, size)
        return block

    def reduce_scatter(self, own: Walk, size: int, positions: range, block: Walk) -> None:
        """Add the rows' blocks of f32, and give each row its own positions."""
        self._command("reduce_scatter", own, size, positions, block, 4)

    def _command(
        self, name: str, own: Walk, size: int, positions: range, block: Walk, block_size: int
    ) -> None:
        channels, each = own.shape
        fields = [self.span, each, *divmod(positions.start, each), len(positions), channels]
        for walk, element_bytes in (own, size), (block, block_size):
            stride, onward = walk.strides
            step = (onward - (channels - 1) * stride) & 0xFFFF
            fields += walk.address, onward * element_bytes, stride, step
        self.column.command(name, *fields)
