import dataclasses
import random
from collections import Counter

import pytest
from amaranth import Value
from amaranth.sim import Simulator

from waferlab.firmware.wse.arch import SMALL, WSE2, WSE3
from waferlab.firmware.wse.fabric import WAVELET
from waferlab.firmware.wse.registers import FILTER_SETTINGS, Filter
from waferlab.hdl.wse.filters import Filters

NUMBERS = ("count", "limit", "max", "reload")
PORTS = {"settings": "filter"} | {name: f"filter_{name}" for name in NUMBERS}
COUNTERS = (Filter.COUNTER, Filter.SPARSE_COUNTER)


class Rig:
    def __init__(self, filters, sim):
        self.filters, self.sim = filters, sim
        self.ports = {name: getattr(filters, port) for name, port in PORTS.items()}

    def read(self, name, index):
        self.sim.set(self.ports[name].index, index)
        return self.sim.get(self.ports[name].read_data)

    @property
    def closed(self):
        return self.sim.get(self.filters.closed)

    async def cycle(self, wavelet=None, write=None):
        """Says whether the wavelet is kept. `write` is (name, index, word)."""
        self.sim.set(self.filters.valid, wavelet is not None)
        if wavelet is not None:
            self.sim.set(Value.cast(self.filters.wavelet), wavelet)
        for name, port in self.ports.items():
            self.sim.set(port.write, bool(write) and write[0] == name)
        if write:
            self.sim.set(self.ports[write[0]].index, write[1])
            self.sim.set(self.ports[write[0]].write_data, write[2])
        keep = self.sim.get(self.filters.keep)
        await self.sim.tick()
        return bool(keep)

    async def set_up(self, index=0, *, color=1, numbers, **settings):
        words = {"settings": FILTER_SETTINGS.pack(color=color, **settings)} | numbers
        for name, word in words.items():
            await self.cycle(write=(name, index, word))

    async def kept(self, sorts, color=1):
        """Send data for each d and a control wavelet for each c. A discarded one becomes a dot."""
        wavelets = [(sort, WAVELET.pack(color=color, control=sort == "c")) for sort in sorts]
        return "".join([sort if await self.cycle(word) else "." for sort, word in wavelets])


def simulate(arch, script):
    filters = Filters(arch)
    simulator = Simulator(filters)
    simulator.add_clock(1e-6)

    async def bench(sim):
        await script(Rig(filters, sim))

    simulator.add_testbench(bench)
    simulator.run()


@pytest.mark.parametrize(
    ("settings", "numbers", "sent", "kept"),
    [
        ({"count_data": 1}, {"limit": 3, "max": 1}, "ddddddddd", "dd..dd..d"),
        ({"count_data": 1}, {"limit": 2, "max": 0}, "cdcddcd", "cd...cd"),
        ({"count_control": 1}, {"limit": 1, "max": 0}, "ddcddcd", "ddc...d"),
        ({"count_data": 1}, {"count": 0xFFFE, "limit": 1, "max": 0}, "ddddd", "..d.d"),
        ({"count_data": 1, "only_control": 1}, {"limit": 2, "max": 1}, "cdccdcdc", "..cc...."),
        ({}, {"count": 1}, "dc", ".."),
    ],
)
def test_a_counter(settings, numbers, sent, kept):
    async def script(rig):
        await rig.set_up(kind=Filter.COUNTER, numbers=numbers, **settings)
        assert await rig.kept("dc", color=0) == "dc"
        assert await rig.kept(sent) == kept

    simulate(SMALL, script)


@pytest.mark.parametrize(("reload", "kept"), [(0, "d.dddddddd"), (1, "d.d...dddd")])
def test_a_sparse_counter_reloads_once_and_then_stops(reload, kept):
    async def script(rig):
        numbers = {"limit": 1, "max": 0, "reload": 3}
        await rig.set_up(kind=Filter.SPARSE_COUNTER, count_data=1, reload=reload, numbers=numbers)
        assert await rig.kept("d" * 10) == kept
        assert rig.read("settings", 0) == FILTER_SETTINGS.pack(color=1, count_data=1)

    simulate(SMALL, script)


