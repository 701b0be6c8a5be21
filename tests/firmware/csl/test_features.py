"""A program that asks for what its tile leaves out is refused at its own line, with the key."""

import re
from dataclasses import replace

import numpy as np
import pytest

from tests.firmware.csl.support import compile_pe, refusal, run
from waferlab.firmware.wse.arch import SMALL, TINY, WSE2, WSE3
from waferlab.firmware.wse.features import Feature

PRELUDE = """var a: [8]f32; var h: [8]@fp16(); var w: [8]u16; var stamp: [3]u16; task t() void {}
fn handler() void {} task d(x: u32) void {} fn same(x: f32) f32 { return x; }
const A = @get_dsd(mem1d_dsd, .{ .base_address = &a, .extent = 8 });
const H = @get_dsd(mem1d_dsd, .{ .base_address = &h, .extent = 8 });
const W = @get_dsd(mem1d_dsd, .{ .base_address = &w, .extent = 8 });
const red = @get_color(0); const IQ = @get_input_queue(1); const OQ = @get_output_queue(1);
const DSR = @get_dsr(dsr_src1, 1);
const IN = @get_dsd(fabin_dsd, .{ .fabric_color = red, .input_queue = IQ });
"""
LINE = PRELUDE.count("\n") + 1


def main(statement):
    return f"fn main() void {{ {statement}; }}"


def setup(statement):
    return f"comptime {{ {statement}; }}"


def output(field):
    return main(
        f"_ = @get_dsd(fabout_dsd, .{{ .fabric_color = red, .output_queue = OQ, {field} }})"
    )


def color(routes="", rest=""):
    config = f".{{ .routes = .{{ .rx = RAMP, .tx = RAMP, {routes} }}, {rest} }}"
    return setup(f"@set_local_color_config(red, {config})")


def library(name, use):
    return main(f'const it = @import_module("<{name}>"); {use}')


def shape(kind, access):
    return main(f"_ = @get_dsd({kind}, .{{ {access} }})")


