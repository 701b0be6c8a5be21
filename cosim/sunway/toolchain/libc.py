"""The C library: musl, of which the `ziglang` wheel has a part in C and a part in Zig.

All of it takes over a minute to compile, so each file is compiled when a program first needs it.
"""

import json
import os
import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import NamedTuple

from waferlab.cosim.rtl.cache import cached
from waferlab.cosim.rtl.commands import progress
from waferlab.cosim.sunway.toolchain.target import RUNTIME, SCALAR, SECTIONS, constants
from waferlab.cosim.toolchain import clang
from waferlab.firmware.files import digest

_KIND = "c-library"
_DEFINITIONS = [
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        r"^(?!static|weak_alias|weak )(?:\w[^;=(){}#]*?\W)?(\w+)\s*\([^;{}]*\)\s*\{",  # a function
        r"^\w[\w ]* \(\*?(\w+)\)?\([^;{}]*\{",  # one whose name is in brackets
        r"^weak_alias\(\s*(?!dummy)\w+,\s*(\w+)\)",
        r"^\s*\.globa?l\s+(\w+)",
    )
]
_VARIABLES = re.compile(r"^(?!static|extern|typedef)\w[^(){};#]*?(?:;|= *[{\"(])", re.MULTILINE)
_IN_ZIG = (
    ("compiler_rt.zig", "compiling the C library's arithmetic", "linux-musl"),
    ("c.zig", "compiling the C library's strings", "linux-musl", "-lc", "-fsingle-threaded"),
)


class Member(NamedTuple):
    file: Path
    defines: frozenset[str]
    needs: frozenset[str]


def members_for(symbols: Iterable[str]) -> list[Member]:
    """Those that define the symbols, and all that they need. Unknown symbols are left out."""
    found: dict[Path, Member] = {}
    seen, wanted = set[str](), set(symbols)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        in_zig = pool.submit(_members_in_zig)
        while wanted:
            seen |= wanted
            sources = sorted({Path(each) for name in wanted for each in _index().get(name, ())})
            members = list(pool.map(_member, sources))
            wanted -= {name for each in members for name in each.defines}
            members += in_zig.result() if wanted else []
            found |= {each.file: each for each in members}
            wanted = {name for each in members for name in each.needs} - seen
    return list(found.values())


def sources() -> list[Path]:
    """A file for this architecture takes the place of the general one of the same name."""
    root = _musl() / "src"
    special = [each for each in root.glob("*/riscv64/*") if each.suffix in (".c", ".s", ".S")]
    replaced = {each.parent.parent / f"{each.stem}.c" for each in special}
    return sorted([*special, *(set(root.glob("*/*.c")) - replaced)])


def _musl() -> Path:
    return clang.home() / "lib/libc/musl"


@cache
def _index() -> dict[str, list[str]]:
    """The files that seem to define each symbol. Ours come before musl's."""

    def build(folder: Path) -> None:
        progress("compiling the parts of the C library that this program needs; they are kept")
        (folder / "index.json").write_text(json.dumps(_index_of(sources())))

    entry = cached(_KIND, [clang.identity(), digest(Path(__file__))], build)
    theirs: dict[str, list[str]] = json.loads((entry / "index.json").read_bytes())
    return theirs | _index_of(sorted(RUNTIME.glob("libc/*.c")))


def _index_of(files: list[Path]) -> dict[str, list[str]]:
    index: dict[str, list[str]] = {}
    for file in files:
        text = re.sub(r"/\*.*?\*/", "", file.read_text("latin-1"), flags=re.DOTALL)
        names = {name for pattern in _DEFINITIONS for name in pattern.findall(text)}
        for declaration in _VARIABLES.findall(text):
            names.update(re.findall(r"([A-Za-z_]\w*)\s*(?:\[[^]]*\]\s*)*[,;=]", declaration))
        if '#include "internal.h"' in text:  # it renames a table
            header = file.with_name("internal.h").read_text("latin-1")
            renamed = dict(re.findall(r"^#define (\w+) (__\w+)$", header, re.MULTILINE))
            names = {renamed.get(name, name) for name in names}
        for name in names:
            index.setdefault(name, []).append(str(file))
    return index


@cache
def _flags() -> tuple[str, ...]:
    folders = "arch/riscv64", "arch/generic", "src/include", "src/internal", "include"
    return (
        *(
            *SCALAR.core_flags,
            *SECTIONS,
            "-O2",
            "-std=c99",
            "-ffreestanding",
            "-fsigned-char",
            "-w",
        ),
        *("-fno-strict-aliasing", "-frounding-math", "-ffp-contract=off", "-fno-stack-protector"),
        *("-Qunused-arguments", "-D_XOPEN_SOURCE=700"),
        *(*(f"-I{_musl() / each}" for each in folders), *SCALAR.c_headers[1:]),
    )


def _member(source: Path) -> Member:
    flags = *_flags(), *(constants() if RUNTIME in source.parents else ())

    def build(folder: Path) -> None:
        clang.run("clang", *flags, "-c", str(source), "-o", str(folder / "support.o"))
        _note_symbols(folder / "support.o", folder)

    entry = cached(_KIND, [clang.identity(), *flags, str(source), digest(source)], build)
    return _noted(entry / "support.o", entry)


def _members_in_zig() -> list[Member]:
    def member(file: Path) -> Member:
        return _noted(file, cached(_KIND, [str(file)], lambda to: _note_symbols(file, to)))

    return [member(clang.zig_library(SCALAR, *each)) for each in _IN_ZIG]


def _note_symbols(file: Path, folder: Path) -> None:
    from elftools.elf.elffile import ELFFile  # slow to import, and seldom needed

    defines, needs = [], []
    with file.open("rb") as stream:
        for table in ELFFile(stream).iter_sections("SHT_SYMTAB"):
            for symbol in table.iter_symbols():  # type: ignore[attr-defined]
                binding = symbol["st_info"]["bind"]
                if symbol["st_shndx"] == "SHN_UNDEF":
                    needs += [symbol.name] if binding == "STB_GLOBAL" else []
                elif binding != "STB_LOCAL":
                    defines.append(symbol.name)
    (folder / "symbols.json").write_text(json.dumps([defines, needs]))


def _noted(file: Path, folder: Path) -> Member:
    defines, needs = json.loads((folder / "symbols.json").read_bytes())
    return Member(file, frozenset(defines), frozenset(needs))
