"""A DRAM group, between sources, sinks and memories in Python."""

import random
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise

import pytest

from tests.hdl.tensix.noc.links import Sink, Source, addressed, run
from waferlab.firmware.tensix.arch import SMALL
from waferlab.firmware.tensix.flits import READ_REQUEST, Kind
from waferlab.hdl.tensix.dram import DramGroup

X, ROWS, ASKER, BYTES = 5, (2, 9, 10), (3, 7), 1 << 15
FIRST = [random.Random(channel).randbytes(BYTES) for channel in (0, 1)]


class Channel:
    done = True

    def __init__(self, number):
        self.memory, self.read, self.cycles = bytearray(FIRST[number]), 0, []

    def drive(self, sim, port, cycle, dice):
        sim.set(port.read_data, self.read)
        self.read = 0
        if sim.get(port.enable):
            self.cycles.append(cycle)
            first, mask = 32 * sim.get(port.row), sim.get(port.write)
            data = sim.get(port.write_data).to_bytes(32, "little")
            for at in (at for at in range(32) if mask >> at & 1):
                self.memory[first + at] = data[at]
            self.read = 0 if mask else int.from_bytes(self.memory[first : first + 32], "little")


def request(link, kind, channel, offset, **fields):
    address = channel * SMALL.dram_bytes + offset
    return link, addressed(ASKER, (X, ROWS[link // 2]), kind=kind, address=address, **fields)


def read(link, channel, offset, length, core=0):
    data = READ_REQUEST.pack(landing=offset + 4096, length=length)
    return request(link, Kind.READ, channel, offset, data=data, core=core)


def serve(arch, requests, idle=0, stall=0):
    block, channels = DramGroup(arch), [Channel(0), Channel(1)]
    sources, sinks = [Source(arch, idle) for _ in range(6)], [Sink(arch, stall) for _ in range(6)]
    for link, flit in requests:
        sources[link].add(flit)
    ends = zip(
        (*sources, *sinks, *channels), (*block.eject, *block.inject, *block.channels), strict=True
    )
    run(block, list(ends), fixed={"x": X, "y": sum(y << 4 * at for at, y in enumerate(ROWS))})
    return sinks, channels


@pytest.mark.parametrize(("idle", "stall"), [(0, 0.97), (0.5, 0.2)])
def test_every_port_reads_and_writes_both_channels_in_order(idle, stall):
    dice, requests, wanted = random.Random(2), [], defaultdict(list)
    memories = [bytearray(each) for each in FIRST]
    for number in range(120):
        link, channel, core = dice.randrange(6), dice.getrandbits(1), dice.getrandbits(1)
        if number % 3:
            offset, data = 8192 + 32 * number + dice.randrange(32), dice.randbytes(32)
            size, last = dice.randint(1, 32 - offset % 32), dice.getrandbits(1)
            memories[channel][offset : offset + size] = data[offset % 32 :][:size]
            fields = {
                "size": size,
                "last": last,
                "core": core,
                "data": int.from_bytes(data, "little"),
            }
            requests.append(request(link, Kind.WRITE, channel, offset, **fields))
            wanted[link, Kind.WRITE_ACK] += [core] * last
        else:
            offset, length = dice.randrange(4096), dice.randint(1, 150)
            requests.append(read(link, channel, offset, length, core))
            cuts = [offset, *range(offset // 32 * 32 + 32, offset + length, 32), offset + length]
            wanted[link, Kind.DATA] += [
                (core, first + 4096, FIRST[channel][first:end], end == cuts[-1])
                for first, end in pairwise(cuts)
            ]
    sinks, channels = serve(SMALL, requests, idle, stall)
    found = defaultdict(list)
    for link, sink in enumerate(sinks):
        for flit in sink.flits:
            assert (flit.source_x, flit.source_y, flit.multicast) == (X, ROWS[link // 2], 0)
            assert (flit.x, flit.y) == (flit.start_x, flit.start_y) == ASKER
            data = flit.data.to_bytes(32, "little")[flit.address % 32 :][: flit.size]
            is_data = flit.kind == Kind.DATA
            found[link, flit.kind].append(
                (flit.core, flit.address, data, flit.last) if is_data else flit.core
            )
    assert found == wanted
    assert [each.memory for each in channels] == memories


@pytest.mark.parametrize(("latency", "rate"), [(2, 32_000), (40, 32_000), (40, 22_200)])
def test_answers_are_late_but_keep_the_channels_rate(latency, rate):
    arch = replace(SMALL, dram_latency=latency, dram_rate=rate)
    sinks, channels = serve(arch, [read(3, 1, 64 * at, 64) for at in range(35)])
    assert channels[1].cycles == [1 + row * 32_000 // rate for row in range(70)]
    assert sinks[3].cycles == [cycle + 1 + latency for cycle in channels[1].cycles]


def test_ports_share_a_channel_evenly_and_leave_the_other_its_rate():
    requests = [read(link, 0, 0, 640) for link in (0, 1, 4)] + [read(2, 1, 0, 3 * 640)]
    sinks, channels = serve(SMALL, requests)
    order = [
        link for _, link in sorted((at, link) for link in (0, 1, 4) for at in sinks[link].cycles)
    ]
    assert order == [0, 1, 4] * 20
    assert channels[0].cycles == channels[1].cycles
