"""Copy mode, launches and their arguments, and the runtime's life."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.cosim.wse.sdk.projects import build, started
from waferlab.cosim import CycleLimit, Faulted, Stalled
from waferlab.cosim.run.options import from_environment
from waferlab.cosim.wse.sdk.debug import debug_util
from waferlab.cosim.wse.sdk.platform import get_simulator
from waferlab.cosim.wse.sdk.runtime import SdkRuntime
from waferlab.cosim.wse.sdk.tensors import MemcpyDataType, MemcpyOrder
from waferlab.firmware import InputError

CODE = """
var words = @zeros([4]u32);
var other = [4]u32{ 7, 7, 7, 7 };
var data: [*]u32 = &words;
var nowhere: [*]u32;
var seen = @zeros([5]u32);
const seen_pointer: [*]u32 = &seen;

fn swap() void {
  if (@get_config(@tile_register("PE_X")) == 1) data = &other;
  host.unblock_cmd_stream();
}
fn keep(a: i16, b: f32, c: f16, d: bool, e: u32) void {
  seen = [5]u32{ @bitcast(u32, @as(i32, a)), @bitcast(u32, b), @bitcast(u16, c), @as(u32, d), e };
  host.unblock_cmd_stream();
}
fn linger() void {
  host.unblock_cmd_stream();
  while (@get_config(@tile_register("CYCLE")) < 20000) {}
  words[0] = 5;
}
const again = @get_local_task_id(10);
task repeat() void { @activate(again); }
fn restless() void {
  @activate(again);
  host.unblock_cmd_stream();
}
fn forget() void { words[0] = 9; }
fn spin() void { while (true) {} }
fn fail() void { @assert(words[0] == 1); }
comptime {
  @export_symbol(data);
  @export_symbol(nowhere);
  @export_symbol(seen_pointer, "seen");
  @export_symbol(swap);
  @export_symbol(keep);
  @bind_local_task(repeat, again);
  @export_symbol(linger);
  @export_symbol(restless);
  @export_symbol(forget);
  @export_symbol(spin);
  @export_symbol(fail);
}
"""
LAYOUT = """
  @export_name("data", [*]u32, true);
  @export_name("nowhere", [*]u32, true);
  @export_name("seen", [*]u32, false);
  @export_name("absent", [*]u32, true);
  @export_name("swap", fn() void);
  @export_name("keep", fn(i16, f32, f16, bool, u32) void);
  @export_name("linger", fn() void);
  @export_name("restless", fn() void);
  @export_name("forget", fn() void);
  @export_name("spin", fn() void);
  @export_name("fail", fn() void);
