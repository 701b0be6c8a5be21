"""What the manual forbids of DSDs, DSRs, FIFOs, tasks, queues and microthreads."""

import re

import pytest

from tests.firmware.csl.support import compile_files, compile_pe, refusal
from waferlab.firmware import InputError
from waferlab.firmware.wse.arch import WSE2, WSE3

SHARED = """var a: [400]f32; var h: [4]f16; var n: u16; var room: [4]u32;
const fixed = @zeros([4]u32);
const c = @get_color(1); const iq = @get_input_queue(1); const oq = @get_output_queue(1);
const m = @get_dsd(mem1d_dsd, .{ .base_address = &a, .extent = 4 });
var square = @get_dsd(mem4d_dsd, .{ .base_address = &a, .extent = .{2, 2} });
const input = @get_dsd(fabin_dsd, .{ .input_queue = iq, .extent = 4 });
const ring = @get_dsd(circbuf_dsd, .{ .base_address = &a, .extent = 4 });
inline fn output(comptime more: anytype) fabout_dsd { return @get_dsd(fabout_dsd, @concat_structs(\
.{ .fabric_color = c, .output_queue = oq, .extent = 4 }, more)); }
const dest = @get_dsr(dsr_dest, 1); const src0 = @get_dsr(dsr_src0, 1);
const src1 = @get_dsr(dsr_src1, 1); const x = @get_xdsr(1);
const id = @get_local_task_id(10);
const data_id = @get_data_task_id(if (@is_arch("wse2")) c else iq);
task t() void {} task on_word(w: u32) void {} fn f() void {} fn same(v: f32) f32 { return v; }
comptime { @initialize_queue(iq, .{ .color = c });\
@initialize_queue(oq, if (@is_arch("wse3")) .{ .color = c } else .{}); }
"""
LINE = SHARED.count("\n") + 1
ASYNC = ".async = true"
HIGH = ".priority = .{ .high = true }"
IN_DSRS = ".dest = dest, .src = src1, .xdsr = x"


def run(statements):
    return f"fn main() void {{ {statements} }}"


def setup(statements):
    return f"comptime {{ {statements} }}"


def dsd(kind, fields):
    return run(f"_ = @get_dsd({kind}_dsd, .{{ {fields} }});")


def fifo(fields, buffer="room"):
    return f"const q = @allocate_fifo({buffer}, .{{ {fields} }});"


def queue(direction, fields):
    return setup(f"@initialize_queue(@get_{direction}_queue(2), .{{ {fields} }});")


def rotation(fields, number=1):
    channel = f"@get_data_task_id(@get_input_queue({number}))"
    return setup(f"@bind_rotating_tasks(on_word, t, {channel}, .{{ {fields} }});")


