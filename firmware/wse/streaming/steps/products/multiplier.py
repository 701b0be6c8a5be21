"""The commands of kernels/products.s."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.streaming.commands import Column, Walk, channel
from waferlab.firmware.wse.streaming.firmware import Sink, Source, address
from waferlab.firmware.wse.streaming.steps.products.cutting import part, pieces
from waferlab.firmware.wse.streaming.traffic import Words

DEPTH = 32  # the most AXPYs in a row of one dense command
PIECE = 16  # the words that a PE takes in before it passes them on
ROW_END = 1 << 31  # in a sparse entry
DOT_SUMS = 8  # the partial sums of a dot product, and so its least length


def longest_axpy(arch: Arch) -> int:
    return arch.cache_bytes // 4


class Multiplier(Column):
    """One column's commands, for a product whose operands have elements of `size` bytes."""

    def __init__(self, arch: Arch, size: int) -> None:
        super().__init__(arch)
        self.size, self.work = size, address(arch, "work")
        self._type = "half" if size == 2 else "f32"
        self._shape: tuple[int, ...] = ()
        self._loads: list[int] = []

    @contextmanager
    def repeat(self, times: int) -> Iterator[None]:
        self._shape = ()  # the next turn starts with the shape that this one ends with
        with super().repeat(times):
            yield

    @contextmanager
    def routine(self) -> Iterator[int]:
        """Commands that are obeyed only by a `call`, which must be `together` with them."""
        self._shape = ()
        with self.rows(0, 0), self.together() as group:
            yield len(group)
            self.command("back")

    def call(self, routine: int) -> None:
        with self.together() as group:
            self.command("call", 2 * (len(group) - routine))

    def end_packet(self) -> None:
        self.raw(())

    def copy(self, dest: Walk, source: Walk) -> None:
        self.transfer(f"mov{8 * self.size}", dest, source)

    def store(self, dest: Walk, sums: Walk, size: int) -> None:
        self.transfer("fs2h" if size == 2 else "mov32", dest, sums)

    def load(self, to: int, words: Words) -> None:
        self.command("weights", to, len(words))
        self.raw(words)
        self._loads.append(len(self._done) - 1)

    def loaded_at(self) -> list[int]:
        """Where in `words()` the words of each `load` start."""
        starts: list[int] = np.cumsum([0, *map(len, self._done)])[self._loads].tolist()
        return starts

    def multiply(self, dest: Walk, scalars: Walk, vectors: Walk, add: bool = False) -> None:
        """dest = scalars @ vectors, or +=. The lines of the first two are contiguous."""
        rows, depth = scalars.shape
        for deep in pieces(range(depth), DEPTH):
            first = part(scalars, range(rows), deep, self.size).address
            routine = f"{'dense' if len(deep) > 1 else 'single'}_{self._type}"
            entry = address(self.arch, f"last_{self._type}") - 8 * (len(deep) - 2)
            registers = entry, len(deep) * self.size, scalars.strides[0] * self.size
            self._rows(routine, registers, dest, first, vectors, deep, add or deep.start > 0)

    def multiply_sparse(self, dest: Walk, entries: int, vectors: Walk, add: bool) -> None:
        self._rows(f"sparse_{self._type}", (0, 0, 0), dest, entries, vectors, range(1), add)

    def dots(self, dest: int, length: int, addresses: Sequence[int]) -> None:
        """The addresses are pairs: a line of f32, and then one of the operands' type."""
        self.command("dots", length, dest, len(addresses) // 2, self.size == 2, 0, *addresses)

    def sum(self, sums: Walk, source: Source | None, dest: Sink | Walk) -> None:
        """dest = sums + source, on the microthread, once that has done its last sum."""
        fields = sums.address, sums.size
        if isinstance(dest, Walk):
            assert source
            length, step = dest.shape[1], dest.strides[0] - dest.shape[1] + 1
            self.command("final_sum", *fields, channel(source), dest.address, length, step)
        elif source:
            self.command("partial_sum", *fields, channel(source), channel(dest))
        else:
            self.command("first_sum", *fields, channel(dest))

    def settle(self) -> None:
        """Wait for the last sum."""
        self.command("settle")

    def relay(self, at: int, words: int, source: Source | None, *sinks: Sink) -> None:
        """Send words on from memory, to which they come first if they have a source."""
        if source and sinks:
            self.command("relay", at, words, channel(source), channel(*sinks))
        elif source:
            self.transfer("mov32", Walk(at, (words,)), source)
        elif len(sinks) == 2:
            self.command("fork", at, words, *map(channel, sinks))
        elif sinks:
            self.transfer("mov32", sinks[0], Walk(at, (words,)))

    def _rows(
        self,
        routine: str,
        registers: tuple[int, int, int],
        dest: Walk,
        scalars: int,
        vectors: Walk,
        deep: range,
        add: bool,
    ) -> None:
        (rows, length), (apart, stride) = dest.shape, vectors.strides
        for places in pieces(range(length), longest_axpy(self.arch), 2):
            back = len(places) - 1
            steps = apart - back * stride, -(len(deep) - 1) * apart - back * stride
            onward = dest.strides[0] - back
            shape = (
                *(len(places), len(deep), address(self.arch, routine), *registers),
                *(stride, *steps, onward, add, onward * add),
            )
            if shape != self._shape:
                self.command("shape", *(each & 0xFFFF for each in shape))
                self._shape = shape
            first = part(vectors, deep, places, self.size).address
            results = dest.address + 4 * places.start
            start = results if add else address(self.arch, "nought")
            self.command("multiply", scalars, first, results, start, rows)
