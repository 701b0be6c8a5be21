"""What a host and a board's bridge say over a serial line. See docs/reference/bridge.md."""

import dataclasses
import json
import struct
import zlib
from typing import NamedTuple, Self

from waferlab.firmware.layout import Layout
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import COLOR_BITS

VERSION = 1
BAUD = 1_000_000
FRAME_WORDS = 128  # at most, with the checksum
COUNT_BITS = 48

# An edge is numbered as in `edge_links`.
REQUEST = Layout(sequence=8, edge=7, color=COLOR_BITS, hold=1, reset=1, identify=1)
REPLY = Layout(
    sequence=8, edge=7, color=COLOR_BITS, taken=8, asleep=1, busy=1, halted=1, restarted=1
)
# The counts follow it: the low word of each, and then their high halves.
REPLY_WORDS = 4
MOST_SENT = FRAME_WORDS - 2
MOST_EDGES = 1 << REQUEST.widths["edge"]

_IDENTITY = struct.Struct("<HHHxxII16s")


class Identity(NamedTuple):
    """`fingerprint` is of every field of the preset but its name, which may be cut short."""

    version: int
    width: int
    height: int
    clock_hz: int
    fingerprint: int
    name: str

    @classmethod
    def of(cls, arch: Arch, width: int, height: int, clock_hz: int = 0) -> Self:
        fields = {key: each for key, each in dataclasses.asdict(arch).items() if key != "name"}
        fingerprint = zlib.crc32(json.dumps(fields, sort_keys=True).encode())
        return cls(VERSION, width, height, clock_hz, fingerprint, arch.name)

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        *numbers, name = _IDENTITY.unpack(data[: _IDENTITY.size].ljust(_IDENTITY.size, b"\0"))
        return cls._make([*numbers, name.rstrip(b"\0").decode(errors="ignore")])

    def pack(self) -> bytes:
        return _IDENTITY.pack(*self[:-1], self.name.encode())
