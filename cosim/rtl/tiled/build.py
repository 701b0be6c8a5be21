"""Compiling a tile and a harness into a shared library."""

import json
import os
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from waferlab.cosim.rtl.cache import cached
from waferlab.cosim.rtl.commands import announced, run_tool
from waferlab.cosim.rtl.recipes import Files, remembered
from waferlab.cosim.rtl.simulators import find_simulator
from waferlab.cosim.rtl.tiled import ports
from waferlab.cosim.rtl.verilator import workshop
from waferlab.hdl.lib.component import Component

_HERE = Path(__file__).parent
_FLAGS = (
    *("--cc", "--no-timing", "-Wno-fatal", "-Wno-lint", "-Wno-style", "--x-assign", "0"),
    *("--output-split", "0", "--output-split-cfuncs", "0"),
    "-fno-merge-cond",  # the branches are already where they pay
)


class Engine(NamedTuple):
    library: Path
    state: list[str]  # the designer's name for each entry of the harness's STATE
    registers: list[Any]  # each as a `Register`, in lists


def build_engine(
    make_tile: Callable[[], Component],
    recipe: str | None,
    sram_bytes: int,
    harness: Path,
    rtl: Iterable[type] = (),
) -> Engine:
    """Build a library from harness.cpp in the folder `harness`, unless the cache has it.

    The harness includes grid.h. `recipe` is as for a `Block`, and `rtl` as for `remembered`.
    """
    files = _exported(make_tile, recipe, rtl)
    files["ports.h"] += f"constexpr size_t SRAM_BYTES = {sram_bytes};\n"
    for folder in (_HERE, harness):
        sources = (path for kind in ("h", "cpp", "mk") for path in sorted(folder.glob(f"*.{kind}")))
        files |= {path.name: path.read_text(encoding="utf-8") for path in sources}
    simulator = find_simulator("verilator")

    def build(folder: Path) -> None:
        with announced("compiling the tiled engine"), workshop() as work:
            for name, text in files.items():
                (work / name).write_text(text, encoding="utf-8")
            for command in (
                [str(simulator.program), *_FLAGS, "--Mdir", ".", "tile.v"],
                ["make", "-s", f"-j{os.cpu_count() or 1}", "-f", "engine.mk", "engine.so"],
            ):
                run_tool(command, folder=work, env=simulator.build_environment)
            shutil.move(work / "engine.so", folder)

    texts = (files[name] for name in sorted(files))  # alike, whether just exported or cached
    folder = cached("engine", [simulator.identity, *_FLAGS, *texts], build)
    return Engine(folder / "engine.so", *json.loads(files["state.json"]))


def _exported(make_tile: Callable[[], Component], recipe: str | None, rtl: Iterable[type]) -> Files:
    def export() -> Files:
        with announced("exporting the tile"):
            procedure, header = ports.export_tile(make_tile())
        labels = json.dumps([list(procedure.state.values()), procedure.registers])
        return {"tile.v": procedure.verilog, "ports.h": header, "state.json": labels}

    if recipe is None:
        return export()
    return remembered("procedure", [recipe], make_tile, export, rtl)
