"""PEs that share one compilation must get what each would get alone. CSL_SEEDS asks for more."""

import os
import random

import numpy as np
import pytest

from tests.firmware.csl import aggregate_programs, scalar_programs
from tests.firmware.csl.scalar_programs import WORDS, random_words
from tests.firmware.csl.support import DONE, compile_files
from waferlab.cosim import Device
from waferlab.firmware import InputError, Program
from waferlab.firmware.csl import Options, compile_layout, sharing
from waferlab.firmware.wse.registers import CODE_END, CONTROL_TASK, STACK_LIMIT, TASK

LAYOUT = """
param width: u16;
param height: u16;
const memcpy = @import_module("<memcpy/get_params>", .{ .width = width, .height = height });
layout {
  @set_rectangle(width, height);
  for (@range(u16, height)) |y| {
    for (@range(u16, width)) |x| {
      const id = @as(u32, y) * width + x;
      @set_tile_code(x, y, "pe.csl", .{ .id = id, .x = x, .y = y, MORE });
    }
  }
  @export_name("main", fn() void);
}"""
PARAMS = "param id: u32; param x: i16; param y: u16; export var out: [4]u32;\n"
PART = """param seed: u32; param gain: f32 = 1.0;
var kept = seed * 2654435761;
fn scaled(value: f32) f32 { kept += seed; return gain * value; }"""


def compiled(source, few, more="", size=(4, 3), **options):
    """With `few` 0, even a small layout is shared."""
    if "fn main" not in source:
        source += "fn main() void { done(); }"
    files = {"layout.csl": LAYOUT.replace("MORE", more), "pe.csl": PARAMS + source + DONE}
    params = {"width": size[0], "height": size[1]}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sharing, "FEW_TILES", few)
        return compile_files(files | {"part.csl": PART}, params=params, processes=1, **options)


def results(program, names=("out",), backend="model"):
    with Device(program, backend=backend, lockstep=backend != "model") as device:
        device.launch("export.main")
        return {name: device.read(name, np.uint8).tolist() for name in names}


def settings(program):
    """The registers, but for those that say where things are in an image."""
    moved = {CODE_END.address, STACK_LIMIT.address}
    moved |= {each.at(n) for each in (TASK, CONTROL_TASK) for n in range(each.count(program.arch))}
    return {at: words.tolist() for at, words in program.registers() if at not in moved}


def main(body):
    return f"fn main() void {{ {body} done(); }}"


