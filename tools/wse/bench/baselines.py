"""The ordinary ways to simulate a mesh's Verilog, which the tiled engine is measured against."""

import tempfile
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from cocotb_tools import config

from waferlab.cosim.rtl import Design, Simulation, find_simulator, run_tool
from waferlab.cosim.rtl.commands import last_lines
from waferlab.cosim.rtl.simulation import LOG_FILE
from waferlab.firmware.errors import RunError
from waferlab.firmware.wse.fabric import WEST
from waferlab.hdl.wse.mesh import MeshManifest
from waferlab.tools.speed.baselines import build_baseline, build_flat, pin
from waferlab.tools.wse.bench.script import OUTCOME_FILE, Outcome, Script

Baseline = Callable[[Script], Outcome]

# Those of cocotb's runner. `workshop` links the folder of its libraries.
_STOCK_FLAGS = (
    *("--vpi", "--public-flat-rw", "--timescale", "1ns/1ps"),
    *("-LDFLAGS", "-Lcocotb -lcocotbvpi_verilator"),
)
# Or cocotb would spend seconds rewriting the assertions of every module that the driver imports.
_SETTINGS = {"COCOTB_REWRITE_ASSERTION_FILES": ""}


def stock_cocotb(design: Design, _mesh: MeshManifest) -> Baseline:
    """The mesh under cocotb, with every signal public."""
    main = (config.share_dir / "lib" / "verilator" / "verilator.cpp").read_text()
    program = build_baseline(
        "stock cocotb", design, _STOCK_FLAGS, {"main.cpp": main}, version("cocotb")
    )
    return under_cocotb(Simulation(find_simulator("verilator"), design.name, [program]))


def under_cocotb(simulation: Simulation) -> Baseline:
    def run(folder: Path) -> None:
        with simulation.start(f"{__package__}.stock_driver", folder, _SETTINGS) as child:
            child.wait()
        if not (folder / OUTCOME_FILE).is_file():
            log = (folder / LOG_FILE).read_text(errors="replace")
            raise RunError(f"the replay under cocotb failed:\n{last_lines(log)}")

    return lambda script: _replay(script, run)


def flat_verilator(design: Design, mesh: MeshManifest) -> Baseline:
    """The mesh as one Verilated model, with a C++ driver."""
    main = Path(__file__).with_name("flat_driver.cpp").read_text()
    files = {"main.cpp": main, "ports.h": _ports_header(mesh)}
    program = build_flat(design, files)
    return lambda script: _replay(script, lambda folder: run_tool([program], folder=folder))


def _replay(script: Script, run: Callable[[Path], object]) -> Outcome:
    with tempfile.TemporaryDirectory(prefix="waferlab-") as name:
        script.save(Path(name))
        run(Path(name))
        return Outcome.load(Path(name))


def _ports_header(mesh: MeshManifest) -> str:
    def serve(y: int) -> str:
        ins = [("in", member) for member in ("valid", "wavelet", "pending", "room1", "room2")]
        outs = [("out", member) for member in ("valid", "wavelet")]
        pins = (pin(mesh.link(0, y, WEST, way, member)) for way, member in ins + outs)
        return f"rows[{y}].serve({', '.join(pins)})"

    rooms = (mesh.link(*edge, "out", room) for edge in mesh.edges for room in ("room1", "room2"))
    return (
        "static void open_edges(Vtop& top, uint64_t colors) {\n"
        + "".join(f"    {pin(room)} = colors;\n" for room in rooms)
        + "}\nstatic bool serve_rows(Vtop& top, std::vector<Row>& rows) {\n"
        + f"    return {' | '.join(map(serve, range(mesh.height)))};\n}}\n"
    )
