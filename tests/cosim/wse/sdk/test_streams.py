"""Streaming mode, and the order of commands."""

import numpy as np
import pytest

from tests.cosim.wse.sdk.projects import build, started
from waferlab.cosim import Stalled
from waferlab.cosim.wse.sdk.commands import POLLS
from waferlab.cosim.wse.sdk.tensors import MemcpyDataType, MemcpyOrder
from waferlab.firmware import WSE3, InputError

CODE = """
const in_color = @get_color(@bitcast(u16, host.MEMCPYH2D_1));
const out_color = @get_color(@bitcast(u16, host.MEMCPYD2H_1));
const in_queue = @get_input_queue(2);
const out_queue = @get_output_queue(2);
const arrival = if (@is_arch("wse3")) @get_data_task_id(in_queue) else @get_data_task_id(in_color);
const out = host.get_streaming_fabout_dsd(out_color, 1, out_queue);
const later = @get_local_task_id(10);

var state = [3]u32{ 1, 0, 0 }; // the factor, the sum, and the sum at the last launch
var state_pointer: [*]u32 = &state;
var awaited: u32 = 0;
var next_factor: u32 = 1;
var delay: u16 = 0;

task arrived(value: u32) void {
  state[1] += value;
  @mov32(out, value * state[0]);
  if (value == awaited) host.unblock_cmd_stream();
}
// Data tasks get their turns meanwhile.
task dawdle() void {
  delay -= 1;
  if (delay > 0) return @activate(later);
  state[0] = next_factor;
  host.unblock_cmd_stream();
}
fn scale(factor: u32) void {
  next_factor = factor;
  delay = 40;
  @activate(later);
}
fn until(value: u32) void { awaited = value; }
fn note() void {
  state[2] = state[1];
  host.unblock_cmd_stream();
}
fn refuse() void {
  @block(arrival);
  host.unblock_cmd_stream();
}
comptime {
  @initialize_queue(in_queue, .{ .color = in_color });
  @initialize_queue(out_queue, if (@is_arch("wse3")) .{ .color = out_color } else .{});
  @bind_data_task(arrived, arrival);
  @bind_local_task(dawdle, later);
  @export_symbol(state_pointer, "state");
  @export_symbol(scale);
  @export_symbol(until);
  @export_symbol(note);
  @export_symbol(refuse);
}
"""
LAYOUT = """
  @export_name("state", [*]u32, true);
  @export_name("scale", fn(u32) void);
  @export_name("until", fn(u32) void);
  @export_name("note", fn() void);
  @export_name("refuse", fn() void);
"""
IN, OUT, STREAMS = 3, 5, ".MEMCPYH2D_1 = @as(i16, 3), .MEMCPYD2H_1 = 5"


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return build(tmp_path_factory.mktemp("streams"), CODE, LAYOUT, size=(2, 1), streams=STREAMS)


@pytest.fixture
def runner(out):
    return started(out)


def send(runner, values, **mode):
    """Half of them to each PE."""
    words = np.array(values, np.uint32)
    return runner.memcpy_h2d(IN, words, 0, 0, 2, 1, len(words) // 2, streaming=True, **mode)


def receive(runner, count, **mode):
    words = np.zeros(count, np.uint32)
    return words, runner.memcpy_d2h(words, OUT, 0, 0, 2, 1, count // 2, streaming=True, **mode)


def state(runner):
    words = np.zeros(6, np.uint32)
    runner.memcpy_d2h(words, runner.get_id("state"), 0, 0, 2, 1, 3)
    return words.reshape(2, 3).tolist()


def test_a_stream_has_an_order_and_whole_wavelets(backend, runner):
    send(runner, [1, 2, 3, 1 << 20], order=MemcpyOrder.COL_MAJOR, nonblock=True)
    words, _ = receive(runner, 4, data_type=MemcpyDataType.MEMCPY_16BIT)
    assert words.tolist() == [1, 3, 2, 1 << 20]


def test_streams_on_wse3(tmp_path):
    runner = started(build(tmp_path, CODE, LAYOUT, size=(2, 1), streams=STREAMS, arch=WSE3))
    runner.memcpy_h2d_rowbcast(IN, np.uint32([8, 9]), 0, 0, 2, 1, 2, streaming=True)
    assert receive(runner, 4)[0].tolist() == [8, 9, 8, 9]


def test_a_stream_waits_for_the_launch_before_it(backend, runner):
    runner.launch("scale", 10, nonblock=True)
    send(runner, [1, 2, 3, 4], nonblock=True)
    assert receive(runner, 4)[0].tolist() == [10, 20, 30, 40]


def test_a_launch_may_wait_for_the_stream_after_it(backend, runner):
    launch = runner.launch("until", 7, nonblock=True)
    assert not runner.is_task_done(launch)
    send(runner, [1, 7, 2, 7])
    assert runner.is_task_done(launch)
    assert state(runner) == [[1, 8, 0], [1, 9, 0]]


def test_a_launch_waits_for_a_long_stream_before_it(backend, runner):
    send(runner, [1] * 600, nonblock=True)
    runner.launch("note", nonblock=True)
    assert state(runner) == [[1, 300, 300]] * 2


def test_streams_out_may_be_asked_for_first_and_keep_their_order(runner):
    (first, first_task), (second, second_task) = (receive(runner, n, nonblock=True) for n in (4, 2))
    send(runner, [1, 4])
    assert not runner.is_task_done(second_task)
    send(runner, [2, 3, 5, 6])
    runner.task_wait(second_task)
    assert (first.tolist(), second.tolist()) == ([1, 2, 4, 5], [3, 6])
    assert runner.is_task_done(first_task)


def test_a_stream_out_does_not_wait_for_one_from_other_pes(runner):
    west, east = np.zeros((2, 1), np.uint32)
    waiting = runner.memcpy_d2h(west, OUT, 0, 0, 1, 1, 1, streaming=True, nonblock=True)
    runner.memcpy_h2d(IN, np.uint32([6]), 1, 0, 1, 1, 1, streaming=True)
    runner.memcpy_d2h(east, OUT, 1, 0, 1, 1, 1, streaming=True)
    assert (east.item(), runner.is_task_done(waiting)) == (6, False)


def test_stop_finishes_what_is_pending(runner):
    send(runner, [1, 2], nonblock=True)
    words, task = receive(runner, 2, nonblock=True)
    runner.stop()
    assert words.tolist() == [1, 2]
    assert runner.is_task_done(task)


def test_a_stream_that_falls_short_stalls(runner):
    send(runner, [1, 2])
    receive(runner, 4, nonblock=True)
    with pytest.raises(Stalled, match="2 more on color 5"):
        runner.stop()


def test_polling_what_cannot_finish_stalls(runner):
    launch = runner.launch("until", 7, nonblock=True)
    assert not any(runner.is_task_done(launch) for _ in range(POLLS - 1))
    with pytest.raises(Stalled, match="until"):
        runner.is_task_done(launch)


def test_a_stream_that_is_left_unread_is_a_warning(runner, capsys):
    runner.launch("refuse")
    send(runner, [1] * 100)
    runner.stop()
    assert "without reading all that was streamed" in capsys.readouterr().err


def test_a_color_that_is_no_stream_is_refused(runner):
    with pytest.raises(InputError, match="color 5 is none of the MEMCPYH2D_ params"):
        runner.memcpy_h2d(OUT, np.uint32([1]), 0, 0, 1, 1, 1, streaming=True)
    with pytest.raises(InputError, match="color 3 is none of the MEMCPYD2H_ params"):
        runner.memcpy_d2h(np.uint32([1]), IN, 0, 0, 1, 1, 1, streaming=True)
