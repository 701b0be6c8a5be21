"""What a run reports under default settings: overruns, copies that race, and endless loops."""

import re
from dataclasses import replace

import numpy as np
import pytest

from tests.cosim.wse.sdk.projects import PRELUDE, build, started
from waferlab.cosim import Endless
from waferlab.firmware.csl import folder
from waferlab.firmware.wse.registers import CYCLE, EVENTS, TIMESTAMP

CODE = """
var words = @zeros([4]u32);
var bytes = @zeros([5]u8);
var count = @zeros([1]u32);
var words_pointer: [*]u32 = &words;
var count_pointer: [*]u32 = &count;
var limit: u32 = 0;
var stays: bool = true;
const STEP = @get_local_task_id(10);
const SPIN = @get_local_task_id(11);
const RANDOM = @tile_register("RANDOM");
const across = @get_color(0);
const echoed = @get_color(1);
const first = @get_dsd(mem1d_dsd, .{ .base_address = &words, .extent = 1 });

fn is_west() bool { return @get_config(@tile_register("PE_X")) == 0; }
inline fn output(c: color, extent: u16) fabout_dsd {
  return host.get_streaming_fabout_dsd(c, extent, @get_output_queue(3));
}

fn store(at: u16) void {
  words[at] = 0; // a store
  host.unblock_cmd_stream();
}
fn store_byte(at: u16) void {
  if (!is_west()) bytes[at] = 1; // a byte
  host.unblock_cmd_stream();
}
fn fill(length: u16) void {
  @mov32(@set_dsd_length(first, length), 7); // a fill
  @mov32(first, 1);
  host.unblock_cmd_stream();
}
task done() void { host.unblock_cmd_stream(); }
fn receive(n: u16) void {
  const queue = @get_input_queue(2);
  const in = @get_dsd(fabin_dsd, .{ .fabric_color = echoed, .extent = n, .input_queue = queue });
  @mov32(@set_dsd_length(first, n), in, .{ .async = true, .activate = done }); // a microthread
  @mov32(output(echoed, n), 9);
}

task step() void {
  limit -= 1;
  if (limit > 0) return @activate(STEP);
  count[0] = 1;
  @mov32(output(across, 1), 5);
}
task arrived(value: u32) void { words[0] = value; }
fn work_on(steps: u32) void {
  limit = steps;
  if (is_west()) @activate(STEP);
  host.unblock_cmd_stream();
}

fn no_exit() void {
  while (!is_west()) { while (true) count[0] += 1; } // no exit
  host.unblock_cmd_stream();
}
task spin() void { if (stays) @activate(SPIN) else host.unblock_cmd_stream(); } // for ever
fn repeat() void { @activate(SPIN); }
fn wrap(end: u16) void {
  while (@get_config(RANDOM) != end) @set_config(RANDOM, @get_config(RANDOM) + 1 & 255); // wraps
  host.unblock_cmd_stream();
}
fn linger() void {
  host.unblock_cmd_stream();
  while (@get_config(@tile_register("PE_X")) < 9) {} // lingers
}
fn long(turns: u32) void {
  for (@range(u32, turns)) |_| @set_config(RANDOM, 1);
  host.unblock_cmd_stream();
}
fn poll(register: u16) void {
  @set_config(@tile_register("TIMER_CONTROL"), 1);
  while (@get_config(register) & 0 == 0 and @get_config(register + 1) == 0) {}
  host.unblock_cmd_stream();
}

comptime {
  @bind_local_task(step, STEP);
  @bind_local_task(spin, SPIN);
  @bind_local_task(done, @get_local_task_id(12));
  @bind_data_task(arrived, @get_data_task_id(across));
  @export_symbol(words_pointer, "words");
  @export_symbol(count_pointer, "count");
  EXPORTS
}
"""
FUNCTIONS = re.findall(r"^fn (\w+)\((?:\w+: (\w+))?\) void", CODE, re.MULTILINE)
CODE = CODE.replace("EXPORTS", "".join(f"@export_symbol({name});" for name, _ in FUNCTIONS))
LAYOUT = """
  @set_color_config(0, 0, @get_color(0), .{ .routes = .{ .rx = .{RAMP}, .tx = .{EAST} } });
  @set_color_config(1, 0, @get_color(0), .{ .routes = .{ .rx = .{WEST}, .tx = .{RAMP} } });
  for (@range(u16, 3)) |x| {
    @set_color_config(x, 0, @get_color(1), .{ .routes = .{ .rx = .{RAMP}, .tx = .{RAMP} } });
  }
  @export_name("words", [*]u32, true);
  @export_name("count", [*]u32, true);
""" + "".join(f'@export_name("{name}", fn({type_}) void);' for name, type_ in FUNCTIONS)
on_the_rtl = pytest.mark.parametrize("backend", ["tiled"], indirect=True)


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return build(tmp_path_factory.mktemp("mistakes"), CODE, LAYOUT, size=(3, 1))


@pytest.fixture
def runner(out, monkeypatch):
    monkeypatch.setenv("WAFERLAB_MAX_CYCLES", "300_000")
    return started(out)


def at(comment):
    lines = (PRELUDE + CODE).splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if line.endswith(f"// {comment}"))
    return rf"\n      at \S+pe\.csl:{number}: "


