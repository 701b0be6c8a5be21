"""Transfers between PEs.

Transfers have one order, and each PE does its parts in that order. None needs a later one in order
to finish, so a program does not deadlock by accident.
"""

from collections import Counter
from dataclasses import dataclass, field
from functools import partial

from waferlab.firmware.dice import Dice
from waferlab.firmware.wse import registers as reg
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import (
    MESSAGE_COLORS,
    RAMP,
    ROUTE,
    WEST,
    direction_mask,
    has_messages,
    lacking_route_bits,
)
from waferlab.firmware.wse.random_programs import endpoints, messages
from waferlab.firmware.wse.random_programs.bursts import ATTEMPTS, payload, random_bursts
from waferlab.firmware.wse.random_programs.circuits import PE, Circuit, Forecast, Wavelet
from waferlab.firmware.wse.random_programs.filters import INDICES, RandomFilter
from waferlab.firmware.wse.random_programs.host_steps import HostStep, packet
from waferlab.firmware.wse.random_programs.mechanisms import Mechanism, can_combine
from waferlab.firmware.wse.random_programs.scalar import straight
from waferlab.firmware.wse.random_programs.script import MAX_COLORS, Script
from waferlab.firmware.wse.random_programs.taps import configure_tap, disturb_tap
from waferlab.firmware.wse.random_programs.tensor import Request, tensor


@dataclass
class _Part:
    """One instruction of a transfer that takes several."""

    pe: PE
    wavelets: int
    output: int | None = None
    inputs: list[int] = field(default_factory=list)


