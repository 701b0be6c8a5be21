# amaranth: UnusedElaboratable=no
"""A core group as one Verilated model, with a C++ driver that repeats what a host once did.

The driver reads steps.bin, in which each step is the line `action place address size`, and then
the bytes of a poke or a pulse. It writes what it peeks to peeked.bin, and the cycles and seconds of
its runs to outcome.txt.
"""

import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from waferlab.cosim.rtl import Design, export_verilog, run_tool
from waferlab.firmware.sunway.floorplan import Floorplan
from waferlab.hdl.lib.tiles import SRAM_WORDS
from waferlab.hdl.sunway.chip import Chip, port_of, sram_name
from waferlab.hdl.sunway.parts import CONTROLLER, part_of
from waferlab.tools.speed.baselines import build_flat, pin, public_srams
from waferlab.tools.sunway.bench.tape import Step


class Outcome(NamedTuple):
    cycles: int
    seconds: float
    peeked: bytes


Baseline = Callable[[Sequence[Step]], Outcome]


def flat_verilator(floorplan: Floorplan) -> Baseline:
    design = export_verilog(Chip(floorplan, trace=False), asserts=False)  # the engine has none
    return partial(_replay, build_flat(design, _files(design, floorplan)))


def _files(design: Design, floorplan: Floorplan) -> dict[str, str]:
    cores = [part_of(floorplan, core) for core in floorplan.cores]
    commands = {part.name: pin(port_of(floorplan, part, "host") + "__command") for part in cores}
    defines = {
        "SRAM_PREFIX": f'"TOP.{design.name}."',
        "SRAM_WORDS": f'"{SRAM_WORDS}"',
        "DRAM_BYTES": f"{floorplan.arch.memory_bytes}ull",
        "DRAM(member)": f"{pin('drams__0__')}##member",
        "COMMANDS": ", ".join(f'{{"{name}", bytes_of({port})}}' for name, port in commands.items()),
    }
    return {
        "main.cpp": Path(__file__).with_name("flat_driver.cpp").read_text(),
        "public.vlt": public_srams(design),
        "ports.h": "".join(f"#define {name} {text}\n" for name, text in defines.items()),
    }


def _replay(program: Path, steps: Sequence[Step]) -> Outcome:
    with tempfile.TemporaryDirectory(prefix="waferlab-") as name:
        folder = Path(name)
        with (folder / "steps.bin").open("wb") as file:
            for step in steps:
                file.write(f"{step.action} {_place(step)} {step.address} {step.size}\n".encode())
                file.write(b"" if step.action == "peek" else step.data)
        run_tool([program], folder=folder)
        cycles, seconds = (folder / "outcome.txt").read_text().split()
        return Outcome(int(cycles), float(seconds), (folder / "peeked.bin").read_bytes())


def _place(step: Step) -> str:
    if step.part is None or step.part.kind == CONTROLLER:
        return "dram"
    return f"{step.part.name}.{sram_name(step.memory)}" if step.memory else step.part.name