# Each with the number of images that it may take, and any further params.
USES = {
    "run time": (
        main("""out[0] = out[3] + id; out[1] = @bitcast(u32, @as(f32, x) * 0.3 - @as(f32, out[0]));
          out[2] = out[0] * 999 / (id + 1) << y; out[3] = @as(u32, @as(i32, out[0]) * (x - 2));"""),
        1,
    ),
    "every width": (
        """var all = .{ @as(i3, x), id == 3, @as(u64, id) << 61, -@as(i128, id) << 90,
             @as(f16, id) / 7.0, @as(f32, @as(bf16, x) * -1.1), @as(u8, id * 77) };
        noinline fn sum(a: i3, b: bool, c: u64, d: i128, e: f16, f: f32) u32 {
          return @as(u32, a) + @as(u32, b) + @as(u32, c >> 40) + @as(u32, d >> 80)
            + @bitcast(u16, e) + @bitcast(u32, f);
        }"""
        + main("""out[0] = sum(all[0], all[1], all[2], all[3], all[4], all[5]) + all[6];
          out[1] = sum(@as(i3, x - 4), id > 4, @as(u64, id) << 61, -@as(i128, id) << 90,
            @as(f16, id) / 3.0, @as(f32, @as(bf16, y)));"""),
        1,
    ),
    "arrays": (
        """var same = @constants([9]u32, id); const steps = [5]u32{ id, 1, id + 2, 0, 9 * id };"""
        + main("""var own = @constants([7]u32, id + 1); var copy = steps; own[out[0]] += copy[4];
          out[0] = own[0] + own[6]; out[1] = same[8] + steps[out[1] + 2];
          out[2] = copy[out[2]];"""),
        1,
    ),
    "params of every kind": (
        """param gain: f32; param count; param place: comptime_struct; param even: bool;
        param memcpy_params: comptime_struct; param row: [2]u16;
        const memcpy = @import_module("<memcpy/memcpy>", memcpy_params);
        const part = @import_module("part.csl", .{ .seed = place.inner.n, .gain = gain });"""
        + main("""out[0] = @bitcast(u32, part.scaled(3.0)); out[1] = part.kept;
          out[2] = (count << 70) % 10007 + row[1]; out[3] = @as(u32, even);"""),
        1,
        """.gain = @as(f32, id) / 3.0, .count = @as(comptime_int, id) + 5, .even = id % 2 == 0,
        .place = .{ .inner = .{ .n = id + 7 }, .name = "pe" }, .row = [2]u16{ 1, x },
        .memcpy_params = memcpy.get_params(x)""",
    ),
    "first, last and parity": (
        """const link = @get_color(x % 2);
        comptime { @set_local_color_config(link, .{ .routes = .{ .rx = RAMP, .tx = RAMP } }); }"""
        + main("if (id == 0) out[0] = 5 else if (id == 11) out[1] = id else out[2] = id;"),
        4,
    ),
    "params of different shapes": (
        "param link: color; param name; var row: [1 + y % 2]u32;"
        + main("row[y % 2] = id; out[0] = @get_int(link) + @strlen(name) + row[0];"),
        4,
        """.link = @get_color(y % 2), .name = if (x < 2) "a" else "bc" """,
    ),
    "comptime branches": (
        """fn ones(n: u32) u32 {
          var count: u32 = 0; var rest = n;
          while (rest > 0) : (rest >>= 1) { if (rest & 1 == 1) count += 1; }
          return count;
        }
        const bias = 3 * id;
        fn kind(n: u32, total: *u32) u32 {
          if (n % 3 == 0) return bias;
          total.* += n;
          return switch (n) { 1, 2 => 7, else => ones(n) };
        }
        const both = block: { var total: u32 = 1; const k = kind(id, &total);
          break :block k * total; };
        const before = if (id == 0 or x == 3) @as(u32, 99) else id - 1;
        fn one_hot() [4]u32 { var all = @zeros([4]u32); all[x] = 1 + id; return all; }
        var hot = one_hot();"""
        + main("out = [4]u32{ comptime ones(id), both, before, hot[1] + 100 * hot[out[0] + 3] };"),
        1,
    ),
    "switch": (main("out[0] = switch (id) { 0 => 9, 5, 6 => id + 1, else => id * 3 };"), 3),
    "tables and addresses": (
        """const primes = [4]u32{ 2, 3, 5, 7 }; var cells: [12]u32; var mine = &cells[id];
        const grid = [2, 2]u32{ 1, id, 3, 4 };
        const pairs = [2]struct { a: u8, b: f16 }{
          .{ .a = 1, .b = 2.0 }, .{ .a = 3, .b = 4.0 } };"""
        + main("""cells[id] = primes[x]; mine.* += grid[y % 2, x % 2];
          var local: [4]u32; local[x] = 6;
          for (cells) |each, at| out[0] += each * at;
          out[1] = local[3]; out[2] = pairs[id % 2].a;"""),
        1,
    ),
    "descriptors": (
        """var cells = [8]u32{ 1, 2, 3, 4, 5, 6, 7, 8 };
        const from = @get_dsd(mem1d_dsd, .{ .tensor_access = |i|{ y + 1 } -> cells[i + x] });
        var to = @get_dsd(mem1d_dsd, .{ .base_address = &out, .offset = x % 2,
          .extent = y + 1 });"""
        + main("@mov32(to, @increment_dsd_offset(from, @as(i16, y), u32));"),
        1,
    ),
    "generic functions": (
        "fn add(comptime n: u32, to: u32) u32 { return if (to > 50) to else add(n, to + n + 1); }"
        + main("out[0] = add(id, 0); out[1] = add(2 * id, 1); out[2] = add(id, 2);"),
        1,
    ),
    "loops": (
        main(
            """for (@range(u32, id + 1)) |i| out[0] += i;
            inline for (@range(u16, y)) |i| out[1] += id;"""
        ),
        3,
    ),
    "a range that starts late": (
        main(
            "inline for (@range(u32, id + 5, id, 1)) |i| out[1] += 1;"
            "inline for (@range(i16, x + 4, x - 3, -3)) |i| out[0] = 16 * out[0] + @as(u32, i);"
        ),
        1,
    ),
    "a filter of its own": (
        """const routes = .{ .rx = WEST, .tx = RAMP };
        const filter = .{ .kind = .{ .range = true }, .min_idx = id, .max_idx = id + y };
        comptime {
          @set_local_color_config(@get_color(3), .{ .routes = routes, .filter = filter });
        }"""
        + main("out[0] = id + @get_filter_id(@get_color(3));"),
        1,
    ),
    "math": (
        """const math = @import_module("<math>"); const angle = @as(f32, id) * 0.7;
        var known = [3]f32{ math.sqrt(angle), math.sin(angle), math.exp(-angle) };"""
        + main("for (known) |each, at| out[at] = @bitcast(u32, each); out[3] = @as(u32, angle);"),
        1,
    ),
    "registers": (
        """comptime { @set_config(@tile_register("RANDOM"), @as(u16, id + 1)); }"""
        + main("out[0] = @random16();"),
        1,
    ),
    "a warning": (main("out[0] = @as(u8, 50 * @as(comptime_int, id));"), 2),
    "printing": (
        """fn tell(n: u32) u32 { if (n > 9) @comptime_print("late", n); return n; }
        comptime { @comptime_print("PE", .{ .x = x, .at = @as(f16, y) }); _ = tell(id); }""",
        2,
    ),
}


