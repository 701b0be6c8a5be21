"""Popping, hiding, teardown and color swap, at the chain's first router."""

import cocotb
import pytest

from tests.hdl.wse.router.chain import Bench, commands, consecutive
from waferlab.firmware.wse.fabric import (
    NORTH,
    RAMP,
    ROUTE,
    SOUTH,
    SWITCH,
    WEST,
    Opcode,
    Pop,
    route_word,
)

NOP, ADVANCE, RESET, TEARDOWN = Opcode


@cocotb.test
async def a_pop_moves_the_slots_down_and_spares_the_ramps_copy(dut):
    bench = await Bench.start(dut)
    await bench.route(0, 0, [WEST], [NORTH, RAMP], pop=Pop.ALWAYS)
    kept = 0b10 << 30 | commands(task=45, hide7=1)
    word = kept | commands(0, 3, 1, 2, 3, 0, 1, 2, hide2=1, hide3=1)
    popped = kept | commands(3, 1, 2, 3, 0, 1, 2, hide1=1, hide2=1, hide6=1)
    bench.source[0, WEST].queue(0, [word])
    bench.source[0, WEST].queue(0, [word], control=True)
    await bench.finish()
    assert bench.sink[0, NORTH].payloads(0) == [word, popped]
    assert bench.sink[0, RAMP].payloads(0) == [word, word]


@cocotb.test
@cocotb.parametrize(
    (("pop", "popped"), list(zip(Pop, ["....", "xxxx", "x...", "x.x."], strict=True)))
)
async def the_route_word_says_when_to_pop(dut, pop, popped):
    """The second advance finds the switch at its last position."""
    bench = await Bench.start(dut)
    await bench.route(0, 0, [WEST], [NORTH], pop=pop)
    await bench.switch(0, 0, NORTH)
    words = [commands(opcode, TEARDOWN) for opcode in (ADVANCE, ADVANCE, NOP, RESET)]
    bench.source[0, WEST].queue(0, words, control=True)
    await bench.finish()
    assert bench.sink[0, NORTH].payloads(0) == [
        commands(TEARDOWN) if mark == "x" else word
        for mark, word in zip(popped, words, strict=True)
    ]


@cocotb.test
@cocotb.parametrize(tx=[[RAMP], [RAMP, NORTH]])
async def a_hidden_wavelet_skips_the_ramp_but_is_obeyed(dut, tx):
    bench = await Bench.start(dut)
    await bench.route(0, 0, [WEST], tx)
    await bench.switch(0, 0, SOUTH)
    source, word = bench.source[0, WEST], commands(ADVANCE, hide0=1)
    bench.sink[0, RAMP].jammed.add(0)  # so that the data is still there when it comes
    source.queue(0, [1])
    source.queue(0, [word], control=True)
    source.queue(0, [2])
    await bench.sleep()
    bench.sink[0, RAMP].jammed.clear()
    await bench.finish()
    assert bench.sink[0, RAMP].payloads(0) == [1]
    assert bench.sink[0, NORTH].payloads(0) == ([1, word] if NORTH in tx else [])
    assert bench.sink[0, SOUTH].payloads(0) == [2]


@cocotb.test
async def a_host_colors_control_wavelets_travel_as_data(dut):
    bench = await Bench.start(dut)
    color, words = bench.arch.command_color, [commands(TEARDOWN, RESET, hide0=1)] * 3
    await bench.route(0, color, [WEST], [NORTH, RAMP], pop=Pop.ALWAYS, teardown=1)
    bench.source[0, WEST].queue(color, words, control=True)
    await bench.finish()
    assert bench.sink[0, NORTH].payloads(color) == bench.sink[0, RAMP].payloads(color) == words


@cocotb.test
async def a_color_that_is_torn_down_waits_for_software(dut):
    bench = await Bench.start(dut)
    color, source = bench.arch.program_colors - 1, bench.source[0, WEST]
    half, bit = color // 16, 1 << color % 16
    await bench.route(0, color, [WEST], [NORTH])
    source.queue(color, [commands(TEARDOWN)], control=True)
    source.queue(color, [1, 2])
    await bench.sleep()
    assert await bench.read(0, color) == route_word([WEST], [NORTH]) | ROUTE.mask("teardown")
    for clearing, left in ((0xFFFF ^ bit, bit), (bit, 0)):
        await bench.write(0, half, clearing, "torn_down")
        assert await bench.read(0, half, "torn_down") == left
    await bench.sleep()
    assert source.unsent == 2
    await bench.route(0, color, [WEST], [SOUTH])
    await bench.finish()
    assert bench.sink[0, NORTH].payloads(color) == [commands(TEARDOWN)]
    assert bench.sink[0, SOUTH].payloads(color) == [1, 2]


@cocotb.test
@cocotb.parametrize(
    (
        ("opcode", "port", "word", "then"),
        [
            (TEARDOWN, "torn_down", 1, 0),
            (TEARDOWN, "routes", route_word([WEST], [SOUTH]), route_word([WEST], [SOUTH])),
            (ADVANCE, "switches", SWITCH.pack(position=3), SWITCH.pack(position=3)),
        ],
    )
)
async def a_write_wins_over_a_command_in_its_cycle(dut, opcode, port, word, then):
    bench = await Bench.start(dut)
    await bench.route(0, 0, [WEST], [NORTH])
    await bench.switch(0, 0, SOUTH)
    await bench.sleep()
    bench.source[0, WEST].queue(0, [commands(opcode)], control=True)
    await bench.wait(1)
    await bench.write(0, 0, word, port)
    assert bench.pin(0, "obeyed").value == 1
    assert await bench.read(0, 0, port) == then
    await bench.finish()


