"""The color table, receive and transmit sets, rewrites and edges, at the chain's first router."""

import itertools

import cocotb

from tests.hdl.wse.router.chain import Bench, consecutive
from waferlab.firmware.wse.fabric import (
    EAST,
    NORTH,
    RAMP,
    ROUTE,
    SOUTH,
    WEST,
    direction_mask,
    reset_route,
)

OPEN = [WEST, SOUTH, NORTH, RAMP]


def words(way, count=12):
    return consecutive(1000 * way, count)


def words_from(way, sink, color):
    return [payload for payload in sink.payloads(color) if payload // 1000 == way]


@cocotb.test
async def the_table_resets_and_keeps_only_the_route_bits(dut):
    bench = await Bench.start(dut)
    colors = bench.arch.colors
    for index in range(32):
        assert await bench.read(0, index) == (
            reset_route(bench.arch, index) if index < colors else 0
        )
    for index in range(32):
        await bench.write(0, index, 0xFC00 | 33 * index)
    for index in range(32):
        flags = 0xFC00 % (1 << ROUTE.width) if index < bench.arch.program_colors else 0
        assert await bench.read(0, index) == (flags | 33 * index if index < colors else 0)


@cocotb.test
async def a_direction_outside_the_receive_set_waits(dut):
    bench = await Bench.start(dut)
    await bench.route(0, 0, [], [NORTH])
    for way in OPEN:
        bench.source[0, way].queue(0, words(way))
    expected = []
    for way in OPEN:
        await bench.sleep()
        assert bench.sink[0, NORTH].payloads(0) == expected
        await bench.route(0, 0, [way], [NORTH])
        expected += words(way)
    await bench.finish()
    assert bench.sink[0, NORTH].payloads(0) == expected


@cocotb.test
@cocotb.parametrize(
    (("old", "new"), [(WEST, SOUTH), (WEST, RAMP), (RAMP, WEST)]), jam=[False, True]
)
async def a_receive_direction_changes_mid_stream_at_every_phase(dut, old, new, jam):
    bench = await Bench.start(dut)
    sink, depth = bench.sink[0, NORTH], bench.arch.router_depth
    for phase, dwell in itertools.product(range(depth + 3), range(4)):
        sink.transfers.clear()
        sink.jammed = {0} if jam else set()
        await bench.route(0, 0, [old], [NORTH])
        await bench.sleep()
        for way in (old, new):
            bench.source[0, way].queue(0, words(way))
        await bench.wait(phase)
        await bench.route(0, 0, [new], [NORTH])
        for cycle in range(dwell):
            await bench.wait(1)
            # Only the wavelet that was on its way may still come.
            assert cycle == 0 or not bench.pin(0, f"{old.name.lower()}_in__valid").value
        await bench.route(0, 0, [old], [NORTH])
        sink.jammed.clear()
        await bench.sleep()
        await bench.route(0, 0, [new], [NORTH])
        await bench.sleep()
        assert len(sink.transfers) == 24
        for way in (old, new):
            assert words_from(way, sink, 0) == words(way)
    await bench.finish()


@cocotb.test
@cocotb.parametrize(stall=[0, 0.8])
async def several_receive_directions_take_turns(dut, stall):
    bench = await Bench.start(dut)
    sink = bench.sink[0, NORTH]
    await bench.route(0, 0, OPEN, [NORTH])
    await bench.sleep()
    sink.stall = stall
    for way in OPEN:
        bench.source[0, way].queue(0, words(way))
    await bench.wait(300 if stall else 0)
    sink.stall = 0
    await bench.finish()
    for way in OPEN:
        assert words_from(way, sink, 0) == words(way)
    turns = [
        (way, len(list(run))) for way, run in itertools.groupby(p // 1000 for p in sink.payloads(0))
    ]
    assert [way for way, _ in turns[:12]] == OPEN * 3
    assert max(length for _, length in turns[:12]) <= 3


@cocotb.test
async def a_jam_sleeps_with_several_directions_wanting_in(dut):
    bench = await Bench.start(dut)
    sink = bench.sink[0, NORTH]
    sink.jammed.add(0)
    await bench.route(0, 0, OPEN, [NORTH])
    for way in OPEN:
        bench.source[0, way].queue(0, words(way))
    await bench.sleep(limit=30)
    for _ in range(20):
        await bench.wait(1)
        assert bench.pin(0, "asleep").value
    assert sum(len(bench.source[0, way].transfers) for way in OPEN) == bench.arch.router_depth
    sink.jammed.clear()
    await bench.finish()
    assert len(sink.transfers) == 48


@cocotb.test
@cocotb.parametrize(tx=[[NORTH], [], [SOUTH], [NORTH, RAMP], [NORTH, SOUTH, RAMP]])
async def a_transmit_set_changes_mid_multicast(dut, tx):
    """The first wavelet has gone north, and waits for the south."""
    bench = await Bench.start(dut)
    await bench.route(0, 0, [WEST], [NORTH, SOUTH])
    bench.sink[0, SOUTH].jammed.add(0)
    bench.source[0, WEST].queue(0, [1, 2, 3] if tx else [1])
    await bench.sleep()
    assert bench.sink[0, NORTH].payloads(0) == [1]
    await bench.route(0, 0, [WEST], tx)
    for _ in range(3):
        await bench.wait(1)
        assert bench.lost(0) is None
    bench.sink[0, SOUTH].jammed.clear()
    await bench.finish()
    assert bench.sink[0, NORTH].payloads(0) == ([1, 2, 3] if NORTH in tx else [1])
    for way in (SOUTH, RAMP):
        assert bench.sink[0, way].payloads(0) == ([1, 2, 3] if way in tx else [])


@cocotb.test
async def a_wavelet_with_no_transmit_direction_is_lost_but_stays(dut):
    bench = await Bench.start(dut)
    source, sink, top = bench.source[0, WEST], bench.sink[0, RAMP], bench.arch.colors - 1
    await bench.route(0, 0, [WEST], [RAMP])
    for color in (top, 2):
        await bench.route(0, color, [WEST], [])
    await bench.sleep()
    assert bench.lost(0) is None
    for color in (top, 2):
        source.queue(color, [color])
        await bench.sleep()
        assert bench.lost(0) == color
    source.queue(0, words(WEST))
    await bench.sleep()
    assert sink.cycles(0) == consecutive(source.cycles(0)[0] + 1, 12)
    for color, then in ((2, top), (top, None)):
        await bench.route(0, color, [WEST], [RAMP])
        await bench.sleep()
        assert (sink.payloads(color), bench.lost(0)) == ([color], then)
    await bench.finish()


@cocotb.test
@cocotb.parametrize(side=[WEST, SOUTH, NORTH])
async def only_a_streamed_program_color_leaves_by_an_edge(dut, side):
    bench = await Bench.start(dut)
    bench.pin(0, "edges").value = direction_mask([side])
    bench.pin(0, "stream_out").value = 0b10
    await bench.route(0, 0, [RAMP], [side])
    await bench.route(0, 2, [RAMP], [side, RAMP])
    for color in (0, 2):
        bench.source[0, RAMP].queue(color, [5])
    await bench.sleep()
    assert bench.lost(0) == 0
    assert not bench.sink[0, side].transfers
    assert bench.sink[0, RAMP].payloads(2) == [5]
    bench.pin(0, "stream_out").value = 0b101
    bench.source[0, RAMP].queue(2, [6])
    await bench.finish()
    assert [bench.sink[0, side].payloads(color) for color in (0, 2)] == [[5], [6]]
    assert bench.sink[0, RAMP].payloads(2) == [5, 6]


@cocotb.test
async def host_colors_ignore_edges_but_replies_leave(dut):
    bench = await Bench.start(dut)
    arch, last = bench.arch, bench.length - 1
    for x in range(bench.length):
        sides = [SOUTH, NORTH] + [WEST] * (x == 0) + [EAST] * (x == last)
        bench.pin(x, "edges").value = direction_mask(sides)
        bench.source[x, RAMP].queue(arch.reply_color, [x])
    inbound = (arch.command_color, arch.stream_color)
    for color in inbound:
        bench.source[0, WEST].queue(color, words(WEST))
    await bench.sleep()
    for x, color in itertools.product(range(bench.length), inbound):
        assert bench.sink[x, RAMP].payloads(color) == words(WEST)
    assert bench.sink[last, EAST].transfers == []
    assert sorted(bench.sink[0, WEST].payloads(arch.reply_color)) == list(range(bench.length))

    await bench.route(0, arch.command_color, [WEST], [NORTH])
    bench.source[0, WEST].queue(arch.command_color, [1])
    await bench.sleep()
    assert bench.lost(0) == arch.command_color
