"""Building the ordinary simulators of a design, which the tiled engine is measured against.

They are built by Verilator's own makefile, with none of the shortcuts of waferlab's cocotb builds.
"""

import shutil
from collections.abc import Mapping
from pathlib import Path

from waferlab.cosim.rtl import Design, announced, cached, find_simulator
from waferlab.cosim.rtl.verilator import verilate, workshop
from waferlab.hdl.lib.tiles import SRAM_WORDS

_FLAGS = (
    *("--cc", "--exe", "--build", "--build-jobs", "0", "-o", "simulation"),
    *("-Wno-fatal", "-Wno-lint", "-Wno-style"),  # the Verilog is generated
    *("--output-split-cfuncs", "1000"),  # or GCC spends many minutes on each huge function
)
# What Verilator's manual advises for speed.
_FLAT_FLAGS = ("-O3", "--x-assign", "fast", "--x-initial", "fast", "--noassert")


def build_baseline(
    title: str, design: Design, flags: tuple[str, ...], files: Mapping[str, str], *also: str
) -> Path:
    """The program. One of the `files` is main.cpp, and `also` is what else decides the build."""
    simulator, modules = find_simulator("verilator"), design.modules()

    def build(folder: Path) -> None:
        with announced(f"compiling the {title} baseline, which is slow"), workshop() as work:
            for name, text in files.items():
                (work / name).write_text(text)
            sources = ["main.cpp", *(module.write(work) for module in modules)]
            verilate(simulator, work, "Vtop", design, [*_FLAGS, *flags, *sources])
            shutil.move(work / "simulation", folder)

    key = [simulator.identity, *_FLAGS, *flags, *files.values(), *also]
    return cached("baseline", [*key, *(module.verilog for module in modules)], build) / "simulation"


def build_flat(design: Design, files: Mapping[str, str]) -> Path:
    """The design as one Verilated model. Any of the `files` may be a control file, *.vlt."""
    controls = (name for name in files if name.endswith(".vlt"))
    return build_baseline("flat Verilator", design, (*_FLAT_FLAGS, *controls), files)


def public_srams(design: Design) -> str:
    """A control file that lets a driver find the words of each `Sram` by its scope."""
    srams = (module.name for module in design.modules() if SRAM_WORDS in module.probes)
    public = (f'public_flat_rw -module "{name}" -var "{SRAM_WORDS}"\n' for name in srams)
    return f"`verilator_config\n{''.join(public)}"


def pin(port: str) -> str:
    """A port of the model `top`, as Verilator spells it."""
    return "top." + port.replace("__", "___05F")
