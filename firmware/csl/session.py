"""What the layout and every PE's program share in one compilation: options, files and messages."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from waferlab.firmware.csl import syntax, types
from waferlab.firmware.csl.late.group import for_one
from waferlab.firmware.csl.options import Options
from waferlab.firmware.csl.parser import parse_file
from waferlab.firmware.csl.queue_numbers import QueueNumbers
from waferlab.firmware.csl.search import find_path
from waferlab.firmware.csl.source import LIBRARY, Source, Span, unsupported
from waferlab.firmware.diagnostics import suggestion

Progress = Callable[[str], None]  # is told often what the compiler is doing, and how far it is


class Session:
    def __init__(self, options: Options, progress: Progress | None = None) -> None:
        self.progress: Progress = progress or (lambda _: None)
        self.options, self.arch = options, options.arch
        self.half = types.BF16 if options.bf16 else types.F16
        self.queue_numbers = QueueNumbers(self.arch)  # the layout's
        self.rectangle: tuple[int, int] | None = None
        self.exported_names: dict[str, types.Type] = {}
        self.mutable_names: dict[str, bool] = {}  # what @export_name says of each
        self.warnings: dict[str, None] = {}  # in order, and each once
        self.printed: list[str] = []  # by @comptime_print
        self._files: dict[str, syntax.File] = {}
        self._found: dict[tuple[str, tuple[Source, ...]], syntax.File] = {}

    def warn(self, span: Span, cause: str | Callable[[], str]) -> None:
        """Give a cause that quotes a value as a function, lest each value be compiled apart."""
        text = for_one(cause) if callable(cause) else cause
        self.warnings[span.report(f"warning: {text}")] = None

    @contextmanager
    def apart(self) -> Iterator[tuple[dict[str, None], list[str]]]:
        """Collect warnings and printed lines, and keep them from the session's own."""
        own, self.warnings, self.printed = (self.warnings, self.printed), {}, []
        try:
            yield self.warnings, self.printed
        finally:
            self.warnings, self.printed = own

    def parsed(self, path: Path, name: str) -> syntax.File:
        key = os.path.realpath(path)
        if key not in self._files:
            self._files[key] = parse_file(path, name)
        return self._files[key]

    def find(self, name: str, sources: tuple[Source, ...]) -> syntax.File:
        """A library, if the name is in angle brackets, or else what `find_path` finds."""
        if (name, sources) not in self._found:
            if name.startswith("<") and name.endswith(">"):
                file = self.parsed(self._library(name[1:-1].removesuffix(".csl")), name)
            else:
                path = find_path(name, sources)
                own = path.is_relative_to(LIBRARY)
                shown = f"<{os.path.relpath(path, LIBRARY)}>" if own else os.path.normpath(path)
                file = self.parsed(path, shown.replace(".csl>", ">"))
            self._found[name, sources] = file
        return self._found[name, sources]

    def _library(self, name: str) -> Path:
        for folder in (LIBRARY, *self.options.import_paths):
            if os.path.isfile(path := folder / f"{name}.csl"):  # noqa: PTH113 (any name is safe)
                return path
        ours = (each.relative_to(LIBRARY).with_suffix("") for each in LIBRARY.rglob("*.csl"))
        raise unsupported(f"the library <{name}>{suggestion(name, map(str, ours))}")