ON_BOTH = {
    # ranges
    dsd("mem1d", ".base_address = &a, .extent = 65536"): "an extent must be 0 to 65535, not 65536",
    dsd("mem1d", ".base_address = &a, .extent = -1"): "an extent must be 0 to 65535, not -1",
    dsd("mem1d", ".base_address = &a, .extent = 2, .stride = 128"): "-128 to 127, not 128",
    dsd("mem1d", ".tensor_access = |i|{2} -> a[399 - 129 * i]"): "-128 to 127, not -129",
    dsd("mem1d", ".base_address = &a, .extent = 2, .offset = 32768"): "-32768 to 32767, not 32768",
    dsd("mem4d", ".base_address = &a, .extent = .{2, 2}, .stride = .{1, 32768}"): "not 32768",
    dsd("mem4d", ".base_address = &a, .extent = .{1, 1, 1, 1, 1}"): "cannot have 5 dimensions",
    dsd("fabin", ".input_queue = iq, .extent = 65536"): "0 to 65535",
    dsd("circbuf", ".base_address = &h, .extent = 9, .wraparound = 5"): "past the end",
    dsd("circbuf", ".base_address = &h, .extent = 9, .wraparound = 0"): "at least 1",
    dsd("circbuf", ".base_address = &h[1], .extent = 9"): "needs the field .wraparound",
    run("_ = @set_dsd_stride(m, 128);"): "-128 to 127, not 128",
    run("_ = @set_dsd_length(m, 65536);"): "0 to 65535",
    run("_ = @increment_dsd_offset(m, -32769, f32);"): "-32768 to 32767",
    run("_ = @increment_dsd_offset(m, 1, u8);"): "16-bit or 32-bit numbers, not u8",
    run("@fmovs(m, m, .{ .index = 65536 });"): ".index must be 0 to 65535",
    fifo("") + run("@set_fifo_read_length(q, 65536);"): "length must be 0 to 65535",
    run("_ = @get_color(24);"): "has colors 0 to 23, not 24",
    run("_ = @get_input_queue(8);"): "has input queues 0 to 7, not 8",
    run("_ = @get_local_task_id(31);"): "to 30, not 31",
    run("_ = @get_control_task_id(64);"): "0 to 63, not 64",
    run("_ = @get_dsr(dsr_dest, 48);"): "0 to 47, not 48",
    run("_ = @get_xdsr(-1);"): "0 to 47, not -1",
    # DSDs
    dsd("mem1d", ".tensor_access = |i|{n} -> a[i]"): "a tensor access must be known at comptime",
    dsd("mem1d", ".tensor_access = |i|{2} -> a[i + n]"): "must be known at comptime",
    dsd("mem1d", ".tensor_access = |i|{2} -> a[i], .extent = 2"): ".extent is given both",
    dsd("mem1d", ".tensor_access = |i, j|{2, 2} -> a[i + j]"): "cannot have 2 dimensions",
    dsd("fabin", ".input_queue = oq"): "must be input_queue, not output_queue",
    dsd("fabin", ".input_queue = iq, .control = true"): "has no field .control",
    run("_ = @set_dsd_length(square, 2);"): "not mem4d_dsd",
    run("_ = @set_dsd_stride(square, 2);"): "not mem4d_dsd",
    run("_ = @set_dsd_base_addr(input, a);"): "not fabin_dsd",
    run("@fmovs(m, ring);"): "an operand only in a DSR",
    run("@fmovs(output(.{ .zero = .{ .first_source = true } }), m);"): "name .second_source",
    run("@fmovs(output(.{ .zero = .{ .second_source = true } }), 1.0);"): "a DSD in memory",
    run("@mov16(output(.{ .control_transform = true }), 1);"): "with 16-bit elements",
    run(
        "@mov16(output(.{ .wavelet_index_offset = true, .simd_mode = .{ .simd_32 = true } }), 1);"
    ): "no room for .wavelet_index_offset",
    dsd("fabout", ".control = true, .advance_switch = true"): "both .control and .advance_switch",
    dsd("fabout", ".zero = .{ .first_source = true, .second_source = true }"): "just one of",
    # settings
    run(f"@fmovs(m, input, .{{ {ASYNC}, .activate = id, .unblock = id }});"): "but not both",
    run(f"@fmovs(m, input, .{{ {ASYNC}, .activate = data_id }});"): "not data_task_id",
    run(f"@fmovs(m, input, .{{ {ASYNC}, .on_control = .{{ .activate = id, .unblock = id }} }});"): (
        "just one of terminate"
    ),
    run("@dfilt(input, .{});"): "@dfilt needs .async = true",
    run(f"@dfilt(m, .{{ {ASYNC} }});"): "expected fabin_dsd or dsr_src1",
    run(f"@dfilt(input, .{{ {ASYNC}, .index = 1 }});"): "has no field .index",
    run(f"@dfilt(input, .{{ {ASYNC}, .on_control = .{{}} }});"): "has no field .on_control",
    # DSRs
    run("@load_to_dsr(dest, input);"): "cannot be loaded to dsr_dest 1",
    run("@load_to_dsr(src1, output(.{}));"): "cannot be loaded to dsr_src1 1",
    run(f"@load_to_dsr(dest, m, .{{ {ASYNC} }});"): "only a fabric DSD",
    run("@load_to_dsr(src1, input, .{ .save_address = true });"): "only a DSD in memory",
    run(f"@load_to_dsr(src1, input, .{{ {ASYNC}, .activate = id, .unblock = id }});"): "not both",
    run("@load_to_dsr(@get_dsr(dsr_fifo_dest, 1), m);"): "not dsr_fifo_dest",
    run("@load_to_dsr(src1, ring);"): "not circbuf_dsd",
    run("@load_to_dsr_xdsr_sr(src1, x, .{}, square);"): "needs 3 of the stride registers, not 0",
    run(
        "@load_to_dsr_xdsr_sr(src1, x, .{}, "
        "@get_dsd(mem4d_dsd, .{ .tensor_access = |i, j|{2, 2} -> a[i + 2 * j] }));"
    ): "needs 1 of the stride registers, not 0",
    run("_ = @get_dsr(dsr_fifo_dest, src1);"): "a dsr_src1 cannot become a dsr_fifo_dest",
    run("@fmovs(src1, m);"): "cannot be a destination",
    run("@fmovs(m, dest);"): "cannot be a source",
    run("@map(same, src0, m);"): "@map cannot use a dsr_src0",
    run("@map(same, m, input);"): "@map cannot use a fabin_dsd",
    # FIFOs
    fifo("", "fixed"): "must be a var, not a const",
    "var flags: [4]color;" + fifo("", "flags"): "16-bit or 32-bit numbers",
    fifo(".dest = dest, .src = src1"): "together, or none",
    fifo(".dest = dest, .src = @get_dsr(dsr_src1, 2), .xdsr = x"): "the same ID, not 1 and 2",
    fifo(".dest = dest, .src = src0, .xdsr = x"): "must be dsr_src1",
    fifo(IN_DSRS) + f"const r = @allocate_fifo(h, .{{ {IN_DSRS} }});": "belongs to the FIFO",
    fifo(IN_DSRS) + run("@load_to_dsr(dest, m);"): "dsr_dest 1 belongs to the FIFO",
    fifo("") + run("@fadds(m, q, m);"): "only the second may be a FIFO",
    fifo("") + run("@map(same, q, m);"): "@map cannot use a fifo_dsd",
    run("_ = @allocate_fifo(room);"): "where a global const is declared",
    # tasks and queues
    setup("@bind_data_task(t, data_id);"): "a data task needs a parameter",
    setup("@bind_local_task(on_word, id);"): "a local task takes no arguments",
    setup("@bind_local_task(f, id);"): "expected a task",
    "task u(v: u8) void {}" + setup("@bind_data_task(u, data_id);"): "16 or 32 bits, or two of 16",
    setup("@bind_control_task(t, @get_control_task_id(10)); @bind_local_task(t, id);"): (
        "share a table with other tasks, and ID 10 is bound"
    ),
    setup("@bind_data_task(on_word, data_id); @bind_control_task(t, @get_control_task_id(1));"): (
        "ID 1 is bound"
    ),
    setup("@set_teardown_handler(f, c); @bind_control_task(t, @get_control_task_id(29));"): (
        "ID 29 is bound"
    ),
    setup("@set_teardown_handler(f, c); @set_teardown_handler(f, c);"): "is already bound",
    run("@activate(data_id);"): "expected local_task_id",
    setup("@initialize_queue(iq, .{ .color = c });"): "input queue 1 is already initialized",
    queue("input", ""): "input queue 2 needs a .color",
    setup("@set_active_prng(1);"): "only be used at run time",
}

