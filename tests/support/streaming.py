"""Running single steps of weight streaming on one mesh, with buffers put there by the back door."""

from contextlib import contextmanager

import numpy as np

from waferlab.cosim.wse.device import Device
from waferlab.firmware.graph.builder import Builder
from waferlab.firmware.graph.nodes import DType, Role
from waferlab.firmware.graph.reference import HALVES
from waferlab.firmware.grid import Rect
from waferlab.firmware.problems.shapes import round_up
from waferlab.firmware.wse.streaming import firmware
from waferlab.firmware.wse.streaming.commands import Column
from waferlab.firmware.wse.streaming.layout import HOLE, Layout
from waferlab.firmware.wse.streaming.plan import Buffer


def matrix(features, samples, positions, batched=True):
    """The layout of a tensor of shape [features, samples, positions]. None leaves a side out."""
    tokens = samples and np.arange(samples * positions).reshape(samples, positions)
    rows = features and np.arange(features) * (tokens.size if samples else 1)
    return Layout(rows, tokens, batched and bool(samples))


class Bench:
    """It plays one wafer of a target."""

    def __init__(self, target, device, wafer):
        self.target, self.device, self.wafer = target, device, wafer
        self.free = firmware.first_free(target.arch)

    def buffer(self, node, layout):
        """Room for a node, full of NaN."""
        made = Buffer(node, layout, self.free)
        lines, pitch = self.target.block(layout)
        self.free += round_up(lines * pitch * made.element_bytes, 32)
        return self.put(made, np.full(node.shape, np.nan))

    def matrix(self, features, samples, positions, dtype=DType.F32, batched=True):
        shape = features or 1, samples or 1, positions if samples else 1
        node = Builder().input("matrix", shape, Role.DATA, dtype)
        return self.buffer(node, matrix(features, samples, positions, batched))

    def put(self, buffer, values):
        """Holes get NaN, so that a step that counts one is found out."""
        places = self._places(buffer)
        held = np.where(places == HOLE, np.nan, np.ravel(values)[places]).astype(_storage(buffer))
        self.device.write(buffer.address, held.view(f"u{held.itemsize}"), timed=False)
        return buffer

    def held(self, buffer, expected):
        """What the PEs hold and what they should, side by side, for every copy of an element."""
        places, storage = self._places(buffer), _storage(buffer)
        bits = self.device.read(
            buffer.address, f"u{storage.itemsize}", places.shape[2], timed=False
        )
        found = bits.view(storage).astype(np.float32)
        return found[places != HOLE], np.ravel(expected)[places[places != HOLE]]

    def obey(self, words, replies=(), half=DType.F16):
        """Send each column its words. Gives the cycles, and so many words from each column."""
        first, last = Column(self.target.arch), Column(self.target.arch)
        first.command("float_mode", half is DType.BF16)
        last.command("finish")
        self.device.launch("main", wait=False)
        for x, own in enumerate(words):
            whole = np.concatenate([first.words(), own, last.words()])
            self.device.send(firmware.STREAM_COLOR, whole, Rect(x, 0))
        cycles = self.device.wait()
        return cycles, [
            self.device.receive(firmware.REPLY_COLOR, np.uint32, count, Rect(x, 0)).ravel()
            for x, count in enumerate(replies)
        ]

    def run(self, step, encoded, *streamed, half=DType.F16):
        """Gives the cycles, and this wafer's part of the step's `sent`, with NaN elsewhere."""
        traffic = encoded(streamed)[self.wafer]
        cycles, replies = self.obey(traffic.words, [*map(len, traffic.places)], half)
        if not traffic.places:
            return cycles, None
        sent = np.full(step.sent.size + 1, np.nan, np.float32)
        sent[np.concatenate(traffic.places)] = np.concatenate(replies).view(np.float32)
        return cycles, sent[:-1].reshape(step.sent.shape)

    def _places(self, buffer):
        places = self.target.elements(buffer.layout)[self.wafer]
        return places.reshape(*places.shape[:2], -1)


@contextmanager
def bench(target, wafer=0, **options):
    program = firmware.program(target.arch, target.width, target.height)
    with Device(program, **{"max_cycles": None, "threads": 1} | options) as device:
        yield Bench(target, device, wafer)


def _storage(buffer):
    return np.dtype(HALVES.get(buffer.node.dtype, np.float32))
