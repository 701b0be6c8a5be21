"""The bench's side of the links at a mesh's edges."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from waferlab.cosim.rtl.signals import Pin
from waferlab.cosim.wse.backend import Edge, Words
from waferlab.cosim.wse.bench.sender import LinkSender
from waferlab.firmware.errors import InputError
from waferlab.firmware.wse.fabric import WAVELET
from waferlab.hdl.wse.mesh import MeshManifest


def set_bits(mask: int) -> Iterator[int]:
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


class _InputPins:
    def __init__(self, dut: Any, manifest: MeshManifest, edge: Edge) -> None:
        self._valid, self._wavelet, self._pending, self._room1, self._room2 = (
            Pin(dut, manifest.link(*edge, "in", member))
            for member in ("valid", "wavelet", "pending", "room1", "room2")
        )
        self._wavelet.drive(0)
        self.drive(None, 0)

    def drive(self, wavelet: int | None, pending: int) -> None:
        self._valid.drive(int(wavelet is not None))
        self._pending.drive(pending)
        if wavelet is not None:
            self._wavelet.drive(wavelet)

    def room(self) -> tuple[int, int]:
        return self._room1.read(), self._room2.read()


class EdgeInputs:
    """A sender exists only while it has wavelets, so an idle edge costs nothing.

    A new sender has seen no room yet, so its first wavelet enters in its second cycle at best.
    """

    def __init__(self, dut: Any, manifest: MeshManifest, colors: int) -> None:
        self._colors = colors
        self._pins = {
            Edge(*edge): _InputPins(dut, manifest, Edge(*edge)) for edge in manifest.edges
        }
        self._senders: dict[Edge, LinkSender] = {}

    @property
    def unsent(self) -> int:
        return sum(sender.unsent for sender in self._senders.values())

    def waiting(self, edge: Edge, color: int) -> int:
        return self._senders[edge].waiting(color) if edge in self._senders else 0

    def queue(self, edge: Edge, color: int, words: Words) -> None:
        if edge not in self._pins:
            raise InputError(f"PE ({edge.x}, {edge.y}) has no edge to the {edge.side.name.lower()}")
        sender = self._senders.get(edge) or LinkSender(self._colors)
        sender.queue(color, np.asarray(words).tolist())
        self._senders[edge] = sender

    def drive(self) -> None:
        for edge, sender in list(self._senders.items()):
            self._pins[edge].drive(sender.wavelet, sender.pending)
            if not sender.unsent:
                del self._senders[edge]

    def clock(self) -> None:
        for edge, sender in self._senders.items():
            sender.clock(*self._pins[edge].room())

    def settled(self) -> bool:
        return all(
            sender.settled(*self._pins[edge].room()) for edge, sender in self._senders.items()
        )


class EdgeOutputs:
    """Receivers that have room, unless they apply backpressure."""

    def __init__(self, dut: Any, manifest: MeshManifest, colors: int) -> None:
        self._leaving = Pin(dut, "leaving")
        self._wavelets = [
            (Edge(*edge), Pin(dut, manifest.link(*edge, "out", "wavelet")))
            for edge in manifest.edges
        ]
        self._payloads: dict[tuple[Edge, int], list[int]] = defaultdict(list)
        self._room_pins = {
            Edge(*edge): [Pin(dut, manifest.link(*edge, "out", pin)) for pin in ("room1", "room2")]
            for edge in manifest.edges
        }
        self._rooms = dict.fromkeys(self._room_pins, (1 << colors) - 1)  # a bit for each color
        for edge in self._rooms:
            self._show_room(edge)

    def set_backpressure(self, edge: Edge, color: int, on: bool) -> None:
        self._rooms[edge] = self._rooms[edge] & ~(1 << color) | (not on) << color
        self._show_room(edge)

    def _show_room(self, edge: Edge) -> None:
        for pin in self._room_pins[edge]:
            pin.drive(self._rooms[edge])

    def clock(self) -> int:
        """Accept this cycle's wavelets, and return how many there are."""
        leaving = self._leaving.read()
        for index in set_bits(leaving):
            edge, pin = self._wavelets[index]
            wavelet = WAVELET.unpack(pin.read())
            self._payloads[edge, wavelet.color].append(wavelet.payload)
        return leaving.bit_count()

    def take(self) -> dict[tuple[Edge, int], Words]:
        taken = {key: np.array(words, np.uint32) for key, words in self._payloads.items()}
        self._payloads.clear()
        return taken
