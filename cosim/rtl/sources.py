"""The files that decide what some modules do, found without importing anything."""

import hashlib
import os
import pkgutil
import re
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from itertools import chain
from pathlib import Path

from waferlab.cosim.rtl.imports import Import, Untraceable, imports_of, lineage

_FINDS_DATA = re.compile(rb"\b(?:__file__|__path__|importlib\b.*\bresources|get_data)\b")
_CLIMBS = re.compile(rb"""\.parent\.parent|\.parents\[|dirname\([\w.]*dirname|["']\.\.["'/]""")
_STANDARD_LIBRARY = str(Path(pkgutil.__file__).parent)
_LIBRARY_FOLDERS = frozenset(("site-packages", "dist-packages"))
# Beside a script there may be anything, such as a whole home folder.
_MOST_ENTRIES, _MOST_BYTES = 2000, 32 << 20


class Sources:
    """The modules `roots`, all that they import, and the data files of those.

    A module that looks for files beside itself counts them all. An installed library is known by
    the versions in its environment, unless a root lies in it. The modules `unpackaged` are roots
    too, but what their packages import does not count. Of the modules `alone`, only the text does.
    """

    def __init__(
        self, roots: Sequence[str], unpackaged: Sequence[str] = (), alone: Sequence[str] = ()
    ) -> None:
        self.digests: dict[str, str] = {}  # by names that are the same wherever the files lie
        self._paths: set[Path] = set()
        self._specs: dict[str, ModuleSpec | None] = {}
        self._entered: set[str] = set()
        self._lazy: dict[str, list[Import]] = {}
        self._libraries: set[Path] = set()
        self._own = {_top(name) for name in (*roots, *unpackaged)}
        self._pending = [*map(Import, roots)]
        try:
            if not all(map(self._find, (*roots, *unpackaged, *alone))):
                raise Untraceable  # a notebook's `__main__` has no file
            for name in chain(alone, *map(lineage, unpackaged)):
                self._read_module(name)
            for name in unpackaged:
                self._enter(name)
            self._follow()
        except (OSError, SyntaxError, ImportError) as error:
            raise Untraceable from error
        versions = (path.name for folder in self._libraries for path in folder.glob("*-info"))
        self.digests["installed libraries"] = " ".join([sys.version, *sorted(versions)])

    def changed_since(self, moment: float) -> bool:
        """Whether a file was written, replaced or removed after that time."""
        try:
            return any(max(s.st_mtime, s.st_ctime) > moment for s in map(os.stat, self._paths))
        except OSError:
            return True

    def _follow(self) -> None:
        seen = set()
        while self._pending:
            module, name, _ = self._pending.pop()
            if (module, name) in seen or not self._is_followed(module):
                continue
            seen.add((module, name))
            for each in lineage(module):
                self._enter(each)
            self._pending += (
                lazy for lazy in self._lazy.get(module, ()) if name in (None, lazy.alias)
            )
            if name and self._find(f"{module}.{name}"):
                self._pending.append(Import(f"{module}.{name}"))

    def _is_followed(self, module: str) -> bool:
        if not (spec := self._find(top := _top(module))) or _is_standard(spec):
            return False
        places = map(Path, spec.submodule_search_locations or [spec.origin or ""])
        libraries = {place.parent for place in places if place.parent.name in _LIBRARY_FOLDERS}
        if top in self._own or not libraries:
            return True
        self._libraries |= libraries
        return False

    def _enter(self, module: str) -> None:
        if module in self._entered:
            return
        self._entered.add(module)
        if not (found := self._read_module(module)):
            return
        path, text = found
        is_package = path.stem == "__init__"
        package = module if is_package else module.rpartition(".")[0]
        self._pending += imports_of(text, package)
        if is_package and (stub := path.with_suffix(".pyi")).exists():
            # lazy_loader imports each of these when it is asked for.
            self._lazy[module] = [*imports_of(self._read(f"{module}/{stub.name}", stub), package)]
        elif is_package and b"lazy_loader" in text:
            raise Untraceable
        if _FINDS_DATA.search(text):
            if _CLIMBS.search(text):
                raise Untraceable
            for data in _data_files(path.parent):
                self._read(f"{package}/{data.relative_to(path.parent).as_posix()}", data)

    def _read_module(self, module: str) -> tuple[Path, bytes] | None:
        """Its file and text, unless it is missing or is a folder without an `__init__`."""
        if not (spec := self._find(module)) or not spec.origin:
            return None
        if (path := Path(spec.origin)).suffix != ".py":
            raise Untraceable
        return path, self._read(module, path)

    def _read(self, name: str, path: Path) -> bytes:
        self._paths.add(path)
        self.digests[name] = hashlib.sha256(text := path.read_bytes()).hexdigest()
        return text

    def _find(self, module: str) -> ModuleSpec | None:
        if module not in self._specs:
            self._specs[module] = self._search(module)
        return self._specs[module]

    def _search(self, module: str) -> ModuleSpec | None:
        if loaded := sys.modules.get(module):
            script = getattr(loaded, "__file__", None)
            return loaded.__spec__ or (ModuleSpec(module, None, origin=script) if script else None)
        if not (package := module.rpartition(".")[0]):
            return find_spec(module)
        if not (above := self._find(package)) or not above.submodule_search_locations:
            return None
        if package in sys.modules:
            return find_spec(module)
        finders = map(pkgutil.get_importer, above.submodule_search_locations)
        return next(filter(None, (each.find_spec(module) for each in finders if each)), None)


def _is_standard(spec: ModuleSpec) -> bool:
    """Whether it is Python's own, and not a user's file of the same name."""
    origin = spec.origin or ""
    is_own = not origin.endswith(".py") or origin.startswith(_STANDARD_LIBRARY)
    return spec.name in sys.stdlib_module_names and is_own


def _top(module: str) -> str:
    return module.partition(".")[0]


def _data_files(folder: Path) -> Iterator[Path]:
    """All that is not Python in a folder, and in the folders below it that are not packages."""
    pending, entries, size = [*folder.iterdir()], 0, 0
    while pending:
        path, entries = pending.pop(), entries + 1
        if path.name.startswith(".") or path.name == "__pycache__" or path.suffix == ".py":
            continue
        if path.is_dir() and not (path / "__init__.py").exists():
            pending += path.iterdir()
        elif path.is_file():
            size += path.stat().st_size
            if size > _MOST_BYTES:
                raise Untraceable
            yield path
        if entries > _MOST_ENTRIES:
            raise Untraceable
