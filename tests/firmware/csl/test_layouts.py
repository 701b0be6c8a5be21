"""Layouts of many PEs, params, exports, and source files as people save them."""

import re

import numpy as np
import pytest

from tests.firmware.csl.support import compile_files, compile_pe
from waferlab.cosim import Device
from waferlab.firmware import InputError, Program
from waferlab.firmware.csl.compiled import ExportedName
from waferlab.firmware.wse.arch import WSE2, WSE3

ROW = """
param width: u16;
param link: color;
layout {
  @set_rectangle(width, 2);
  for (@range(u16, 2)) |y| {
    for (@range(u16, width)) |x| {
      @set_tile_code(x, y, "pe.csl", .{ .link = link, .sends = x == 0 });
      const tx = if (x == 0) .{EAST} else if (x < width - 1) .{EAST, RAMP} else .{RAMP};
      const routes = .{ .routes = .{ .rx = if (x == 0) RAMP else WEST, .tx = tx } };
      const range = .{ .kind = .{ .range = true }, .min_idx = x, .max_idx = x };
      const filter = if (x == 0) .{} else .{ .filter = range };
      @set_color_config(x, y, link, @concat_structs(routes, filter));
    }
  }
  @export_name("go", fn(f32, i16) void);
  @export_name("got", i16, true);
}
"""
SCATTER = """
param link: color;
param sends: bool;
var got: i16;
const queue = @get_input_queue(2);
const output = @get_output_queue(2);
comptime { if (@is_arch("wse3")) @initialize_queue(output, .{ .color = link }); }

fn go(scale: f32, offset: i16) void {
  if (sends) {
    const out = @get_dsd(fabout_dsd, .{
      .fabric_color = link, .output_queue = output, .wavelet_index_offset = true,
    });
    for (@range(i16, 1, @get_rectangle().width, 1)) |x| {
      @mov16(out, @as(i16, scale * @as(f32, x)) + offset, .{ .index = x });
    }
  } else {
    @mov16(&got, @get_dsd(fabin_dsd, .{ .input_queue = queue, .extent = 1 }));
  }
  @tile_instruction("host.done");
}

comptime {
  @initialize_queue(queue, .{ .color = link });
  @export_symbol(go);
  @export_symbol(got);
}
"""


def row(**options):
    files = {"layout.csl": ROW, "pe.csl": SCATTER}
    return compile_files(files, params={"width": 4}, colors={"link": 5}, **options)


@pytest.mark.parametrize("arch", [WSE2, WSE3], ids=lambda arch: arch.name)
def test_routes_filters_and_a_launch_with_arguments(arch):
    with Device(row(arch=arch).program, backend="tiled", lockstep=True) as device:
        device.write("export.", np.array([np.float32(2.5).view(np.int32), -4], np.int32))
        device.launch("export.go")
        assert device.read("got", np.int16)[..., 0].tolist() == [[0, -2, 1, 3]] * 2


def test_pes_that_agree_share_an_image():
    compiled = row()
    assert compiled.program.image_index.tolist() == [[0, 1, 1, 1]] * 2
    assert compiled.exports == (
        ExportedName("go", "fn(f32, i16) void", (("scale", "f32"), ("offset", "i16"))),
        ExportedName("got", "i16"),
    )


def test_lines_and_names_are_saved_with_the_program(tmp_path):
    row().program.save(tmp_path / "row.wlp")
    receiver = Program.load(tmp_path / "row.wlp").images[1]
    assert receiver.symbols["got"].size == 2
    assert {line.line: line.text for line in receiver.lines.values()}[18].startswith("@mov16(&got")


def numbered(body, processes):
    layout = """layout {
      @set_rectangle(12, 1);
      for (@range(u16, 12)) |x| { @set_tile_code(x, 0, "pe.csl", .{ .x = x }); }
    }"""
    files = {"layout.csl": layout, "pe.csl": f"param x: u16;\n{body}"}
    return compile_files(files, processes=processes)


