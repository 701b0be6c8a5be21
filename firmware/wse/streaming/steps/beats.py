"""An estimate of a tensor instruction's cycles, by the rules of docs/how-it-works/tensors.md."""

import math
from collections import defaultdict
from functools import lru_cache

import numpy as np

from waferlab.firmware.wse.arch import CACHE_BASE, Arch
from waferlab.firmware.wse.operations import TENSOR_OPERATIONS
from waferlab.firmware.wse.streaming.commands import Walk, dimensions
from waferlab.firmware.wse.streaming.firmware import Sink, Source

_OPERATIONS = {each.name: each for each in TENSOR_OPERATIONS}
_WRITE_DELAY = 3  # cycles from a beat's reads to its write
_SAMPLE = 192  # elements, whose pace the rest are taken to keep


def width(arch: Arch, operation: str) -> int:
    """The most elements of a beat."""
    return _OPERATIONS[operation].width(arch)


def beats(arch: Arch, operation: str, dest: Walk | Sink, *sources: Walk | Source) -> float:
    """The instruction's cycles, if no link keeps it waiting."""
    walks = [each for each in (dest, *sources) if isinstance(each, Walk)]
    if len(walks) <= len(sources):
        return walks[0].size
    row = arch.banks * arch.word_bytes
    # Only the bank matters, so most instructions are like an earlier one.
    alike = (
        each._replace(address=each.address % row + CACHE_BASE * (each.address >= CACHE_BASE))
        for each in walks
    )
    return _pace(arch, operation, sources[0] == dest, *alike) * walks[0].size


@lru_cache(maxsize=4096)
def _pace(arch: Arch, name: str, in_place: bool, *walks: Walk) -> float:
    """Cycles for each element."""
    operation, count = _OPERATIONS[name], min(walks[0].size, _SAMPLE)
    sizes = [operation.dest.size] * (len(walks) - 1) + [operation.src1.size]
    indices = np.unravel_index(np.arange(count), walks[0].shape)
    addresses = [
        (each.address + size * np.dot(each.strides, indices)).tolist()
        for each, size in zip(walks, sizes, strict=True)
    ]
    runs, strides = zip(*(dimensions(each)[0] for each in walks), strict=True)
    most = operation.width(arch) if strides[0] == 1 and set(strides) <= {0, 1} else 1
    word, run = arch.word_bytes, math.gcd(*runs)
    # The addresses and the banks that each cycle writes.
    writes = defaultdict[int, tuple[set[int], set[int]]](lambda: (set(), set()))
    cycle = done = 0
    while done < count:
        # A beat reaches two words of each operand.
        reach = (
            (2 * word - own[done] % word) // size
            for own, size, stride in zip(addresses, sizes, strides, strict=True)
            if stride
        )
        end = done + min(most, run - done % run, count - done, *reach)
        written, *read = (
            {each // word % arch.banks for each in own[done:end] if each < CACHE_BASE}
            for own in addresses
        )
        places = set(addresses[0][done:end]) if in_place else set()
        cycle += len(read) == 2 and bool(read[0] & read[1])
        for due in range(cycle, cycle + _WRITE_DELAY):
            if places & writes[due][0]:
                cycle = due + 1
        while any(writes[cycle][1] & each for each in read):
            cycle += 1
        writes[cycle + _WRITE_DELAY] = places, written
        cycle, done = cycle + 1, end
    return cycle / count
