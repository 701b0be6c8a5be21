# amaranth: UnusedElaboratable=no
"""The compute engine alone, with an L1 that stalls at random."""

import functools
import random
from collections import defaultdict, deque
from dataclasses import replace

import numpy as np

from tests.support.compiled import Compiled
from tests.support.marks import slow
from waferlab.firmware.tensix.arch import SMALL, WORMHOLE
from waferlab.firmware.tensix.commands import ISSUED, LAYOUTS, Format, Op, Src
from waferlab.firmware.tensix.cores import COMPUTE_CORES, WORD_BYTES
from waferlab.firmware.tensix.trace import QUEUE, compute_layout
from waferlab.hdl.tensix.compute.engine import Compute
from waferlab.hdl.tensix.ports import HEAD

# The last two have the longest pipeline, and the vector unit against the other matrix unit.
ARCHES = {
    "small": SMALL,
    "wormhole": WORMHOLE,
    "lopsided": replace(SMALL, vector_lanes=32, matrix_latency=8, unpack_words=8, sum_erratum=1),
    "deep": replace(WORMHOLE, vector_lanes=16, matrix_latency=8, unpack_words=4),
}
EVERY_ARCH = ["small", *map(slow, list(ARCHES)[1:])]
QUEUES = "unpack", "math", "pack"
BOTH = Src.A | Src.B
ROOM = 4096  # for a tile of any format
_QUEUE_OF = {op: at for at, core in enumerate(COMPUTE_CORES) for op in ISSUED[core]}
_QUEUE_OF |= {Op.POP: 0, Op.PUSH: 2}


def command(op, **fields):
    return LAYOUTS[op].pack(op=op, **fields)


def bits(values):
    return np.asarray(values, np.float32).view(np.uint32)


def tiled(tile):
    """As 64 face rows."""
    return np.asarray(tile).reshape(2, 16, 2, 16).swapaxes(1, 2).reshape(64, 16)


def untiled(rows):
    return np.asarray(rows).reshape(2, 2, 16, 16).swapaxes(1, 2).reshape(32, 32)


def upper(words):
    return (words >> 16).astype(np.uint16)


@functools.cache
def _compiled(name):
    engine = Compute(ARCHES[name])
    return engine, Compiled(engine)


class Bench:
    """`add` commands, and then `run` them. `log` has the cycles in which things happened."""

    def __init__(self, name="small", *, stalls=0.0, seed=0):
        self.arch = ARCHES[name]
        self.engine, self.pins = _compiled(name)
        self.pins.reset()
        self.l1 = np.zeros(self.arch.l1_bytes, np.uint8)
        self.rng = np.random.default_rng(seed)
        self.log, self.cycle, self.multiply_adds = defaultdict(list), 0, 0
        self._waiting = [deque() for _ in QUEUES]
        self._stalls, self._dice, self._free = stalls, random.Random(seed), 0
        self._trace = compute_layout(self.arch)

    def add(self, op, **fields):
        self._waiting[_QUEUE_OF[op]].append(command(op, **fields))

    def store(self, array):
        address, data = self.allocate(array.nbytes), np.frombuffer(array.tobytes(), np.uint8)
        self.l1[address : address + len(data)] = data
        return address

    def allocate(self, size=ROOM):
        self._free += size + WORD_BYTES  # so that accesses are not all aligned alike
        return self._free - size

    def unpack(self, src, words, format=Format.FP32):
        """`words` are the bits of a tile of f32."""
        rows = tiled(upper(words) if format == Format.BF16 else words)
        self.add(Op.UNPACK, src=src, format=format, address=self.store(rows))

    def load(self, words, **place):
        """Puts a tile in Dst exactly."""
        self.unpack(Src.A, words, Format.HIGH)
        self.unpack(Src.B, words, Format.LOW)
        self.add(Op.COPY, src=BOTH, **place)

    def results(self, *tiles, **mode):
        """Commits and releases the half, and gives the bits of those tiles."""
        addresses = [self.allocate() for _ in tiles]
        self.add(Op.COMMIT, **mode)
        for tile, address in zip(tiles, addresses, strict=True):
            self.add(Op.PACK, tile=tile, format=Format.FP32, address=address, **mode)
        self.add(Op.RELEASE, **mode)
        assert self.run()
        self._free = 0
        return [untiled(self.l1[at : at + ROOM].view(np.uint32)).copy() for at in addresses]

    def run(self):
        """Until the engine sleeps. Gives whether it has drained."""
        while not self.tick():
            pass
        drained = all(self.pins[port.drained] for port in self.engine.queues)
        return drained and not any(self._waiting)

    def blocked(self):
        return [HEAD.from_bits(self.pins[port.head]).blocked for port in self.engine.queues]

    def refusal(self, queue, word, *, trusted=False):
        """Offers one command. Gives the cause and the detail, if it is refused."""
        pins, port = self.pins, self.engine.queues[QUEUES.index(queue)]
        pins[port.valid], pins[port.command], pins[port.trusted] = 1, word, trusted
        assert pins[port.ready]
        refusal = port.refusal.shape().from_bits(pins[port.refusal])
        pins.tick()
        pins[port.valid] = 0
        return (refusal.cause, refusal.detail) if refusal.cause else None

    def tick(self):
        """Gives whether it slept, although nothing held it back."""
        pins, engine = self.pins, self.engine
        memory = {name: getattr(engine, name) for name in ("unpacker_a", "unpacker_b", "packer")}
        pages = {"pop": engine.pop, "push": engine.push}
        ready = {name: self._dice.random() >= self._stalls for name in memory | pages}
        for name, port in (memory | pages).items():
            pins[port.ready] = ready[name]
        for port, waiting in zip(engine.queues, self._waiting, strict=True):
            pins[port.valid] = bool(waiting)
            if waiting:
                pins[port.command] = waiting[0]
                pins[port.trusted] = waiting[0] % 32 in (Op.POP, Op.PUSH)

        for port, waiting in zip(engine.queues, self._waiting, strict=True):
            if waiting and pins[port.ready]:
                assert not pins[port.refusal]
                waiting.popleft()
        read = {
            name: self._access(name, port)
            for name, port in memory.items()
            if ready[name] and pins[port.valid]
        }
        for name, port in pages.items():
            if ready[name] and pins[port.valid]:
                self.log[name].append((pins[port.buffer], pins[port.pages]))
        self._follow_trace()
        self.multiply_adds += pins[engine.multiply_adds]
        asleep, before = pins[engine.asleep], pins.state()
        pins.tick()
        assert not asleep or np.array_equal(pins.state(), before)
        for name, port in memory.items():
            pins[port.read_data] = read.get(name, self._dice.getrandbits(512))
        self.cycle += 1
        return asleep and ready["pop"] and ready["push"]

    def _access(self, name, port):
        pins = self.pins
        self.log[name].append(self.cycle)
        first, size = pins[port.word] * WORD_BYTES, pins[port.count] * WORD_BYTES
        if name == "packer" and (mask := pins[port.write]):
            assert mask == (1 << size) - 1
            data = pins[port.write_data].to_bytes(64, "little")
            self.l1[first : first + size] = np.frombuffer(data, np.uint8, size)
        return int.from_bytes(self.l1[first : first + size].tobytes(), "little")

    def _follow_trace(self):
        trace = self._trace.unpack(self.pins[self.engine.trace])
        for name in QUEUES:
            taken = QUEUE.fields["taken"].unpack(QUEUE.unpack(getattr(trace, name)).taken)
            if taken.valid:
                self.log[Op(taken.command % 32)].append(self.cycle)
        if trace.finished:
            self.log["finished"].append(self.cycle)