def test_several_processes_give_what_one_does():
    body = 'export var square = x * x; comptime { @comptime_print("PE", x, .{ .side = WEST }); }'
    alone, together = numbered(body, 1), numbered(body, 2)
    assert together.program.images == alone.program.images
    assert together.printed == [f"PE {x} .{{.side = WEST}}" for x in range(12)]
    with Device(together.program, backend="model") as device:
        assert device.read("square", np.uint16).ravel().tolist() == [x * x for x in range(12)]


def test_an_error_in_another_process():
    with pytest.raises(InputError, match=r"(?s)pe\.csl:2:12: error: this assertion.*placed at"):
        numbered("comptime { @comptime_assert(x != 9); }", 2)


def test_the_layout_file_may_be_the_pes_too():
    source = """param on: bool; param gain: f32; export var value = if (on) gain else 0.0;
    layout { @set_rectangle(1, 1); @set_tile_code(0, 0); }"""
    program = compile_files({"layout.csl": source}, params={"on": 1, "gain": 0.25}).program
    with Device(program, backend="model") as device:
        assert device.read("value", np.float32).item() == 0.25


def test_exports_by_their_ids():
    layout = """layout {
      @set_rectangle(1, 1); @set_tile_code(0, 0, "pe.csl");
      @export_name("main", fn() void); @export_name("count", u16, true);
      @export_name("table", [*]u16, true);
    }"""
    source = """var count: u16 = 7; var values = [2]u16{4, 5}; var table: [*]u16 = &values;
    var id: u16 = 1;
    fn main() void {
      @assert(@get_symbol_id(count) == id and @has_exported_tensors());
      values[0] = @get_symbol_value(u16, id) + @get_tensor_ptr(id + 1)[1];
      done();
    }
    comptime { @export_symbol(count); @export_symbol(table); }"""
    with Device(compile_pe(source, layout=layout).program, backend="model") as device:
        device.launch("export.main")
        assert device.read("values", np.uint16).ravel().tolist() == [12, 5]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("", "never calls @set_rectangle"),
        ("@set_tile_code(0, 0);", "must come after @set_rectangle"),
        ("@set_rectangle(0, 1);", "1 to 2048 PEs a side"),
        ("@set_rectangle(9, 1);", "does not fit in a fabric of 8 x 3"),
        ("@set_rectangle(2, 1); @set_tile_code(0, 0);", "never called for PE (1, 0)"),
        ("@set_rectangle(1, 1); @set_tile_code(0, 1);", "outside the 1 x 1 rectangle"),
        (
            "@set_rectangle(1, 1); @set_tile_code(0, 0); @set_tile_code(0, 0);",
            "already has its code",
        ),
        (
            "@set_rectangle(1, 1); @set_tile_code(0, 0); @set_color_config(0, 0, c, r);",
            "the layout configures color 1 too",
        ),
        ("@set_rectangle(1, 1); @set_color_config(0, 0, c, .{});", "needs the field .routes"),
    ],
)
def test_a_wrong_layout(body, message):
    source = f"""const c = @get_color(1); const r = .{{ .routes = .{{ .rx = RAMP, .tx = RAMP }} }};
    comptime {{ @set_local_color_config(c, r); }} layout {{ {body} }}"""
    with pytest.raises(InputError, match=re.escape(message)):
        compile_files({"layout.csl": source}, fabric_dims=(8, 3))


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("  ", "\t").rstrip().encode(),
        lambda text: text.replace(";\n", "; // größer 更大 \u2028 x\n").encode(),
        lambda text: text.replace(";\n", "; // größer\n").encode("latin-1"),
    ],
    ids=["crlf", "bom", "tabs", "utf-8 comments", "latin-1 comments"],
)
def test_how_a_file_was_saved_changes_nothing(saved):
    def contents(compiled):
        images = compiled.program.images
        return [(each.data, {at: line.line for at, line in each.lines.items()}) for each in images]

    files = {"layout.csl": saved(ROW), "pe.csl": saved(SCATTER)}
    assert contents(compile_files(files, params={"width": 4}, colors={"link": 5})) == contents(
        row()
    )
