"""Late numbers in an image, which leaves room for them, and each tile's bytes for that room."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from waferlab.firmware.csl.late.group import Members
from waferlab.firmware.csl.late.number import Late
from waferlab.firmware.image import Image, Symbol

_GAP = 16  # bytes between two numbers, up to which one patch has both
_LONGEST = 1024  # bytes of a patch for each PE, so that copying one takes little memory


class Hole(NamedTuple):
    """A number of `bits` bits in `size` bytes, which is added to what the image has there."""

    label: str
    offset: int
    size: int
    bits: int
    number: Late


def patches(
    holes: list[Hole], image: Image, labels: Mapping[str, Symbol], members: Members
) -> Iterator[tuple[int, NDArray[np.uint8]]]:
    """Addresses, each with a row of bytes for each member."""
    placed = {labels[each.label].address + each.offset: each for each in holes}
    runs: list[list[int]] = []
    for address in sorted(placed):
        is_near = runs and address <= runs[-1][-1] + placed[runs[-1][-1]].size + _GAP
        if not (is_near and address < runs[-1][0] + _LONGEST):
            runs.append([])
        runs[-1].append(address)
    memory = image.data.ljust(image.size, b"\0")
    for run in runs:
        start, end = run[0], run[-1] + placed[run[-1]].size
        rows = np.tile(np.frombuffer(memory[start:end], np.uint8), (len(members), 1))
        for address in run:
            _, _, size, bits, number = placed[address]
            base = int.from_bytes(memory[address : address + size], "little")
            rows[:, address - start :][:, :size] = _bytes(number.values(members), base, size, bits)
        yield start, rows


def _bytes(numbers: NDArray[Any], base: int, size: int, bits: int) -> NDArray[np.uint8]:
    wide = numbers.astype(object) if size > 4 else numbers
    patterns = wide + base & (1 << bits) - 1
    words = [(patterns >> 32 * at & 0xFFFF_FFFF).astype("<u4") for at in range(-(-size // 4))]
    return np.column_stack(words).view(np.uint8)[:, :size]
