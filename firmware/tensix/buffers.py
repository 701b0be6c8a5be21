"""Buffers in DRAM and L1: where their pages lie, and the allocator that finds them room."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import PE
from waferlab.firmware.problems.shapes import round_up
from waferlab.firmware.tensix.floorplan import Floorplan

Kind = Literal["dram", "l1"]
Bank = int | PE  # a channel of DRAM, or a worker

PAGE_ALIGNMENT: dict[Kind, int] = {"dram": 32, "l1": 16}
ALIGNMENT = 32  # of a buffer in either memory, so that a read from DRAM can land in it
_SHARDED, _IN_DRAM = 1, 2  # in the first of a TensorAccessor's arguments


def divide_up(number: int, divisor: int) -> int:
    return -(-number // divisor)


@dataclass(frozen=True)
class Sharding:
    """A grid of pages, cut into equal shards that are dealt round `banks` in reading order."""

    tensor_shape: tuple[int, ...]  # in pages
    shard_shape: tuple[int, ...]  # likewise. A shard that overhangs the grid keeps its full size
    banks: tuple[Bank, ...]

    @property
    def shard_grid(self) -> tuple[int, ...]:
        return tuple(map(divide_up, self.tensor_shape, self.shard_shape))


@dataclass(frozen=True, eq=False)
class Buffer:
    """Pages that take the same addresses in each bank. Without `sharding` they are interleaved."""

    floorplan: Floorplan
    kind: Kind
    address: int
    pages: int
    page_bytes: int
    sharding: Sharding | None = None

    @property
    def size(self) -> int:
        """The bytes that the host writes and reads, which leave out all gaps."""
        return self.pages * self.page_bytes

    @property
    def aligned_page_bytes(self) -> int:
        return round_up(self.page_bytes, PAGE_ALIGNMENT[self.kind])

    @cached_property
    def banks(self) -> tuple[Bank, ...]:
        return self.sharding.banks if self.sharding else all_banks(self.floorplan, self.kind)

    @property
    def bank_bytes(self) -> int:
        """The room that it takes in each bank."""
        dealt, each = self.pages, 1
        if self.sharding:
            dealt, each = prod(self.sharding.shard_grid), prod(self.sharding.shard_shape)
        return divide_up(dealt, len(self.banks)) * each * self.aligned_page_bytes

    def locate(self, page: int) -> tuple[Bank, int]:
        """A page's bank, and its address there."""
        banks, slots = self._places
        return self.banks[banks[page]], self.address + int(slots[page]) * self.aligned_page_bytes

    def scatter(self, data: bytes) -> dict[Bank, bytes]:
        """What each bank must hold from `address` on, for the buffer to hold `data`."""
        if len(data) != self.size:
            raise InputError(f"the buffer holds {self.size:,} bytes, not {len(data):,}")
        pages = np.frombuffer(data, np.uint8).reshape(self.pages, self.page_bytes)
        images = {}
        for bank, numbers, slots in self._by_bank():
            image = np.zeros(
                (self.bank_bytes // self.aligned_page_bytes, self.aligned_page_bytes), np.uint8
            )
            image[slots, : self.page_bytes] = pages[numbers]
            images[bank] = image.tobytes()
        return images

    def gather(self, peek: Callable[[Bank, int, int], bytes]) -> bytes:
        """The buffer's data. `peek` is given a bank, an address and a size."""
        pages = np.empty((self.pages, self.page_bytes), np.uint8)
        for bank, numbers, slots in self._by_bank():
            image = np.frombuffer(peek(bank, self.address, self.bank_bytes), np.uint8)
            pages[numbers] = image.reshape(-1, self.aligned_page_bytes)[slots, : self.page_bytes]
        return pages.tobytes()

    def accessor_args(self) -> list[int]:
        """The compile-time arguments that a kernel's `TensorAccessorArgs` reads."""
        flags = _SHARDED * bool(self.sharding) | _IN_DRAM * (self.kind == "dram")
        args = [flags, self.aligned_page_bytes]
        if sharding := self.sharding:
            places = [
                (bank, 0) if isinstance(bank, int) else self.floorplan.virtual(bank)
                for bank in self.banks
            ]
            halves = [*(x << 8 | y for x, y in places), 0]
            args += [len(sharding.tensor_shape), len(places)]
            args += [*sharding.tensor_shape, *sharding.shard_shape]
            args += [low | high << 16 for low, high in zip(halves[::2], halves[1::2], strict=False)]
        return args

    @cached_property
    def _places(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """For each page, the index of its bank, and how many pages lie before it there."""
        numbers = np.arange(self.pages)
        if not (sharding := self.sharding):
            return numbers % len(self.banks), numbers // len(self.banks)
        coordinates = np.array(np.unravel_index(numbers, sharding.tensor_shape))
        outer, inner = np.divmod(coordinates, np.array(sharding.shard_shape)[:, None])
        rounds, banks = np.divmod(np.ravel_multi_index(outer, sharding.shard_grid), len(self.banks))
        within = np.ravel_multi_index(inner, sharding.shard_shape)
        return banks, rounds * prod(sharding.shard_shape) + within

    def _by_bank(self) -> Iterator[tuple[Bank, NDArray[np.intp], NDArray[np.intp]]]:
        banks, slots = self._places
        for index, bank in enumerate(self.banks):
            if len(numbers := np.flatnonzero(banks == index)):
                yield bank, numbers, slots[numbers]


def all_banks(floorplan: Floorplan, kind: Kind) -> tuple[Bank, ...]:
    """In the order in which an interleaved buffer deals its pages."""
    return tuple(range(floorplan.arch.banks) if kind == "dram" else floorplan.workers)


class Allocator:
    """Gives out DRAM from the bottom up, and L1 from the top down as far as `l1_start`.

    As in Metalium, a buffer takes its addresses in every bank, even one that holds none of it.
    """

    def __init__(self, floorplan: Floorplan, *, l1_start: int = 0) -> None:
        self.floorplan = floorplan
        self._bounds: dict[Kind, tuple[int, int]] = {
            "dram": (ALIGNMENT, floorplan.arch.dram_bytes),  # kernels take address 0 for "none"
            "l1": (round_up(l1_start, ALIGNMENT), floorplan.arch.l1_bytes),
        }
        self._taken: dict[Buffer, int] = {}  # with the end of each

    @property
    def l1_end(self) -> int:
        """The address below which circular buffers must stay."""
        addresses = (each.address for each in [*self._taken] if each.kind == "l1")
        return min(addresses, default=self.floorplan.arch.l1_bytes)

    def allocate(
        self, pages: int, page_bytes: int, kind: Kind = "dram", sharding: Sharding | None = None
    ) -> Buffer:
        if pages < 0 or page_bytes < 1:
            raise InputError(f"a buffer cannot have {pages} pages of {page_bytes} bytes")
        if sharding:
            self._check(sharding, pages, kind)
        unplaced = Buffer(self.floorplan, kind, 0, pages, page_bytes, sharding)
        size = round_up(unplaced.bank_bytes, ALIGNMENT)
        gaps = self._gaps(kind)
        if not (fitting := [gap for gap in gaps if len(gap) >= size]):
            largest, free = max(map(len, gaps)), sum(map(len, gaps))
            raise InputError(
                f"out of {kind.upper()}: a buffer of {unplaced.size:,} bytes needs {size:,} in "
                f"each bank, which is {size - largest:,} more than the largest free block. "
                f"Each bank has {free:,} bytes free, and the buffer is spread over "
                f"{len(unplaced.banks)} of them"
            )
        address = fitting[0].start if kind == "dram" else fitting[-1].stop - size
        buffer = Buffer(self.floorplan, kind, address, pages, page_bytes, sharding)
        self._taken[buffer] = address + size
        return buffer

    def free(self, buffer: Buffer) -> None:
        if self._taken.pop(buffer, None) is None:
            raise InputError(f"the buffer at {buffer.address:#x} is not allocated")

    def _gaps(self, kind: Kind) -> list[range]:
        # A copy, since the garbage collector may free a tensor in the middle of the loop.
        taken = self._taken.copy().items()
        spans = sorted((each.address, end) for each, end in taken if each.kind == kind)
        start, stop = self._bounds[kind]
        gaps = []
        for address, end in spans:
            gaps.append(range(start, address))
            start = end
        return [*gaps, range(start, stop)]

    def _check(self, sharding: Sharding, pages: int, kind: Kind) -> None:
        grid, shard = sharding.tensor_shape, sharding.shard_shape
        if prod(grid) != pages or len(grid) != len(shard) or min(shard, default=0) < 1:
            raise InputError(f"{pages} pages are no grid of {grid} with shards of {shard}")
        if not sharding.banks or len(set(sharding.banks)) != len(sharding.banks):
            raise InputError("a sharded buffer needs one or more banks, all different")
        plan = self.floorplan
        if strangers := [bank for bank in sharding.banks if bank not in all_banks(plan, kind)]:
            there = f"{plan.width} x {plan.height} workers"
            there = f"{plan.arch.banks} banks of DRAM" if kind == "dram" else there
            raise InputError(f"a shard cannot lie in {strangers[0]}: there are {there}")