def warnings(capsys):
    """Without the lines of progress, which come when the machine is slow."""
    return re.sub(r"(?m)^.* \(\d+ s\)\n", "", capsys.readouterr().err)


def read(runner, name, x):
    runner.memcpy_d2h(value := np.zeros(1, np.uint32), runner.get_id(name), x, 0, 1, 1, 1)
    return value.item()


@pytest.mark.parametrize(
    ("function", "fits", "overruns", "expected", "comment"),
    [
        ("store", 3, 5, r"PEs \(0..2, 0\): .* words, which holds 16 bytes: .* byte 20", "a store"),
        ("store_byte", 4, 5, r"PEs \(1..2, 0\): .* bytes, which holds 5 .* byte 5", "a byte"),
        ("fill", 4, 6, r"PEs \(0..2, 0\): .* words, .* byte 16", "a fill"),
        ("receive", 4, 5, r"PEs \(0..2, 0\): .* words, .* byte 16", "a microthread"),
    ],
)
def test_a_write_past_an_array(
    backend, runner, capsys, function, fits, overruns, expected, comment
):
    runner.launch(function, fits)
    assert not warnings(capsys)
    for _ in range(2):
        runner.launch(function, overruns)
    runner.stop()
    assert re.fullmatch(f"warning: {expected}{at(comment)}.*\n", warnings(capsys))


def test_a_folder_that_does_not_say_where_its_arrays_end_still_runs(out, tmp_path, capsys):
    output = folder.load(out)
    images = output.program.images
    images[:] = [replace(each, notes={**each.notes}) for each in images]
    for image in images:
        del image.notes[".spare"]
    folder.save(output, tmp_path / "old")
    runner = started(tmp_path / "old")
    runner.launch("fill", 5)
    assert (read(runner, "words", 2), warnings(capsys)) == (1, "")


def test_a_copy_from_a_pe_at_work_is_a_race(backend, runner, capsys):
    runner.launch("work_on", 10_000)
    assert [read(runner, "count", 0) for _ in range(2)] == [0, 0]
    runner.device.close()
    assert re.fullmatch(
        r"warning: a race: the host read count from PE \(0, 0\), which was still at work\n"
        r"      at \S+pe\.csl:\d+: .*\n  the host script was at \S+test_mistakes.py:\d+\n.*\n",
        warnings(capsys),
    )


@on_the_rtl
def test_a_copy_from_a_pe_at_rest_is_a_race_only_if_its_data_then_changes(backend, runner, capsys):
    runner.launch("work_on", 5_000)
    assert [read(runner, "words", 1), read(runner, "count", 1), read(runner, "words", 2)] == [0] * 3
    assert not warnings(capsys)
    runner.stop()
    found = re.findall("warning: (.*)", warnings(capsys))
    assert [each.partition(", which")[0] for each in found] == [
        "a race: the host read words from PE (1, 0)"
    ]


@on_the_rtl
@pytest.mark.parametrize(("name", "x"), [("count", 0), ("words", 1)])
def test_polling_until_the_work_is_done_is_no_race(backend, runner, capsys, name, x):
    runner.launch("work_on", 5_000)
    polls = 1
    while not read(runner, name, x):
        polls += 1
    runner.stop()
    assert polls > 2
    assert "race" not in warnings(capsys)


def test_work_that_ends_before_the_copy_is_no_race(backend, runner, capsys):
    runner.launch("work_on", 50)
    assert (read(runner, "count", 0), read(runner, "words", 1)) == (1, 5)
    runner.stop()
    assert not warnings(capsys)


def test_a_loop_with_no_way_out(backend, runner):
    with pytest.raises(Endless) as caught:
        runner.launch("no_exit")
    assert re.match(
        r"the program can never finish: the loop on PEs \(1..2, 0\) has no way out, and the host "
        rf"waits for no_exit to call .*\n  PEs \(1..2, 0\): still running{at('no exit')}",
        str(caught.value),
    )


@on_the_rtl
@pytest.mark.parametrize(
    ("call", "comment"),
    [(["repeat"], "for ever"), (["wrap", 256], "wraps"), (["linger"], "lingers")],
)
def test_a_state_that_repeats(backend, runner, call, comment):
    runner.launch(*call, nonblock=True)
    with pytest.raises(Endless, match="can never finish") as caught:
        runner.stop()
    assert re.search(at(comment), str(caught.value))


@on_the_rtl
@pytest.mark.parametrize(
    "call",
    [("long", 20_000), *(("poll", each.address // 2) for each in (CYCLE, TIMESTAMP, EVENTS))],
)
def test_a_long_loop_or_a_poll_of_a_counter_ends_by_itself(backend, runner, call):
    runner.launch(*call)
    assert runner.device.cycles > 60_000


def test_ctrl_c_says_where_each_pe_is(backend, runner):
    def interrupt():
        raise KeyboardInterrupt

    runner.device.watch(interrupt)
    with pytest.raises(KeyboardInterrupt) as caught:
        runner.launch("no_exit")
    assert re.fullmatch(
        rf"where each PE is:\n  PEs \(1..2, 0\): runs in no_exit{at('no exit')}.*\n"
        r"  PE \(0, 0\): is idle; it was last in no_exit\n.*",
        caught.value.__notes__[0],
    )