ON_WSE2 = {
    run("_ = @get_ut_id(1);"): "@get_ut_id is for WSE-3, not wse2",
    "var u: ut_id;" + run("@block(u);"): "@block of a microthread is for WSE-3",
    "var u: ut_id;" + run(f"@fmovs(m, input, .{{ {ASYNC}, .ut_id = u }});"): "is for WSE-3",
    run("@queue_flush(oq);"): "@queue_flush is for WSE-3",
    setup("@set_empty_queue_handler(f, oq);"): "is for WSE-3",
    setup("@set_control_task_table();"): "is for WSE-3",
    setup("@bind_rotating_tasks(on_word, t, data_id, .{ .limit = 1 });"): "is for WSE-3",
    queue("input", ".color = c, .ctrl_table_id = 0"): "is for WSE-3",
    queue("input", ".color = c, .dense_mode = true"): "is for WSE-3",
    queue("output", ".color = c"): "is for WSE-3, not wse2; give it to the fabout_dsd",
    queue("output", HIGH): "only an input queue has a .priority",
    dsd("fabin", f".input_queue = iq, {HIGH}"): "is for WSE-3, not wse2; give it to the operation",
    dsd("fabin", ".input_queue = iq, .simd_mode = .{ .simd_max = true }"): "is for WSE-3",
    dsd("fabout", ".output_queue = oq"): "needs a .fabric_color",
    fifo(".full_action = .{ .terminate = true }"): "is for WSE-3",
    fifo(".empty_action = .{ .suspend = true }"): "is for WSE-3",
    fifo(".empty_action = .{ .fault = true }"): "is for WSE-3",
    fifo(HIGH): "is for WSE-3",
    run("@block(iq);"): "not input_queue",
    run("_ = @get_output_queue(6);"): "has output queues 0 to 5, not 6",
}

