"""Building a design for cocotb with Verilator."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from cocotb_tools import config

from waferlab.cosim.rtl.asserts import as_library
from waferlab.cosim.rtl.cache import cached
from waferlab.cosim.rtl.commands import Command, announced, run_tool
from waferlab.cosim.rtl.simulators import Simulator
from waferlab.cosim.rtl.verilog import Design

RULES = Path(__file__).with_name("verilator.mk")
FLAGS = (
    *("--cc", "--vpi", "--timescale", "1ns/1ps", "--no-timing"),
    *("-Wno-fatal", "-Wno-lint", "-Wno-style"),  # the Verilog is generated
    *("--x-assign", "0", "--x-initial", "0"),
)
# A debug build keeps every signal, which makes so much code that optimising it takes minutes.
_UNOPTIMISED = (
    "VM_FAST=",
    "VM_SLOW=$(VM_CLASSES_FAST) $(VM_SUPPORT_FAST) $(VM_CLASSES_SLOW) $(VM_SUPPORT_SLOW)",
)
# Between libraries there is little but wide copies, which need not be spelt out word by word.
_GLUE = ("--expand-limit", "4")
_LARGE_BLOCK = 16_000  # characters of Verilog


def build_with_verilator(
    simulator: Simulator, design: Design, *, debug: bool, waves: bool, main: str = ""
) -> Command:
    """Build `design` unless the cache has it, and return the command that runs it.

    `main` is C++ that takes the place of cocotb's main program.
    """
    modules = design.modules()
    flags = [*FLAGS, *(["--trace"] if waves else []), *(["--public-flat-rw"] if debug else [])]
    settings = _UNOPTIMISED if debug else ()
    control, main = _control_file(design), main or _main(waves=waves)
    # Nothing inside a library is public, and an older Verilator dumps it under other names.
    flat = debug or (waves and not simulator.is_at_least("5.052"))

    def build(folder: Path) -> None:
        written, libraries = (modules, {}) if flat else _divided(simulator, design, flags)
        with announced(f"compiling {design.name} with Verilator"), workshop() as work:
            (work / "public.vlt").write_text(control)
            (work / "main.cpp").write_text(main)
            sources = ["public.vlt", "main.cpp", *(module.write(work) for module in written)]
            sources += [*_stand_ins(work, libraries), *(_GLUE if libraries else ())]
            verilate(simulator, work, "Vtop", design, [*flags, "--exe", *sources])
            linked = [
                *(f"lib_{name}/library" for name in libraries),
                "-Lcocotb -lcocotbvpi_verilator",
            ]
            variables = [*settings, f"LIBRARIES={' '.join(linked)}"]
            run_make(simulator, work, "Vtop", "simulation", *variables)
            shutil.move(work / "simulation", folder)

    key = [simulator.identity, version("cocotb"), RULES.read_text(), control, main, *flags]
    key += [*settings, *_GLUE]
    folder = cached("simulation", [*key, *(module.verilog for module in modules)], build)
    return [folder / "simulation", *(["--trace"] if waves else [])]


def _is_library(module: Design) -> bool:
    """Verilator would compile each copy of a block anew, so large combinational ones count too."""
    is_large = "clk" not in module.ports and len(module.verilog) > _LARGE_BLOCK
    return (module.precompiled or is_large) and not any(each.probes for each in module.modules())


def _divided(
    simulator: Simulator, design: Design, flags: list[str]
) -> tuple[list[Design], dict[str, Path]]:
    """The modules to compile with `design`, and the libraries, each before those that it uses."""
    written, libraries = {design.name: design}, {}
    for block in design.blocks:
        modules, inner = _divided(simulator, block, flags)
        if _is_library(block):
            libraries[block.name] = _build_library(simulator, modules, inner, flags)
        else:
            written |= {module.name: module for module in modules}
        libraries = {name: path for name, path in libraries.items() if name not in inner} | inner
    return [*written.values()], libraries


def _stand_ins(work: Path, libraries: dict[str, Path]) -> list[str]:
    """Link their folders into the workshop, and return the Verilog that takes their places."""
    for name, folder in libraries.items():
        (work / f"lib_{name}").symlink_to(folder)
    return [f"lib_{name}/{name}.sv" for name in libraries]


def _build_library(
    simulator: Simulator, modules: list[Design], inner: dict[str, Path], flags: list[str]
) -> Path:
    """A folder with the first module compiled, and the Verilog that stands in for it."""
    module = replace(modules[0], verilog=as_library("".join(each.verilog for each in modules)))

    def build(folder: Path) -> None:
        model = f"V{module.name}"
        with announced(f"compiling the {module.name} with Verilator"), workshop() as work:
            sources = module.write(work), *_stand_ins(work, inner)
            verilate(
                simulator, work, model, module, [*flags, "--lib-create", module.name, *sources]
            )
            run_make(simulator, work, model, "library", f"VM_USER_CLASSES={module.name}")
            for product in ("library", f"{module.name}.sv"):
                shutil.move(work / product, folder)

    key = [simulator.identity, RULES.read_text(), module.verilog, *flags]
    return cached("library", [*key, *(folder.name for folder in inner.values())], build)


def _main(*, waves: bool) -> str:
    """cocotb's main program."""
    main = (config.share_dir / "lib" / "verilator" / "verilator.cpp").read_text()
    if not waves:
        return main
    # A library's models exist only after the first evaluation, and must before the dump opens.
    main = main.replace("top->trace(", "top->eval_step(); top->trace(")
    return f"#undef VM_TRACE\n#define VM_TRACE 1\n{main}"


def _control_file(design: Design) -> str:
    """Lets cocotb reach the ports and probes alone: everything public is nine times slower."""
    public = [(design.name, port) for port in design.ports]
    public += [(module.name, probe) for module in design.modules() for probe in module.probes]
    lines = [f'public_flat_rw -module "{module}" -var "{name}"' for module, name in public]
    return "\n".join(["`verilator_config", *lines, ""])


@contextmanager
def workshop() -> Iterator[Path]:
    """A folder to build in. Other folders appear in it as links, since make cannot take spaces."""
    with tempfile.TemporaryDirectory(prefix="waferlab-", ignore_cleanup_errors=True) as name:
        (Path(name) / "cocotb").symlink_to(config.libs_dir)
        shutil.copy(RULES, name)
        yield Path(name)


def verilate(
    simulator: Simulator, work: Path, model: str, design: Design, arguments: list[str]
) -> None:
    names = ["--Mdir", ".", "--prefix", model, "--top-module", design.name]
    run_tool([simulator.program, *names, *arguments], folder=work, env=simulator.build_environment)


def run_make(simulator: Simulator, work: Path, model: str, *arguments: str) -> None:
    def make(*arguments: str) -> str:
        command = ["make", "-s", f"-j{os.cpu_count() or 1}", "-f", RULES.name, f"MODEL={model}"]
        command.append("VM_TRACE=0")  # or the shared headers would not match; see `_main`
        return run_tool([*command, *arguments], folder=work, env=simulator.build_environment)

    def build_runtime(folder: Path) -> None:
        (work / "new-runtime").symlink_to(folder)
        with announced("compiling Verilator's runtime"):
            make("runtime", "RUNTIME=new-runtime", "VM_VPI=1")

    key = [simulator.identity, RULES.read_text()]
    (work / "shared").symlink_to(cached("runtime", key, build_runtime))
    make(*arguments, "RUNTIME=shared")
