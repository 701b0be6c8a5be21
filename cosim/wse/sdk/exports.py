"""What a layout exports: the names and IDs, where the data lies, and a launch's arguments."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from waferlab.cosim.run.messages import site, warn
from waferlab.cosim.wse.device import Device
from waferlab.cosim.wse.diagnose.overruns import array_ends
from waferlab.cosim.wse.host.addresses import having
from waferlab.firmware.csl import numbers, types
from waferlab.firmware.csl.compiled import ExportedName
from waferlab.firmware.diagnostics import suggestion
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import Mask, Where, describe
from waferlab.firmware.image import Image
from waferlab.firmware.wse.labels import EXPORT, SPARE_BYTES
from waferlab.firmware.wse.naming import Names
from waferlab.firmware.wse.program import Program


class Exports:
    """An export's ID is its place among the layout's `@export_name`s."""

    def __init__(self, program: Program, exports: Sequence[ExportedName]) -> None:
        self._program, self._exports = program, exports
        self.ids = {each.name: number for number, each in enumerate(exports)}
        self._overrun: set[str] = set()

    def lacks(self, name: str) -> str:
        return f"the layout exports nothing named {name}{suggestion(name, self.ids)}"

    def find(self, key: object, *, function: bool) -> ExportedName:
        """By name or by ID."""
        if isinstance(key, str):
            if key not in self.ids:
                raise InputError(self.lacks(key))
            key = self.ids[key]
        if not (isinstance(key, int | np.integer) and 0 <= key < len(self._exports)):
            raise InputError(f"{key!r} is not the ID of an export: get one with get_id")
        export = self._exports[int(key)]
        if function != (export.parameters is not None):
            wanted = "a function" if function else "data"
            raise InputError(f"{export.name} is not {wanted}: it is exported as {export.type}")
        return export

    def holders(self, export: ExportedName, where: Where = None) -> Mask:
        """The PEs that export it, which must include all of `where`."""
        present = having(self._program, EXPORT + export.name)
        if where is None and not present.any():
            raise InputError(f"no PE has an @export_symbol for {export.name}")
        if where is not None and (absent := self._program.select(where) & ~present).any():
            raise InputError(f"there is no @export_symbol for {export.name} on {describe(absent)}")
        return present

    def write(
        self, device: Device, export: ExportedName, elements: NDArray[Any], where: Where
    ) -> None:
        addresses = self._addresses(device, export, where, elements[0, 0].nbytes)
        device.write(addresses, elements, where, wait=False)

    def read(
        self, device: Device, export: ExportedName, dtype: DTypeLike, count: int, where: Where
    ) -> NDArray[Any]:
        addresses = self._addresses(device, export, where, count * np.dtype(dtype).itemsize)
        return device.read(addresses, dtype, count, where, wait=False, warn=True)

    def _addresses(
        self, device: Device, export: ExportedName, where: Where, length: int
    ) -> NDArray[np.uint16]:
        """Where `length` bytes of its data lie now, as [h, w], since a `var` may point anywhere."""
        program, mask = self._program, self._program.select(where)
        found = device.read(EXPORT + export.name, np.uint16, 1, where, wait=False, timed=False)[
            ..., 0
        ]
        addresses = np.zeros(mask.shape, np.int64)
        addresses[mask] = found.ravel() if found.size == mask.sum() else found[mask]
        keys = program.image_index.astype(np.int64) << 16 | addresses
        for key in np.unique(keys[mask]).tolist():
            image, address = program.images[key >> 16], key & 0xFFFF
            if address < image.code_end:
                raise InputError(
                    f"{export.name} points to no data on {describe(mask & (keys == key))}: "
                    f"it is {address:#06x}, which is in the code"
                )
            name, room = _array_at(image, address)
            if room < length and export.name not in self._overrun:
                self._overrun.add(export.name)
                within = "" if name in ("", export.name) else f" (in {name})"
                warn(
                    f"a copy of {length:,} bytes overruns {export.name}{within}, which holds "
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


def checked_arguments(export: ExportedName, values: Sequence[object]) -> list[int]:
    """A word for each argument, which must suit its parameter's type."""
    parameters = _parameters(export, values)
    words = [_word(value, type_) for value, (_, type_) in zip(values, parameters, strict=True)]
    for number, (word, (name, type_)) in enumerate(zip(words, parameters, strict=True)):
        if word is None:
            raise InputError(
                f"{export.name}'s {name or f'argument {number + 1}'} is of type {type_}, "
                f"so it cannot be {values[number]!r}"
            )
    return [word for word in words if word is not None]


def raw_arguments(export: ExportedName, values: Any) -> list[int]:
    """Arguments that are already words. Of a float, that is its bits."""
    _parameters(export, values := list(values))
    words = [
        _word(each, "f16" if type(each) is np.float16 else "f32")
        if isinstance(each, float | np.floating)
        else _word(each, "u32")
        for each in values
    ]
    if None in words:
        raise InputError(f"{values[words.index(None)]!r} does not fit a 32-bit word")
    return [word for word in words if word is not None]


def _parameters(export: ExportedName, values: Sequence[object]) -> tuple[tuple[str, str], ...]:
    parameters = export.parameters or ()
    if len(values) != len(parameters):
        raise InputError(
            f"{export.name} is exported as {export.type}, so the number of its arguments is "
            f"{len(parameters)}, not {len(values)}"
        )
    return parameters


def _word(value: object, type_: str) -> int | None:
    """None if the value does not fit. An integer may be given by its bits, whatever its sign."""
    if isinstance(value, np.ndarray | np.generic) and value.size == 1:
        value = value.item()
    if not isinstance(value, int | float):
        return None
    if isinstance(format_ := types.NAMED.get(type_), types.Float):
        bits = numbers.to_bits(format_, value)
        overflows = (
            abs(value) != math.inf and bits & ~format_.format.sign == format_.format.infinity
        )
        return None if overflows else bits
    if type_ == "bool":
        return int(value) if value in (0, 1) else None
    width = int(match[1]) if (match := re.fullmatch(r"[iu](\d+)", type_)) else 32
    fits = isinstance(value, int) and -(1 << width - 1) <= value < 1 << width
    return int(value) % (1 << width) if fits else None