TABLE = setup("@set_control_task_table(.{ .stride = 7 });")
ON_WSE3 = {
    run(f"@fmovs(m, input, .{{ {ASYNC}, {HIGH} }});"): "is for WSE-2, not wse3; give it to the",
    queue("input", f".color = c, {HIGH}"): "is for WSE-2",
    fifo(".simd_mode = .{ .simd_64 = true }"): "is for WSE-2",
    run("@block(c);"): "not color",
    run("_ = @get_ut_id(8);"): "has microthreads 0 to 7, not 8",
    run(f"@fmovs(m, input, .{{ {ASYNC}, .ut_id = @get_ut_id(n) }});"): "known at comptime",
    queue("output", ""): "on wse3, output queue 2 needs a .color",
    dsd("fabin", ".fabric_color = c"): "needs an .input_queue, which @initialize_queue gives",
    dsd("fabout", ".fabric_color = c"): "needs an .output_queue",
    dsd("fabout", ".fabric_color = c, .output_queue = @get_output_queue(2)"): (
        "output queue 2 never gets a color; on wse3 it needs @initialize_queue"
    ),
    setup("@bind_data_task(on_word, @get_data_task_id(@get_input_queue(2)));"): (
        "input queue 2 never gets a color"
    ),
    setup("@set_empty_queue_handler(f, iq); @set_empty_queue_handler(f, iq);"): "already bound",
    setup("@set_empty_queue_handler(f, iq); @bind_local_task(t, @get_local_task_id(29));"): (
        "task ID 29 runs handlers"
    ),
    TABLE + TABLE: "already set",
    setup("@set_control_task_table(.{ .instructions = 3 });"): "2, 4 or 8, not 3",
    setup("@set_control_task_table(.{ .stride = 8 });"): "1 to 7, not 8",
    queue("output", ".color = c, .ctrl_table_id = 1"): "only an input queue",
    queue("input", ".color = c, .ctrl_table_id = 1"): "needs @set_control_task_table",
    TABLE + queue("input", ".color = c, .ctrl_table_id = 10"): "starts at control task 70",
    rotation(""): "needs the field .limit",
    rotation(".limit = 2, .init = 3"): ".init must be 0 to the limit of 2, not 3",
    rotation(".limit = -1"): ".limit must be 0 to 65535",
    queue("input", ".color = c") + rotation(".limit = 1") + rotation(".limit = 1", 2): (
        "a .ctrl_table_id of its own"
    ),
    "".join(rotation(".limit = 1", each) for each in range(3)): "at most 2 pairs",
}


def rules():
    for arch, own in ((WSE2, ON_WSE2), (WSE3, ON_WSE3)):
        for source, message in (ON_BOTH | own).items():
            yield pytest.param(arch, source, message, id=f"{arch.name}-{source[:90]}")


@pytest.mark.parametrize(("arch", "source", "message"), list(rules()))
def test_what_is_forbidden_is_an_error_at_its_line(arch, source, message):
    text = refusal(SHARED + source, arch=arch)
    assert re.match(rf"\S*pe\.csl:{LINE}:\d+: error: .*{re.escape(message)}", text)


@pytest.mark.parametrize("arch", [WSE2, WSE3], ids=lambda arch: arch.name)
def test_the_ends_of_each_range_are_allowed(arch):
    source = run(
        "@fmovs(@get_dsd(mem1d_dsd, .{ .tensor_access = |i|{4} -> a[127 * i] }),"
        "       @get_dsd(mem1d_dsd, .{ .tensor_access = |i|{4} -> a[399 - 128 * i] }));"
        "@fmovs(@get_dsd(mem4d_dsd, .{ .tensor_access = |i, j|{2, 2} -> a[i + 200 * j] }), input);"
        "_ = @set_dsd_length(input, 65535); _ = @get_color(23); _ = @get_local_task_id(30);"
        "_ = @get_control_task_id(63); _ = @get_dsr(dsr_src1, 47);"
    )
    assert compile_pe(SHARED + source, arch=arch).warnings == []


def test_a_program_for_wse2_is_told_what_wse3_needs():
    source = """var v: u32;
    const input = .{ .fabric_color = @get_color(1), .input_queue = @get_input_queue(1) };
    fn main() void { @mov32(&v, @get_dsd(fabin_dsd, input)); }"""
    assert compile_pe(source).warnings == []
    assert "on wse3 it needs @initialize_queue(queue, " in refusal(source, arch=WSE3)


@pytest.mark.parametrize("color", [21, 23])
def test_memcpy_takes_three_colors_only_if_it_is_used(color):
    layout = f"""layout {{
      @set_rectangle(1, 1); @set_tile_code(0, 0, "pe.csl");
      @set_color_config(0, 0, @get_color({color}), .{{ .routes = .{{ .rx = RAMP, .tx = RAMP }} }});
    }}"""
    compile_files({"layout.csl": layout, "pe.csl": ""})
    memcpy = 'const memcpy = @import_module("<memcpy/get_params>", .{ .width = 1, .height = 1 });'
    with pytest.raises(InputError, match=rf"layout\.csl:3:.*color {color} belongs to memcpy"):
        compile_files({"layout.csl": memcpy + layout, "pe.csl": ""})
    sender = dsd("fabout", f".fabric_color = @get_color({color})")
    assert "belongs to memcpy" in refusal('const m = @import_module("<memcpy/memcpy>");' + sender)
