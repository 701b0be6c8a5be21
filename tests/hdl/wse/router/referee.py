"""docs/how-it-works/fabric.md as a checker of the chain's first router, cycle by cycle."""

from collections import Counter, deque
from dataclasses import dataclass, field
from itertools import pairwise

from tests.hdl.wse.router.chain import REGISTER_PORTS
from waferlab.firmware.wse.fabric import (
    EAST,
    OPCODE_NEEDS,
    POSITION,
    RAMP,
    ROUTE,
    ROUTE_NEEDS,
    SWITCH,
    SWITCH_AT_RESET,
    SWITCH_SETS,
    WAVELET,
    WEST,
    Opcode,
    Pop,
    directions_in,
    reset_route,
)

LAYOUTS = {"routes": ROUTE, "switches": SWITCH, "switch_tx": SWITCH_SETS}

# Each slot's two opcode bits and its hide bit, as published, and so not taken from the layout.
SLOTS = [(22, 23, 24), (25, 26, 27), (28, 29, 0), *((n, n + 1, n + 2) for n in range(1, 14, 3))]


def without_first_command(payload):
    bits = [payload >> bit & 1 for bit in range(32)]
    for slot, above in pairwise(SLOTS):
        for bit, source in zip(slot, above, strict=True):
            bits[bit] = payload >> source & 1
    bits[13] = bits[14] = 0
    return sum(bit << place for place, bit in enumerate(bits))


@dataclass
class Held:
    payload: int
    control: int
    opcode: int | None
    hidden: bool
    sent: set = field(default_factory=set)


class Color:
    def __init__(self, arch, number):
        self.arch = arch
        self.is_program = number < arch.program_colors
        self.is_paired = number | 1 < arch.program_colors
        self.lowest_only = self.is_program and arch.generation == 3
        self.words = {"routes": reset_route(arch, number)}
        if self.is_program and arch.switches:
            self.words["switches"] = SWITCH_AT_RESET
        if self.lowest_only and arch.switches:
            self.words["switch_tx"] = 0
        self.held = deque()

    @property
    def route(self):
        return ROUTE.unpack(self.words["routes"])

    @property
    def switch(self):
        return SWITCH.unpack(self.words.get("switches", SWITCH_AT_RESET))

    def write(self, port, word):
        if port in self.words:
            self.words[port] = word % (1 << (LAYOUTS[port].width if self.is_program else 10))
        for name, feature in ROUTE_NEEDS.items():
            if self.arch.lacks(feature):
                self.words["routes"] &= ~ROUTE.mask(name)

    def changes(self, number):
        """The sides that a position replaces."""
        direction, is_input = POSITION.unpack(self.switch[number - 1])
        sides = {"rx" if is_input else "tx": 1 << direction} if direction <= RAMP else {}
        tx = SWITCH_SETS.unpack(self.words.get("switch_tx", 0))[number - 1]
        return sides | {"tx": tx} if tx else sides

    def in_force(self, side):
        rx, tx = self.route.rx, self.route.tx
        sides = {"rx": rx & -rx if self.lowest_only else rx, "tx": tx}
        for number in range(1, self.switch.position + 1):
            sides |= self.changes(number)
        return set(directions_in(sides[side]))

    def following(self):
        position = self.switch.position
        if position < 3 and self.changes(position + 1):
            return position + 1
        return 0 if self.switch.ring else position

    def swaps(self, way):
        across, down = self.route.swap_ew, self.route.swap_ns
        asked = {WEST: across, EAST: across, RAMP: across and down}.get(way, down)
        return self.is_paired and asked

    def pops(self):
        opcode = self.held[0].opcode
        advances = opcode == Opcode.ADVANCE and self.following() != self.switch.position
        return {
            Pop.NEVER: False,
            Pop.ALWAYS: True,
            Pop.ON_ADVANCE: advances,
            Pop.ON_ADVANCE_OR_NOP: advances or opcode == Opcode.NOP,
        }[self.route.pop]

    def obey(self, opcode):
        if opcode == Opcode.TEARDOWN:
            self.words["routes"] |= ROUTE.mask("teardown")
        else:
            position = self.following() if opcode == Opcode.ADVANCE else 0
            self.words["switches"] &= ~SWITCH.mask("position")
            self.words["switches"] |= SWITCH.pack(position=position)

    @property
    def is_movable(self):
        return bool(self.held) and not self.route.teardown

    @property
    def is_lost(self):
        return self.is_movable and not self.in_force("tx") and not self.held[0].sent

    @property
    def has_command(self):
        return any(wavelet.opcode is not None for wavelet in self.held)

    def owed(self):
        oldest = self.held[0]
        return self.in_force("tx") - oldest.sent - ({RAMP} if oldest.hidden else set())