@cocotb.test
@cocotb.parametrize(tx=[[], [NORTH], [RAMP]])
async def teardown_keeps_what_the_color_holds(dut, tx):
    """The first wavelet has gone north, and waits for the south."""
    bench = await Bench.start(dut)
    await bench.route(0, 0, [WEST], [NORTH, SOUTH])
    bench.sink[0, SOUTH].jammed.add(0)
    bench.source[0, WEST].queue(0, [1, 2])
    await bench.sleep()
    await bench.route(0, 0, [WEST], tx, teardown=1)
    bench.sink[0, SOUTH].jammed.clear()
    await bench.sleep()
    assert sum(len(sink.transfers) for sink in bench.sink.values()) == 1
    assert (bench.lost(0), await bench.read(0, 0, "torn_down")) == (None, 0)
    await bench.route(0, 0, [WEST], [NORTH, SOUTH])
    await bench.finish()
    assert bench.sink[0, NORTH].payloads(0) == bench.sink[0, SOUTH].payloads(0) == [1, 2]


@cocotb.test
@cocotb.parametrize(
    (("way", "ew", "ns"), [(WEST, 1, 0), (SOUTH, 0, 1), (RAMP, 1, 1)]),
    (("swaps", "origins"), [((1, 1), (3, 2)), ((1, 0), (3, 3)), ((0, 1), (2, 2))]),
)
async def a_color_that_swaps_listens_to_its_partner(dut, way, ew, ns, swaps, origins):
    bench = await Bench.start(dut)
    for color, swap in zip((2, 3), swaps, strict=True):
        await bench.route(0, color, [way], [NORTH], swap_ew=swap & ew, swap_ns=swap & ns)
    for color in (2, 3):
        bench.source[0, way].queue(color, consecutive(10 * color, 6))
    await bench.sleep()
    sink = bench.sink[0, NORTH]
    for color, origin in zip((2, 3), origins, strict=True):
        assert sink.payloads(color) == consecutive(10 * origin, 6)
    cycles = [transfer.cycle for transfer in sink.transfers]
    assert cycles == consecutive(bench.source[0, way].transfers[0].cycle + 1, 12)


@cocotb.test
async def only_a_listener_that_receives_from_that_side_gets_a_copy(dut):
    bench = await Bench.start(dut)
    await bench.route(0, 2, [SOUTH], [NORTH])
    await bench.route(0, 3, [WEST], [NORTH], swap_ew=1)
    bench.source[0, WEST].queue(2, [1, 2, 3])
    await bench.finish()
    assert [bench.sink[0, NORTH].payloads(color) for color in (2, 3)] == [[], [1, 2, 3]]


@cocotb.test
async def two_ports_that_each_feed_both_of_a_pair_do_not_deadlock(dut):
    bench = await Bench.start(dut)
    if bench.arch.generation == 3:
        pytest.skip("a color has one receive direction")
    await bench.route(0, 2, [WEST, SOUTH, RAMP], [NORTH])
    await bench.route(0, 3, [WEST, SOUTH], [NORTH], swap_ew=1, swap_ns=1)
    for way in (WEST, SOUTH, RAMP):
        bench.source[0, way].idle = 0.4
        bench.source[0, way].queue(2, consecutive(100 * way, 40))
    await bench.wait(1000)
    await bench.finish()
    both = consecutive(100 * WEST, 40) + consecutive(100 * SOUTH, 40)
    assert sorted(bench.sink[0, NORTH].payloads(3)) == both
    assert sorted(bench.sink[0, NORTH].payloads(2)) == both + consecutive(100 * RAMP, 40)


@cocotb.test
@cocotb.parametrize((("port", "first"), [("inject_high", RAMP), ("inject_low", WEST)]))
async def injection_ranks_the_ramp_against_the_links(dut, port, first):
    bench = await Bench.start(dut)
    if bench.arch.generation == 3:
        pytest.skip("only generation 2 injects")
    await bench.write(0, 0, 1 << 3, port)
    for way in (WEST, RAMP):
        bench.source[0, way].queue(3, [way] * 20)
    await bench.wait(3)
    await bench.route(0, 3, [WEST, RAMP], [NORTH])
    await bench.finish()
    assert bench.sink[0, NORTH].payloads(3) == [first] * 20 + [WEST + RAMP - first] * 20


@cocotb.test
async def a_swap_leaves_the_other_axis_the_ramp_and_the_hosts_colors_alone(dut):
    bench = await Bench.start(dut)
    unpaired = bench.arch.program_colors & ~1  # it and its partner are not both a program's
    loads = [(0, SOUTH), (1, RAMP), (unpaired, WEST), (unpaired ^ 1, WEST)]
    for color, way in loads:
        await bench.route(0, color, [way], [NORTH], swap_ew=1)
    for color, way in loads:
        bench.source[0, way].queue(color, [color])
    await bench.finish()
    assert all(bench.sink[0, NORTH].payloads(color) == [color] for color, _ in loads)
