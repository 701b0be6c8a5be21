# amaranth: UnusedElaboratable=no
"""A `Simulator` that forwards each call to a `ChipBench` in the simulator's process."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import cast

from waferlab.cosim.rtl.engine.hosted import Stretch
from waferlab.cosim.rtl.remote import Remote
from waferlab.cosim.run.options import RunOptions
from waferlab.firmware.sunway.floorplan import Floorplan
from waferlab.hdl.sunway.chip import Chip
from waferlab.hdl.sunway.cpe import Cpe
from waferlab.hdl.sunway.parts import Part

_SERVER = f"{__package__}.bench"


def open_cocotb(
    floorplan: Floorplan, options: RunOptions, *, trace: bool, dump: Path | None
) -> AbstractContextManager["RemoteChip"]:
    """Build what the cache lacks. The waves go to the `dump` as the context ends."""
    chip = Chip(floorplan, tile=options.tile or Cpe)
    return RemoteChip.opened(chip, _SERVER, (floorplan, trace), waves=dump)


class RemoteChip(Remote):
    def poke(self, parts: Sequence[Part], memory: int, address: int, data: bytes) -> None:
        self._call("poke", [*parts], memory, address, bytes(data))

    def peek(self, part: Part, memory: int, address: int, size: int) -> bytes:
        return cast(bytes, self._call("peek", part, memory, address, size))

    def advance(self, cycles: int, pulses: Mapping[tuple[Part, str], int]) -> Stretch:
        return cast(Stretch, self._call("advance", cycles, pulses))

    def skip(self, cycles: int) -> None:
        self._call("skip", cycles)

    def ask(self, part: Part, words: Sequence[int]) -> list[int]:
        return cast(list[int], self._call("ask", part, [*words]))
