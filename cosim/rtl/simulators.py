"""Finding a simulator: on PATH, or else conda-forge's build in the cache."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from waferlab.cosim.rtl.cache import cache_folder
from waferlab.cosim.rtl.commands import progress
from waferlab.cosim.rtl.conda import conda_prefix, install_package, is_installed
from waferlab.firmware.errors import InputError


@dataclass(frozen=True)
class _Requirement:
    program: str  # also the name of its conda package
    version_flag: str
    oldest: str

    @property
    def spec(self) -> str:
        return f"{self.program} >={self.oldest}"


_REQUIREMENTS = {
    "verilator": _Requirement("verilator", "--version", "5.036"),  # the oldest that cocotb takes
    "icarus": _Requirement("iverilog", "-V", "11.0"),
}
SIMULATORS = tuple(_REQUIREMENTS)


@dataclass(frozen=True)
class Simulator:
    """A usable simulator."""

    name: str  # one of SIMULATORS
    version: str
    program: Path
    search_path: str  # the PATH on which its helpers are found
    helpers: str  # their versions

    def is_at_least(self, version: str) -> bool:
        return _numbers(self.version) >= _numbers(version)

    @property
    def identity(self) -> str:
        """What a build's cache key must hold."""
        return f"{self.program.resolve()} {self.version} {self.helpers}"

    @property
    def build_environment(self) -> dict[str, str]:
        # Flags meant for other builds would change ours without changing its key.
        foreign = {"CPPFLAGS", "CXXFLAGS", "LDFLAGS", "LDLIBS", "MAKEFLAGS", "OPT"}
        ours = {"PATH": self.search_path}
        if self.program.is_relative_to(conda_prefix(_REQUIREMENTS[self.name].spec)):
            foreign.add("VERILATOR_ROOT")
            ours["PYTHONPYCACHEPREFIX"] = os.devnull  # its Python's bytecode has no checksums
        kept = {name: value for name, value in os.environ.items() if name not in foreign}
        return kept | ours


class UnusableError(Exception):
    """Says why a place has no usable simulator."""


def chosen_simulator() -> str:
    """The simulator that SIM names; Verilator if it is not set."""
    return _checked(os.environ.get("SIM") or "verilator")


def find_simulator(name: str | None = None) -> Simulator:
    """`verilator` or `icarus` (by default, as SIM says), installed into the cache if need be."""
    name = _checked(name) if name else chosen_simulator()
    try:
        return simulator_on_path(name)
    except UnusableError as error:
        reason = str(error)
    requirement = _REQUIREMENTS[name]
    prefix = conda_prefix(requirement.spec)
    if not is_installed(requirement.spec):
        reason += f", the one in {prefix} is damaged" * prefix.exists()
        if os.environ.get("WAFERLAB_OFFLINE"):
            raise InputError(
                f"{reason}, and WAFERLAB_OFFLINE forbids installing one; put {requirement.program} "
                f"{requirement.oldest} or later on PATH, or unset WAFERLAB_OFFLINE"
            )
        if name == "verilator" and re.search(r"\s", str(prefix)):
            raise InputError(
                f"{reason}, and make cannot use one in {cache_folder()}, whose path has a space; "
                "set WAFERLAB_CACHE to another folder"
            )
        progress(f"{reason}, so conda-forge's goes into {prefix}")
        install_package(requirement.spec)
    try:
        return simulator_in_cache(name)
    except UnusableError as error:
        raise InputError(f"{error}; delete {prefix} to have it installed again") from None


def simulator_on_path(name: str) -> Simulator:
    search_path = os.environ.get("PATH", os.defpath)
    program = shutil.which(_REQUIREMENTS[name].program, path=search_path)
    if program is None:
        raise UnusableError(f"there is no {_REQUIREMENTS[name].program} on PATH")
    return _examine(name, Path(program).absolute(), search_path)


def simulator_in_cache(name: str) -> Simulator:
    requirement = _REQUIREMENTS[name]
    programs = conda_prefix(requirement.spec) / "bin"
    if not programs.is_dir():
        raise UnusableError(f"there is no {requirement.program} in the cache")
    if not is_installed(requirement.spec):
        raise UnusableError(f"the {requirement.program} in the cache is damaged")
    search_path = os.pathsep.join([str(programs), os.environ.get("PATH", os.defpath)])
    return _examine(name, programs / requirement.program, search_path)


def _checked(name: str) -> str:
    if name.strip().lower() not in SIMULATORS:
        raise InputError(f"the simulator (SIM) must be {' or '.join(SIMULATORS)}, not {name!r}")
    return name.strip().lower()


def _examine(name: str, program: Path, search_path: str) -> Simulator:
    requirement = _REQUIREMENTS[name]
    environment = Simulator(name, "", program, search_path, "").build_environment

    def ask(*command: str | Path) -> str:
        try:
            answer = subprocess.run(
                command, env=environment, capture_output=True, text=True, check=True, timeout=60
            )
        except (OSError, subprocess.SubprocessError):
            problem = "does not run" if command[0] == program else f"lacks {command[0]}"
            raise UnusableError(f"{program} {problem}") from None
        return (answer.stdout or answer.stderr).strip().partition("\n")[0]

    found = re.search(r"\d+\.\d+", ask(program, requirement.version_flag))
    if found is None:
        raise UnusableError(f"{program} does not give its version")
    if _numbers(found[0]) < _numbers(requirement.oldest):
        raise UnusableError(f"{program} is version {found[0]}, older than {requirement.oldest}")
    if name == "icarus":
        helpers = ask(program.with_name("vvp"), "-V")
    else:
        ask("make", "--version")
        helpers = ask(*_compiler(Path(ask(program, "--getenv", "VERILATOR_ROOT"))), "--version")
    return Simulator(name, found[0], program, search_path, helpers)


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]


def _compiler(verilator_root: Path) -> list[str]:
    """The C++ compiler that this Verilator was configured to call."""
    rules = verilator_root / "include" / "verilated.mk"
    found = re.search(r"^CXX = (.+)$", rules.read_text(), re.MULTILINE) if rules.is_file() else None
    if found is None:
        raise UnusableError(f"Verilator's {rules} is missing or names no compiler")
    return found[1].split()