"""
DATA, NOWHERE, SEEN, ABSENT, SWAP = range(5)
ROW, COLUMN = MemcpyOrder.ROW_MAJOR, MemcpyOrder.COL_MAJOR
NARROW = MemcpyDataType.MEMCPY_16BIT


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return build(tmp_path_factory.mktemp("copies"), CODE, LAYOUT, size=(3, 2))


@pytest.fixture
def runner(out):
    return started(out)


def memory(runner, symbol="words", dtype=np.uint32):
    return runner.device.read(symbol, dtype)


def counting(count):
    return np.arange(1, count + 1, dtype=np.uint32)


@pytest.mark.parametrize(
    ("order", "expected"),
    [
        (ROW, [[[0, 0], [1, 2], [3, 4]], [[0, 0], [5, 6], [7, 8]]]),
        (COLUMN, [[[0, 0], [1, 5], [3, 7]], [[0, 0], [2, 6], [4, 8]]]),
    ],
)
def test_a_copy_lays_the_tensor_over_its_region(runner, order, expected):
    runner.memcpy_h2d(runner.get_id("data"), counting(8), 1, 0, 2, 2, 2, order=order)
    assert memory(runner)[..., :2].tolist() == expected
    back = np.zeros((8, 2), np.float32)[:, 0]
    runner.memcpy_d2h(back, DATA, 1, 0, 2, 2, 2, order=order)
    assert back.view(np.uint32).tolist() == counting(8).tolist()


def test_16_bits_are_the_low_halves_of_the_words(runner, capsys):
    runner.memcpy_h2d(DATA, np.int32([-5, 65535]), 0, 0, 1, 1, 2, data_type=NARROW)
    assert not capsys.readouterr().err
    runner.memcpy_h2d(DATA, counting(3) | 0xABCD0000, 0, 0, 1, 1, 3, data_type=NARROW)
    assert "drops the high half of each word" in capsys.readouterr().err
    assert memory(runner, dtype=np.uint16)[0, 0, :4].tolist() == [1, 2, 3, 0]
    back = np.full(2, -1, np.int32)
    runner.memcpy_d2h(back, DATA, 0, 0, 1, 1, 2, data_type=NARROW)
    assert back.tolist() == [1, 2]


def test_broadcasts(runner):
    runner.memcpy_h2d_rowbcast(DATA, counting(4), 1, 0, 2, 2, 2, order=COLUMN)
    assert memory(runner)[..., :2].tolist() == [[[0, 0], [1, 3], [1, 3]], [[0, 0], [2, 4], [2, 4]]]
    runner.memcpy_h2d_colbcast(DATA, counting(6), 0, 0, 3, 2, 2, order=ROW)
    assert memory(runner)[..., :2].tolist() == [[[1, 2], [3, 4], [5, 6]]] * 2


def test_a_stride_skips_pes(runner):
    runner.memcpy_h2d_stride(DATA, counting(4), 0, 0, 3, 2, 1, 2, 1)
    assert memory(runner)[..., 0].tolist() == [[1, 0, 2], [3, 0, 4]]


def test_a_copy_follows_each_pes_pointer_as_it_is_now(backend, runner):
    runner.launch("swap", nonblock=True)
    runner.memcpy_h2d(DATA, counting(6), 0, 0, 3, 2, 1, nonblock=True)
    back = np.zeros(6, np.uint32)
    runner.memcpy_d2h(back, DATA, 0, 1, 3, 1, 2)
    assert back.tolist() == [4, 0, 5, 7, 6, 0]
    assert memory(runner)[..., 0].tolist() == [[1, 0, 3], [4, 0, 6]]


@pytest.mark.parametrize("backend", ["tiled"], indirect=True)
def test_a_copy_waits_for_the_running_task_but_not_for_sleep(backend, runner):
    back = np.zeros(6, np.uint32)
    runner.launch("linger")
    runner.memcpy_d2h(back, DATA, 0, 0, 3, 2, 1)
    assert back.tolist() == [5] * 6
    runner.launch("restless")
    runner.memcpy_h2d(DATA, counting(6), 0, 0, 3, 2, 1)
    runner.launch("swap")
    runner.memcpy_d2h(back, DATA, 0, 0, 3, 2, 1)
    runner.stop()
    assert back.tolist() == [1, 7, 3, 4, 7, 6]


@pytest.mark.parametrize("backend", ["tiled"], indirect=True)
def test_copies_take_their_cycles(backend, out):
    """The one channel takes 18 words to each of two rows, and 24 halfwords back from each."""
    runner, back = started(out), np.zeros(24, np.uint32)
    runner.device.settle()
    clocks = [runner.device.clock]
    runner.memcpy_h2d(DATA, counting(24), 0, 0, 3, 2, 4)
    clocks.append(runner.device.clock)
    runner.memcpy_d2h(back, DATA, 0, 0, 3, 2, 4)
    assert np.diff([*clocks, runner.device.clock]).tolist() == [41, 82]
    assert back.tolist() == counting(24).tolist()


def test_a_copy_past_its_array_is_made_with_one_warning(runner, capsys):
    for _ in range(2):
        runner.memcpy_h2d(DATA, counting(5), 0, 0, 1, 1, 5)
    warning, site = capsys.readouterr().err.splitlines()
    assert warning.endswith("20 bytes overruns data (in words), which holds 16 on PE (0, 0)")
    number = int(site.removeprefix(f"  the host script was at {__file__}:"))
    assert "counting(5)" in Path(__file__).read_text().splitlines()[number - 1]
    assert memory(runner)[0, 0].tolist() == [1, 2, 3, 4]


def test_launch_converts_its_arguments_and_call_takes_bits(backend, runner):
    runner.launch("keep", np.int16(-2), 1.5, np.float32(2), True, 0xFFFFFFFF, nonblock=False)
    assert memory(runner, "seen")[1, 2].tolist() == [2**32 - 2, 0x3FC00000, 0x4000, 1, 2**32 - 1]
    runner.call(runner.get_id("keep"), [5, np.float32(1), 0x3C00, 0, -1])
    assert memory(runner, "seen")[0, 0].tolist() == [5, 0x3F800000, 0x3C00, 0, 2**32 - 1]


ONE = counting(1)


@pytest.mark.parametrize(
    ("call", "arguments", "message"),
    [
        ("launch", ("swop",), "exports nothing named swop; did you mean swap"),
        ("launch", ("data",), "data is not a function"),
        ("launch", ("swap", 1), "number of its arguments is 0, not 1"),
        ("launch", ("keep", 1 << 16, 0, 0, 0, 0), "of type i16, so it cannot be 65536"),
        ("launch", ("keep", 0.5, 0, 0, 0, 0), "of type i16, so it cannot be 0.5"),
        ("launch", ("keep", 0, 0, 70000.0, 0, 0), "of type f16, so it cannot be 70000.0"),
        ("launch", ("keep", 0, 0, 0, 2, 0), "of type bool, so it cannot be 2"),
        ("call", ("keep", [0, 0, 0, 0, 1 << 32]), "4294967296 does not fit a 32-bit word"),
        ("memcpy_h2d", (None, ONE, 0, 0, 1, 1, 1), "None is not the ID of an export"),
        ("memcpy_h2d", (SWAP, ONE, 0, 0, 1, 1, 1), "swap is not data"),
        ("memcpy_h2d", (ABSENT, ONE, 2, 1, 1, 1, 1), r"no @export_symbol for absent on PE \(2, 1"),
        ("memcpy_h2d", (NOWHERE, ONE, 0, 0, 1, 1, 1), "nowhere points to no data"),
        ("memcpy_h2d", (DATA, ONE, 3, 0, 1, 1, 1), "within the program's 3 x 2 rectangle"),
        ("memcpy_h2d", (DATA, ONE, 0, 0, 1.0, 1, 1), "w must be a whole number from 1, not 1.0"),
        ("memcpy_h2d", (DATA, ONE, 0, 0, 2, 1, 2), "has 1 elements, but 2 x 1 PEs .* need 4"),
        ("memcpy_h2d", (DATA, np.ones(1), 0, 0, 1, 1, 1), "32-bit elements, not float64"),
        ("memcpy_h2d", (DATA, [1], 0, 0, 1, 1, 1), "a numpy array, not list"),
        ("memcpy_h2d", (DATA, counting(20000), 0, 0, 1, 1, 20000), "too many"),
        ("memcpy_d2h", (np.broadcast_to(ONE, 1), DATA, 0, 0, 1, 1, 1), "read-only"),
        ("task_wait", (None,), "takes what a memcpy or a launch returned"),
        ("load", (), r"load\(\) cannot follow run\(\)"),
    ],
)
def test_a_wrong_call_is_refused(runner, call, arguments, message):
    with pytest.raises(InputError, match=message):
        getattr(runner, call)(*arguments)


def test_an_unknown_name_has_no_id(out, capsys):
    assert SdkRuntime(out, get_simulator()).get_id("dat") is None
    assert "nothing named dat; did you mean data?" in capsys.readouterr().err


def test_calls_have_their_order(out):
    runner = SdkRuntime(out)
    with pytest.raises(InputError, match=r"launch\(\) needs load\(\)"):
        runner.launch("swap")
    runner.load()
    with pytest.raises(InputError, match=r"stop\(\) needs run\(\)"):
        runner.stop()
    runner.run()
    runner.stop()
    with pytest.raises(InputError, match=r"launch\(\) cannot follow stop\(\)"):
        runner.launch("swap")


def test_a_real_system_is_refused(out):
    with pytest.raises(InputError, match="cannot reach a Cerebras system"):
        SdkRuntime(out, cmaddr="localhost:9000")


def test_stop_writes_the_cycles(backend, runner):
    runner.launch("swap", nonblock=True)
    runner.stop()
    figures = json.loads(Path("sim_stats.json").read_text())
    assert (figures["backend"], figures["tile_count"]) == (backend, 6)
    if backend == "model":
        assert figures["cycle_count"] is None
    else:
        assert 0 < figures["launch_cycles"] == runner.device.cycles < figures["cycle_count"] < 200


def test_a_launch_that_never_ends_stalls_where_it_is_awaited(runner, out):
    Path("sim_stats.json").write_text('{"cycle_count": 1, "launch_cycles": 1}')
    runner = started(out)
    runner.launch("forget", nonblock=True)
    with pytest.raises(Stalled, match="forget"):
        runner.stop()
    assert debug_util(out).get_symbol(4, 1, "words", np.uint32)[0] == 9
    assert not Path("sim_stats.json").exists()


def test_a_fault_points_at_the_csl(runner):
    with pytest.raises(Faulted, match=r"pe\.csl:\d+: .*@assert"):
        runner.launch("fail")


def test_the_cycle_limit_comes_from_the_environment(out, monkeypatch):
    monkeypatch.setenv("WAFERLAB_MAX_CYCLES", "300")
    with pytest.raises(CycleLimit, match="limit of 300"):
        started(out).launch("spin")


def test_the_variables(monkeypatch):
    assert from_environment() == {"backend": "model", "max_cycles": None}
    given = {"BACKEND": " Tiled", "LOCKSTEP": "No", "SEED": "0", "THREADS": "2", "WAVES": "a.vcd"}
    for name, text in (given | {"MAX_CYCLES": ""}).items():
        monkeypatch.setenv(f"WAFERLAB_{name}", text)
    wanted = {"backend": "tiled", "lockstep": False, "seed": 0, "threads": 2, "waves": "a.vcd"}
    assert from_environment() == wanted | {"max_cycles": None}


@pytest.mark.parametrize(("name", "text"), [("LOCKSTEP", "2"), ("SEED", "-1"), ("THREADS", "0")])
def test_a_wrong_variable_is_named(out, monkeypatch, name, text):
    monkeypatch.setenv(f"WAFERLAB_{name}", text)
    with pytest.raises(InputError, match=f"WAFERLAB_{name} must be .*, not '{text}'"):
        SdkRuntime(out)


def test_globals_can_be_read_after_stop_by_fabric_coordinates(out):
    runner = started(out)
    runner.memcpy_h2d(DATA, counting(6), 0, 0, 3, 2, 1)
    runner.stop()
    assert runner.coord_logical_to_physical((2, 1)) == (6, 2)
    assert runner.read_symbol(2, 1, "words", np.uint32).tolist() == [6, 0, 0, 0]
    del runner
    debug = debug_util(out, cmaddr=None)
    assert debug.get_symbol(5, 2, "words", np.uint64).tolist() == [5, 0]
    columns = debug.get_symbol_rect(((5, 1), (2, 2)), "words", np.int32)
    assert columns[..., 0].tolist() == [[2, 5], [3, 6]]
    with pytest.raises(InputError, match=r"rectangle, which starts at \(4, 1\)"):
        debug.get_symbol(0, 0, "words", np.uint32)
    with pytest.raises(InputError, match="no run of"):
        debug_util("elsewhere").get_symbol(4, 1, "words", np.uint32)
