# amaranth: UnusedElaboratable=no
"""A `Simulator` that forwards each call to a `ChipBench` in the simulator's process."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import cast

from waferlab.cosim.rtl.remote import Remote
from waferlab.cosim.run.options import RunOptions
from waferlab.cosim.tensix.backend import Memory, Progress, Traces
from waferlab.cosim.tensix.backends.rtl import Pulses
from waferlab.firmware.grid import PE
from waferlab.firmware.tensix.floorplan import Floorplan, Place
from waferlab.hdl.tensix.chip import Chip
from waferlab.hdl.tensix.worker import Worker

_SERVER = f"{__package__}.bench"


def open_cocotb(
    floorplan: Floorplan, options: RunOptions, *, trace: bool, dump: Path | None
) -> AbstractContextManager["RemoteChip"]:
    """Build what the cache lacks. The simulator's waves go to the `dump` as the context ends."""
    chip = Chip(floorplan, tile=options.tile or Worker)
    return RemoteChip.opened(chip, _SERVER, (floorplan, trace), waves=dump)


class RemoteChip(Remote):
    def poke(self, memories: Sequence[Memory], address: int, data: bytes) -> None:
        self._call("poke", [*memories], address, bytes(data))

    def peek(self, memory: Memory, address: int, size: int) -> bytes:
        return cast(bytes, self._call("peek", memory, address, size))

    def advance(self, cycles: int, pulses: Pulses) -> tuple[Progress, list[Traces]]:
        return cast(tuple[Progress, list[Traces]], self._call("advance", cycles, pulses))

    def ask(self, pe: PE, words: Sequence[int]) -> list[int]:
        return cast(list[int], self._call("ask", pe, [*map(int, words)]))

    def link_flits(self) -> dict[tuple[Place, int, int], int]:
        return cast(dict[tuple[Place, int, int], int], self._call("link_flits"))
