"""Programs and checks that a board's RTL and its netlist share. The board has 2 x 2 of `tiny`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from tests.support.relay import RECEIVER, SENDER
from tests.support.traced import MACROS
from waferlab.cosim import Device, Faulted
from waferlab.firmware import EAST, NORTH, RAMP, SOUTH, WEST, Program, Rect, assemble
from waferlab.firmware.csl import Options, compile_layout, folder
from waferlab.firmware.wse import registers
from waferlab.firmware.wse.arch import CACHE_BASE, TINY
from waferlab.tools import jobs
from waferlab.tools.cli import main

MESH = 2, 2
CORNER = Path(__file__).parents[1] / "cosim" / "wse" / "sdk" / "corner"


def waferlab(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == status, result.output
    return result


def asked(port, *options):
    return json.loads(waferlab("board", "--port", port, "--json", *options).stdout)


def listed(dump, *options):
    return json.loads(waferlab("waves", dump, "--json", *options).stdout)["transactions"]


def everywhere(source, arch=TINY, mesh=MESH):
    program = Program(*mesh, arch)
    program.place(assemble(source, arch=arch, name="test.s"))
    return program


def run_kernel(module, settings, **options):
    """The output's bytes, once they have been checked, and the cycles."""
    kernel = module.KERNEL
    job = jobs.make_job(kernel, MESH, TINY, {k: str(v) for k, v in settings.items()}, {}, 0)
    ((output, expected),) = kernel.expect(job).items()
    with Device(kernel.build(job), **options) as device:
        found = kernel.run(job, device)[output]
        assert jobs.compare(output, found, expected).problem is None
        return found.tobytes(), device.cycles


def run_csl(work, **variables):
    """What the host script of a program whose routes turn corners prints."""
    compiled = compile_layout(CORNER / "layout.csl", Options(arch=TINY))
    folder.save(folder.Output(compiled.program, compiled.exports), work / "out")
    environment = os.environ | {f"WAFERLAB_{k.upper()}": str(v) for k, v in variables.items()}
    command = [Path(sys.executable).with_name("cs_python"), CORNER / "run.py"]
    return subprocess.check_output(command, cwd=work, env=environment, text=True)


def run_relay(*launches, **options):
    """In each launch, PE (0, 0) sends those four numbers east, and then south, to PE (1, 1)."""
    program = Program(*MESH, TINY)
    program.place(assemble(SENDER, arch=TINY, name="sender.s"), Rect(0, 0))
    program.place(assemble(RECEIVER, arch=TINY, name="receiver.s"), Rect(1, 1))
    program.route(1, RAMP, EAST, Rect(0, 0))
    program.route(1, WEST, SOUTH, Rect(1, 0))
    program.route(1, NORTH, RAMP, Rect(1, 1))
    with Device(program, **options) as device:
        for numbers in launches:
            device.write("data", np.float32(numbers), Rect(0, 0))
            device.launch("main")


def check_same_waves(board, simulator, launches):
    """Beside the diff, the lists of wavelets and tasks are alike, but for where launches start."""
    assert waferlab("waves", board, "--diff", simulator).stdout.count("agree") == launches

    def steps(dump):
        found = listed(dump, "--only=wavelets", "--only=tasks")
        return [each | {"cycle": None} for each in found]

    assert steps(board) == steps(simulator) != []


def _dirt(arch):
    """`soil` writes wherever a reset must zero. `look` ORs each kind of place into `found`."""
    tables = [each for each in (registers.TASK, registers.CONTROL_TASK) if each.count(arch)]
    spans = [("end", arch.sram_bytes), (CACHE_BASE, CACHE_BASE + arch.cache_bytes)]
    spans += [(each.address, each.at(each.count(arch))) for each in tables]

    def each_word(action, size, between=""):
        return "\n".join(
            f"""la t0, {start}; li t1, {stop}; j 2f
            1: {action if at < 2 else action.replace("w ", "h ")}; addi t0, t0, {size(at)}
            2: bltu t0, t1, 1b
            {between.format(4 * at + 4)}"""
            for at, (start, stop) in enumerate(spans)
        )

    def size(at):
        return 4 if at < 2 else 2

    source = f"""{MACROS}
    soil:   li t2, 0x7FFC
            {each_word("sw t2, 0(t0)", size)}
            {"; ".join(f"vector v{file}{n}, found, 1" for file in "dab" for n in (0, 3))}
            fabric out, vd1, 1, 0, 1; t.async; t.mov32 vd1, vb0
            fabric in, vb1, 1, 0, 1; t.mov32 vd3, vb1
            {"; ".join(f"li x{each}, -1" for each in range(1, 32))}
            finish
    look:   {"; ".join(f"or x1, x1, x{each}" for each in range(2, 32))}
            sw x1, found, t0; li t2, 0
            {each_word("lw t3, 0(t0); or t2, t2, t3", size, "sw t2, found + {}, t0; li t2, 0")}
            finish
    use:    t.mov32 vd3, vb3
            finish
    .bss
    .balign 4
    found:  .zero {4 + 4 * len(spans)}
    end:"""
    return source, [True, True, arch.cache_bytes > 0, *(True for _ in tables)]


def check_reset(port, arch=TINY, mesh=MESH):
    """What a program finds after it has soiled a PE, it does not find after a reset."""
    (source, soiled), corner = _dirt(arch), Rect(mesh[0] - 1, mesh[1] - 1)
    program = Program(*mesh, arch)
    program.place(assemble(source, arch=arch, name="dirt.s"), corner)
    program.route(1, RAMP, RAMP, corner)
    threads = [each for each in registers.REGISTERS if each.name.startswith("THREAD_")]

    def look(device):
        device.launch("look")
        arrays = [device.read(each.address, "u2", each.count(arch), corner) for each in threads]
        return device.read("found", np.uint32, where=corner).ravel(), np.array(arrays)

    with Device(program, port=port) as device:
        device.launch("soil")
        found, arrays = look(device)
        assert (found.astype(bool).tolist(), arrays.any()) == (soiled, True)
        device.launch("use")
    with pytest.raises(Faulted, match="empty"), Device(program, port=port) as device:  # noqa: PT012
        found, arrays = look(device)
        assert (found.any(), arrays.any()) == (False, False)
        device.launch("use")
