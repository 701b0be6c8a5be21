"""What a Python file imports, read from its text."""

import ast
import re
from collections.abc import Iterator
from importlib.util import resolve_name
from typing import NamedTuple

_DEFINITION = re.compile(rb"^(?:class |def |@)", re.MULTILINE)
_STATEMENT = re.compile(rb"^[ \t]*(?:from [\w.]+ )?import [^;\n]*", re.MULTILINE)
_IMPORTERS = ("import_module", "__import__")
_LOADERS = (*_IMPORTERS, "spec_from_file_location", "run_path", "run_module")


class Import(NamedTuple):
    module: str
    name: str | None = None  # what is taken from it, unless that is the module or all its names
    alias: str | None = None  # what the importer calls that


class Untraceable(Exception):
    """The text does not tell what a module depends on."""


def imports_of(source: bytes, package: str) -> Iterator[Import]:
    """Every import, also those in functions and conditions. Relative ones start at `package`."""
    for node in ast.walk(_parsed(source)):
        if isinstance(node, ast.Import):
            for each in node.names:
                yield Import(each.name)
                # `import a.b` gives access to all of `a` too, if the file makes use of that name.
                *packages, _ = lineage(each.name)
                if packages and _mentions(source, packages[0]):
                    yield from map(Import, packages)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            for each in node.names:
                if each.name in _LOADERS and each.asname:
                    raise Untraceable
                name = None if each.name == "*" else each.name
                yield Import(module, name, each.asname or name)
        elif isinstance(node, ast.Call):
            yield from _imported_by(node)


def lineage(module: str) -> list[str]:
    """A module, after the packages that Python runs before it."""
    parts = module.split(".")
    return [".".join(parts[: end + 1]) for end in range(len(parts))]


def _mentions(source: bytes, name: str) -> bool:
    """Whether the name stands anywhere but in an import."""
    return name.encode() in _STATEMENT.sub(b"", source)


def _imported_by(call: ast.Call) -> Iterator[Import]:
    called = getattr(call.func, "id", None) or getattr(call.func, "attr", None)
    if called not in _LOADERS:
        return
    match call:
        case ast.Call(args=[ast.Constant(value=str(module))], keywords=[]) if called in _IMPORTERS:
            yield Import(module)
        case _:
            raise Untraceable


def _parsed(source: bytes) -> ast.Module:
    """The file as far as its last import. Parsing the rest would take ten times as long."""
    last = max(source.rfind(word.encode()) for word in ("import", *_LOADERS))
    after = _DEFINITION.search(source, last + 1)
    try:
        return ast.parse(source[: after.start()] if after else source)
    except SyntaxError:  # the cut fell inside a string, or after a decorator
        return ast.parse(source)
