import numpy as np
import pytest

from tests.cosim.wse.model.rig import HOST_EDGE, Rig
from waferlab.cosim.wse.backend import Edge
from waferlab.firmware.errors import InputError
from waferlab.firmware.wse import registers
from waferlab.firmware.wse.arch import WSE2
from waferlab.firmware.wse.fabric import EAST, NORTH, RAMP, WEST, Command, route_word

COMMAND, STREAM = WSE2.command_color, WSE2.stream_color


def receiver(color, count, operation="mov32"):
    return f"""
        li t0, 0x1000; li t1, {count}; dsr.mem vd0, t0, t1
        li t0, {color}; dsr.in vb0, t0, t1
        t.{operation} vd0, vb0
        host.done; task.end
    """


@pytest.mark.parametrize("seed", range(3))
def test_multicast_reaches_every_pe_in_order(seed):
    routes = ["EAST | RAMP", "EAST | RAMP", "RAMP"]
    rig = Rig(*(f".route 2, WEST, {tx}\n{receiver(2, 50)}" for tx in routes), seed=seed)
    rig.send(2, range(50))
    assert not rig.launch().busy
    for x in range(3):
        assert rig.peek(0x1000, 50, x=x).tolist() == list(range(50))


@pytest.mark.parametrize(
    ("bindings", "depth"),
    [("", 2), (".input_queue 2, 1", 4), (".input_queue 0, 1; .input_queue 2, 1", 6)],
)
def test_a_jammed_color_holds_its_depths_and_lets_another_pass(bindings, depth):
    rig = Rig(f".route 1, WEST, RAMP\n.route 2, WEST, RAMP\n{bindings}\n{receiver(2, 9, 'mov16')}")
    rig.send(1, range(20))
    rig.send(2, [0xFFFF_0000 + n for n in range(9)])
    status = rig.launch()
    assert (status.asleep, status.busy) == (True, False)
    assert status.unsent == 20 - WSE2.router_depth - depth
    assert rig.peek(0x1000, 10, np.uint16).tolist() == [*range(9), 0]


def test_an_output_queue_has_its_depth_and_one_color_at_a_time():
    rig = Rig("""
        .route 2, RAMP, RAMP
        li t0, %channel(color=1, queue=2); li t1, 5; dsr.out vd0, t0, t1
        t.mov32 vd0, t1
        li t0, %channel(color=1, queue=3); li t1, 9; dsr.out vd0, t0, t1
        t.async; t.mov32 vd0, t1
        li t0, %channel(color=2, queue=2); li t1, 1; dsr.out vd0, t0, t1
        t.mov32 vd0, t1
        task.end
    """)
    rig.launch()
    left = rig.read(registers.THREAD_LEFT.address, WSE2.threads)
    assert (left[3], left[WSE2.main_thread]) == (9 - 6, 1)


def test_an_unselected_direction_waits_until_the_route_changes():
    rig = Rig(f".route 1, WEST, RAMP\n{receiver(1, 4)}")
    rig.send(1, [3, 4], Edge(0, 0, NORTH))
    rig.send(1, [1, 2])
    assert rig.launch().unsent == 2
    rig.write(registers.ROUTES.at(1), 0x8000 | route_word([NORTH], [RAMP]))
    assert not rig.run().busy
    assert rig.peek(0x1000, 4).tolist() == [1, 2, 3, 4]
    assert rig.read(registers.ROUTES.at(1)) == [route_word([NORTH], [RAMP])]


def test_a_rewritten_route_does_not_repeat_a_wavelet():
    rig = Rig(f".route 1, WEST, EAST | RAMP\n{receiver(1, 2)}", "host.done; task.end")
    rig.send(1, [7, 8])
    assert rig.launch().busy  # 7 has come down the ramp, and waits to go east
    rig.write(registers.ROUTES.at(1), route_word([WEST], [RAMP]))
    assert not rig.run().busy
    assert rig.peek(0x1000, 2).tolist() == [7, 8]


def test_packets_reach_their_columns_and_skip_what_they_may_not_do():
    rig = Rig(*["task.end"] * 4)
    rig.packet(COMMAND, 9, 0x1000, 2, [1, 2], 0, 3)
    rig.packet(COMMAND, Command.WRITE32, 0x1003, 2, [0x1_0002, 0x3_0004], 1, 2)
    rig.packet(COMMAND, Command.WRITE32, registers.TASK.address, 1, [5], 1)
    rig.packet(COMMAND, Command.WRITE16, registers.PE_X.address, 1, [5], 1)
    rig.packet(STREAM, WSE2.reply_color, 0, 1, [6], 1)
    halves = [rig.read(0x1000, 4, x) for x in range(4)]
    assert halves == [[0] * 4, [2, 1, 4, 3], [2, 1, 4, 3], [0] * 4]
    assert rig.read(registers.TASK.address, x=1) == [0]
    assert rig.read(registers.PE_X.address, x=1) == [1]
    assert rig.read(0xFFFC, 3, x=1) == [0, 0, rig.peek(0, dtype=np.uint16)[0]]


def test_a_stream_comes_back_as_pairs_of_replies():
    rig = Rig("task.end", ".route 5, RAMP, RAMP\ntask.end")
    rig.write(registers.STREAM_OUT.address, 1 << 5, x=1)
    rig.run()
    rig.packet(STREAM, 5, 0, 20, [n << 16 | 100 + n for n in range(20)], 1)
    assert not rig.run(received=4).asleep
    rig.run()
    assert rig.replies() == [(half, 1, 5) for n in range(20) for half in (100 + n, n)]


def test_run_stops_once_everything_is_sent():
    rig = Rig(".route 5, WEST, EAST\ntask.end")
    rig.write(registers.STREAM_OUT.address, 1 << 5)
    rig.run()
    rig.send(5, range(30))
    status = rig.run(sent=True)
    assert (status.unsent, status.asleep) == (0, False)
    assert rig.take() == {(Edge(0, 0, EAST), 5): list(range(30))}


def test_the_back_end_refuses_what_lies_outside_the_mesh():
    rig = Rig("task.end", "task.end")
    with pytest.raises(InputError, match="no edge on its EAST side"):
        rig.send(0, [1], HOST_EDGE._replace(side=EAST))
    with pytest.raises(InputError, match="color must be 0 to 26"):
        rig.send(27, [1])
    with pytest.raises(InputError, match="not all in SRAM"):
        rig.peek(WSE2.sram_bytes - 2)
    with pytest.raises(InputError, match="do not fit"):
        rig.peek(0, x=2)
