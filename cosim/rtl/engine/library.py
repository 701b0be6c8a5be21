"""The harness: compiling it with the `ziglang` wheel's clang, and calling it."""

import ctypes
import os
import re
import sys
import tempfile
import weakref
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from waferlab.cosim.rtl.cache import cached
from waferlab.cosim.rtl.commands import announced, run_tool
from waferlab.cosim.rtl.engine import native
from waferlab.firmware.errors import InputError, RunError

HEADERS = Path(__file__).with_name("harness")
PLAIN = HEADERS / "exports.h"  # the harness of a grid that needs no code of its own

NO_MEMORY, CHANGED_IN_SLEEP, FIRST_OWN_ERROR = 1, 2, 3  # as in failure.h

_FLAGS = (
    *("-std=c++20", "-O2", "-g0", "-w", "-fPIC", "-fno-exceptions", "-fno-rtti"),
    *("-fno-threadsafe-statics", "-fno-stack-protector", "-fno-sanitize=all"),
)
_RESERVE_BYTES = 8 << 20  # given up when memory runs out, so that there is some to say so with


class Failure(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_uint32) for name in ("error", "seat", "cell"))


class Library:
    """`source` includes exports.h, and may include the headers beside it."""

    def __init__(self, source: Path, lanes: int) -> None:
        self.lanes = lanes
        paths = {source, *HEADERS.glob("*.h"), *source.parent.glob("*.h")}
        texts = [path.read_text(encoding="utf-8") for path in sorted(paths, key=lambda p: p.name)]
        exported = source.read_text(encoding="utf-8") + PLAIN.read_text(encoding="utf-8")
        names = sorted(set(re.findall(r"^EXPORT \w+ (\w+)", exported, re.MULTILINE)))
        self._address = native.loaded(_compiled(source, texts, lanes), names)
        self._functions: dict[str, Any] = {}
        self._reserve = [np.empty(_RESERVE_BYTES, np.uint8)]

    def call(self, name: str, *arguments: Any, result: Any = ctypes.c_size_t) -> Any:
        """Every argument is as wide as a pointer: a number, or an array's address."""
        if name not in self._functions:
            prototype = ctypes.CFUNCTYPE(result, *[ctypes.c_size_t] * len(arguments))
            self._functions[name] = prototype(self._address(name))
        return self._functions[name](*map(_number, arguments))

    def attempt(self, explain: Callable[[Failure], str], name: str, *arguments: Any) -> None:
        failure = self.call(name, *arguments, result=Failure)
        if failure.error == NO_MEMORY:
            self._reserve.clear()
            raise RunError("the simulation has run out of memory")
        if failure.error:
            raise RunError(explain(failure))


class Owned:
    """Something that the harness keeps until this is closed or dropped."""

    def __init__(self, library: Library, handle: int, destructor: str) -> None:
        self._handle = handle
        self.close = weakref.finalize(self, library.call, destructor, handle, result=None)
        self.close.atexit = False

    @property
    def handle(self) -> int:
        if not self.close.alive:
            raise InputError("the grid has been closed")
        return self._handle


def _number(argument: Any) -> int:
    if isinstance(argument, np.ndarray):
        assert argument.flags.c_contiguous
        return argument.ctypes.data
    return ctypes.addressof(argument) if isinstance(argument, ctypes.Structure) else int(argument)


def _compiled(source: Path, texts: list[str], lanes: int) -> Path:
    chosen = native.processor()
    flags = [
        *_FLAGS,
        f"-DLANES={lanes}",
        # A target that is named makes it use its own headers, and not look for the system's.
        *("-target", f"{chosen.triple.partition('-')[0]}-linux-gnu"),
        *(
            word
            for each in chosen.features
            for word in ("-Xclang", "-target-feature", "-Xclang", each)
        ),
    ]

    def build(folder: Path) -> None:
        with announced("compiling the engine's harness"), tempfile.TemporaryDirectory() as work:
            caches = dict.fromkeys(("ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"), work)
            files = (
                f"-I{HEADERS}",
                "-x",
                "c++",
                "-c",
                str(source),
                "-o",
                str(folder / native.OBJECT),
            )
            command = sys.executable, "-m", "ziglang", "c++", *flags, *files
            run_tool(command, folder=Path(work), env=os.environ | caches)

    return (
        cached("harness", [version("ziglang"), source.name, *flags, *texts], build) / native.OBJECT
    )
