"""Random traffic, commands and register writes at the chain's first router."""

import random

from tests.hdl.wse.router.chain import REGISTER_PORTS
from waferlab.firmware.wse.fabric import (
    CONTROL_PAYLOAD,
    POSITION,
    RAMP,
    ROUTE,
    SWITCH,
    SWITCH_SETS,
    Opcode,
    direction_mask,
)

OPCODES = [Opcode.ADVANCE] * 5 + [Opcode.NOP] * 2 + [Opcode.RESET, Opcode.TEARDOWN]


class Mischief:
    """Keeps to a few colors, so that events meet, and to the directions that are open."""

    def __init__(self, bench, seed, colors):
        self.bench, self.random, self.colors = bench, random.Random(seed), colors

    def act(self, chance):
        """Call once a cycle. With that chance it does one thing."""
        for port in REGISTER_PORTS:
            self.bench.pin(0, f"{port}__write").value = 0
        if self.random.random() < chance:
            (action,) = self.random.choices([self._send, self._write, self._jam], [6, 3, 1])
            action(self.random.choice(self.colors))

    def _send(self, color):
        way = self.random.choice(self.bench.ways)
        source = self.bench.source[0, way]
        if int(self.bench.pin(0, f"{way.name.lower()}_in__pending").value) >> color & 1:
            return
        for _ in range(self.random.randint(1, 6)):
            payload, sort = self.random.getrandbits(32), self.random.random()
            if sort < 0.3:
                payload &= ~CONTROL_PAYLOAD.mask("op0")
                source.queue(color, [payload | self._opcode()], control=True)
            elif sort < 0.5 and way is RAMP:
                source.queue_advancing(color, payload)
            else:
                source.queue(color, [payload])

    def _opcode(self):
        return CONTROL_PAYLOAD.pack(op0=self.random.choice(OPCODES))

    def _jam(self, color):
        jammed = {color} if self._seldom() else set()
        self.bench.sink[0, self.random.choice(self.bench.ways)].jammed = jammed

    def _write(self, color):
        (port,) = self.random.choices(REGISTER_PORTS, [6, 3, 1, 1])
        index = color // 16 if port == "torn_down" else color
        word = getattr(self, f"_{port}")() | self.random.getrandbits(1) << 15
        self.bench.begin_write(0, index, word, port)

    def _routes(self):
        flags = {name: self._seldom() for name in ("swap_ew", "swap_ns", "teardown")}
        rx, tx = self._set([0, 1, 1, 2, 3, 4]), self._set([0, 1, 1, 1, 1, 2, 2, 3])
        return ROUTE.pack(rx=rx, tx=tx, pop=self.random.randrange(4), **flags)

    def _switches(self):
        directions = [*self.bench.ways, *self.bench.ways, 5, 6, 7]
        positions = {
            name: POSITION.pack(direction=self.random.choice(directions), input=self._seldom(0.4))
            for name in SWITCH_SETS.fields
        }
        position = self.random.choice([0, 0, 0, 1, 2, 3])
        return SWITCH.pack(**positions, ring=self.random.getrandbits(1), position=position)

    def _switch_tx(self):
        return SWITCH_SETS.pack(**{name: self._set([0, 0, 1, 2]) for name in SWITCH_SETS.fields})

    def _torn_down(self):
        return self.random.getrandbits(16)

    def _set(self, sizes):
        return direction_mask(self.random.sample(self.bench.ways, self.random.choice(sizes)))

    def _seldom(self, chance=0.2):
        return int(self.random.random() < chance)
