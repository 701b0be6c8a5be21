"""Where an export's data lies. The PEs must be asked, since a `var` may point anywhere."""

import math

import numpy as np
from numpy.typing import NDArray

from waferlab.cosim.run.messages import site, warn
from waferlab.cosim.wse.device import Device
from waferlab.cosim.wse.diagnose.overruns import array_ends
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import Where, describe
from waferlab.firmware.image import Image
from waferlab.firmware.wse.labels import EXPORT, SPARE_BYTES
from waferlab.firmware.wse.naming import Names


class Pointers:
    def __init__(self, device: Device) -> None:
        self._device = device
        self._overrun: set[str] = set()

    def follow(self, name: str, where: Where, length: int) -> NDArray[np.uint16]:
        """The [h, w] addresses of an export's data, which a copy of `length` bytes should fit."""
        program = self._device.program
        mask = program.select(where)
        found = self._device.read(EXPORT + name, np.uint16, 1, where, wait=False, timed=False)
        found = found[..., 0]
        addresses = np.zeros(mask.shape, np.int64)
        addresses[mask] = found.ravel() if found.size == mask.sum() else found[mask]
        keys = program.image_index.astype(np.int64) << 16 | addresses
        for key in np.unique(keys[mask]).tolist():
            image, address = program.images[key >> 16], key & 0xFFFF
            if address < image.code_end:
                raise InputError(
                    f"{name} points to no data on {describe(mask & (keys == key))}: "
                    f"it is {address:#06x}, which is in the code"
                )
            array, room = _array_at(image, address)
            if room < length and name not in self._overrun:
                self._overrun.add(name)
                within = "" if array in ("", name) else f" (in {array})"
                warn(
                    f"a copy of {length:,} bytes overruns {name}{within}, which holds "
                    f"{max(room, 0):,} on {describe(mask & (keys == key))}{site()}"
                )
        return found


def _array_at(image: Image, address: int) -> tuple[str, float]:
    """The variable at an address, and how many of its bytes lie from there on."""
    ends = array_ends(image).tolist()
    inside = next((end - 1 for end in ends if 0 <= address - end < SPARE_BYTES), address)
    if not (found := Names(image).variable(inside)):
        return "", math.inf
    return found[0], found[1].address + found[1].size - address
