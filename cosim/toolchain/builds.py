"""Building one source into an executable, and keeping it for as long as its inputs stay."""

import json
import os
import tempfile
import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from waferlab.cosim.rtl.cache import Digests, cached, entry_path
from waferlab.cosim.toolchain import clang
from waferlab.firmware.files import digest, write_atomically
from waferlab.firmware.riscv.elf import Executable, read_elf

_KIND, _ELF = "executable", "program.elf"


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """All that decides an executable, but for the files that `text` includes."""

    target: clang.Target
    flags: tuple[str, ...]
    standard_headers: tuple[str, ...]  # which come before `text`
    folders: tuple[Path, ...]  # in which to look for headers
    text: str
    script: str  # the linker's


def build(recipe: Recipe) -> Executable:
    """It raises `Rejected`.

    Only a compilation shows which files a source includes. So each notes them, and the next run
    finds the executable by the recipe and by what those files hold now.
    """
    key = [clang.identity(), repr(recipe)]
    note = entry_path(_KIND, key).with_suffix(".json")
    if (inputs := _noted(note)) is not None:
        entry = entry_path(_KIND, [*key, *_contents(inputs, recipe.folders)])
        if Digests().holds(entry):
            return _read(entry / _ELF)
    with tempfile.TemporaryDirectory(prefix="waferlab-") as name:
        began, work = time.time_ns(), Path(name)
        inputs = [path for path in _make(recipe, work) if work not in path.parents]
        contents = _contents(inputs, recipe.folders)
        if any(began < path.stat().st_mtime_ns <= time.time_ns() for path in inputs):
            return read_elf(work / _ELF)  # nobody knows which version was compiled

        def keep(folder: Path) -> None:
            (folder / _ELF).write_bytes((work / _ELF).read_bytes())

        entry = cached(_KIND, [*key, *contents], keep)
    write_atomically(note, json.dumps(list(map(str, inputs))).encode())
    return _read(entry / _ELF)


def _make(recipe: Recipe, work: Path) -> list[Path]:
    source, compiled, script = work / "main.cpp", work / "main.o", work / "link.ld"
    source.write_text(recipe.text, encoding="utf-8", errors="surrogateescape")
    script.write_text(recipe.script, encoding="utf-8")
    flags = (*recipe.target.flags, *recipe.flags)
    standard = clang.precompiled(flags, recipe.standard_headers)
    search = (f"-I{folder}" for folder in recipe.folders)
    inputs = clang.compile_file([*flags, *search, "-include-pch", str(standard)], source, compiled)
    clang.link(recipe.target, script, [compiled], work / _ELF)
    return [path for path in inputs if path != standard and path.is_file()]


def _noted(note: Path) -> list[Path] | None:
    try:
        return [Path(name) for name in json.loads(note.read_bytes())]
    except (OSError, ValueError, TypeError):
        return None


def _contents(inputs: Iterable[Path], folders: Iterable[Path]) -> list[str]:
    """Of those files, and of any of the same name that might now be found in their place."""
    names, roots = set(map(str, inputs)), [f"{folder}{os.sep}" for folder in folders]
    included = {n.removeprefix(root) for n in names for root in roots if n.startswith(root)}
    names |= {root + name for root in roots for name in included}
    return [f"{name!a} {digest(Path(name))}" for name in sorted(names) if Path(name).is_file()]


_read = lru_cache(maxsize=256)(read_elf)  # an entry's name stands for its contents
