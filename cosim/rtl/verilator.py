"""Building a design for cocotb with Verilator."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from cocotb_tools import config

from waferlab.cosim.rtl.cache import cached
from waferlab.cosim.rtl.commands import Command, announced, run_tool
from waferlab.cosim.rtl.simulators import Simulator
from waferlab.cosim.rtl.verilog import Design

_RULES = Path(__file__).with_name("verilator.mk")
_FLAGS = (
    *("--cc", "--vpi", "--timescale", "1ns/1ps", "--no-timing"),
    *("-Wno-fatal", "-Wno-lint", "-Wno-style"),  # the Verilog is generated
    *("--x-assign", "0", "--x-initial", "0"),
)


def build_with_verilator(
    simulator: Simulator, design: Design, *, debug: bool, waves: bool
) -> Command:
    """Build `design` unless the cache has it, and return the command that runs it."""
    modules = design.modules()
    flags = [*_FLAGS, *(["--trace"] if waves else [])]
    flags += ["--public-flat-rw"] if debug else []
    control = _control_file(design)

    def build(folder: Path) -> None:
        with announced(f"compiling {design.name} with Verilator"), _workshop() as work:
            (work / "public.vlt").write_text(control)
            shutil.copy(config.share_dir / "lib" / "verilator" / "verilator.cpp", work)
            sources = ["public.vlt", "verilator.cpp", *(module.write(work) for module in modules)]
            _verilate(simulator, work, "Vtop", design, [*flags, "--exe", *sources])
            _make(
                simulator, work, "Vtop", "simulation", "USER_LDLIBS=-Lcocotb -lcocotbvpi_verilator"
            )
            shutil.move(work / "simulation", folder)

    key = [simulator.identity, version("cocotb"), _RULES.read_text(), control, *flags]
    folder = cached("simulation", [*key, *(module.verilog for module in modules)], build)
    return [folder / "simulation", *(["--trace"] if waves else [])]


def _control_file(design: Design) -> str:
    """Lets cocotb reach the ports and probes alone: everything public is nine times slower."""
    public = [(design.name, port) for port in design.ports]
    public += [(module.name, probe) for module in design.modules() for probe in module.probes]
    lines = [f'public_flat_rw -module "{module}" -var "{name}"' for module, name in public]
    return "\n".join(["`verilator_config", *lines, ""])


@contextmanager
def _workshop() -> Iterator[Path]:
    """A folder to build in. Other folders appear in it as links, since make cannot take spaces."""
    with tempfile.TemporaryDirectory(prefix="waferlab-", ignore_cleanup_errors=True) as name:
        (Path(name) / "cocotb").symlink_to(config.libs_dir)
        shutil.copy(_RULES, name)
        yield Path(name)


def _verilate(
    simulator: Simulator, work: Path, model: str, design: Design, arguments: list[str]
) -> None:
    names = ["--Mdir", ".", "--prefix", model, "--top-module", design.name]
    run_tool([simulator.program, *names, *arguments], folder=work, env=simulator.build_environment)


def _make(simulator: Simulator, work: Path, model: str, *arguments: str) -> None:
    def make(*arguments: str) -> str:
        command = ["make", "-s", f"-j{os.cpu_count() or 1}", "-f", _RULES.name, f"MODEL={model}"]
        return run_tool([*command, *arguments], folder=work, env=simulator.build_environment)

    def build_runtime(folder: Path) -> None:
        (work / "new-runtime").symlink_to(folder)
        with announced("compiling Verilator's runtime"):
            make("runtime", "RUNTIME=new-runtime")

    key = [simulator.identity, _RULES.read_text(), make("runtime-name")]
    (work / "shared").symlink_to(cached("runtime", key, build_runtime))
    make(*arguments, "RUNTIME=shared")
