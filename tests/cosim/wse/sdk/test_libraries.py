"""The CSL libraries that pair with the host."""

import re
from pathlib import Path

import numpy as np
import pytest

from tests.cosim.wse.sdk.projects import build, started
from waferlab.cosim import Stalled
from waferlab.cosim.wse.sdk.debug import debug_util
from waferlab.firmware import InputError, Program
from waferlab.firmware.csl import folder


def exports(*names):
    """The end of a PE's code, and of the layout block, for functions with no parameters."""
    return (
        f"comptime {{ {' '.join(f'@export_symbol({name});' for name in names)} }}",
        " ".join(f'@export_name("{name}", fn() void);' for name in names),
    )


def with_functions(root, code, *names, **options):
    symbols, layout = exports(*names)
    return build(root, code + symbols, layout, **options)


def program_of(out) -> Program:
    return folder.load(out).program


def test_the_1_x_dialect_passes_colors_and_has_32_for_none(tmp_path):
    code = """
    const again = @import_module("<memcpy/memcpy>", memcpy_params);
    comptime {
      @comptime_assert(@get_int(host.MEMCPYH2D_2) == 2 and @type_of(host.MEMCPYH2D_2) == color);
      @comptime_assert(@get_int(memcpy_params.MEMCPYH2D_1) == 32);
      @comptime_assert(@get_int(host.LAUNCH) == 8);
      @rpc(@get_data_task_id(host.LAUNCH));
    }"""
    streams = ".MEMCPYH2D_2 = @get_color(2), .MEMCPYD2H_4 = @get_color(4), .LAUNCH = @get_color(8)"
    program = program_of(build(tmp_path, code, size=(3, 1), streams=streams))
    colors = range(program.arch.program_colors)
    assert [color for color in colors if program.streams_in(color).all()] == [2]
    assert [color for color in colors if program.streams_out(color).all()] == [4]
    assert len(program.images) == 1


def test_the_2_x_dialect_has_void_for_none_and_switch_commands_are_bit_exact(tmp_path):
    code = """
    const switches = @import_module("<memcpy/memcpy_switches>");
    export var payloads = [2]u32{
      switches.ctrl(switches.switch_cmd_11()), switches.ctrl(switches.teardown_cmd_1()),
    };
    comptime {
      @comptime_assert(@type_of(memcpy_params.MEMCPYH2D_2) == void);
      @rpc(@get_data_task_id(host.LAUNCH));
    }"""
    runner = started(build(tmp_path, code, streams=".MEMCPYH2D_1 = 0"))
    assert runner.read_symbol(0, 0, "payloads", np.uint32).tolist() == [0x0B5F9249, 0x09DF9249]


def test_traces(tmp_path, capsys):
    code = """
    const log = @import_module("<debug>", .{ .key = "all of it", .buffer_size = 100 });
    const short = @import_module("<debug>", .{ .key = "short", .buffer_size = 5 });
    const idle = @import_module("<debug>", .{ .key = "idle", .buffer_size = 5 });
    fn go() void {
      log.trace_timestamp();
      log.trace_bool(true); log.trace_u8(200); log.trace_i8(-3);
      log.trace_u16(65535); log.trace_i16(-300); log.trace_f16(0.5);
      log.trace_u32(4000000000); log.trace_i32(-70000); log.trace_f32(-2.25);
      log.trace_string("odd \\xc3\\xa9!"); log.trace_string(""); log.trace(@as(f16, 3.0));
      log.trace_u64(1 << 63); log.trace_i64(-5000000000);
      log.put_u16(1); log.put_u32(2); log.tagged_put_u8(3, 4);
      log.trace_timestamp();
      short.trace_u32(1); short.trace_u32(2); short.trace_u8(3);
      host.unblock_cmd_stream();
    }"""
    out = with_functions(tmp_path, code, "go")
    runner = started(out)
    runner.launch("go")
    runner.stop()
    debug = debug_util(out)
    start, *values, end = debug.read_trace(4, 1, "all of it")
    assert 0 < start < end
    assert values[12:] == [1 << 63, -5000000000, 1, 2, 3, 4]
    assert repr(values[:12]) == repr(
        [True, 200, -3, 65535, -300, 0.5, 4000000000, -70000, -2.25, "odd é!", "", 3.0]
    )
    assert debug.read_trace(4, 1, "idle") == []
    assert not capsys.readouterr().err
    assert debug.read_trace(4, 1, "short") == [1]
    assert "cut off: raise its buffer_size" in capsys.readouterr().err
    with pytest.raises(InputError, match="no <debug> with the key other"):
        debug.read_trace(4, 1, "other")


