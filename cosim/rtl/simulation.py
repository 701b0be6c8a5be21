"""A built design, and how to start it under cocotb."""

import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cocotb_tools import config
from find_libpython import find_libpython

from waferlab.cosim.rtl.commands import Command, child_process
from waferlab.cosim.rtl.icarus import build_with_icarus
from waferlab.cosim.rtl.simulators import Simulator, find_simulator
from waferlab.cosim.rtl.verilator import build_with_verilator
from waferlab.cosim.rtl.verilog import Design
from waferlab.firmware.errors import InputError

RESULTS_FILE = "results.xml"
LOG_FILE = "simulator.log"
DUMP_FILE = "dump.vcd"


@dataclass(frozen=True)
class Simulation:
    simulator: Simulator
    top: str
    command: Command

    @contextmanager
    def start(
        self, test_module: str, folder: Path, env: Mapping[str, str], **options: Any
    ) -> Iterator["subprocess.Popen[str]"]:
        """Run the cocotb tests of a module, which leave their log, results and dump in `folder`.

        `options` are Popen's. The simulator is killed if it still runs when the context ends.
        """
        environment = {**os.environ, **self._cocotb_settings(test_module), **env}
        with (folder / LOG_FILE).open("w") as log:
            with child_process(
                self.command, cwd=folder, env=environment, stdout=log, stderr=log, **options
            ) as child:
                yield child

    def _cocotb_settings(self, test_module: str) -> dict[str, str]:
        libpython = os.environ.get("LIBPYTHON_LOC") or find_libpython()
        if libpython is None:
            raise InputError(
                f"cocotb needs Python's shared library, and {sys.executable} has none; "
                "install it (libpython3 on Debian) or name it in LIBPYTHON_LOC"
            )
        settings = {
            "GPI_USERS": f"{libpython};{config.pygpi_entry_point()}",
            "PYGPI_PYTHON_BIN": sys.executable,
            "PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path),
            "COCOTB_TOPLEVEL": self.top,
            "COCOTB_TEST_MODULES": test_module,
            "COCOTB_RESULTS_FILE": RESULTS_FILE,
            "TOPLEVEL_LANG": "verilog",
        }
        if self.simulator.name == "verilator":
            # A cached build serves any environment, so it holds no path to cocotb's libraries.
            loader = "DYLD_LIBRARY_PATH" if sys.platform == "darwin" else "LD_LIBRARY_PATH"
            folders = [str(config.libs_dir), os.environ.get(loader)]
            settings[loader] = os.pathsep.join(filter(None, folders))
            settings["COCOTB_TRUST_INERTIAL_WRITES"] = "1"
        return settings


def build_simulation(
    design: Design, *, simulator: str | None = None, debug: bool = False, waves: bool = False
) -> Simulation:
    """Compile `design`, or take it from the cache. The options are those of `run_cocotb`."""
    found = find_simulator(simulator)
    if found.name == "icarus":
        command = build_with_icarus(found, design, waves=waves)
    else:
        command = build_with_verilator(found, design, debug=debug, waves=waves)
    return Simulation(found, design.name, command)
