"""Switches and the commands that move them, at the chain's first router."""

import cocotb

from tests.hdl.wse.router.chain import Bench, commands, consecutive, receiving
from waferlab.firmware.wse.fabric import (
    NO_DIRECTION,
    NORTH,
    RAMP,
    SOUTH,
    SWITCH_AT_RESET,
    SWITCH_SETS,
    WEST,
    Opcode,
    direction_mask,
    route_word,
)

ADVANCE, RESET = commands(Opcode.ADVANCE), commands(Opcode.RESET)


def send(source, *payloads):
    """On color 0. Small numbers are data, and the rest control wavelets."""
    for payload in payloads:
        source.queue(0, [payload], control=payload > 0xFFFF)


def received(bench):
    """What has left router 0 on color 0."""
    payloads = {way: bench.sink[0, way].payloads(0) for way in bench.ways}
    return {way: words for way, words in payloads.items() if words}


@cocotb.test
async def only_program_colors_have_switch_words(dut):
    bench = await Bench.start(dut)
    program = bench.arch.program_colors
    sets = program if bench.arch.generation == 3 else 0
    for port, count, reset in (("switches", program, SWITCH_AT_RESET), ("switch_tx", sets, 0)):
        for index in range(32):
            assert await bench.read(0, index, port) == (reset if index < count else 0)
            await bench.write(0, index, 0x8000 | 1057 * index, port)
        for index in range(32):
            assert await bench.read(0, index, port) == (1057 * index if index < count else 0)


@cocotb.test
@cocotb.parametrize(ring=[0, 1], stall=[0, 0.7])
async def a_command_leaves_by_the_old_position(dut, ring, stall):
    bench = await Bench.start(dut)
    await bench.route(0, 0, [WEST], [RAMP])
    await bench.switch(0, 0, NORTH, SOUTH, WEST, ring=ring)
    for way in bench.ways:
        bench.sink[0, way].stall = bench.source[0, way].idle = stall
    send(bench.source[0, WEST], 1, ADVANCE, 2, 3, ADVANCE, ADVANCE, 4, ADVANCE, 5)
    await bench.wait(200 if stall else 50)
    assert await bench.position(0, 0) == (0 if ring else 3)
    assert await bench.read(0, 0) == route_word([WEST], [RAMP])
    expected = {RAMP: [1, ADVANCE], NORTH: [2, 3, ADVANCE], SOUTH: [ADVANCE], WEST: [4, ADVANCE]}
    expected[RAMP if ring else WEST].append(5)
    assert received(bench) == expected


@cocotb.test
@cocotb.parametrize(ring=[0, 1])
async def a_switch_does_not_pass_an_invalid_position(dut, ring):
    bench = await Bench.start(dut)
    await bench.route(0, 0, [WEST], [RAMP])
    await bench.switch(0, 0, NORTH, 6, SOUTH, ring=ring)
    for position in (1, 0, 1) if ring else (1, 1, 1):
        send(bench.source[0, WEST], ADVANCE)
        await bench.sleep()
        assert await bench.position(0, 0) == position
    send(bench.source[0, WEST], RESET, 7)
    await bench.sleep()
    assert await bench.position(0, 0) == 0
    assert (received(bench)[NORTH][-1], received(bench)[RAMP][-1]) == (RESET, 7)
    await bench.finish()


@cocotb.test
async def positions_add_up(dut):
    bench = await Bench.start(dut)
    await bench.route(0, 0, [WEST], [RAMP])
    await bench.switch(0, 0, receiving(SOUTH), NORTH, receiving(RAMP), ring=1)
    send(bench.source[0, WEST], 1, ADVANCE, 5)
    send(bench.source[0, SOUTH], 2, ADVANCE, 3, ADVANCE)
    send(bench.source[0, RAMP], 4, ADVANCE)
    await bench.finish()
    assert received(bench) == {RAMP: [1, ADVANCE, 2, ADVANCE, 5], NORTH: [3, ADVANCE, 4, ADVANCE]}


@cocotb.test
async def software_may_set_the_position(dut):
    bench = await Bench.start(dut)
    await bench.route(0, 0, [WEST], [RAMP])
    bench.sink[0, RAMP].jammed.add(0)
    send(bench.source[0, WEST], 1, 2, 3)
    await bench.sleep()
    await bench.switch(0, 0, NORTH, 7, position=2)
    await bench.finish()
    assert received(bench) == {NORTH: [1, 2, 3]}