ON_WSE2 = [
    ("f16", "@faddh", main("@faddh(H, H, H)")),
    ("integer_ops", "@add16", main("@add16(W, W, W)")),
    ("bit_ops", "@popcnt", main("@popcnt(W, W)")),
    ("conversions", "@fs2h", main("@fs2h(H, A)")),
    ("f32", "@fmacs", main("@fmacs(A, A, A, 2.0)")),
    ("f32", "add of <dsd_ops>", library("dsd_ops", "_ = it.add(f32, f32, A, A, A, .{})")),
    (
        "loops",
        "a mem4d_dsd of 2 dimensions",
        shape("mem4d_dsd", ".tensor_access = |i, j|{2, 2} -> a[4 * i + j]"),
    ),
    ("rings", "a circbuf_dsd", shape("circbuf_dsd", ".base_address = &a, .extent = 9")),
    ("saving", ".save_address", main("@load_to_dsr(DSR, A, .{ .save_address = true })")),
    ("saving", ".single_step", setup("@load_to_dsr(DSR, A, .{ .single_step = true })")),
    ("saving", "@map over a DSR", main("@map(same, DSR, A)")),
    ("indexing", ".wavelet_index_offset", output(".wavelet_index_offset = true")),
    ("indexing", ".index", main("@fmovs(A, A, .{ .index = 1 })")),
    ("zeroing", ".zero", output(".zero = .{ .second_source = true }")),
    ("wavelet_modes", ".simd_mode", output(".simd_mode = .{ .simd_32 = true }")),
    ("wavelet_modes", ".control_transform", output(".control_transform = true")),
    ("wavelet_modes", "@dfilt", main("@dfilt(IN, .{ .async = true })")),
    (
        "wavelet_modes",
        "set_mask of <tile_config/control_transform>",
        library("tile_config/control_transform", "it.set_mask(1)"),
    ),
    ("fifos", "@allocate_fifo", "const fifo = @allocate_fifo(a, .{});"),
    ("filters", ".filter", color(rest=".filter = .{ .kind = .{ .range = true } }")),
    (
        "filters",
        "set_counter of <tile_config/filters>",
        library("tile_config/filters", "it.set_counter(w[0], 1)"),
    ),
    ("switches", ".switches", color(rest=".switches = .{ .pos1 = .{ .tx = EAST } }")),
    ("switches", ".pop_mode", color(".pop_mode = .{ .always_pop = true }")),
    ("switches", ".advance_switch", output(".advance_switch = true")),
    ("switches", "SWITCH_ADV", library("control", "_ = it.opcode.SWITCH_ADV")),
    ("switches", "SWITCHES", library("tile_config", "_ = it.addresses.SWITCHES")),
    (
        "switches",
        "clear_current_position of <tile_config/switch_config>",
        library("tile_config", "it.switch_config.clear_current_position(red)"),
    ),
    ("teardown", ".teardown", color(rest=".teardown = true")),
    ("teardown", "@set_teardown_handler", setup("@set_teardown_handler(handler, red)")),
    (
        "teardown",
        "teardown_cmd_1 of <memcpy/memcpy_switches>",
        library("memcpy/memcpy_switches", "_ = it.teardown_cmd_1()"),
    ),
    ("teardown", "a route's teardown", main('@set_config(@tile_register("ROUTES"), 1 << 14)')),
    ("color_swap", ".color_swap_x", color(".color_swap_x = true")),
    (
        "injection",
        ".ce_inject_mode",
        color(rest=".switches = .{ .ce_inject_mode = .{ .low_priority = true } }"),
    ),
    (
        "control_tasks",
        "@bind_control_task",
        setup("@bind_control_task(t, @get_control_task_id(40))"),
    ),
    (
        "priorities",
        ".priority",
        main("@fmovs(A, IN, .{ .async = true, .priority = .{ .high = true } })"),
    ),
    (
        "flushing",
        "get of <tile_config/queue_status>",
        library("tile_config", "_ = it.input_queue_status.get()"),
    ),
    ("random", "@random16", main("_ = @random16()")),
    ("random", "rand.next", main('@tile_instruction("rand.next")')),
    ("random", "RANDOM", main("_ = @get_config(0xFCE0 / 2)")),
    ("event_counters", "get_perf_cntr of <time>", library("time", "it.get_perf_cntr(&stamp, 0)")),
    ("stopwatch", "TIMESTAMP", main("_ = @bitcast(*u16, @as(u16, 0xFFB8))")),
    ("stopwatch", "the register TIMESTAMP", main('_ = @tile_register("TIMESTAMP")')),
]
ON_WSE3 = [
    ("curves", "@fexp2s", main("@fexp2s(A, A)")),
    (
        "messages",
        "<message_passing>",
        'const it = @import_module("<message_passing>", '
        ".{ .input_queue_id = 2, .output_queue_id = 3 });",
    ),
    ("flushing", "@queue_flush", main("@queue_flush(OQ)")),
    ("priorities", "@block of a microthread", main("@block(@get_ut_id(1))")),
    ("control_tasks", "@set_control_task_table", setup("@set_control_task_table()")),
]


def without(arch, key):
    changes = {key: 0 if Feature[key.upper()].is_counted else False}
    changes |= {"scalar_fpu": False} if key == "f32" else {"fifos": 0} if key == "saving" else {}
    return replace(arch, name="lean", **changes)


@pytest.mark.parametrize(
    ("arch", "key", "subject", "source"),
    [(WSE2, *each) for each in ON_WSE2] + [(WSE3, *each) for each in ON_WSE3],
    ids=[f"{key}-{subject}" for key, subject, _ in ON_WSE2 + ON_WSE3],
)
def test_what_a_tile_lacks_is_refused(arch, key, subject, source):
    headline = refusal(PRELUDE + source, arch=without(arch, key)).partition("\n")[0]
    wanted = rf"pe\.csl:{LINE}:\d+: error: {re.escape(subject)} needs .* {key} = (true|1)\b"
    assert re.search(wanted, headline), headline


def test_every_feature_that_software_cannot_replace_has_a_refusal():
    refused = {key for key, *_ in ON_WSE2 + ON_WSE3} | {"bf16"}
    assert {each.key for each in Feature} - refused == {"scalar_fpu", "multiply", "divide"}


