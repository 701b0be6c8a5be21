"""Writes to the spare bytes that `cslc` leaves after each array, which are past its end."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from waferlab.cosim.wse.backend import MeshMonitor
from waferlab.firmware.grid import Indices, Mask, describe
from waferlab.firmware.image import Image
from waferlab.firmware.wse.labels import SPARE_BYTES, SPARE_NOTE
from waferlab.firmware.wse.naming import Names, ProgramNames
from waferlab.firmware.wse.program import Program

MOST_WARNINGS = 20


class Overruns:
    """Each line of a program is warned once of each array. Without `warn`, nothing is watched."""

    def __init__(
        self, program: Program, monitor: MeshMonitor | None, warn: Callable[[str], None] | None
    ) -> None:
        self._program, self._names = program, ProgramNames(program)
        has_spare = any(SPARE_NOTE in image.notes for image in program.images)
        self._monitor = monitor if has_spare and warn else None
        self._warn = warn
        self._told: set[tuple[str, str]] = set()

    async def watch(self) -> None:
        if not self._monitor:
            return
        images = self._program.images
        alike = {image.notes[SPARE_NOTE]: image for image in images if SPARE_NOTE in image.notes}
        numbers = {note: number for number, note in enumerate(alike, 1)}
        kinds = self._program.per_pe(
            numbers.get(each.notes.get(SPARE_NOTE, b""), 0) for each in images
        )
        for number, image in enumerate(alike.values(), 1):
            addresses = array_ends(image)[:, np.newaxis] + np.arange(SPARE_BYTES)
            await self._monitor.set_watchpoints(kinds == number, addresses.ravel())

    async def check(self) -> None:
        """Warn of those since the last call."""
        if self._monitor and self._warn and len(found := await self._monitor.watchpoint_hits()):
            for warning in self._warnings(found):
                self._warn(warning)

    def _warnings(self, found: NDArray[Any]) -> list[str]:
        images = self._program.image_index[found["y"], found["x"]].astype(np.int64)
        keys = images << 32 | found["address"].astype(np.int64) << 16 | found["pc"]
        distinct, kinds = np.unique(keys, return_inverse=True)
        masks: dict[tuple[str, str], Mask] = defaultdict(lambda: ~self._program.select(None))
        details: dict[tuple[str, str], str] = {}
        for number, key in enumerate(distinct.tolist()):
            names = self._names.of_image[key >> 32]
            name, detail = _array(names, key >> 16 & 0xFFFF)
            site = name, names.at(key & 0xFFFF)
            if site not in self._told and len(self._told | details.keys()) < MOST_WARNINGS:
                details.setdefault(site, detail)
                masks[site][found["y"][kinds == number], found["x"][kinds == number]] = True
        self._told |= masks.keys()
        return [
            f"{describe(mask)}: a write overruns {details[site]}{site[1]}"
            for site, mask in masks.items()
        ]


def array_ends(image: Image) -> Indices:
    return _unpacked(image.notes.get(SPARE_NOTE, b""))


@cache
def _unpacked(note: bytes) -> Indices:
    return np.frombuffer(note, "<u2", len(note) // 2).astype(np.intp)


def _array(names: Names, address: int) -> tuple[str, str]:
    """The name of the array that a spare byte follows, and how to tell of that byte."""
    ends = array_ends(names.image)
    found = names.variable(int(ends[ends <= address].max()) - 1)
    if not found:
        return "", "an array"
    name, symbol = found
    return (
        name,
        f"{name}, which holds {symbol.size:,} bytes: it writes byte {address - symbol.address:,}",
    )
