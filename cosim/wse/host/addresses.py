"""Where in the PEs' memories a copy or a launch goes."""

import difflib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import Mask, Rect, Where, describe
from waferlab.firmware.wse.arch import CACHE_BASE
from waferlab.firmware.wse.program import Program

Target = str | int | NDArray[np.integer[Any]]  # a symbol, an address, or [h, w] addresses


class Location(NamedTuple):
    """Where a target lies on some PEs."""

    address: int
    size: int
    pes: Mask


def extent(program: Program, where: Where) -> Rect:
    """The PEs that a user's [h, w, l] array spans: a rectangle's, or else the whole mesh's."""
    program.select(where)  # it refuses what is not within the mesh
    return where if isinstance(where, Rect) else Rect(0, 0, program.width, program.height)


def having(program: Program, name: str) -> Mask:
    """The PEs that have a symbol."""
    return program.per_pe(name in image.symbols for image in program.images) > 0


def find(program: Program, target: Target, where: Where) -> list[Location]:
    """Each address and size that a target has, with the PEs on which it has them."""
    if isinstance(target, str):
        return list(_of_symbol(program, target, where))
    return list(_of_addresses(program, np.asarray(target), where))


def _of_symbol(program: Program, name: str, where: Where) -> Iterator[Location]:
    images, present = program.images, having(program, name)
    if not present.any():
        known = {each for image in images for each in image.symbols}
        close = difflib.get_close_matches(name, known, n=1)
        hint = f"; did you mean {close[0]}?" if close else ""
        raise InputError(f"the program has no symbol {name}{hint}")
    mask = present if where is None else program.select(where)
    if (mask & ~present).any():
        raise InputError(f"there is no symbol {name} on {describe(mask & ~present)}")
    found = [image.symbols.get(name) for image in images]
    for symbol in dict.fromkeys(filter(None, found)):
        here = mask & (program.per_pe(each == symbol for each in found) > 0)
        if here.any():
            yield Location(symbol.address, symbol.size, here)


def _of_addresses(program: Program, given: NDArray[Any], where: Where) -> Iterator[Location]:
    """An address reaches to the end of the memory that it lies in."""
    arch, mask = program.arch, program.select(where)
    rect = extent(program, where)
    shape = rect.height, rect.width
    if given.dtype.kind not in "iu" or given.shape not in ((), shape):
        raise InputError(
            f"give a symbol, an address, or addresses of shape {shape}, "
            f"not {given.dtype} of shape {given.shape}"
        )
    addresses = np.zeros(mask.shape, np.int64)
    addresses[rect.slices] = given
    memories = range(arch.sram_bytes), range(CACHE_BASE, CACHE_BASE + arch.cache_bytes)
    for address in np.unique(addresses[mask]).tolist():
        here = mask & (addresses == address)
        memory = next((each for each in memories if address in each), None)
        if memory is None:
            raise InputError(f"there is no memory at {address:#06x} on {describe(here)}")
        yield Location(address, memory.stop - address, here)