@pytest.mark.parametrize("bf16", [False, True])
def test_halves_need_the_programs_own_format(bf16):
    own, other = ("bf16", "f16") if bf16 else ("f16", "bf16")
    source = PRELUDE + main("h[0] = 1.5; @fmulh(H, H, H); @assert(h[0] == 2.25); done()")
    run(source, {}, arch=without(WSE2, other), bf16=bf16)
    assert f" {own} = true" in refusal(source, arch=without(WSE2, own), bf16=bf16)


def test_a_mem4d_dsd_that_is_one_run_needs_no_loops():
    source = """export var a = [6]f32{ 1.0, 2.0, 3.0, 4.0, 5.0, 6.0 };
        var square = @get_dsd(mem4d_dsd, .{ .tensor_access = |i, j|{2, 2} -> a[2 * i + j] });
        fn main() void { @fadds(square, square, square); done(); }"""
    found = run(source, {"a": np.float32}, arch=TINY)
    assert found["a"].tolist() == [2, 4, 6, 8, 5, 6]


def test_random_numbers_are_the_same_with_no_generator():
    source = """const one = @import_module("<random>"); const other = @import_module("<random>");
        export var drawn: [4]u32;
        fn main() void {
          drawn[0] = one.random_pow_u32(32);
          drawn[1] = other.random_pow_u32(9);
          other.set_global_prng_seed(7);
          drawn[2] = @bitcast(u32, one.random_f32(-1.0, 3.0));
          drawn[3] = @bitcast(u32, one.random_normal_f32());
          done();
        }"""
    tiny, full = (run(source, {"drawn": np.uint32}, arch=each)["drawn"] for each in (TINY, SMALL))
    assert tiny.tolist() == full.tolist()
    assert len(set(tiny)) == len(tiny)


def test_a_color_that_only_a_larger_tile_has_is_refused_with_the_key():
    message = refusal(main("_ = @get_color(9)"), arch=replace(TINY, colors=8))
    assert "tiny has colors 0 to 4, not 9: set colors = 13" in message


LOOPBACK = """export var a = [2]u32{{ 5, 6 }}; export var b: [2]u32;
    const red = @get_color(0); task end() void {{ done(); }}
    const input = @get_input_queue({input}); const output = @get_output_queue({output});
    fn main() void {{
      @mov32(@get_dsd(mem1d_dsd, .{{ .base_address = &b, .extent = 2 }}),
        @get_dsd(fabin_dsd, .{{ .input_queue = input, .extent = 2 }}),
        .{{ .async = true, .activate = end }});
      @mov32(@get_dsd(fabout_dsd, .{{ .fabric_color = red, .output_queue = output, .extent = 2 }}),
        @get_dsd(mem1d_dsd, .{{ .base_address = &a, .extent = 2 }}), .{{ .async = true }});
      {more}
    }}
    comptime {{
      @bind_local_task(end, @get_local_task_id(8));
      @initialize_queue(input, .{{ .color = red }});
      @set_local_color_config(red, .{{ .routes = .{{ .rx = RAMP, .tx = RAMP }} }});
    }}"""


def test_the_numbers_of_queues_wrap_round():
    source = LOOPBACK.format(input=2, output=5, more="")
    assert run(source, {"b": np.uint32}, arch=TINY)["b"].tolist() == [5, 6]
    compile_pe(LOOPBACK.format(input=2, output=4, more=""))


@pytest.mark.parametrize(
    ("output", "more", "message"),
    [
        (4, "", "output queue 4 then clashes with input queue 2"),
        (3, "_ = @get_input_queue(0);", "input queue 0 then clashes with input queue 2"),
        (3, "_ = @get_output_queue(b[0]);", "output queue 0 then clashes with input queue 2"),
        (3, "_ = @get_dsd(fabout_dsd, .{ .fabric_color = red });", "output queue 0 then clashes"),
        (6, "", "tiny has output queues 0 to 1, not 6"),
    ],
)
def test_numbers_that_wrap_round_may_not_clash(output, more, message):
    assert message in refusal(LOOPBACK.format(input=2, output=output, more=more), arch=TINY)
