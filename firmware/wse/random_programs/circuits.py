"""Random routes for one color, and a forecast of where its wavelets go.

A circuit's PEs have an order, and every route and switch position leads to a later one. So no
wavelet can circulate, whatever becomes of the program.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from waferlab.firmware.dice import Dice
from waferlab.firmware.wse import registers as reg
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import (
    COMPASS,
    EAST,
    POSITIONS,
    RAMP,
    ROUTE,
    WEST,
    Direction,
    Opcode,
    Pop,
    direction_mask,
    directions_in,
)
from waferlab.firmware.wse.random_programs.mechanisms import Mechanism
from waferlab.firmware.wse.settings import Words, switch_words

PE = tuple[int, int]
MOST_PES = 8


class Wavelet(NamedTuple):
    """All that decides a wavelet's fate. It is a control wavelet if it has `commands`."""

    commands: tuple[tuple[Opcode, bool], ...] = ()  # each with its hide bit
    task: int = reg.NO_TASK
    tag: int = 0  # the index, in its high half
    advances: bool = False
    any_number: bool = False  # stands for all that a sparse output sends
    word: int | None = None  # the payload, if that matters


class Node(NamedTuple):
    """A color's state in one router. Directions are masks, and a position is (rx, tx)."""

    rx: int
    tx: int
    pop: Pop = Pop.NEVER
    positions: tuple[tuple[int, int], ...] = ()
    ring: bool = False
    position: int = 0

    def in_force(self) -> tuple[int, int]:
        rx, tx = self.rx, self.tx
        for new_rx, new_tx in self.positions[: self.position]:
            rx, tx = new_rx or rx, new_tx or tx
        return rx, tx

    def advanced(self) -> "Node":
        if self.position < len(self.positions):
            return self._replace(position=self.position + 1)
        return self._replace(position=0) if self.ring else self


def beside(pe: PE, side: Direction) -> PE:
    return pe[0] + side.step[0], pe[1] + side.step[1]


@dataclass
class Circuit:
    arch: Arch
    dice: Dice
    mesh: tuple[int, int]
    base_color: int
    swap: tuple[bool, bool]  # along x and y: the color then alternates from PE to PE
    kind: str  # fixed, host, merging, or switched: commands may advance it, or tear it down
    strays: bool = False  # whether its control wavelets carry commands that the tile lacks
    order: list[PE] = field(default_factory=list)
    nodes: dict[PE, Node] = field(default_factory=dict)
    streamed: list[PE] = field(default_factory=list)  # whose deliveries go to the host
    tapped: list[PE] = field(default_factory=list)  # where the partner takes a copy
    entry: Direction = RAMP  # of the host's wavelets, at the first PE
    spent: bool = False

    def __post_init__(self) -> None:
        dice, (width, height) = self.dice, self.mesh
        self.order = [(dice.randrange(width), dice.randrange(height))]
        most = min(MOST_PES, width * height)
        size = dice.randint(1, most) if self.kind in ("fixed", "host") else most
        while len(self.order) < size:
            pe = beside(dice.pick(self.order[-1], dice.choice(self.order)), dice.choice(COMPASS))
            if self._inside(pe) and pe not in self.order:
                self.order.append(pe)
        self.streamed = [pe for pe in self.order if dice.chance(0.1)]
        if self.kind == "host":
            self.entry = dice.pick(RAMP, dice.pick(RAMP, *self.edges(self.order[0])))
        self.nodes = self.random_nodes()

    def color(self, pe: PE) -> int:
        return self.base_color ^ (pe[0] * self.swap[0] + pe[1] * self.swap[1]) % 2

    def sent_color(self, pe: PE) -> int:
        """What a PE, or the host, must send on for its wavelets to enter as the circuit's."""
        swaps = all(self.swap) if self.entry is RAMP else self.swap[self.entry not in (WEST, EAST)]
        return self.color(pe) ^ swaps

    def edges(self, pe: PE) -> list[Direction]:
        return [side for side in COMPASS if not self._inside(beside(pe, side))]

    def ways_in(self, pe: PE) -> list[Direction]:
        earlier = self.order[: self.order.index(pe)]
        return [side for side in COMPASS if beside(pe, side) in earlier]

    def ways_out(self, pe: PE) -> list[Direction]:
        later = self.order[self.order.index(pe) :]
        return [side for side in COMPASS if beside(pe, side) in later] + self._exits(pe)

    def random_nodes(self) -> dict[PE, Node]:
        """A tree from the first PE, with more ways in if it merges, and with any switches."""
        dice, merging = self.dice, self.kind == "merging"
        rx, tx = dict.fromkeys(self.order, 0), dict.fromkeys(self.order, 0)
        rx[self.order[0]] = 1 << self.entry
        for pe in self.order[1:]:
            ways = self.ways_in(pe)
            for side in dice.sample(ways, dice.randint(1, min(2, len(ways))) if merging else 1):
                rx[pe] |= 1 << side
                tx[beside(pe, side)] |= 1 << side.opposite
            rx[pe] |= (merging and dice.chance(0.6)) << RAMP
        for pe in self.order:
            if not tx[pe] or dice.chance(0.3):
                tx[pe] |= self._some(self._exits(pe))
            if pe not in self.streamed and self.edges(pe) and dice.chance(0.15):
                tx[pe] |= self._some(self.edges(pe))
        return {
            pe: Node(
                rx[pe],
                tx[pe],
                dice.pick(Pop.NEVER, *Pop) if self.arch.switches else Pop.NEVER,
                self.random_positions(pe),
                dice.chance(0.7),
            )
            for pe in self.order
        }

    def random_positions(self, pe: PE) -> tuple[tuple[int, int], ...]:
        dice, positions = self.dice, []
        for _ in range(dice.randint(0, len(POSITIONS)) if self._has_switches else 0):
            rx, tx = 1 << dice.pick(RAMP, *self.ways_in(pe)), self._some(self.ways_out(pe))
            choices = [(rx, 0), (0, tx & -tx), (0, 1 << dice.choice(self.ways_out(pe)))]
            positions.append(
                dice.choice(choices + [(rx, tx), (0, tx)] * (self.arch.generation - 2))
            )
        return tuple(positions)

    def words(self, node: Node) -> Words:
        """The node's registers, with the route last."""
        given = {"ring": int(node.ring), "position": node.position}
        for number, (rx, tx) in zip(POSITIONS, node.positions, strict=False):
            given |= {f"rx{number}": rx, f"tx{number}": tx}
        swap_ew, swap_ns = self.swap
        route = ROUTE.pack(rx=node.rx, tx=node.tx, pop=node.pop, swap_ew=swap_ew, swap_ns=swap_ns)
        return (switch_words(self.arch, given) if self._has_switches else {}) | {reg.ROUTES: route}

    def sources(self, nodes: dict[PE, Node] | None = None) -> list[PE]:
        """The PEs from which a data wavelet would now get through."""
        nodes = nodes or self.nodes
        return [pe for pe in self.order if Forecast(self, dict(nodes)).send(pe, Wavelet())]

    @property
    def _has_switches(self) -> bool:
        return self.kind == "switched" and self.arch.switches

    def _inside(self, pe: PE) -> bool:
        return all(0 <= at < side for at, side in zip(pe, self.mesh, strict=True))

    def _exits(self, pe: PE) -> list[Direction]:
        return [RAMP, *self.edges(pe)] if pe in self.streamed else [RAMP]

    def _some(self, sides: list[Direction]) -> int:
        return direction_mask(self.dice.choices(sides, k=self.dice.pick(1, 2)))


