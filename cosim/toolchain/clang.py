"""The clang and the lld inside the `ziglang` wheel.

They are called directly, because `zig c++` hashes every header for a cache of its own.
"""

import os
import re
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from threading import Lock

from waferlab.cosim.rtl.cache import cache_folder, cached
from waferlab.cosim.rtl.commands import announced, child_process, run_tool

# How libc++ is configured, which it leaves to whoever ships it.
_LIBCXX = (
    *("ABI_VERSION=1", "ABI_NAMESPACE=__1", "HAS_MUSL_LIBC=1", "PSTL_BACKEND_SERIAL"),
    *("HAS_THREADS=0", "HAS_MONOTONIC_CLOCK=0", "HAS_FILESYSTEM=0", "HAS_LOCALIZATION=0"),
    *("HAS_UNICODE=0", "HAS_WIDE_CHARACTERS=0", "HAS_VENDOR_AVAILABILITY_ANNOTATIONS=0"),
    "HARDENING_MODE=_LIBCPP_HARDENING_MODE_NONE",
    "ASSERTION_SEMANTIC_DEFAULT=_LIBCPP_ASSERTION_SEMANTIC_IGNORE",
)
# These would add folders of the host's own headers.
_SEARCH_VARIABLES = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH")
_ONE_THREAD = Lock()  # makes what all compilations share


class Rejected(Exception):
    """The compiler or the linker refused its input. The argument is all that it said."""


@dataclass(frozen=True)
class Target:
    """A RISC-V core. `extensions` are letters, such as `m`."""

    bits: int
    extensions: str
    abi: str

    @property
    def core_flags(self) -> list[str]:
        return [
            *("--no-default-config", f"--target=riscv{self.bits}-unknown-linux-musl", "-nostdinc"),
            *(f"-march=rv{self.bits}i{self.extensions}", f"-mabi={self.abi}", "-fno-pic"),
        ]

    @property
    def c_headers(self) -> list[str]:
        """The flags that name the headers of clang and of musl."""
        libc = f"riscv{self.bits}-linux-musl", "generic-musl", "riscv-linux-any", "any-linux-any"
        folders = ["include", *(f"libc/include/{each}" for each in libc)]
        return [f"-isystem{home() / 'lib' / folder}" for folder in folders]

    @property
    def flags(self) -> list[str]:
        """They name the headers of libc++ and of musl, for a program that links with neither."""
        return [
            *(*self.core_flags, f"-isystem{home() / 'lib/libcxx/include'}", *self.c_headers),
            *(f"-D_LIBCPP_{setting}" for setting in _LIBCXX),
        ]


@cache
def home() -> Path:
    found = find_spec("ziglang")
    assert found
    assert found.origin
    return Path(found.origin).parent


@cache
def identity() -> str:
    """What a cached build depends on. A precompiled header holds the paths of its sources."""
    return f"{version('ziglang')} {home()}"


def compile_file(flags: Sequence[str], source: Path, output: Path) -> list[Path]:
    """Make an object file, and return the files that were read, but for the standard headers."""
    listing = output.with_suffix(".d")
    dependencies = "-MMD", "-MT", "_", "-MF", str(listing)
    run("clang", *flags, *dependencies, "-c", str(source), "-o", str(output))
    rule = os.fsdecode(listing.read_bytes()).removeprefix("_:").replace("\\\n", " ")
    names = (re.sub(r"\\([ #])", r"\1", each) for each in re.findall(r"(?:\\ |\S)+", rule))
    return [Path(name.replace("$$", "$")) for name in names]


def link(target: Target, script: Path, objects: Sequence[Path], output: Path) -> None:
    """The support library is slow to build, so only a program that needs it waits for that."""
    command = "ld.lld", "--gc-sections", "--threads=1", "-T", str(script), "-o", str(output)
    try:
        run(*command, *map(str, objects))
    except Rejected as rejected:
        if not re.search(r"undefined symbol: \w+$", str(rejected), re.MULTILINE):  # a name of C's
            raise
        run(*command, *map(str, objects), str(support_library(target)))


def precompiled(flags: tuple[str, ...], headers: tuple[str, ...]) -> Path:
    """Those standard headers, parsed once, for `-include-pch`."""
    with _ONE_THREAD:
        return _precompiled(cache_folder(), flags, headers)


@cache  # since to check the entry takes a tenth as long as a compilation
def _precompiled(_cache: Path, flags: tuple[str, ...], headers: tuple[str, ...]) -> Path:
    def build(folder: Path) -> None:
        # The empty input has no file, so the result may be moved.
        included = (word for header in headers for word in ("-include", header))
        output = "-Xclang", "-fno-pch-timestamp", "-o", str(folder / "standard.pch")
        run("clang", *flags, *included, "-x", "c++-header", os.devnull, *output)

    return cached("standard-headers", [identity(), *flags, *headers], build) / "standard.pch"


def support_library(target: Target) -> Path:
    """Soft floats, wide division, `sqrt` and the like."""
    step = "compiling the library of floating-point and 64-bit arithmetic"
    return zig_library(target, "compiler_rt.zig", step, "freestanding")


def zig_library(target: Target, root: str, step: str, system: str, *options: str) -> Path:
    """One of the wheel's libraries that are written in Zig, as an object file."""
    cpu = "+".join([f"generic_rv{target.bits}", *target.extensions])
    flags = (
        *("-target", f"riscv{target.bits}-{system}", f"-mcpu={cpu}", "-OReleaseSmall"),
        *("-ffunction-sections", "-fdata-sections", "-fno-builtin", "-fstrip", *options),
    )

    def build(folder: Path) -> None:
        with announced(step), tempfile.TemporaryDirectory() as work:
            caches = dict.fromkeys(("ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"), work)
            files = str(home() / "lib" / root), f"-femit-bin={folder / 'support.o'}"
            command = str(home() / "zig"), "build-obj", *flags, *files
            run_tool(command, folder=Path(work), env=os.environ | caches)

    with _ONE_THREAD:
        return cached("support-library", [identity(), root, *flags], build) / "support.o"


def run(*arguments: str) -> str:
    """A tool of the wheel, such as `clang`, `ld.lld` or `ar`. Returns all that it said."""
    env = {name: value for name, value in os.environ.items() if name not in _SEARCH_VARIABLES}
    command = [str(home() / "zig"), *arguments]
    with child_process(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as child:
        output, _ = child.communicate()
    if child.returncode:
        raise Rejected(output)
    return output
