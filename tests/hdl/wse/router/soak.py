"""Random routes, idling sources and stalling sinks."""

import random

import cocotb

from tests.hdl.wse.router.chain import Bench, is_open
from waferlab.firmware.wse.fabric import CONTROL_PAYLOAD, EAST, WEST, Direction

FIRST_COMMAND = CONTROL_PAYLOAD.mask("op0") | CONTROL_PAYLOAD.mask("hide0")


class Soak:
    """Each color flows one way along the chain, merging and forking at random."""

    def __init__(self, bench, seed, count):
        self.bench, self.random = bench, random.Random(seed)
        self.ports = list(bench.source)
        self.routes = {}
        self.loads = []  # (source, color, [(payload, control)])
        self.expected = {}  # (sink, color, source) -> [(payload, control)]
        colors = bench.arch.colors
        self.colors = sorted({0, colors - 1, *self.random.sample(range(colors), min(colors, 6))})
        for color in self.colors:
            self._plan(color, count)

    def _some(self, items):
        return self.random.sample(items, self.random.randint(1, min(3, len(items))))

    def _plan(self, color, count):
        length = self.bench.length
        onwards = self.random.choice([EAST, WEST])
        upstream = {}
        for x in range(length) if onwards is EAST else reversed(range(length)):
            ways = [way for way in Direction if is_open(length, x, way)]
            rx, tx = self._some(ways), self._some(ways)
            streams = upstream | {(x, way): self._stream((x, way), color, count) for way in rx}
            for way in tx:
                for source, stream in streams.items():
                    self.expected[(x, way), color, source] = stream
            if upstream:
                rx.append(onwards.opposite)
            upstream = streams if onwards not in ways and self.random.random() < 0.7 else {}
            self.routes[x, color] = rx, tx + [onwards] * bool(upstream)

    def _stream(self, port, color, count):
        """The low byte of a payload names its source."""
        stream = []
        for _ in range(count):
            payload = self.random.getrandbits(24) << 8 | self.ports.index(port)
            control = self.random.random() < 0.3
            harmless = control and color < self.bench.arch.program_colors
            stream.append((payload & ~FIRST_COMMAND if harmless else payload, control))
        self.loads.append((port, color, stream))
        return stream

    async def run(self, rounds):
        bench, chance = self.bench, self.random
        for (x, color), (rx, tx) in self.routes.items():
            await bench.route(x, color, rx, tx)
        await bench.sleep()
        for port, color, stream in self.loads:
            for payload, control in stream:
                bench.source[port].queue(color, [payload], control)
        for _ in range(rounds):
            for source in bench.source.values():
                source.idle = chance.choice([0, 0, 0.3, 0.9])
            for sink in bench.sink.values():
                sink.stall = chance.choice([0, 0, 0.3, 0.8])
                sink.jammed = {color for color in self.colors if chance.random() < 0.1}
            for _ in range(10):
                (x, color), (rx, tx) = chance.choice(list(self.routes.items()))
                await bench.route(x, color, self._some(rx), tx)
                await bench.wait(chance.randrange(3))
                await bench.route(x, color, rx, tx)
            await bench.wait(10)
        for port in self.ports:
            bench.source[port].idle = bench.sink[port].stall = 0
        await bench.sleep()  # whatever is jammed
        for sink in bench.sink.values():
            sink.jammed.clear()
        await bench.finish()
        assert self._received() == self.expected

    def _received(self):
        streams = {}
        for port, sink in self.bench.sink.items():
            for transfer in sink.transfers:
                key = port, transfer.color, self.ports[transfer.payload & 0xFF]
                streams.setdefault(key, []).append((transfer.payload, transfer.control))
        return streams


@cocotb.test
@cocotb.parametrize(seed=range(3))
async def nothing_is_lost_duplicated_or_reordered(dut, seed):
    bench = await Bench.start(dut, seed)
    await Soak(bench, seed, count=25).run(rounds=10)
