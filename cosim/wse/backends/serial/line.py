"""Requests to a board's bridge, each repeated until a sound reply comes."""

import errno
import os
import time
from typing import Any, NamedTuple

import numpy as np
import serial

from waferlab.cosim.wse.backend import Words
from waferlab.firmware import slip
from waferlab.firmware.errors import InputError, RunError
from waferlab.firmware.wse.bridge import BAUD, REPLY, REPLY_WORDS, REQUEST, VERSION, Identity

FIRST_WAIT, PATIENCE = 0.1, 10.0  # seconds: before the first repeat, and before giving up
_NOTHING = np.zeros(0, np.uint32)


class Reply(NamedTuple):
    header: Any  # as REPLY
    cycles: int
    busy_cycles: int
    words: Words


class Line:
    """`repeats` counts the requests that had to be sent again."""

    def __init__(self, port: str) -> None:
        try:
            self._port = serial.Serial(
                port, BAUD, timeout=0.02, write_timeout=PATIENCE, exclusive=True
            )
        except (OSError, ValueError) as error:
            raise InputError(f"cannot open {port}: {_reason(error)}") from None
        self._unread = b""
        self._sequence = self.repeats = 0
        self._wait = FIRST_WAIT

    def close(self) -> None:
        self._port.close()

    def identify(self) -> tuple[Identity, Reply]:
        """It does not disturb the mesh."""
        reply = self.ask(identify=1)
        identity = Identity.unpack(reply.words.tobytes())
        if identity.version != VERSION:
            raise InputError(
                f"the board speaks version {identity.version} of the bridge's protocol, "
                f"and we speak {VERSION}: build its bitstream again with `waferlab fpga`"
            )
        return identity, reply

    def ask(self, words: Words = _NOTHING, **fields: int) -> Reply:
        self._sequence = (self._sequence + 1) % (1 << REQUEST.widths["sequence"])
        header = np.uint32(REQUEST.pack(sequence=self._sequence, **fields))
        request = slip.framed(np.r_[header, words].astype("<u4").tobytes())
        start, wait = time.monotonic(), self._wait
        try:
            while True:
                self._port.write(request)
                sent = time.monotonic()
                if reply := self._reply(wait):
                    # A slow line is not asked twice for everything.
                    self._wait = max(0.9 * self._wait, FIRST_WAIT, 2 * (time.monotonic() - sent))
                    return reply
                if time.monotonic() > start + PATIENCE:
                    raise RunError(
                        f"no sound reply from {self._port.port} in {PATIENCE:g} s: "
                        "is it a board with waferlab's bitstream?"
                    )
                self.repeats, wait = self.repeats + 1, 1.5 * wait
        except OSError as error:
            raise RunError(f"{self._port.port} has failed: {error}") from None

    def _reply(self, wait: float) -> Reply | None:
        """The one to the latest request, unless the line falls quiet first."""
        latest = start = time.monotonic()
        while (now := time.monotonic()) < min(latest + wait, start + PATIENCE):
            data = self._port.read(self._port.in_waiting or 1)
            latest = now if data else latest
            *frames, self._unread = (self._unread + data).split(bytes([slip.END]))
            for frame in filter(None, map(slip.unframed, frames)):
                if len(frame) % 4 == 0 and len(frame) >= 4 * REPLY_WORDS:
                    reply = _decoded(np.frombuffer(frame, "<u4"))
                    if reply.header.sequence == self._sequence:
                        return reply
        return None


def _reason(error: Exception) -> str:
    number = getattr(error, "errno", None)
    if number == errno.EWOULDBLOCK:
        return "another program has it"
    return os.strerror(number) if number else "it is no serial port"


def _decoded(words: Words) -> Reply:
    header, cycles, busy_cycles, highs = words[:REPLY_WORDS].tolist()
    cycles, busy_cycles = cycles | (highs & 0xFFFF) << 32, busy_cycles | highs >> 16 << 32
    return Reply(REPLY.unpack(header), cycles, busy_cycles, words[REPLY_WORDS:])
