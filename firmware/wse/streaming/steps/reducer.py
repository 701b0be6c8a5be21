"""What the reductions share: a PE's own part, and its link in a chain of PEs."""

from waferlab.firmware.graph.nodes import Reduction, row_major
from waferlab.firmware.problems.shapes import round_up
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.streaming.commands import Column, Walk
from waferlab.firmware.wse.streaming.firmware import WORK_BYTES, Sink, Source, address
from waferlab.firmware.wse.streaming.plan import Buffer
from waferlab.firmware.wse.streaming.steps.tally import Tally

CHUNK = WORK_BYTES // 4 // 3 - 32  # totals at a time. There is room for three such lots, aligned
_WAYS = 1, 2, 4, 8, 16
_NAN = 0x7FFFFFFF  # in all three formats, and a maximum passes over it


class Reducer:
    """Totals are f32, except that the maximum of halves is a half."""

    def __init__(self, arch: Arch, reduction: Reduction, source: Buffer) -> None:
        self.arch, self.source = arch, source
        summed, halves = reduction is Reduction.SUM, source.element_bytes == 2
        self.bytes = 4 if summed else source.element_bytes
        self._identity = 0 if summed else _NAN >> 8 * (4 - self.bytes)
        self._copy = _conversion(self.bytes, self.bytes)
        self._join = "fadds" if summed else "fmaxh" if halves else "fmaxs"
        self._take = "faddhs" if summed and halves else self._join
        self.forget()

    def forget(self) -> None:
        """Free the room of all totals."""
        self._cached, self._worked = 0, self.arch.banks * self.arch.word_bytes // 2

    def totals(self, *shape: int) -> Walk:
        """Room in the cache if it has any, and otherwise half the banks away from a buffer."""
        size = Walk(0, shape).size * self.bytes
        if self._cached + size <= self.arch.cache_bytes:
            start = address(self.arch, "cache") + self._cached
            self._cached += round_up(size, self.arch.word_bytes)
        else:
            start = address(self.arch, "work") + self._worked
            self._worked += round_up(size, self.arch.banks * self.arch.word_bytes)
            assert self._worked <= WORK_BYTES
        return Walk(start, shape, row_major(shape))

    def clear(self, column: Column, totals: Walk) -> None:
        column.fill(totals, self._identity, self.bytes)

    def reduce(self, column: Column, totals: Walk, own: Walk) -> None:
        """Reduce the outermost dimension of a walk in the source, in the quickest way."""

        def cycles(ways: int) -> float:
            self._reduce(tally := Tally(self.arch), totals, own, ways)
            return tally.cycles

        most = min(own.shape[0] // 4, CHUNK // totals.size)
        self._reduce(column, totals, own, min(_WAYS[: most.bit_length()], key=cycles, default=1))

    def join(self, column: Column, totals: Walk, source: Source | None, sink: Sink | None) -> None:
        """Take in a neighbour's totals, and send the outcome on or else keep it."""
        if source:
            column.transfer(self._join, sink or totals, totals, source)
        elif sink:
            column.transfer(self._copy, sink, totals)

    def deliver(
        self, column: Column, totals: Walk, result: Buffer, offset: int, pitch: int
    ) -> None:
        """`offset` counts the result's elements."""
        strides = (pitch, 1)[-len(totals.shape) :]
        dest = Walk(result.address + offset * result.element_bytes, totals.shape, strides)
        column.transfer(_conversion(self.bytes, result.element_bytes), dest, totals)

    def _reduce(self, column: Column, totals: Walk, own: Walk, ways: int) -> None:
        """It adds into `ways` partial totals in turn, so that no addition waits for the last."""
        first = _conversion(self.source.element_bytes, self.bytes)
        if ways == 1:
            _fold(column, totals, own, self.source.element_bytes, first, self._take)
            return
        (count, *shape), (stride, *strides) = own.shape, own.strides
        axis = len(shape) if stride == 1 else 0  # the contiguous dimension goes innermost

        def cyclic(others: list[int], value: int) -> tuple[int, ...]:
            return (*others[:axis], value, *others[axis:])

        before = self._cached, self._worked
        partial = self.totals(*cyclic(shape, ways))
        self._cached, self._worked = before
        turns, extra = divmod(count, ways)
        steps = cyclic(strides, stride)
        whole = Walk(own.address, (turns, *partial.shape), (ways * stride, *steps))
        _fold(column, partial, whole, self.source.element_bytes, first, self._take)
        if extra:
            some = partial._replace(shape=cyclic(shape, extra))
            start = own.address + turns * ways * stride * self.source.element_bytes
            column.transfer(self._take, some, some, Walk(start, some.shape, steps))
        inner = list(partial.strides)
        turned = Walk(partial.address, (ways, *shape), (inner.pop(axis), *inner))
        _fold(column, totals, turned, self.bytes, self._copy, self._join)


def _fold(column: Column, totals: Walk, own: Walk, size: int, first: str, later: str) -> None:
    (count, *shape), (stride, *strides) = own.shape, own.strides
    column.transfer(first, totals, Walk(own.address, (*shape,), (*strides,)))
    if count > 1:
        again = Walk(totals.address, (count - 1, *shape), (0, *totals.strides))
        rest = Walk(own.address + stride * size, again.shape, own.strides)
        column.transfer(later, again, again, rest)


def _conversion(from_bytes: int, to_bytes: int) -> str:
    return {(2, 2): "mov16", (2, 4): "fh2s", (4, 2): "fs2h", (4, 4): "mov32"}[from_bytes, to_bytes]
