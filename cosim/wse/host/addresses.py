"""Where in the PEs' memories a copy or a launch goes."""

import difflib
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from waferlab.cosim.wse.host.arrays import Frame
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import Mask, Where, describe
from waferlab.firmware.image import Symbol
from waferlab.firmware.wse.arch import CACHE_BASE
from waferlab.firmware.wse.program import Program

Target = str | int | NDArray[np.integer[Any]]  # a symbol, an address, or [h, w] addresses
Places = list[tuple[Symbol, Mask]]


def having(program: Program, name: str) -> Mask:
    """The PEs that have a symbol."""
    return program.per_pe(name in image.symbols for image in program.images) > 0


def find(program: Program, target: Target, where: Where) -> Places:
    """Each address and size that a target has, with the PEs on which it has them."""
    if isinstance(target, str):
        return list(_of_symbol(program, target, where))
    return list(_of_addresses(program, np.asarray(target), where))


def check_fit(target: Target, places: Places, length: int) -> None:
    for place, mask in places:
        if length > place.size:
            name = target if isinstance(target, str) else f"the memory from {place.address:#06x}"
            raise InputError(
                f"{name} holds {place.size:,} bytes on {describe(mask)}, "
                f"and {length:,} are {length - place.size:,} too many"
            )


def label(target: Target) -> str:
    return target if isinstance(target, str) else "memory"


def in_code(program: Program, places: Places) -> bool:
    ends = [image.code_end for image in program.images]
    low = [(place, mask) for place, mask in places if place.address < max(ends, default=0)]
    return any(place.address < program.per_pe(ends)[mask].max() for place, mask in low)


def has_back_door(place: Symbol) -> bool:
    """The cache is inside the tile, where only the host port reaches."""
    return place.address < CACHE_BASE


def _of_symbol(program: Program, name: str, where: Where) -> Iterator[tuple[Symbol, Mask]]:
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
    for place in dict.fromkeys(filter(None, found)):
        here = mask & (program.per_pe(each == place for each in found) > 0)
        if here.any():
            yield place, here


def _of_addresses(
    program: Program, given: NDArray[Any], where: Where
) -> Iterator[tuple[Symbol, Mask]]:
    """An address reaches to the end of the memory that it lies in."""
    arch, mask = program.arch, program.select(where)
    frame = Frame(where, mask.shape)
    if given.dtype.kind not in "iu" or given.shape not in ((), frame.shape):
        raise InputError(
            f"give a symbol, an address, or addresses of shape {frame.shape}, "
            f"not {given.dtype} of shape {given.shape}"
        )
    addresses = np.zeros(mask.shape, np.int64)
    addresses[frame.rect.slices] = given
    memories = range(arch.sram_bytes), range(CACHE_BASE, CACHE_BASE + arch.cache_bytes)
    for address in np.unique(addresses[mask]).tolist():
        here = mask & (addresses == address)
        memory = next((each for each in memories if address in each), None)
        if memory is None:
            raise InputError(f"there is no memory at {address:#06x} on {describe(here)}")
        yield Symbol(address, memory.stop - address), here
