"""The color table: route and switch words, and the routes that they put in force."""

from typing import NamedTuple

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import (
    MESSAGE_COLORS,
    NO_DIRECTION,
    POSITION,
    POSITIONS,
    ROUTE,
    SWITCH,
    SWITCH_AT_RESET,
    SWITCH_SETS,
    Direction,
    Opcode,
    Pop,
    lacking_route_bits,
    reset_route,
)

_SETS, _TEARDOWN = ROUTE.mask("tx") | ROUTE.mask("rx"), ROUTE.mask("teardown")
_POSITION = SWITCH.mask("position")
_EVERY_DIRECTION = (1 << len(Direction)) - 1


class Terms(NamedTuple):
    """What a router takes, given room."""

    receives: list[int]  # by color: a set of directions
    swapping: list[int]  # by direction: a set of colors
    closed: list[bool]  # by color: whether it accepts nothing, though it listens

    def listeners(self, color: int, direction: int) -> tuple[int, ...]:
        """The colors that an arrival is to enter as. If there are two, its own is first."""
        swapping, partner = self.swapping[direction], color ^ 1
        hears = self.receives[color] >> direction & 1 and not swapping >> color & 1
        if swapping >> partner & 1 and self.receives[partner] >> direction & 1:
            return (color, partner) if hears else (partner,)
        return (color,) if hears else ()

    def entries(self, color: int, direction: int) -> tuple[int, ...]:
        """Those colors, or none if the arrival waits."""
        colors = self.listeners(color, direction)
        return () if colors and (self.closed[colors[0]] or self.closed[colors[-1]]) else colors

    def copy(self) -> "Terms":
        return Terms(list(self.receives), list(self.swapping), list(self.closed))


class Routes:
    def __init__(self, arch: Arch) -> None:
        self._generation, self._program_colors = arch.generation, arch.program_colors
        self._route_bits = (1 << ROUTE.width) - 1 & ~lacking_route_bits(arch)
        self.words = [0] * arch.colors
        self.switches = [SWITCH_AT_RESET] * arch.program_colors
        self.switch_sets = [0] * arch.program_colors
        self.terms = Terms([0] * arch.colors, [0] * len(Direction), [False] * arch.colors)
        self.transmits = [0] * arch.colors
        self.steered = 0  # the colors that carry messages
        for color in range(arch.program_colors, arch.colors):
            self.set_word(color, reset_route(arch, color))

    def set_word(self, color: int, word: int) -> None:
        if color < self._program_colors:
            self.words[color] = word & self._route_bits
            self._update(color)
        else:
            self.words[color] = word & _SETS
            route = ROUTE.unpack(word)
            self.terms.receives[color], self.transmits[color] = route.rx, route.tx

    def set_switch(self, color: int, word: int) -> None:
        self.switches[color] = word & (1 << SWITCH.width) - 1
        self._update(color)

    def set_switch_sets(self, color: int, word: int) -> None:
        self.switch_sets[color] = word & (1 << SWITCH_SETS.width) - 1
        self._update(color)

    def set_messages(self, on: bool) -> None:
        self.steered = sum(on << color for color in MESSAGE_COLORS)
        for color in MESSAGE_COLORS:
            self._update(color)

    def in_teardown(self, color: int) -> bool:
        return self.terms.closed[color]

    def obey(self, color: int, opcode: Opcode) -> None:
        if opcode is Opcode.TEARDOWN:
            self.set_word(color, self.words[color] | _TEARDOWN)
        elif opcode is not Opcode.NOP:
            position = self._next_position(color) if opcode is Opcode.ADVANCE else 0
            others = self.switches[color] & ~_POSITION
            self.set_switch(color, others | SWITCH.pack(position=position))

    def pops(self, color: int, opcode: Opcode) -> bool:
        """Whether a copy that leaves by a link now loses this command."""
        mode = ROUTE.unpack(self.words[color]).pop
        if mode in (Pop.NEVER, Pop.ALWAYS):
            return bool(mode)
        if opcode is Opcode.ADVANCE:
            return bool(self._next_position(color) != SWITCH.unpack(self.switches[color]).position)
        return bool(opcode is Opcode.NOP and mode == Pop.ON_ADVANCE_OR_NOP)

    def _change(self, color: int, position: int) -> tuple[int, int]:
        """The receive and transmit sets that a position brings in; an empty one changes nothing."""
        direction, is_input = POSITION.unpack(SWITCH.unpack(self.switches[color])[position - 1])
        one = 1 << direction if direction < NO_DIRECTION else 0
        rx, tx = (one, 0) if is_input else (0, one)
        return rx, SWITCH_SETS.unpack(self.switch_sets[color])[position - 1] or tx

    def _next_position(self, color: int) -> int:
        switch = SWITCH.unpack(self.switches[color])
        position: int = switch.position
        if position + 1 in POSITIONS and any(self._change(color, position + 1)):
            return position + 1
        return 0 if switch.ring else position

    def _update(self, color: int) -> None:
        route, others = ROUTE.unpack(self.words[color]), ~(1 << color)
        rx, tx = route.rx & -route.rx if self._generation == 3 else route.rx, route.tx
        for position in POSITIONS[: SWITCH.unpack(self.switches[color]).position]:
            new_rx, new_tx = self._change(color, position)
            rx, tx = new_rx or rx, new_tx or tx
        if self.steered >> color & 1:
            rx, tx = _EVERY_DIRECTION, 1 << MESSAGE_COLORS.index(color)
        self.terms.receives[color], self.transmits[color] = rx, tx
        self.terms.closed[color] = bool(route.teardown)
        if color ^ 1 < self._program_colors:
            ew, ns = route.swap_ew, route.swap_ns
            for side, swaps in zip(Direction, (ew, ew, ns, ns, ew & ns), strict=True):
                self.terms.swapping[side] = self.terms.swapping[side] & others | swaps << color
