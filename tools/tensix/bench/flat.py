# amaranth: UnusedElaboratable=no
"""The whole chip as one Verilated model, with a C++ driver and no DRAM contents.

The driver reads launch.txt, which has its cycle limit and then a mask of cores for each worker.
It loads each file of srams/ into the SRAM of that name, and after the launch writes them back.
It leaves the launch's cycles and seconds in outcome.txt.
"""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from waferlab.cosim.rtl import Design, export_verilog, run_tool
from waferlab.cosim.tensix.backend import Memory
from waferlab.firmware.tensix.arch import Arch
from waferlab.firmware.tensix.cores import WORD_BYTES
from waferlab.firmware.tensix.floorplan import Floorplan
from waferlab.hdl.lib.tiles import SRAM_WORDS
from waferlab.hdl.tensix.chip import Chip, sram_name
from waferlab.hdl.tensix.parts import WORKER, Part
from waferlab.tools.speed.baselines import build_flat, pin, public_srams

Memories = Mapping[Memory, bytes]  # every one of every worker, whole


class Script(NamedTuple):
    memories: Memories
    cores: list[int]  # a mask for each worker, in reading order
    cycle_limit: int


class Outcome(NamedTuple):
    cycles: int
    seconds: float
    memories: Memories


Baseline = Callable[[Script], Outcome]


def flat_verilator(floorplan: Floorplan) -> Baseline:
    design = export_verilog(Chip(floorplan, trace=False), asserts=False)  # the engine has none
    return partial(_replay, build_flat(design, _files(design, floorplan)), floorplan.arch)


def _files(design: Design, floorplan: Floorplan) -> dict[str, str]:
    starts = (
        f"    {pin(f'host__{number}__start')} = cores.at({number});\n"
        for number in range(len(floorplan.workers))
    )
    return {
        "main.cpp": Path(__file__).with_name("flat_driver.cpp").read_text(),
        "public.vlt": public_srams(design),
        "ports.h": f'#define SRAM_PREFIX "TOP.{design.name}."\n#define SRAM_WORDS "{SRAM_WORDS}"\n'
        "static void start(Vtop& top, const std::vector<unsigned>& cores) {\n"
        f"{''.join(starts)}}}\n",
    }


def _replay(program: Path, arch: Arch, script: Script) -> Outcome:
    with tempfile.TemporaryDirectory(prefix="waferlab-") as name:
        folder = Path(name)
        (folder / "launch.txt").write_text(" ".join(map(str, [script.cycle_limit, *script.cores])))
        (folder / "srams").mkdir()
        files = {
            memory: [folder / "srams" / sram for sram in _srams(arch, memory)]
            for memory in script.memories
        }
        for memory, banks in files.items():
            words = np.frombuffer(script.memories[memory], f"V{WORD_BYTES}")
            for number, file in enumerate(banks):
                file.write_bytes(words[number :: len(banks)].tobytes())
        run_tool([program], folder=folder)
        cycles, seconds = (folder / "outcome.txt").read_text().split()
        memories = {
            memory: np.stack([np.fromfile(file, f"V{WORD_BYTES}") for file in banks], 1).tobytes()
            for memory, banks in files.items()
        }
    return Outcome(int(cycles), float(seconds), memories)


def _srams(arch: Arch, memory: Memory) -> Iterator[str]:
    """Those that take its words in turn."""
    pe = Part(WORKER, memory.owner).name
    if memory.core is None:
        return (f"{pe}.{sram_name('banks', bank)}" for bank in range(arch.l1_banks))
    return iter([f"{pe}.{sram_name(memory.kind, memory.core)}"])
