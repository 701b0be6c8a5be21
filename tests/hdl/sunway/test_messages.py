"""Register communication on one bus, with scripted cores."""

import random
from collections import deque
from dataclasses import replace
from functools import cache

import pytest
from amaranth import Cat, Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from tests.support.compiled import Compiled
from waferlab.firmware.sunway.arch import SMALL, SW26010
from waferlab.firmware.sunway.cores import EVERYONE
from waferlab.hdl.lib.logic import any_of
from waferlab.hdl.sunway.messages import Messages
from waferlab.hdl.sunway.ports import MessagePort

PLACES = 0, 2, 3, 5, 7
UNLIMITED = replace(SMALL, message_rate=1000, send_depth=6, message_cycles=5)


class Line(wiring.Component):
    ports: In(MessagePort()).array(len(PLACES))
    is_used: Out(1)
    asleep: Out(1)

    def __init__(self, arch):
        super().__init__()
        self.members = [Messages(arch) for _ in PLACES]

    def elaborate(self, platform):
        m = Module()
        m.submodules += self.members
        bus = any_of(member.shown for member in self.members)
        for member, place, port in zip(self.members, PLACES, self.ports, strict=True):
            wiring.connect(m, wiring.flipped(port), member.port)
            m.d.comb += [member.place.eq(place), member.seen.eq(bus)]
        m.d.comb += self.is_used.eq(bus.any())
        m.d.comb += self.asleep.eq(Cat(member.asleep for member in self.members).all())
        return m


@cache
def compiled(arch):
    line = Line(arch)
    return line, Compiled(line)


class Rig:
    """Each core puts its `plans` in turn. `got` has each one's (cycle, sender, serial number)."""

    def __init__(self, arch, plans):
        self.line, self.bench = compiled(arch)
        self.bench.reset()
        self.plans = {place: deque(enumerate(plans.get(place, ()))) for place in PLACES}
        self.got = {place: [] for place in PLACES}
        self.retired = dict.fromkeys(PLACES)
        self.cycle = 0

    def run(self, cycles, takes=lambda place: True):
        bench = self.bench
        for _ in range(cycles):
            for place, port in zip(PLACES, self.line.ports, strict=True):
                serial, target = self.retired[place] or (0, 0)
                bench[port.put] = self.retired[place] is not None
                bench[port.target], bench[port.sent] = target, place << 250 | serial
            taken = []
            for place, port in zip(PLACES, self.line.ports, strict=True):
                plan = self.plans[place]
                self.retired[place] = plan.popleft() if plan and bench[port.room] else None
                taken.append(bench[port.waiting] and takes(place))
                if taken[-1]:
                    self.got[place].append((self.cycle, *divmod(bench[port.oldest], 1 << 250)))
            for port, take in zip(self.line.ports, taken, strict=True):
                bench[port.take] = take
            before, asleep = bench.state(), bench[self.line.asleep]
            bench.tick()
            assert not asleep or (bench.state() == before).all()
            self.cycle += 1
        return self.got


@pytest.mark.parametrize("arch", [SW26010, SMALL], ids=lambda arch: arch.name)
def test_one_sender_has_the_presets_latency_and_rate(arch):
    got = Rig(arch, {2: [7] * 430}).run(1020)[7]
    assert got[0][0] == arch.message_cycles
    assert got[arch.message_rate][0] - got[0][0] == 1000


def test_senders_take_turns_and_fill_the_bus():
    got = Rig(SW26010, {place: [3] * 40 for place in (0, 2, 5, 7)}).run(200)[3]
    assert [(cycle, sender) for cycle, sender, _ in got] == [*enumerate([0, 2, 5, 7] * 40, 10)]


def test_senders_take_turns_at_a_slow_receiver():
    rig = Rig(SMALL, {place: [3] * 20 for place in (0, 2, 7)})
    got = rig.run(500, lambda _: rig.cycle % 7 == 0)[3]
    assert [sender for _, sender, _ in got] == [0, 2, 7] * 20


@pytest.mark.parametrize("arch", [SW26010, SMALL], ids=lambda arch: arch.name)
def test_a_full_receiver_holds_up_only_its_own_senders(arch):
    rig = Rig(arch, {0: [3] * 30, 2: [7] * 100})
    got = rig.run(260, lambda place: place != 3)
    assert len(got[7]) == 100
    assert len(rig.plans[0]) == 30 - arch.send_depth - arch.receive_depth
    assert rig.bench[rig.line.asleep]
    assert [serial for *_, serial in rig.run(100)[3]] == [*range(30)]


@pytest.mark.parametrize("arch", [SW26010, SMALL, UNLIMITED], ids=["big", "small", "unlimited"])
def test_random_traffic_arrives_whole_and_in_order(arch):
    dice = random.Random(1)
    plans = {
        place: dice.choices([*sorted({*PLACES} - {place}), EVERYONE], k=60) for place in PLACES
    }
    rig = Rig(arch, plans)
    got = rig.run(1500, lambda place: dice.random() < 0.15 + place / 8)
    for receiver in PLACES:
        for sender in {*PLACES} - {receiver}:
            sent = [at for at, target in enumerate(plans[sender]) if target in (receiver, EVERYONE)]
            assert [serial for _, source, serial in got[receiver] if source == sender] == sent
        assert receiver not in {sender for _, sender, _ in got[receiver]}
    assert rig.bench[rig.line.asleep]
    assert not rig.bench[rig.line.is_used]
