"""Exact cycle counts, on a chain of at least two routers."""

import cocotb

from tests.hdl.wse.router.chain import Bench, commands, consecutive
from waferlab.firmware.wse.fabric import EAST, NORTH, RAMP, SOUTH, WEST, Direction, Opcode, Pop

WORDS = list(range(100, 120))


@cocotb.test
@cocotb.parametrize(first=[WEST, RAMP], last=[EAST, RAMP])
async def a_hop_takes_one_cycle_at_one_wavelet_a_cycle(dut, first, last):
    bench = await Bench.start(dut)
    await bench.route_eastwards(0, first, last)
    await bench.sleep()
    source, sink = bench.source[0, first], bench.sink[bench.length - 1, last]
    source.queue(0, WORDS)
    await bench.wait(1)
    assert bench.pin(0, f"{first.name.lower()}_in__valid").value, "a lone direction had to wait"
    await bench.finish()
    entered = source.cycles(0)[0]
    assert source.cycles(0) == consecutive(entered, len(WORDS))
    assert sink.cycles(0) == consecutive(entered + bench.length, len(WORDS))
    assert sink.payloads(0) == WORDS


@cocotb.test
async def multicast_costs_nothing(dut):
    bench = await Bench.start(dut)
    for x in range(bench.length):
        await bench.route(x, 1, [WEST], list(Direction) if x == 0 else [EAST, NORTH, SOUTH, RAMP])
    await bench.sleep()
    bench.source[0, WEST].queue(1, WORDS)
    await bench.finish()
    entered = bench.source[0, WEST].cycles(1)[0]
    for (x, _), sink in bench.sink.items():
        assert sink.payloads(1) == WORDS
        assert sink.cycles(1) == consecutive(entered + x + 1, len(WORDS))


@cocotb.test
@cocotb.parametrize(first=[WEST, RAMP], last=[EAST, RAMP])
async def a_jammed_color_does_not_slow_another(dut, first, last):
    bench = await Bench.start(dut)
    source, sink = bench.source[0, first], bench.sink[bench.length - 1, last]
    for color in (0, 1):
        await bench.route_eastwards(color, first, last)
    sink.jammed.add(0)
    source.queue(0, WORDS)
    await bench.sleep()
    assert len(source.transfers) == bench.length * bench.arch.router_depth

    source.queue(1, WORDS)
    await bench.sleep()
    assert sink.cycles(1) == consecutive(source.cycles(1)[0] + bench.length, len(WORDS))
    assert sink.payloads(0) == []

    sink.jammed.clear()
    await bench.finish()
    assert sink.payloads(0) == sink.payloads(1) == WORDS
    assert sink.cycles(0) == consecutive(sink.cycles(0)[0], len(WORDS))


@cocotb.test
async def colors_share_an_output_in_turn(dut):
    bench = await Bench.start(dut)
    ways, sink = [WEST, SOUTH, RAMP], bench.sink[0, NORTH]
    for color, way in enumerate(ways):
        await bench.route(0, color, [way], [NORTH])
    await bench.sleep()
    for color, way in enumerate(ways):
        bench.source[0, way].queue(color, WORDS)
    await bench.finish()
    assert [transfer.color for transfer in sink.transfers] == [0, 1, 2] * len(WORDS)
    assert sink.transfers[-1].cycle - sink.transfers[0].cycle == 3 * len(WORDS) - 1


@cocotb.test
async def every_port_moves_its_own_color_in_one_cycle(dut):
    bench = await Bench.start(dut)
    for way in Direction:
        await bench.route(0, way, [way], [Direction((way + 2) % 5)])
    await bench.route(1, EAST, [NORTH], [WEST])
    await bench.route(1, RAMP, [WEST], [NORTH])
    await bench.sleep()
    for way in Direction:
        bench.source[(1, NORTH) if way is EAST else (0, way)].queue(way, WORDS)
    await bench.finish()
    start = bench.source[0, WEST].cycles(WEST)[0]
    for color in Direction:
        sink = bench.sink[(1, NORTH) if color is RAMP else (0, Direction((color + 2) % 5))]
        hops = 2 if color in (EAST, RAMP) else 1
        assert sink.payloads(color) == WORDS
        assert sink.cycles(color) == consecutive(start + hops, len(WORDS))


@cocotb.test
async def colors_that_came_by_one_input_leave_together(dut):
    bench = await Bench.start(dut)
    ways = [WEST, SOUTH, NORTH]
    for color, way in enumerate(ways):
        await bench.route(0, color, [RAMP], [way])
        bench.sink[0, way].jammed.add(color)
        bench.source[0, RAMP].queue(color, [color, color + 10])
    await bench.sleep()
    for way in ways:
        bench.sink[0, way].jammed.clear()
    await bench.finish()
    start = bench.sink[0, WEST].cycles(0)[0]
    for color, way in enumerate(ways):
        assert bench.sink[0, way].payloads(color) == [color, color + 10]
        assert bench.sink[0, way].cycles(color) == [start, start + 1]


@cocotb.test
async def past_traffic_leaves_no_trace_in_the_timing(dut):
    bench = await Bench.start(dut)
    ways, sink = [WEST, SOUTH, RAMP], bench.sink[0, NORTH]
    for color in (0, 1, 2):
        await bench.route(0, color, ways, [NORTH])
    await bench.sleep()

    async def contest():
        sink.transfers.clear()
        for way in ways:
            for color in (0, 1, 2):
                bench.source[0, way].queue(color, consecutive(10 * way, 4))
        await bench.sleep()
        assert len(sink.transfers) == 36
        return [t._replace(cycle=t.cycle - sink.transfers[0].cycle) for t in sink.transfers]

    fresh = await contest()
    for color, way in enumerate(ways):
        bench.source[0, way].queue(color, [7])
        await bench.sleep()
        assert await contest() == fresh
    await bench.finish()


@cocotb.test
async def a_control_wavelet_gives_each_router_its_own_command(dut):
    bench = await Bench.start(dut)
    last = bench.length - 1
    for x in range(bench.length):
        await bench.route(x, 0, [WEST], [EAST], pop=Pop.ALWAYS)
        await bench.switch(x, 0, RAMP)
    source = bench.source[0, WEST]
    source.queue(0, [commands(*[Opcode.NOP] * last, Opcode.ADVANCE, task=9)], control=True)
    source.queue(0, WORDS)
    await bench.finish()
    left = source.cycles(0)[0] + bench.length
    assert bench.sink[last, EAST].transfers == [(left, 0, commands(task=9), True)]
    assert bench.sink[last, RAMP].payloads(0) == WORDS
    assert bench.sink[last, RAMP].cycles(0) == consecutive(left + 4, len(WORDS))