PRINTING = """
const print = @import_module("<simprint>");
const quiet = @import_module("<simprint>", .{ .enable = false });
var answer: u16 = 42;
fn formats() void {
  if (@get_config(@tile_register("PE_X")) == 1) {
    print.fmt("{d} {X} {b} {f} {{x}", .{ answer, answer, answer, @as(f16, 0.1) });
    print.print_u32_hex(0xABC); print.print_string(" {d} "); print.print_u32_binary(5);
    print.print_string("\\nnext ");
    quiet.fmt("{d}", .{answer}); quiet.print_string("hush\\n");
    print.print_f32(1.0e-10); print.fmt_no_nl(" {d} ", .{@as(i32, -7)});
    print.print_u16_hex(answer); print.print_f16(2.0); print.print_u32_decimal(70000);
    print.print_string("\\n");
    print.fmt_with_coords("here", .{});
    print.print_string("never ended");
  }
  host.unblock_cmd_stream();
}
fn flood() void {
  for (@range(u16, 150)) |line| print.fmt("{d}", .{line});
  host.unblock_cmd_stream();
}
fn flood_late() void {
  host.unblock_cmd_stream();
  for (@range(u16, 150)) |line| print.fmt("{d}", .{line});
}
fn last_words() void { print.print_string("stuck\\n"); }
"""


@pytest.fixture(scope="module")
def printing(tmp_path_factory):
    names = "formats", "flood", "flood_late", "last_words"
    return with_functions(tmp_path_factory.mktemp("printing"), PRINTING, *names, size=(2, 1))


def logged():
    lines = [
        re.fullmatch(r"@(\d+) (.*)", each) for each in Path("sim.log").read_text().splitlines()
    ]
    return [line[2] for line in lines], [int(line[1]) for line in lines]


def test_simprint_formats(printing):
    Path("sim.log").write_text("@7 an earlier run\n")
    runner = started(printing)
    runner.launch("formats")
    runner.stop()
    texts, cycles = logged()
    assert texts == [
        "42 002A 0000000000101010 0.1 {x}",
        f"00000ABC {{d}} {5:032b}",
        "next 1e-10 -7 002A2.070000",
        "PE(1,0): here",
    ]
    assert 0 < cycles[0] < cycles[1] < cycles[2] < cycles[3]


@pytest.mark.parametrize(
    ("backend", "function"),
    [("tiled", "flood"), ("tiled", "flood_late"), ("model", "flood")],
    indirect=["backend"],
)
def test_simprint_loses_nothing_when_it_prints_more_than_its_ring_holds(
    backend, printing, function
):
    runner = started(printing)
    runner.launch(function)
    runner.stop()
    assert sorted(map(int, logged()[0])) == sorted([*range(150)] * 2)


def test_simprint_is_drained_at_a_stall(printing):
    with pytest.raises(Stalled):
        started(printing).launch("last_words")
    assert logged()[0] == ["stuck", "stuck"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ('"{d} {d}", .{n}', "more specifiers than there are arguments"),
        ('"{{d}", .{n}', "fewer specifiers than there are arguments"),
        ('"{f}", .{n}', "{f} needs a float"),
        ('"{x}", .{n}', "a format has {d}, {X}, {b}, {f} and {{"),
    ],
)
def test_a_wrong_format_does_not_compile(tmp_path, arguments, message):
    code = f"""
    const print = @import_module("<simprint>");
    var n: u16 = 1;
    fn go() void {{ print.fmt({arguments}); }}"""
    with pytest.raises(InputError, match=f"assertion failed: .*{re.escape(message)}"):
        with_functions(tmp_path, code, "go")