@pytest.mark.parametrize("use", USES)
def test_sharing_changes_nothing_but_the_number_of_images(use):
    source, images, *more = USES[use]
    alone, shared = compiled(source, 12, *more), compiled(source, 0, *more)
    assert not alone.program.patches
    assert len(shared.program.images) <= images
    assert results(shared.program) == results(alone.program)
    assert settings(shared.program) == settings(alone.program)
    assert shared.printed == alone.printed
    assert len(shared.warnings) == len(alone.warnings) == (use == "a warning")


@pytest.mark.parametrize(
    ("source", "message", "pe"),
    [
        ("comptime { @comptime_assert(id != 9); }", "this assertion failed", (1, 2)),
        ("export var small: u8 = id * 50;", "300 does not fit in u8", (2, 1)),
        ("export var part = 100 / (id % 7 - 3);", "division by zero", (3, 0)),
        ("const all = [3]u8{ 1, 2, 3 }; export var one = all[x];", "index 3 is outside", (3, 0)),
        (main("if (y == 2 or id == 5) missing();"), "nothing is named missing", (1, 1)),
        ("export var link = @get_color(9 * id);", "has colors 0 to .*, not 27", (3, 0)),
        ("export var big: [1 + 9000 * @as(u32, y)]u32;", "the program needs", (0, 2)),
        (
            """const unused: u8 = 300 - 50 * id;
            fn f() u8 { if (id > 0 and id < 4) return unused; return @as(u8, 9 / (id - 10)); }
            export var v = f();""",
            "division by zero",
            (2, 2),
        ),
    ],
)
def test_an_error_is_the_first_pes_that_has_one(source, message, pe):
    for few in (0, 12):
        with pytest.raises(InputError, match=message) as raised:
            compiled(source, few)
        assert str(raised.value).endswith(f"\n  on PE {pe}")


def test_tiles_that_fit_only_alone_are_compiled_alone():
    source = "const big = @constants([13000]u32, 1);"
    source += main("out[1] = if (out[0] % 2 > id + 1) big[out[2]] else id;")  # alone, big goes
    program = compiled(source, 0, size=(3, 1)).program
    assert len(program.images) == 3
    assert [each[4] for each in results(program)["out"][0]] == [0, 1, 2]


@pytest.mark.parametrize("seed", range(int(os.environ.get("CSL_SEEDS", "3"))))
@pytest.mark.parametrize("writer", [scalar_programs.Writer, aggregate_programs.Writer])
def test_random_functions_of_late_params(writer, seed):
    rng, size = random.Random(seed), (8, 1)
    rows = [f".{{{', '.join(map(str, random_words(rng)))}}}" for _ in range(size[0])]
    more = f".words = @as([{WORDS}]u32, .{{{', '.join(rows)}}}[x])"
    source = f"param words: [{WORDS}]u32; {writer(seed).function()} export var known = f(words);"
    expected = results(compiled(source, 8, more, size).program, ["known"])["known"]
    source += f"var found: [{WORDS}]u32; {main('found = f(words);')}"
    shared = compiled(source.replace("fn f(", "inline fn f("), 0, more, size).program
    assert len(shared.images) == 1
    assert results(shared, ["known", "found"]) == {"known": expected, "found": expected}


def test_a_generated_layout_in_several_processes(tmp_path):
    lines = [f'@set_tile_code({x}, 0, "pe.csl", .{{ .id = {x} }});' for x in range(300)]
    (tmp_path / "layout.csl").write_text(f"layout {{ @set_rectangle(300, 1); {' '.join(lines)} }}")
    (tmp_path / "pe.csl").write_text(
        "param id: u16; export var row = @constants([id % 10 + 1]u16, id);"
    )
    news = []
    program = compile_layout(tmp_path / "layout.csl", Options(processes=2), news.append).program
    assert len(program.images) == 10
    with Device(program, backend="model") as device:
        assert device.read("row", np.uint16, 1).ravel().tolist() == list(range(300))
    assert "running the layout: 150 of 300 PEs placed" in news
    assert news[-1] == "compiling: 300 of 300 distinct PEs"


@pytest.mark.parametrize(
    "size", [(17, 16), pytest.param((128, 128), marks=pytest.mark.slow)], ids=str
)
def test_a_large_layout_is_shared_saved_and_run(tmp_path, size):
    source = "var square = id * id;" + main("out[0] = square + id;")
    compiled(source, sharing.FEW_TILES, size=size).program.save(tmp_path / "saved")
    program, ids = Program.load(tmp_path / "saved"), np.arange(size[0] * size[1])
    assert len(program.images) == 1
    with Device(program, backend="tiled") as device:
        device.launch("export.main")
        assert device.read("out", np.uint32)[..., 0].ravel().tolist() == list(ids * ids + ids)
