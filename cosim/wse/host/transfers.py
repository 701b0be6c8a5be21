"""From the arguments of a write or a read to a `Transfer`. Bad ones are refused here."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from waferlab.cosim.wse.host import addresses, arrays
from waferlab.cosim.wse.host.addresses import Location, Target
from waferlab.cosim.wse.link.transfer import Transfer
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import Mask, Where, describe
from waferlab.firmware.wse.program import Program


def for_write(program: Program, target: Target, array: ArrayLike, where: Where) -> Transfer:
    rect = addresses.extent(program, where)
    elements = arrays.elements(array, rect)
    data = elements.view(np.uint8)
    targets = _fitted(target, addresses.find(program, target, where), data.shape[-1])
    return Transfer(rect, data, targets, halves=elements.itemsize == 2)


def for_read(
    program: Program, target: Target, dtype: DTypeLike, count: int | None, where: Where
) -> tuple[Transfer, NDArray[Any]]:
    """It also gives the [h, w, count] array that the transfer will fill."""
    rect, element = addresses.extent(program, where), arrays.element_type(dtype)
    locations = addresses.find(program, target, where)
    if count is None:
        if not isinstance(target, str):
            raise InputError("an address has no size, so give a count")
        counts = {each.size // element.itemsize for each in locations}
        if len(counts) > 1:
            raise InputError(f"the size of {target} differs between PEs, so give a count")
        count = max(counts, default=0)
    length = arrays.check_count(count) * element.itemsize
    targets = _fitted(target, locations, length)
    data = np.zeros((rect.height, rect.width, length), np.uint8)
    return Transfer(rect, data, targets), data.view(element)


def reaches_code(program: Program, transfer: Transfer) -> bool:
    ends = [image.code_end for image in program.images]
    low = [(address, mask) for address, mask in transfer.targets if address < max(ends, default=0)]
    return any(address < program.per_pe(ends)[mask].max() for address, mask in low)


def _fitted(target: Target, locations: list[Location], length: int) -> list[tuple[int, Mask]]:
    for address, size, pes in locations:
        if length > size:
            name = target if isinstance(target, str) else f"the memory from {address:#06x}"
            raise InputError(
                f"{name} holds {size:,} bytes on {describe(pes)}, "
                f"and {length:,} are {length - size:,} too many"
            )
    return [(each.address, each.pes) for each in locations]