@dataclass
class Forecast:
    """What wavelets would do to `nodes`, which it changes, and which engines they would reach."""

    circuit: Circuit
    nodes: dict[PE, Node]
    arrivals: dict[PE, list[Wavelet]] = field(default_factory=dict)
    torn_down: list[PE] = field(default_factory=list)
    notes: dict[Mechanism, bool] = field(default_factory=dict)

    def send(self, source: PE, wavelet: Wavelet) -> bool:
        """Say whether every copy gets through."""
        self._note(Mechanism.SWAP, any(self.circuit.swap) and len(self.nodes) > 1)
        self._note(Mechanism.RAMP_SWAP, all(self.circuit.swap) and self.circuit.entry is RAMP)
        return self._pass(source, self.circuit.entry, wavelet, 0)

    def _pass(self, pe: PE, side: Direction, wavelet: Wavelet, hops: int) -> bool:
        node = self.nodes[pe]
        rx, tx = node.in_force()
        if not rx >> side & 1 or pe in self.torn_down:
            return False
        opcode, hidden = wavelet.commands[0] if wavelet.commands else (Opcode.NOP, False)
        if opcode is Opcode.ADVANCE or wavelet.advances:
            self.nodes[pe] = node.advanced()
        elif opcode is Opcode.RESET:
            self.nodes[pe] = node._replace(position=0)
        elif opcode is Opcode.TEARDOWN and self.circuit.arch.teardown:
            self.torn_down.append(pe)
        advanced = opcode is Opcode.ADVANCE and self.nodes[pe] != node
        pops = (False, True, advanced, advanced or opcode is Opcode.NOP)[node.pop]
        onward = wavelet._replace(advances=False)
        if pops and wavelet.commands:
            last = (Opcode.NOP, wavelet.commands[-1][1])
            onward = onward._replace(commands=(*wavelet.commands[1:], last))
        self._note(Mechanism.SWITCH, self.nodes[pe] != node)
        self._note(Mechanism.SWAP_INTO_BOTH, pe in self.circuit.tapped)
        self._note(Mechanism.MULTI_HOP, hops > 1)
        self._note(Mechanism.MULTICAST, tx.bit_count() > 1)
        for way in directions_in(tx):
            if way is RAMP and hidden:
                self._note(Mechanism.HIDE)
            elif way is RAMP and pe not in self.circuit.streamed:
                self.arrivals.setdefault(pe, []).append(wavelet)
            elif way is RAMP or beside(pe, way) not in self.nodes:
                streamed = pe in self.circuit.streamed
                self._note(Mechanism.STREAM_OUT if streamed else Mechanism.IGNORED_EDGE)
            elif self._pass(beside(pe, way), way.opposite, onward, hops + 1):
                self._note(Mechanism.POP, onward.commands != wavelet.commands)
            else:
                return False
        return True

    def _note(self, mechanism: Mechanism, happens: bool = True) -> None:
        if happens:
            self.notes[mechanism] = True