class Traffic:
    """If it `strays`, it also uses commands and route bits that the tile lacks, and must ignore."""

    def __init__(self, arch: Arch, dice: Dice, width: int, height: int, *, strays: bool) -> None:
        self.arch, self.dice, self._strays = arch, dice, strays
        self.circuits: list[Circuit] = []
        self.host_steps: list[HostStep] = []
        self._exchange_due = has_messages(arch) and dice.chance(0.4)
        colors = self._make_circuits((width, height))
        colors += MESSAGE_COLORS if self._exchange_due else []
        self.scripts = {
            (x, y): Script(arch, dice, colors) for y in range(height) for x in range(width)
        }
        tasks = [task for task in range(reg.CONTROL_TASKS) if task != reg.NO_TASK]
        named = (
            dice.sample(tasks, len(colors)) if arch.control_tasks else [reg.NO_TASK] * len(colors)
        )
        self._control_tasks = dict(zip(colors, named, strict=True))
        self._filters: dict[int, dict[PE, RandomFilter]] = {}  # by the circuit's base color
        self._free_filters = {
            pe: dice.sample(range(arch.filters), arch.filters) for pe in self.scripts
        }
        for circuit in self.circuits:
            self._configure(circuit)
        for script in self.scripts.values() if self._exchange_due else ():
            messages.enable(script)

    def transfer(self) -> None:
        usable = [each for each in self.circuits if not each.spent and each.sources()]
        if self._exchange_due and self.dice.chance(0.15):
            messages.exchange(self.arch, self.dice, self.scripts)
            self._exchange_due = False
        elif usable:
            self._transfer_on(self.dice.choice(usable), usable)
        for script in self.scripts.values():
            script.pinned.clear()

    def _transfer_on(self, circuit: Circuit, usable: list[Circuit]) -> None:
        if circuit.kind == "host":
            self._from_host(circuit)
        elif circuit.kind == "merging":
            self._merge(circuit)
        elif not (self.dice.chance(0.25) and self._join(circuit, usable)):
            self._send_bursts(circuit)

    def pause(self) -> None:
        """Close a route for a moment, perhaps in mid-stream."""
        circuit = self.dice.choice(self.circuits)
        for pe in circuit.tapped:
            disturb_tap(self.scripts[pe], circuit, pe)
        if circuit.kind != "switched":
            pe = self.dice.choice(circuit.order)
            script, word = self.scripts[pe], circuit.words(circuit.nodes[pe])[reg.ROUTES]
            closed = word | ROUTE.pack(teardown=self.arch.teardown)
            # A tap would take it all.
            if pe not in circuit.tapped and (closed == word or self.dice.chance(0.5)):
                closed = word & ~ROUTE.mask("rx")
            script.store(reg.ROUTES, circuit.color(pe), closed)
            straight(script)
            ignored = lacking_route_bits(self.arch) * self._strays
            if ignored:
                word |= ignored & self.dice.pick(0xFFFF, self.dice.getrandbits(16))
            script.store(reg.ROUTES, circuit.color(pe), word)
            if ignored:
                script.emit(script.load(reg.ROUTES, circuit.color(pe)))
            script.note(Mechanism.ROUTE_PAUSE)

    def derail(self) -> None:
        """Rewrite a route, its switch or a filter with no regard for what is under way."""
        dice, circuit = self.dice, self.dice.choice(self.circuits)
        pe = dice.choice(circuit.order)
        script, color = self.scripts[pe], circuit.color(pe)
        if self.arch.filters and dice.chance(0.3):
            index, words = dice.randrange(self.arch.filters), RandomFilter(dice).words(color)
        else:
            node = circuit.random_nodes()[pe]._replace(position=dice.randint(0, 3))
            more_ways = direction_mask(dice.choices([RAMP, *circuit.ways_in(pe)], k=2))
            index, words = color, circuit.words(node._replace(rx=node.rx | more_ways))
            words[reg.ROUTES] ^= dice.pick(0, ROUTE.mask(dice.pick("swap_ew", "swap_ns")))
        for register, word in words.items():
            script.store(register, index, word)

    def _make_circuits(self, mesh: tuple[int, int]) -> list[int]:
        arch, dice = self.arch, self.dice
        pairs = [range(c, arch.program_colors)[:2] for c in range(0, arch.program_colors, 2)]
        if self._exchange_due:
            pairs = [pair for pair in pairs if not set(pair) & set(MESSAGE_COLORS)]
        pairs = dice.sample(pairs, min(len(pairs), MAX_COLORS // 2))
        kinds = {"fixed": 4, "switched": 3, "host": 1.2, "merging": 1.2 * (arch.generation == 2)}
        kinds["switched"] *= arch.switches or arch.teardown
        new_circuit = partial(Circuit, arch, dice, mesh, strays=self._strays)
        for pair in pairs:
            can_swap = len(pair) == 2 and arch.color_swap
            if can_swap and dice.chance(0.15):
                kind = dice.weighted(kinds | {"switched": 0})
                circuit = new_circuit(dice.choice(pair), (False, False), kind)
                circuit.tapped = dice.sample(circuit.order, min(2, len(circuit.order)))
                self.circuits.append(circuit)
                continue
            swaps = can_swap and dice.chance(0.25)
            swap = (
                dice.pick((True, False), (False, True), (True, True)) if swaps else (False, False)
            )
            for color in dice.sample(pair, 1 if swaps and dice.chance(0.3) else len(pair)):
                self.circuits.append(new_circuit(color, swap, dice.weighted(kinds)))
        return [color for pair in pairs for color in pair]

    def _configure(self, circuit: Circuit) -> None:
        filters = self._filters[circuit.base_color] = {}
        filtered = circuit.kind != "merging" and self.dice.chance(0.3)
        for pe, node in circuit.nodes.items():
            script, color = self.scripts[pe], circuit.color(pe)
            for register, word in circuit.words(node).items():
                script.configure(register, color, word)
            if pe in circuit.tapped:
                configure_tap(script, circuit, pe)
            if filtered and self._free_filters[pe] and self.dice.chance(0.7):
                filters[pe], number = RandomFilter(self.dice), self._free_filters[pe].pop()
                for register, word in filters[pe].words(color).items():
                    script.configure(register, number, word)

    def _send_bursts(self, circuit: Circuit) -> None:
        source = self.dice.choice(circuit.sources())
        kinds = [each.kind for each in self._filters[circuit.base_color].values()]
        task = self._control_tasks[circuit.base_color]
        bursts, forecast = random_bursts(circuit, source, task, kinds)
        self._receive(circuit, forecast, source)
        for burst in bursts:
            notes = tuple(forecast.notes) if burst is bursts[-1] else ()
            endpoints.send(self.scripts[source], circuit.sent_color(source), burst, notes)
        circuit.nodes = forecast.nodes
        if forecast.torn_down:
            self._rebuild(circuit, forecast.torn_down)

    def _from_host(self, circuit: Circuit) -> None:
        dice, pe = self.dice, circuit.order[0]
        wavelets = [Wavelet(tag=dice.randrange(INDICES)) for _ in range(dice.length())]
        forecast = Forecast(circuit, circuit.nodes)
        for wavelet in wavelets:
            forecast.send(pe, wavelet)
        words, color = [payload(dice, each) for each in wavelets], circuit.sent_color(pe)
        step = HostStep(dice.randint(0, 40), pe, circuit.entry, color, words)
        if circuit.entry is RAMP:
            words = packet(pe[0], color, 0, len(words)) + words
            step = HostStep(step.cycles, (0, pe[1]), WEST, self.arch.stream_color, words)
        self.host_steps.append(step)
        way = Mechanism.STREAM_IN if circuit.entry is RAMP else Mechanism.EDGE_IN
        self._receive(circuit, forecast, None, way)

    def _receive(
        self, circuit: Circuit, forecast: Forecast, source: PE | None, *notes: Mechanism
    ) -> None:
        task = self._control_tasks[circuit.base_color]
        for pe, kept in forecast.arrivals.items():
            script, color = self.scripts[pe], circuit.color(pe)
            if its_filter := self._filters[circuit.base_color].get(pe):
                kept = list(filter(its_filter.keeps, kept))
            endpoints.receive(script, color, kept, task, sends=pe == source)
            since = len(script.notes)
            script.notes += [*notes, *([its_filter.mechanism] if its_filter else [])]
            if ("color", color) in script.holders:
                script.hold(script.holders["color", color], [], since=since)

    def _rebuild(self, circuit: Circuit, torn_down: list[PE]) -> None:
        """Give the PEs that were told to tear down new routes, if some can be found that work."""
        for _ in range(ATTEMPTS):
            fresh = circuit.random_nodes()
            nodes = circuit.nodes | {pe: fresh[pe] for pe in torn_down}
            if circuit.sources(nodes):
                circuit.nodes = nodes
                break
        for pe in torn_down:
            script, color = self.scripts[pe], circuit.color(pe)
            half, bit = divmod(color, 16)
            script.wait_until(script.place(reg.TORN_DOWN, half), 1 << bit, is_set=True)
            script.store(reg.TORN_DOWN, half, 1 << bit)
            for register, word in circuit.words(circuit.nodes[pe]).items():
                script.store(register, color, word)
            script.note(Mechanism.TEARDOWN)

    def _merge(self, circuit: Circuit) -> None:
        sources = circuit.sources()
        counts = {pe: self.dice.length() for pe in sources}
        notes: tuple[Mechanism, ...] = (Mechanism.MERGE,) * (len(sources) > 1)
        for pe in sources if self.arch.injection else ():
            if circuit.nodes[pe].rx != 1 << RAMP and self.dice.chance(0.7):
                half, bit = divmod(circuit.color(pe), 16)
                register = self.dice.pick(reg.INJECT_HIGH, reg.INJECT_LOW)
                self.scripts[pe].store(register, half, self.dice.getrandbits(16) | 1 << bit)
                notes = (Mechanism.MERGE, Mechanism.INJECTION)
        # Used twice, a later transfer could overtake this one.
        circuit.spent = self._together(self._parts(circuit, counts), notes)

    def _join(self, first: Circuit, usable: list[Circuit]) -> bool:
        """Have one instruction pass on what arrives, or combine it with another color."""
        dice, count = self.dice, self.dice.length()
        simple = [
            each
            for each in usable
            if each.kind in ("fixed", "switched") and not self._filters[each.base_color]
        ]
        if first not in simple:
            return False
        combines = self.arch.generation == 2 and can_combine(self.arch)
        parts = self._parts(first, {dice.choice(first.sources()): count})
        for second in dice.sample(simple, len(simple)):
            others = self._parts(second, {dice.choice(second.sources()): count})
            pairs = [
                (one, other)
                for one in parts
                for other in others
                if one.inputs and one.pe == other.pe
                if other.output is not None or combines
            ]
            if pairs and second is not first:
                one, other = dice.choice(pairs)
                one.output, one.inputs = other.output, one.inputs + other.inputs
                note = Mechanism.TWO_INPUTS if other.inputs else Mechanism.RELAY
                return self._together(parts + [p for p in others if p is not other], (note,))
        return False

    def _parts(self, circuit: Circuit, counts: dict[PE, int]) -> list[_Part]:
        arrivals: Counter[PE] = Counter()
        for source, count in counts.items():
            forecast = Forecast(circuit, circuit.nodes)
            forecast.send(source, Wavelet())
            arrivals.update({pe: count * len(each) for pe, each in forecast.arrivals.items()})
        return [_Part(pe, count, circuit.sent_color(pe)) for pe, count in counts.items()] + [
            _Part(pe, count, None, [circuit.color(pe)]) for pe, count in arrivals.items()
        ]

    def _together(self, parts: list[_Part], notes: tuple[Mechanism, ...]) -> bool:
        """Start parts that all need each other, if the PEs have the threads and queues for it."""
        by_pe = {pe: [part for part in parts if part.pe == pe] for pe in self.scripts}
        for pe, own in by_pe.items():
            queues = [self.scripts[pe].output_queues[p.output] for p in own if p.output is not None]
            if (
                len(own) > self.arch.microthreads + 1
                or len(set(queues)) < len(queues)
                or sum(len(part.inputs) for part in own) > len(self.arch.input_queues)
            ):
                return False
        for pe, own in by_pe.items():
            self.dice.shuffle(own)
            for part in own:
                self._start(self.scripts[pe], part, notes, last=part is own[-1])
        return True

    def _start(
        self, script: Script, part: _Part, notes: tuple[Mechanism, ...], *, last: bool
    ) -> None:
        request = Request(part.wavelets, notes=notes)
        for color in part.inputs:
            taken = request.inputs[0].number if request.inputs else None
            request.inputs += (endpoints.input_port(script, color, besides=taken),)
        ports = list(request.inputs)
        if part.output is not None:
            request.output = endpoints.output_port(script, part.output)
            ports.append(request.output)
        if len(part.inputs) < 2 or can_combine(self.arch, 2):
            request.elements = endpoints.pack(script, part.wavelets, *ports)
        request.background = not last or endpoints.in_background(script)
        if (thread := tensor(script, request)) is not None:
            script.pinned.add(thread)
