"""Every collective from every root, back to back, along the rows and the columns at once."""

from dataclasses import replace

import numpy as np
import pytest

from tests.firmware.csl.support import DONE, compile_files
from tests.support.marks import slow
from waferlab.cosim import Device, Faulted
from waferlab.firmware import InputError
from waferlab.firmware.wse.arch import SMALL, TINY, WSE2, WSE3

LAYOUT = """
param width: u16;
param height: u16;
const LAST = if (@tile_arch("program_colors") > 17) 17 else 1;
const collectives = @import_module("<collectives_2d/params>");
layout {
  @set_rectangle(width, height);
  for (@range(u16, width)) |x| for (@range(u16, height)) |y| {
    const across = collectives.get_params(x, y, .{
      .x_colors = .{ @get_color(0), @get_color(3) },
      .x_entrypoints = .{ @get_local_task_id(8), @get_local_task_id(9) },
    });
    const down = collectives.get_params(x, y, .{
      .y_colors = .{ @get_color(LAST), @get_color(4) },
      .y_entrypoints = .{ @get_local_task_id(10), @get_local_task_id(11) },
    });
    @set_tile_code(x, y, "pe.csl", .{ .axes = @concat_structs(across, down) });
  }
  @export_name("main", fn() void);
}"""
PE = """
param axes: comptime_struct;
const size = @get_rectangle();
const x = @import_module("axis.csl", .{ .axis = axes.x, .PES = size.width, .ID = 12, .end = end });
const y = @import_module("axis.csl", .{ .axis = axes.y, .PES = size.height, .ID = 13, .end = end });
var running: u16 = 0;
fn main() void { running = 2; x.start(); y.start(); }
fn end() void { running -= 1; if (running == 0) done(); }
"""
AXIS = """
param axis;
param PES: u16;
param ID: u16;
param end;
const line = @import_module("<collectives_2d/pe>", .{ .dim_params = axis });
const NEXT = @get_local_task_id(ID);
const MOST = 20;
export var count: u16 linkname(if (axis.is_x) "x.count" else "y.count");
export var given: [PES * MOST]f32 linkname(if (axis.is_x) "x.given" else "y.given");
export var got: [PES, 4, PES * MOST]f32 linkname(if (axis.is_x) "x.got" else "y.got");
var step: u16 = 0;

fn start() void { line.init(); step = 0; @activate(NEXT); }

task next() void {
  if (step == 4 * PES) return end();
  for (@range(u16, (step + line.pe_id) * 13 % 32)) |_| line.init();  // PEs drift apart
  const root = step / 4;
  const source = @ptrcast([*]u32, &given);
  const dest = @ptrcast([*]u32, &got[root, step % 4, 0]);
  switch (step % 4) {
    0 => line.broadcast(root, if (line.pe_id == root) source else dest, count, NEXT),
    1 => line.scatter(root, source, dest, count, NEXT),
    2 => line.gather(root, source, dest, count, NEXT),
    else => line.reduce_fadds(root, &given, @ptrcast([*]f32, dest), count, NEXT),
  }
  step += 1;
}
comptime { @bind_local_task(next, NEXT); }
"""
MOST = 20


def program(arch, width, height, axis=AXIS):
    files = {"layout.csl": LAYOUT, "pe.csl": PE + DONE, "axis.csl": axis}
    return compile_files(files, arch=arch, params={"width": width, "height": height}).program


def chained(vectors):
    """Summed in order, as a chain of PEs does it."""
    return np.cumsum(vectors, axis=0)[-1] if len(vectors) else np.float32(0)


def expected(given, count):
    """For one line of PEs: [PE, root, collective, word]."""
    pes, own = len(given), given[:, :count]
    results = np.zeros((pes, pes, 4, pes * MOST), np.float32)
    for root in range(pes):
        results[np.arange(pes) != root, root, 0, :count] = own[root]
        results[:, root, 1, :count] = given[root, : pes * count].reshape(pes, count)
        results[root, root, 2, : pes * count] = own.ravel()
        results[root, root, 3, :count] = own[root] + chained(own[:root]) + chained(own[:root:-1])
    return results.reshape(pes, -1)


@pytest.mark.parametrize(
    ("arch", "width", "height", "options"),
    [
        (WSE2, 5, 4, {"backend": "tiled"}),
        slow(WSE3, 4, 5, {"backend": "tiled"}),
        (WSE2, 1, 3, {"backend": "model", "seed": 1}),
        (WSE3, 2, 1, {"backend": "tiled", "lockstep": True}),
        (TINY, 3, 2, {"backend": "model", "seed": 1}),
        slow(TINY, 4, 3, {"backend": "tiled", "lockstep": True}),
        slow(replace(TINY, generation=3, unbound_depth=0), 3, 2, {"backend": "model", "seed": 2}),
        slow(replace(WSE2, teardown=False), 4, 2, {"backend": "model", "seed": 3}),
        slow(SMALL, 3, 2, {"backend": "model", "seed": 4}),
    ],
    ids="wse2 wse3 one-column lockstep tiny tiny-rtl tiny3 no-teardown small".split(),  # noqa: SIM905
)
def test_collectives(arch, width, height, options):
    random, built = np.random.default_rng(2), program(arch, width, height)
    given = {
        axis: random.standard_normal((height, width, pes * MOST), np.float32)
        for axis, pes in (("x", width), ("y", height))
    }
    with Device(built, **options) as device:
        for count in (0, 1, MOST):
            for axis, values in given.items():
                device.write(f"{axis}.given", values)
                device.write(f"{axis}.count", np.uint16([count]))
                device.write(f"{axis}.got", np.zeros_like(device.read(f"{axis}.got", np.float32)))
            device.launch("export.main")
            for axis, order in (("x", (0, 1, 2)), ("y", (1, 0, 2))):
                got = device.read(f"{axis}.got", np.float32).transpose(order)
                wanted = [expected(line, count) for line in given[axis].transpose(order)]
                np.testing.assert_array_equal(got, wanted)
    assert len(built.images) == 1
    assert built.check() == []


def test_a_collective_before_the_last_has_ended_halts():
    hasty = AXIS.replace("step += 1;", "step += 1; line.gather(0, source, dest, 1, NEXT);")
    with Device(program(WSE2, 2, 1, hasty), backend="model") as device:
        with pytest.raises(Faulted, match="must have called back"):
            device.launch("export.main")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("color(3)", "color(0)", "two different colors"),
        ("task_id(9)", "task_id(8)", "two different entry points"),
        ("color(LAST)", "color(3)", "color 3 is already configured"),
    ],
)
def test_what_an_axis_takes_must_be_distinct(old, new, message):
    files = {"layout.csl": LAYOUT.replace(old, new), "pe.csl": PE + DONE, "axis.csl": AXIS}
    with pytest.raises(InputError, match=message):
        compile_files(files, params={"width": 2, "height": 2})