@cocotb.test
async def an_advancing_wavelet_stays_data(dut):
    bench = await Bench.start(dut)
    await bench.route(0, 0, [RAMP], [NORTH], pop=1)
    await bench.switch(0, 0, SOUTH)
    source, word = bench.source[0, RAMP], commands(Opcode.TEARDOWN, hide0=1)
    bench.sink[0, NORTH].jammed.add(0)
    source.queue_advancing(0, word)
    source.queue(0, [1])
    await bench.sleep()
    assert (source.unsent, await bench.position(0, 0)) == (1, 0)
    bench.sink[0, NORTH].jammed.clear()
    await bench.finish()
    assert received(bench) == {NORTH: [word], SOUTH: [1]}
    assert not bench.sink[0, NORTH].transfers[0].control


@cocotb.test
async def switches_that_move_in_one_cycle_all_take_effect(dut):
    bench = await Bench.start(dut)
    for color, way in enumerate(bench.ways):
        await bench.route(0, color, [way], [way])
        await bench.switch(0, color, NORTH)
    await bench.sleep()
    for color, way in enumerate(bench.ways):
        bench.source[0, way].queue(color, [ADVANCE], control=True)
        bench.source[0, way].queue(color, [color])
    await bench.finish()
    assert len({bench.sink[0, way].transfers[0].cycle for way in bench.ways}) == 1
    for color in range(len(bench.ways)):
        assert bench.sink[0, NORTH].payloads(color)[-1] == color


@cocotb.test
@cocotb.parametrize(
    (
        ("first", "position", "gap"),
        [
            (WEST, NO_DIRECTION, 3),
            (WEST, SOUTH, 4),
            (RAMP, NO_DIRECTION, 2),
            (RAMP, SOUTH, 3),
            (WEST, receiving(SOUTH), 5),
        ],
    )
)
async def the_cycles_that_a_command_costs(dut, first, position, gap):
    """From its arrival to the next wavelet's, after which the color is at full rate again."""
    bench = await Bench.start(dut)
    await bench.route(0, 0, [first], [NORTH])
    await bench.switch(0, 0, position)
    await bench.sleep()
    second = SOUTH if position == receiving(SOUTH) else first
    send(bench.source[0, first], ADVANCE)
    send(bench.source[0, second], 1, 2, 3, 4)
    await bench.finish()
    arrived = bench.source[0, first].cycles(0)[0]
    assert bench.sink[0, NORTH].cycles(0)[0] == arrived + 1
    assert bench.source[0, second].cycles(0)[-4:] == consecutive(arrived + gap, 4)


@cocotb.test
async def only_generation_3_changes_both_sides_and_multicasts(dut):
    bench = await Bench.start(dut)
    await bench.route(0, 0, [WEST], [RAMP])
    await bench.switch(0, 0, receiving(SOUTH))
    sets = SWITCH_SETS.pack(pos1=direction_mask([NORTH, WEST]), pos2=direction_mask([SOUTH]))
    await bench.write(0, 0, sets, "switch_tx")
    send(bench.source[0, WEST], ADVANCE)
    send(bench.source[0, SOUTH], 1, ADVANCE, 2)
    await bench.finish()
    if bench.arch.generation == 3:
        both = [1, ADVANCE]
        assert received(bench) == {RAMP: [ADVANCE], NORTH: both, WEST: both, SOUTH: [2]}
    else:
        assert received(bench) == {RAMP: [ADVANCE, 1, ADVANCE, 2]}


@cocotb.test
async def generation_3_takes_a_program_color_from_one_direction(dut):
    bench = await Bench.start(dut)
    for color in (0, bench.arch.reply_color):
        await bench.route(0, color, [SOUTH, RAMP], [NORTH])
        for way in (SOUTH, RAMP):
            bench.source[0, way].queue(color, [way])
    await bench.sleep()
    sink = bench.sink[0, NORTH]
    assert set(sink.payloads(0)) == ({SOUTH} if bench.arch.generation == 3 else {SOUTH, RAMP})
    assert set(sink.payloads(bench.arch.reply_color)) == {SOUTH, RAMP}
