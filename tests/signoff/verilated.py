# amaranth: UnusedElaboratable=no
"""The tiled engine round an ordinary Verilator model of the tile, so that tests can run on Verilog
that counts its coverage, or has been mutated.

As a pytest plugin, it puts the build that WAFERLAB_TILE names under every `tiled` Device.
"""

import ctypes
import dataclasses
import json
import os
import shutil
from pathlib import Path

import pytest
from amaranth.lib.wiring import In

from waferlab.cosim.rtl import announced, cached, find_simulator, run_tool
from waferlab.cosim.rtl.engine.compiler.cells import CELL_BITS, Slot
from waferlab.cosim.rtl.engine.compiler.layout import lay_out
from waferlab.cosim.rtl.engine.grid import Engine
from waferlab.cosim.rtl.engine.kinds import CompiledKind, ports_of
from waferlab.cosim.rtl.engine.library import Library
from waferlab.cosim.wse.backends.tiled import backend, monitor
from waferlab.cosim.wse.backends.tiled.tile import HARNESS, tile_kind
from waferlab.hdl.lib.block import flat_ports
from waferlab.hdl.wse.tile import Tile

HERE = Path(__file__).parent
TESTS = HERE.parent
# The quickest to find a fault come first.
SUITE = (
    HERE / "seeds.py",
    *(
        TESTS / "hdl" / "wse" / f"test_{name}.py"
        for name in (
            *("counters", "faults", "speed", "descriptors", "tasks", "threads", "fifos"),
            *("filters", "wavelets", "fabric", "high_bits", "host_colors", "each_color"),
            "operand_kinds",
        )
    ),
    HERE / "corners.py",
)
_FLAGS = ("--cc", "--no-timing", "-Wno-fatal", "-Wno-lint", "-Wno-style", "--flatten")
_FLAGS += ("--x-assign", "0", "--x-initial", "0", "--output-split-cfuncs", "500")


_MEMORY = f"{monitor.SCOPE}_memory"


def _laid_out(arch):
    """The kind, its ports and their cells. The model's own variables follow those."""
    kind = tile_kind(arch, Tile, trace=True)
    kind = dataclasses.replace(kind, latent=(), held=[*kind.held, _MEMORY])
    tile = kind.make()
    members = {name: each for name, each in flat_ports(tile).items() if len(each[1])}
    ports = ports_of(kind, tile)
    widths = {name: len(value) for name, (_, value) in members.items()}
    inputs = [name for name, (flow, _) in members.items() if flow == In]
    lists = {
        "INPUTS": inputs,
        "OUTPUTS": [name for name in members if name not in (*inputs, *ports.ahead, _MEMORY)],
        "OUTPUTS_AHEAD": [*ports.ahead, _MEMORY],
    }
    return kind, lists, lay_out([], widths, ports, 1)[1]


def _source(arch):
    _, lists, cells = _laid_out(arch)

    def pin(port):
        bundle, bit, width = cells.bundled.get(port) or (port, 0, cells.ports[port].width)
        slot = cells.ports[bundle]
        place = f"{'pins' if slot.passing else 'cells'}, {CELL_BITS * slot.cell + bit}"
        return f"DO({port.replace('__', '___05F')}, {place}, {width}, {int(slot.is_flag)})"

    lines = [f"#define {kind}(DO) {' '.join(map(pin, each))}" for kind, each in lists.items()]
    return "\n".join([*lines, f"#define PORT_CELLS {cells.cells}", '#include "cell.h"', ""])


def _engine(arch, library, trace):
    kind, _, cells = _laid_out(arch)
    memory, scope = cells.ports[_MEMORY].cell, f"tile.{monitor.SCOPE}"
    cells = dataclasses.replace(
        cells,
        cells=cells.cells + library.state_cells(),
        ports={name: at for name, at in cells.ports.items() if trace or name != "trace_port"},
        # Nothing else has a name here, so the engine checks no sleep, and asks for the counters.
        state=[
            (f"{scope}.pc", Slot(memory, 16)),
            (f"{scope}.live", Slot(memory + 3, 16)),
            (f"{scope}.thread_pcs", Slot(0, 16)),
        ],
        scratch_bytes={"lane": 2},
    )
    functions = {
        ("lane", name): ctypes.cast(library[name], ctypes.c_void_p).value
        for name in ("step", "show")
    }
    return Engine([CompiledKind(kind, cells, functions)], Library(HARNESS, 1))


def build(arch, verilog, *flags):
    """A folder for WAFERLAB_TILE. `verilog` is the module `tile`, with a trace port."""
    verilator = find_simulator("verilator")
    files = {"tile.v": verilog, "cell.cpp": _source(arch), "arch.json": json.dumps(repr(arch))}
    files |= {name: (HERE / name).read_text() for name in ("cell.h", "cell.mk")}

    def compile_into(folder):
        (work := folder / "work").mkdir()
        for name, text in files.items():
            (work / name).write_text(text)
        with announced("compiling the tile's Verilog"):
            for command in (
                [verilator.program, *_FLAGS, *flags, "--Mdir", ".", "--top", "tile", "tile.v"],
                ["make", "-s", f"-j{os.cpu_count()}", "-f", "cell.mk", "cell.so"],
            ):
                run_tool(command, folder=work, env=verilator.build_environment)
        for name in ("cell.so", "arch.json", "tile.v"):
            shutil.move(work / name, folder)
        shutil.rmtree(work)

    return cached("verilated", [verilator.identity, *_FLAGS, *flags, *files.values()], compile_into)


@pytest.fixture(scope="session", autouse=True)
def verilated_tile():
    folder, engines = Path(os.environ["WAFERLAB_TILE"]), {}
    built, library = json.loads((folder / "arch.json").read_text()), ctypes.CDLL(folder / "cell.so")

    def engine(arch, tile, _lanes, *, trace, probed):
        if repr(arch) != built or tile is not Tile or probed:
            return pytest.skip("it needs another tile")
        if trace not in engines:
            engines[trace] = _engine(arch, library, trace)
        return engines[trace]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(backend, "mesh_engine", engine)
        yield
    if engines and (counts := os.environ.get("WAFERLAB_COUNTS")):
        library.write_coverage(bytes(Path(counts, f"{os.getpid()}.dat")))


def pytest_collection_modifyitems(items):
    def is_wanted(item):
        given = getattr(getattr(item, "callspec", None), "params", {})
        arch = json.loads(Path(os.environ["WAFERLAB_TILE"], "arch.json").read_text())
        is_other_tile = "arch" in given and repr(given["arch"]) != arch
        return given.get("backend") != "model" and not is_other_tile

    items[:] = filter(is_wanted, items)
