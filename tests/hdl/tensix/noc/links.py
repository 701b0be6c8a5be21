"""The far ends of links, and a bench that steps them beside one block."""

from collections import deque

from amaranth import Cat, Value
from amaranth.hdl import Fragment

from tests.support.blocks import simulate
from waferlab.firmware.tensix.flits import CLASSES, FLIT
from waferlab.hdl.tensix.ports import CHANNELS


def lower(flit):
    return 2 * CLASSES[FLIT.unpack(flit).kind]


def addressed(source, end, start=None, **fields):
    places = zip(
        ("source_x", "source_y", "x", "y", "start_x", "start_y"),
        (*source, *end, *(start or end)),
        strict=True,
    )
    return FLIT.pack(**dict(places), **fields)


def rooms(arch, on_leg):
    return [arch.channel_flits] * (CHANNELS - 2) + [arch.channel_flits * (1 + on_leg)] * 2


class Source:
    """Sends each channel's flits in order, as its credits allow."""

    def __init__(self, arch, idle=0, *, on_leg=False):
        self.idle, self.credits = idle, rooms(arch, on_leg)
        self.waiting, self.sent = [deque() for _ in range(CHANNELS)], []
        self._full = list(self.credits)

    def add(self, flit, upper=False):
        self.waiting[lower(flit) + upper].append(flit)

    def step(self, cycle, dice, credit):
        """Returns the channel and the flit, or None."""
        self.credits = [has + (credit >> at & 1) for at, has in enumerate(self.credits)]
        ready = [at for at, flits in enumerate(self.waiting) if flits and self.credits[at]]
        if not ready or dice.random() < self.idle:
            return None
        channel = dice.choice(ready)
        self.credits[channel] -= 1
        self.sent.append((cycle, channel, flit := self.waiting[channel].popleft()))
        return channel, flit

    def drive(self, sim, link, cycle, dice):
        sent = self.step(cycle, dice, sim.get(link.credit))
        sim.set(link.valid, sent is not None)
        if sent:
            sim.set(link.channel, sent[0])
            sim.set(Value.cast(link.flit), sent[1])

    @property
    def done(self):
        return not any(self.waiting) and self.credits == self._full


class Sink:
    """Returns a credit no sooner than `late` cycles after its flit, and none for `blocked`."""

    def __init__(self, arch, stall=0, *, late=1, blocked=(), on_leg=False):
        self.stall, self.late, self.blocked = stall, late, set(blocked)
        self.room = rooms(arch, on_leg)
        self.held, self.got = [deque() for _ in range(CHANNELS)], []

    def step(self, cycle, dice, arrival):
        """Returns the credits."""
        if arrival:
            channel, flit = arrival
            self.held[channel].append(cycle)
            assert len(self.held[channel]) <= self.room[channel], "a flit was sent with no credit"
            self.got.append((cycle, channel, flit))
        credit = 0
        for at, held in enumerate(self.held):
            is_due = held and held[0] + self.late <= cycle and at not in self.blocked
            if is_due and dice.random() >= self.stall:
                held.popleft()
                credit |= 1 << at
        return credit

    def drive(self, sim, link, cycle, dice):
        arrival = sim.get(link.valid) and (sim.get(link.channel), sim.get(Value.cast(link.flit)))
        sim.set(link.credit, self.step(cycle, dice, arrival))

    @property
    def done(self):
        return not any(held for at, held in enumerate(self.held) if at not in self.blocked)

    @property
    def cycles(self):
        return [cycle for cycle, _, _ in self.got]

    @property
    def flits(self):
        return [FLIT.unpack(flit) for _, _, flit in self.got]


def _registers(fragment):
    if "sync" in fragment.statements:
        yield from fragment.statements["sync"]._lhs_signals()
    for part, _, _ in fragment.subfragments:
        yield from _registers(part)


def run(block, ends, *, fixed, done=None, limit=3000):
    """Drive each (end, port) until all are done and the block sleeps. Sleep must change nothing."""
    fragment = Fragment.get(block, None)
    state = Cat(*_registers(fragment))

    async def bench(sim, dice):
        for name, value in fixed.items():
            sim.set(getattr(block, name), value)
        for cycle in range(limit):
            for end, port in ends:
                end.drive(sim, port, cycle, dice)
            before = sim.get(state) if sim.get(block.asleep) else None
            await sim.tick()
            if before is not None:
                assert sim.get(state) == before, "it changed in its sleep"
                if done() if done else all(end.done for end, _ in ends):
                    return
        raise AssertionError(f"it is not done after {limit} cycles")

    simulate(fragment, bench)
