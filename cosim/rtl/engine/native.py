"""Machine code for the processor at hand: making it with LLVM, and loading it."""

import functools
import itertools
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite.binding as llvm

from waferlab.cosim.rtl.cache import cached
from waferlab.cosim.rtl.commands import announced, run_tool
from waferlab.cosim.rtl.engine import assemble
from waferlab.firmware.errors import InputError

WITHOUT = "WAFERLAB_WITHOUT"  # features of the processor that the code must not use
OBJECT = "code.o"

_LIBRARIES = itertools.count()


class Processor(NamedTuple):
    """All that decides whether code will run here, and so a part of every key in the cache."""

    triple: str
    name: str
    features: tuple[str, ...]  # such as +avx2. LLVM reads them in order

    def has(self, feature: str) -> bool:
        return f"+{feature}" in self.features

    @property
    def vectors(self) -> str:
        """The widest instructions that it has for lanes of 16 bits."""
        return next(filter(self.has, ("avx512bw", "avx2", "sse2", "neon", "v")), "no vectors")

    @property
    def key(self) -> list[str]:
        return [self.triple, self.name, *self.features]


def processor() -> Processor:
    return _processor(os.environ.get(WITHOUT, ""))


@functools.cache
def _processor(without: str) -> Processor:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    found = dict(llvm.get_host_cpu_features())
    for prefix in without.lower().replace(",", " ").split():
        if not any(name.startswith(prefix) for name in found):
            raise InputError(f"{WITHOUT} names {prefix}, which is no feature of such a processor")
        found |= {name: False for name in found if name.startswith(prefix)}
    # Those that are off come last, since each takes with it the features that need it.
    ordered = sorted(found, key=lambda name: (not found[name], name))
    features = tuple(("+" if found[name] else "-") + name for name in ordered)
    return Processor(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)


def assembled(code: str, what: str) -> Path:
    """An object file, from the cache if it is there. The code needs no optimiser."""
    chosen, script = processor(), Path(assemble.__file__).read_text(encoding="utf-8")

    def build(folder: Path) -> None:
        with announced(f"compiling {what}"):
            (source := folder / "code.ll").write_text(code, encoding="utf-8")
            target = chosen.triple, chosen.name, ",".join(chosen.features)
            # Without -P, the modules beside the script would hide Python's own of the same names.
            run_tool(
                [sys.executable, "-P", assemble.__file__, source, OBJECT, *target], folder=folder
            )
            source.unlink()

    return cached("code", [str(llvm.llvm_version_info), *chosen.key, script, code], build) / OBJECT


def loaded(path: Path, names: Iterable[str]) -> Callable[[str], int]:
    """The address of each of those functions. The code stays for as long as the process does."""
    return _loaded(path, tuple(names)).__getitem__  # type: ignore[no-any-return]


@functools.cache
def _loaded(path: Path, names: tuple[str, ...]) -> Any:
    library = llvm.JITLibraryBuilder().add_object_file(str(path)).add_current_process()
    for name in names:
        library.export_symbol(name)
    return library.link(_linker(), f"engine{next(_LIBRARIES)}")


@functools.cache
def _linker() -> Any:
    processor()
    return llvm.create_lljit_compiler()