class Referee:
    """Call `check` at each rising edge. `seen` counts what it has judged. There are no edges."""

    def __init__(self, bench, numbers):
        self.bench, self.seen = bench, Counter()
        self.colors = {n: Color(bench.arch, n) for number in numbers for n in (number, number ^ 1)}
        self.torn_down = 0
        self._offered = {}

    def check(self):
        terms = self._terms()
        self._check_reads()
        self._check_lost()
        for way in self.bench.ways:
            if wavelet := self._moving(way, "out"):
                self._leave(way, wavelet)
        commanded = {number for number, color in self.colors.items() if color.has_command}
        self._drop()
        for way in self.bench.ways:
            if wavelet := self._moving(way, "in"):
                # A link's wavelet was offered room in the last cycle.
                numbers = (terms if way is RAMP else self._offered)[way, wavelet.color]
                shown, doubled = self._pin(f"entering__{way:d}"), self._pin("doubled") >> way & 1
                assert {shown, shown ^ doubled} == numbers
                assert not numbers & commanded
                self.seen["doubled"] += doubled
                for number in numbers:
                    self._enter(way, wavelet, number)
        self._write()
        self._offered = terms

    def check_at_rest(self):
        """The router sleeps, and nothing idles or stalls, so nothing may be left to do."""
        for number, color in self.colors.items():
            for way in color.owed() if color.is_movable else ():
                assert number in self.bench.sink[0, way].jammed
        waiting = [
            (way, numbers)
            for (way, sent_as), numbers in self._listeners().items()
            if self._pin(f"{way.name.lower()}_in__pending") >> sent_as & 1
        ]
        # A wavelet that waits to enter as both of a pair keeps the turn of each.
        stuck = set().union(*(numbers for _, numbers in waiting if any(map(self._shut, numbers))))
        for way, numbers in waiting:
            assert numbers & stuck, way

    def _shut(self, number):
        color = self.colors[number]
        is_full = len(color.held) == self.bench.arch.router_depth
        return color.has_command or is_full or color.route.teardown

    def _pin(self, name):
        return int(self.bench.pin(0, name).value)

    def _moving(self, way, flow):
        port = f"{way.name.lower()}_{flow}"
        return self._pin(f"{port}__valid") and WAVELET.unpack(self._pin(f"{port}__wavelet"))

    def _listeners(self):
        """The colors that each (direction, color) would enter as."""
        listeners = {}
        for number, color in self.colors.items():
            for way in color.in_force("rx"):
                listeners.setdefault((way, number ^ bool(color.swaps(way))), set()).add(number)
        return listeners

    def _terms(self):
        return {
            arrival: numbers
            for arrival, numbers in self._listeners().items()
            if not any(self.colors[number].route.teardown for number in numbers)
        }

    def _check_reads(self):
        for port in REGISTER_PORTS:
            index, word = self._pin(f"{port}__index"), self._pin(f"{port}__read_data")
            if port == "torn_down":
                assert word == self.torn_down >> 16 * index & 0xFFFF
            else:
                assert word == self.colors[index].words.get(port, 0)

    def _check_lost(self):
        lost = [number for number, color in self.colors.items() if color.is_lost]
        assert self.bench.lost(0) == min(lost, default=None)
        self.seen["lost"] += bool(lost)

    def _leave(self, way, wavelet):
        color = self.colors[wavelet.color]
        assert color.is_movable
        assert way in color.owed()
        oldest = color.held[0]
        pops = bool(oldest.control and way is not RAMP and color.pops())
        payload = without_first_command(oldest.payload) if pops else oldest.payload
        assert (wavelet.payload, wavelet.control) == (payload, oldest.control)
        oldest.sent.add(way)
        self.seen[f"pop {color.route.pop}"] += pops

    def _drop(self):
        obeyed = tears_down = 0
        for number, color in self.colors.items():
            if color.is_movable and not color.owed() and not color.is_lost:
                oldest = color.held.popleft()
                self.seen["went nowhere"] += not oldest.sent
                if oldest.opcode is not None:
                    obeyed |= 1 << number
                    if oldest.opcode and color.arch.has(OPCODE_NEEDS[oldest.opcode]):
                        tears_down |= (oldest.opcode == Opcode.TEARDOWN) << number
                        color.obey(oldest.opcode)
                    self.seen[f"opcode {oldest.opcode}" if oldest.control else "advance"] += 1
        assert (self._pin("obeyed"), self._pin("tears_down")) == (obeyed, bool(tears_down))
        self.torn_down |= tears_down

    def _enter(self, way, wavelet, number):
        color = self.colors[number]
        assert len(color.held) < self.bench.arch.router_depth
        assert not color.has_command
        opcode, hidden = None, False
        if color.is_program and wavelet.control:
            opcode, hidden = wavelet.payload >> 22 & 3, bool(wavelet.payload >> 24 & 1)
        elif color.is_program and way is RAMP and self._pin("ramp_in__advance"):
            opcode = Opcode.ADVANCE if color.arch.switches else None
        color.held.append(Held(wavelet.payload, wavelet.control, opcode, hidden))
        self.seen["swapped"] += number != wavelet.color
        self.seen["entered in teardown"] += color.route.teardown

    def _write(self):
        for port in REGISTER_PORTS:
            if self._pin(f"{port}__write"):
                index, word = self._pin(f"{port}__index"), self._pin(f"{port}__write_data")
                if port == "torn_down":
                    self.torn_down &= ~(word << 16 * index)
                else:
                    self.colors[index].write(port, word)