def test_a_range_keeps_both_its_ends_and_every_control_wavelet():
    async def script(rig):
        await rig.set_up(kind=Filter.RANGE, count_data=1, numbers={"limit": 5, "max": 0x8000})
        for index, inside in ((4, False), (5, True), (0x8000, True), (0x8001, False)):
            wavelet = WAVELET.pack(color=1, payload=index << 16 | 0xFFFF)
            assert await rig.cycle(wavelet) == inside
            assert await rig.cycle(wavelet | WAVELET.mask("control"))
        assert (rig.read("count", 0), rig.closed) == (0, 0)

    simulate(SMALL, script)


def test_only_the_first_filter_that_is_on_acts():
    async def script(rig):
        await rig.set_up(
            2, kind=Filter.SPARSE_COUNTER, count_data=1, numbers={"limit": 1, "max": 1}
        )
        await rig.set_up(5, kind=Filter.COUNTER, count_data=1, numbers={"count": 7, "limit": 8})
        for closed, kept in zip([0, 0, 2, 2, 0], "dd..d", strict=True):
            assert rig.closed == closed
            assert await rig.kept("d") == kept

    simulate(WSE2, script)


def test_without_filters_everything_is_kept():
    filters = Filters(dataclasses.replace(SMALL, filters=0))

    async def bench(sim):
        sim.set(filters.valid, 1)
        assert (sim.get(filters.keep), sim.get(filters.closed)) == (1, 0)

    simulator = Simulator(filters)
    simulator.add_testbench(bench)
    simulator.run()


def acting(registers, color):
    for each in registers:
        settings = FILTER_SETTINGS.unpack(each["settings"])
        if settings.kind != Filter.OFF and settings.color == color:
            return each, settings
    return None, FILTER_SETTINGS.unpack(0)


def judge(registers, wavelet):
    """The manual's table. Gives the acting filter's kind, and whether it keeps."""
    each, settings = acting(registers, wavelet.color)
    if settings.kind == Filter.OFF:
        return Filter.OFF, True
    if settings.kind == Filter.RANGE:
        inside = each["limit"] <= wavelet.payload >> 16 <= each["max"]
        return Filter.RANGE, bool(wavelet.control) or inside

    count = each["count"]
    if settings.count_control if wavelet.control else settings.count_data:
        wraps = count == each["limit"]
        each["count"] = 0 if wraps else (count + 1) % 65536
        if wraps and settings.kind == Filter.SPARSE_COUNTER:
            each["settings"] &= ~FILTER_SETTINGS.mask("reload" if settings.reload else "kind")
            each["limit"] = each["reload"] if settings.reload else each["limit"]
    if settings.only_control:
        return settings.kind, bool(wavelet.control) and count == each["max"]
    return settings.kind, count <= each["max"]


@pytest.mark.parametrize("arch", [WSE2, WSE3, SMALL], ids=lambda arch: arch.name)
def test_random_wavelets_and_writes(arch):
    chance, seen = random.Random(arch.name), Counter()
    colors = [0, 1, arch.program_colors - 1][-arch.filters - 1 :]
    registers = [dict.fromkeys(PORTS, 0) for _ in range(arch.filters)]

    def number():
        return chance.choice([0, 0, 1, 1, 2, 3, 0xFFFF, chance.getrandbits(16)])

    def some_write():
        name = chance.choice(list(PORTS))
        settings = chance.getrandbits(16) & ~FILTER_SETTINGS.mask("color")
        settings |= chance.choice([*colors, *colors, arch.reply_color])
        return name, chance.randrange(arch.filters), settings if name == "settings" else number()

    async def script(rig):
        for _ in range(1500):
            write = some_write() if chance.random() < 0.4 else None
            payload, control = number() << 16 | number(), chance.random() < 0.3
            wavelet = WAVELET.pack(payload=payload, color=chance.choice(colors), control=control)
            if chance.random() < 0.8:
                kind, keeps = judge(registers, WAVELET.unpack(wavelet))
                assert await rig.cycle(wavelet, write) == keeps
                seen[kind, keeps] += 1
            else:
                await rig.cycle(write=write)
            if write:
                name, index, word = write
                width = FILTER_SETTINGS.width if name == "settings" else 16
                registers[index][name] = word % (1 << width)

            index = chance.randrange(arch.filters)
            assert {name: rig.read(name, index) for name in PORTS} == registers[index]
            closed = 0
            for color in colors:
                each, settings = acting(registers, color)
                closed |= (settings.kind in COUNTERS and each["count"] > each["max"]) << color
            assert rig.closed == closed

    simulate(arch, script)
    assert len(seen) == 7
