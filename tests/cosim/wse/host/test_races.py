import numpy as np
import pytest

from tests.firmware.csl.support import compile_pe
from tests.support import relay
from waferlab.cosim import Device, Race
from waferlab.firmware import EAST, RAMP, WEST, WSE2, Program, Rect, assemble
from waferlab.firmware.wse.kernels import gemv
from waferlab.tools import jobs

SENDER = """main: li t0, 1; li t1, 1; dsr.out vd0, t0, t1; li a0, NUMBER; t.mov32 vd0, a0
    host.done; task.end"""
RECEIVER = """.data_task 1, keep
main: host.done; task.end
keep: sw a0, last(zero); addi a0, a0, 1
    sw a0, result(zero); task.end
.bss
last: .zero 4
result: .zero 4"""


def test_the_first_value_is_named_and_not_only_the_one_that_is_read():
    program = Program(3, 1)
    program.place(assemble(RECEIVER, name="r.s"), Rect(1, 0))
    program.route(1, (WEST, EAST), RAMP, Rect(1, 0))
    for x, side in ((0, EAST), (2, WEST)):
        program.place(assemble(SENDER, defines={"NUMBER": x}), Rect(x, 0))
        program.route(1, RAMP, side, Rect(x, 0))

    def run():
        with Device(program, backend="model", races=20) as device:
            device.launch("main")
            device.read("result", np.int32, where=Rect(1, 0))

    with pytest.raises(Race) as caught:
        run()
    _, seen, first, at = str(caught.value).splitlines()
    assert seen.startswith("  element 0 that the host reads from result on PE (1, 0)")
    assert first.startswith("  the first value that depends on timing is last on PE (1, 0)")
    assert at.startswith("      at r.s:3: keep: sw a0, last")


def test_sound_programs_have_no_race_and_no_warning():
    relay.run(backend="model", races=8)
    job = jobs.make_job(gemv.KERNEL, (2, 2), WSE2, {"rows": "4", "columns": "4"}, {}, seed=0)
    with Device(gemv.build(job), backend="model", races=8, warn=True) as device:
        gemv.run(job, device)
    assert device.warnings == []


def test_timestamps_and_work_after_the_launch_are_no_race():
    source = """const time = @import_module("<time>");
    var stamp: [3]u16; var sum: u16;
    fn main() void { done(); time.get_timestamp(&stamp);
      for (@range(u16, 300)) |_| sum += @random16(); }"""
    with Device(compile_pe(source).program, races=6) as device:
        device.launch("export.main")
        assert device.read("stamp", np.uint16).any()
        assert device.read("sum", np.uint16).any()
