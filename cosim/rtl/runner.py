"""Running cocotb tests on any component."""

import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from xml.etree import ElementTree

from waferlab.cosim.rtl.commands import last_lines
from waferlab.cosim.rtl.simulation import DUMP_FILE, LOG_FILE, RESULTS_FILE, build_simulation
from waferlab.cosim.rtl.verilog import Design, export_verilog
from waferlab.cosim.rtl.waves import saving_waves
from waferlab.firmware.errors import RunError
from waferlab.hdl.lib.component import Component


def run_cocotb(
    component: Component | Design,
    test_module: str,
    *,
    tests: str | None = None,
    env: Mapping[str, str] | None = None,
    seed: int = 0,
    simulator: str | None = None,
    debug: bool = False,
    waves: Path | None = None,
) -> list[str]:
    """Build a component (cached), run a module's cocotb tests on it, and return their names.

    Raises RunError, with the end of the log, if a test failed or none ran. An `Assert` that fails
    ends the simulation, and the RunError then gives its message, place and cycle. The whole log
    goes to standard error. The tests get the component's ports, named as `Design` says, and drive
    `clk` and `rst` themselves. A time step is 1 ps.

    Args:
        component: what to test. To elaborate once for many calls, pass `export_verilog(component)`.
        test_module: the importable name of the module with the tests, often `__name__`.
        tests: a regular expression; only tests in whose full name it is found will run.
        env: further environment variables, which is how to give the tests parameters.
        seed: seeds Python's `random` in the simulator.
        simulator: `verilator` or `icarus`; by default, as SIM says.
        debug: make every internal signal visible to the tests, at a cost in speed.
        waves: a .vcd file to dump the run into.
    """
    settings = {"COCOTB_RANDOM_SEED": str(seed), **(env or {})}
    if tests is not None:
        settings["COCOTB_TEST_FILTER"] = tests
    with tempfile.TemporaryDirectory(prefix="waferlab-") as name:
        folder = Path(name)
        with saving_waves(folder / DUMP_FILE, waves):
            design = component if isinstance(component, Design) else export_verilog(component)
            simulation = build_simulation(
                design, simulator=simulator, debug=debug, waves=waves is not None
            )
            with simulation.start(test_module, folder, settings) as child:
                status = child.wait()
        log = (folder / LOG_FILE).read_text(errors="replace")
        print(log, end="", file=sys.stderr)
        passed, failed = _outcomes(folder / RESULTS_FILE)
    if broken := design.failed_asserts(log):
        raise RunError(broken)
    if failed:
        problem = f"cocotb tests failed: {', '.join(failed)}"
    elif not passed:
        problem = f"no cocotb test of {test_module} has a result (simulator status {status})"
    elif status:
        problem = f"the simulator ended with status {status}"
    else:
        return passed
    raise RunError(f"{problem}\n{last_lines(log, 60)}")


def _outcomes(results: Path) -> tuple[list[str], list[str]]:
    """The tests that passed and those that failed. The simulator's status does not tell."""
    passed, failed = [], []
    for case in ElementTree.parse(results).iter("testcase") if results.is_file() else ():
        marks = {child.tag for child in case}
        if marks & {"failure", "error"}:
            failed.append(case.attrib["name"])
        elif "skipped" not in marks:
            passed.append(case.attrib["name"])
    return passed, failed
