# amaranth: UnusedElaboratable=no
"""The tiled engine round an ordinary Verilator model of the tile, so that tests can run on Verilog
that counts its coverage, or has been mutated.

As a pytest plugin, it puts the build that WAFERLAB_TILE names under every `tiled` Device.
"""

import ctypes
import json
import os
import shutil
from pathlib import Path

import pytest
from amaranth.lib.wiring import In

from tests.signoff import netlist
from waferlab.cosim.rtl import announced, cached, find_simulator, run_tool, tiled
from waferlab.cosim.rtl.procedural import member
from waferlab.cosim.rtl.tiled import ports
from waferlab.cosim.rtl.tiled.build import Engine
from waferlab.cosim.wse.backends.tiled import library
from waferlab.hdl.lib.block import flat_ports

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


def _headers(arch):
    tile = netlist.tile(arch)
    lists = {"INPUTS": [], "OUTPUTS": [], "OUTPUTS_AHEAD": []}
    ahead = ports.outputs_ahead(tile)
    for port, (flow, value) in flat_ports(tile).items():
        kind = "INPUTS" if flow == In else "OUTPUTS_AHEAD" if port in ahead else "OUTPUTS"
        lists[kind] += [f"DO({member(port)}, {port.replace('__', '___05F')})"] * bool(len(value))
    lines = [f"#define {kind}(DO) {' '.join(each)}" for kind, each in lists.items()]
    lines += ['#include "cell.h"', *ports.interface(tile)]
    lines += [f"constexpr size_t SRAM_BYTES = {arch.sram_bytes};"]
    return "\n".join([*lines, "#ifdef UNTRACED", "#undef TRACED", "#endif", ""])


def build(arch, verilog, *flags):
    """A folder for WAFERLAB_TILE. `verilog` is the module `tile`, with a trace port."""
    verilator = find_simulator("verilator")
    files = {"tile.v": verilog, "ports.h": _headers(arch), "arch.json": json.dumps(repr(arch))}
    for folder in (Path(tiled.__file__).parent, Path(library.__file__).parent, HERE):
        sources = (path for kind in ("h", "cpp", "mk") for path in sorted(folder.glob(f"*.{kind}")))
        files |= {path.name: path.read_text() for path in sources}

    def compile_into(folder):
        (work := folder / "work").mkdir()
        for name, text in files.items():
            (work / name).write_text(text)
        with announced("compiling the tile's Verilog"):
            for command in (
                [verilator.program, *_FLAGS, *flags, "--Mdir", ".", "--top", "tile", "tile.v"],
                ["make", "-s", f"-j{os.cpu_count()}", "-f", "cell.mk", "True.so", "False.so"],
            ):
                run_tool(command, folder=work, env=verilator.build_environment)
        for name in ("True.so", "False.so", "arch.json", "tile.v"):
            shutil.move(work / name, folder)
        shutil.rmtree(work)

    return cached("verilated", [verilator.identity, *_FLAGS, *flags, *files.values()], compile_into)


@pytest.fixture(scope="session", autouse=True)
def verilated_tile():
    folder, used = Path(os.environ["WAFERLAB_TILE"]), set()
    arch = json.loads((folder / "arch.json").read_text())

    def engine(_make_tile, recipe, *_):
        for trace in (True, False):
            if recipe == f"({arch}, {trace})":
                used.add(trace)
                return Engine(folder / f"{trace}.so", [], [])
        return pytest.skip("it needs another tile")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(library, "build_engine", engine)
        yield
    if counts := os.environ.get("WAFERLAB_COUNTS"):
        for trace in used:
            path = Path(counts, f"{os.getpid()}-{trace}.dat")
            ctypes.CDLL(folder / f"{trace}.so").write_coverage(bytes(path))


def pytest_collection_modifyitems(items):
    def is_wanted(item):
        given = getattr(getattr(item, "callspec", None), "params", {})
        arch = json.loads(Path(os.environ["WAFERLAB_TILE"], "arch.json").read_text())
        is_other_tile = "arch" in given and repr(given["arch"]) != arch
        return given.get("backend") != "model" and not is_other_tile

    items[:] = filter(is_wanted, items)
