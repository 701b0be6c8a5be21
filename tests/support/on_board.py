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
    """`soil` writes wherever a reset must zero. `look` ORs each place into a word of `found`."""
    tables = [each for each in (registers.TASK, registers.CONTROL_TASK) if each.count(arch)]
    threads = [each for each in registers.REGISTERS if each.name.startswith("THREAD_")]
    written = [("end", arch.sram_bytes, 4)]
    written += [(CACHE_BASE, CACHE_BASE + arch.cache_bytes, 4)] * bool(arch.cache_bytes)
    written += [(each.address, each.at(each.count(arch)), 2) for each in tables]
    read = written + [(each.address, each.at(each.count(arch)), 2) for each in threads]

    def over(start, stop, size, action):
        body = f"{action.format('w' if size == 4 else 'h')}; addi t0, t0, {size}"
        return f"la t0, {start}; li t1, {stop}; 1: {body}; bltu t0, t1, 1b\n"

    gathered = (
        f"li t2, 0; {over(*span, 'l{} t3, 0(t0); or t2, t2, t3')} sw t2, found + {4 * at}, t0\n"
        for at, span in enumerate(read, 1)
    )
    return f"""{MACROS}
    soil:   li t2, 0x7FFC
            {"".join(over(*span, "s{} t2, 0(t0)") for span in written)}
            vector vb3, found, 1; fabric out, vd1, 1, 1, 1; t.async; t.mov32 vd1, vb3
            vector vd3, found, 1; fabric in, vb1, 1, 0, 1; t.mov32 vd3, vb1
            {"; ".join(f"li x{each}, -1" for each in range(1, 32))}
            finish
    look:   {"; ".join(f"or x1, x1, x{each}" for each in range(3, 32))}
            li t0, {arch.sram_bytes}; xor t0, t0, sp; or x1, x1, t0
            sw x1, found, t0
            {"".join(gathered)}
            finish
    source: vector vd0, found, 1; t.mov32 vd0, vb3; finish
    .bss
    .balign 4
    found:  .zero {4 + 4 * len(read)}
    end:"""


def check_reset(port, arch=TINY, mesh=MESH):
    """What a program finds after it has soiled a PE, the next does not. An empty DSR faults."""
    program, corner = Program(*mesh, arch), Rect(mesh[0] - 1, mesh[1] - 1)
    program.place(assemble(_dirt(arch), arch=arch, name="dirt.s"), corner)
    program.route(1, RAMP, RAMP, corner)
    with Device(program, port=port) as device:
        for function in ("soil", "look"):
            device.launch(function)
        # Only THREAD_LEFT is zero, since the threads have ended.
        assert (device.read("found", np.uint32, where=corner) == 0).sum() == 1
        device.launch("source")
    with pytest.raises(Faulted, match="BAD_DESCRIPTOR"), Device(program, port=port) as device:  # noqa: PT012
        device.launch("look")
        assert not device.read("found", np.uint32, where=corner).any()
        device.launch("source")
