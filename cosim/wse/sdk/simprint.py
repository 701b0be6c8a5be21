"""Draining the PEs' <simprint> buffers into sim.log."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from waferlab.cosim.run.mpi import world
from waferlab.cosim.wse.device import Device
from waferlab.cosim.wse.host import addresses
from waferlab.cosim.wse.host.waits import Watched
from waferlab.cosim.wse.sdk.records import Record, Tag, decode

# As library/simprint.csl has them: each import's ring is a global of this name, and its first two
# halfwords count what the PE has written and what the host has taken.
RING = ".simprint_ring"
WRITTEN, TAKEN, HEAD = 0, 1, 2

Line = tuple[int, int, int, bytes]  # the cycle, y, x and the text


@dataclass
class _Printer:
    """What one ring has given that is not yet a whole line."""

    halfwords: list[int] = field(default_factory=list)
    values: list[Record] = field(default_factory=list)  # for the next format
    text: bytes = b""
    cycle: int = 0

    def take(self, halfwords: list[int]) -> list[tuple[int, bytes]]:
        self.halfwords += halfwords
        records, used = decode(self.halfwords)
        del self.halfwords[:used]
        lines = []
        for record in records:
            if record.tag is Tag.TIMESTAMP:
                self.cycle = record.value
            elif record.tag is Tag.STRING:
                self.text += record.value.partition(b"\0")[0]
            elif record.tag is Tag.FORMAT:
                self.text += re.sub(rb"\{\{|\{(.)\}", self._fill, record.value)
            else:
                self.values.append(record)
            *whole, self.text = self.text.split(b"\n")
            lines += [(self.cycle, each) for each in whole]
        return lines

    def _fill(self, specifier: re.Match[bytes]) -> bytes:
        if not (specifier[1] and self.values):
            return b"{"
        tag, value = self.values.pop(0)
        bits = 32 if tag in (Tag.U32, Tag.I32) else 16
        if specifier[1] in b"df":
            return str(value).encode()
        layout = f"0{bits // 4}X" if specifier[1] == b"X" else f"0{bits}b"
        return format(int(value) % (1 << bits), layout).encode()


class Log:
    """Empties `path`, and then adds to it at each `drain`."""

    def __init__(self, device: Device, path: Path) -> None:
        self._device, self._path = device, path.absolute()
        names = {name for image in device.program.images for name in image.symbols}
        self.rings = sorted(name for name in names if name.endswith(RING))
        self._printers: dict[tuple[str, int, int], _Printer] = defaultdict(_Printer)
        self._write(b"", "wb")

    def drain(self) -> Watched | None:
        lines: list[Line] = []
        with self._device.reruns.aside():
            drained = [self._drain(ring, lines) for ring in self.rings]
        if lines:
            lines.sort(key=lambda line: line[:3])
            self._write(b"".join(b"@%d %s\n" % (line[0], line[3]) for line in lines), "ab")
        return None if any(drained) else Watched.NOTHING_TO_DO

    def _drain(self, ring: str, lines: list[Line]) -> bool:
        """Says whether the ring held anything."""
        device = self._device
        # The counts come first, so that all that they cover is in place when the rest is read.
        counts = device.read(ring, np.uint16, HEAD, wait=False, timed=False)
        written, taken = counts[..., WRITTEN], counts[..., TAKEN]
        if not (unread := written - taken).any():
            return False
        cells = device.read(ring, np.uint16, where=unread > 0, wait=False, timed=False)[..., HEAD:]
        for y, x in np.argwhere(unread).tolist():
            positions = int(taken[y, x]) + np.arange(unread[y, x])
            halfwords = cells[y, x].take(positions, mode="wrap").tolist()
            lines += [(at, y, x, text) for at, text in self._printers[ring, x, y].take(halfwords)]
        for address, _, mask in addresses.find(device.program, ring, unread > 0):
            device.write(address + 2 * TAKEN, written[..., None], mask, wait=False, timed=False)
        return True

    def _write(self, data: bytes, mode: str) -> None:
        if world.first:
            with self._path.open(mode) as file:
                file.write(data)
