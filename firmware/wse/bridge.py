"""What a host and a board's bridge say over a serial line. See docs/reference/bridge.md."""

import dataclasses
import enum
import json
import struct
import zlib
from typing import NamedTuple, Self

from waferlab.firmware.layout import Layout
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import COLOR_BITS

VERSION = 2
BAUD = 1_000_000
FRAME_WORDS = 128  # at most, with the checksum
COUNT_BITS = 48


class Order(enum.IntEnum):
    """To the logic analyser, which then takes the request's words in place of a link."""

    NONE = 0
    ARM = 1
    STOP = 2
    READ = 3


# An edge is numbered as in `edge_links`.
REQUEST = Layout(sequence=8, edge=7, color=COLOR_BITS, hold=1, reset=1, identify=1, order=2)
REPLY = Layout(
    sequence=8, edge=7, color=COLOR_BITS, taken=8, asleep=1, busy=1, halted=1, restarted=1
)
# The counts follow it: the low word of each, and then their high halves.
REPLY_WORDS = 4
MOST_SENT = FRAME_WORDS - 2
MOST_RECEIVED = FRAME_WORDS - REPLY_WORDS - 1
MOST_EDGES = 1 << REQUEST.widths["edge"]

_IDENTITY = struct.Struct("<HHH?xII16s")


class Identity(NamedTuple):
    """`fingerprint` is of every field of the preset but its name, which may be cut short."""

    version: int
    width: int
    height: int
    has_analyser: bool
    clock_hz: int
    fingerprint: int
    name: str

    @classmethod
    def of(
        cls, arch: Arch, width: int, height: int, clock_hz: int = 0, analyser: bool = False
    ) -> Self:
        fields = {key: each for key, each in dataclasses.asdict(arch).items() if key != "name"}
        fingerprint = zlib.crc32(json.dumps(fields, sort_keys=True).encode())
        return cls(VERSION, width, height, analyser, clock_hz, fingerprint, arch.name)

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        *numbers, name = _IDENTITY.unpack(data[: _IDENTITY.size].ljust(_IDENTITY.size, b"\0"))
        return cls._make([*numbers, name.rstrip(b"\0").decode(errors="ignore")])

    def pack(self) -> bytes:
        return _IDENTITY.pack(*self[:-1], self.name.encode())
