"""Our own libraries, which are compiled from firmware/sunway/runtime."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from waferlab.cosim.rtl.cache import cached
from waferlab.cosim.sunway.toolchain.assembly import macros
from waferlab.cosim.sunway.toolchain.compiling import compile_source, scratch
from waferlab.cosim.sunway.toolchain.target import INCLUDE, RUNTIME, constants
from waferlab.cosim.toolchain import clang
from waferlab.firmware.files import digest
from waferlab.firmware.sunway.cores import Role


@cache
def identity() -> tuple[str, ...]:
    """All of the toolchain that decides what it makes of a source."""
    files = [*Path(__file__).parent.glob("*.*"), *INCLUDE.glob("*.h"), *RUNTIME.rglob("*.[chS]")]
    return clang.identity(), macros(), *constants(), *map(digest, sorted(files))


def basic() -> Path:
    """What starts the cores, and what a program needs even without the C library."""
    return _archive(RUNTIME.glob("*.[cS]"), "-ffreestanding")


def mpi() -> Path:
    return _archive(RUNTIME.glob("mpi/*.c"))


def _archive(files: Iterable[Path], *flags: str) -> Path:
    sources = sorted(files)

    def build(folder: Path) -> None:
        with scratch() as work:
            objects = [work / f"{each.stem}.o" for each in sources]
            for source, output in zip(sources, objects, strict=True):
                role = Role.CPE if source.stem.startswith("cpe_") else Role.MPE
                # Without lines of its own, a report names the user's call.
                compile_source(role, source, output, ["-g0", *flags])
            clang.run("ar", "rcs", str(folder / "runtime.a"), *map(str, objects))

    return cached("sunway-runtime", [*identity(), *map(str, sources)], build) / "runtime.a"
