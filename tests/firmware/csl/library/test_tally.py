import numpy as np
import pytest

from tests.firmware.csl.support import DONE, compile_files
from waferlab.cosim import Device, Stalled
from waferlab.firmware import InputError, Rect
from waferlab.firmware.wse.arch import WSE2, WSE3

OUTPUT = 9
LAYOUT = """
param width: u16;
param height: u16;
param goal: u32;
const tally = @import_module("<kernels/tally/layout>", .{
  .kernel_width = width,
  .kernel_height = height,
  .phase2_tally = goal,
  .colors = [3]color{ @get_color(1), @get_color(2), @get_color(3) },
  .output_color = @get_color(9),
});
layout {
  @set_rectangle(width, height);
  for (@range(u16, width)) |x| for (@range(u16, height)) |y| {
    @set_tile_code(x, y, "pe.csl", .{ .given = tally.get_params(x, y) });
  }
  @export_name("main", fn() void);
}"""
PE = """
param given;
const queues = .{ .input_queues = [2]u16{ 2, 3 }, .output_queues = [2]u16{ 4, 5 } };
const tally = @import_module("<kernels/tally/pe>", %s);
const CALLBACK = @get_local_task_id(10);
export var signals: u16;
export var bumps: u16;
export var heard: [2]u32;
fn main() void {
  if (signals != 0) tally.signal_completion();
  for (@range(u16, bumps)) |_| tally.bump_tally(3);
  done();
}
task hear() void { heard = [2]u32{ heard[0] + 1, tally.local_tally }; }
comptime { @bind_local_task(hear, CALLBACK); }
"""
JOINED = "@concat_structs(given, queues)"
WITH_CALLBACK = "@concat_structs(.{ .tally_params = given, .callback = CALLBACK }, queues)"


def device_for(params, arch, width, height, goal, **options):
    files = {"layout.csl": LAYOUT, "pe.csl": PE % params + DONE}
    compiled = compile_files(
        files, arch=arch, params={"width": width, "height": height, "goal": goal}
    )
    assert compiled.warnings == compiled.program.check() == []
    return Device(compiled.program, **options)


def launch(device, signals, bumps):
    device.write("signals", np.uint16(signals)[..., None])
    device.write("bumps", np.uint16(bumps)[..., None])
    device.launch("export.main")


@pytest.mark.parametrize(("arch", "width", "height"), [(WSE2, 3, 3), (WSE3, 2, 3), (WSE2, 1, 1)])
def test_the_root_calls_back_once_on_reaching_the_goal(arch, width, height):
    # Bursts this long fill the queues, so that totals change while their senders wait.
    bumps, root = np.random.default_rng(3).integers(20, 60, (height, width)), Rect(width - 1, 0)
    goal, last = 3 * (int(bumps.sum()) + 1), np.zeros_like(bumps)
    last[-1, 0] = 1
    with device_for(WITH_CALLBACK, arch, width, height, goal, backend="tiled") as device:
        for more, heard in ((bumps, [0, 0]), (last, [1, goal]), (bumps, [1, goal])):
            launch(device, np.ones_like(bumps), more)
            assert device.read("heard", np.uint32, where=root).ravel().tolist() == heard


@pytest.mark.parametrize(("arch", "goal", "result"), [(WSE2, 0, 0), (WSE3, 5, 12)])
def test_the_output_waits_for_every_signal(arch, goal, result):
    late = np.array([[0, 0], [1, 0]])
    with device_for(JOINED, arch, 2, 2, goal, backend="model") as device:
        launch(device, 1 - late, np.ones_like(late))
        with pytest.raises(Stalled):
            device.receive(OUTPUT, np.uint32, 1)
        launch(device, late, np.zeros_like(late))
        assert device.receive(OUTPUT, np.uint32, 1, Rect(1, 0)).item() == result


def test_sdk_1_0_names_only_output_queues():
    source = PE % "@concat_structs(given, .{ .output_queues = [2]u16{ 4, 5 } })" + DONE
    files, params = {"layout.csl": LAYOUT, "pe.csl": source}, {"width": 2, "height": 2, "goal": 0}
    assert compile_files(files, params=params).warnings == []
    with pytest.raises(InputError, match="input_queues and output_queues must differ"):
        compile_files(files, params=params, arch=WSE3)
