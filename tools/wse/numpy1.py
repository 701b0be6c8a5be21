"""NumPy 1's `<<`, for host scripts that were written for it.

They join a timestamp's halfwords as `words[0] + (words[1] << 16)`. NumPy 1 widened such a scalar to
64 bits; NumPy 2 drops the high bits and says nothing. It has no setting for this, so the shifts in
the user's own files are rewritten as those are compiled.
"""

import ast
import builtins
import operator
import site
import sys
import sysconfig
from collections.abc import Callable, Sequence
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numpy as np

_SHIFT, _SHIFT_IN_PLACE = "__waferlab_lshift__", "__waferlab_ilshift__"


def install() -> None:
    """From now on, cure the modules that are imported from anywhere but an installed package."""
    vars(builtins).update(
        {_SHIFT: _widely(operator.lshift), _SHIFT_IN_PLACE: _widely(operator.ilshift)}
    )
    finders: list[Any] = sys.meta_path
    finders.insert(finders.index(PathFinder), _Finder())


def compile_cured(source: bytes | str, name: str) -> CodeType:
    """Compile a module, which can run once `install` has been called."""
    tree = ast.parse(source, name)
    nodes: list[ast.AST] = [tree]
    while nodes:
        node = nodes.pop()
        for field, value in ast.iter_fields(node):
            setattr(
                node, field, [*map(_cured, value)] if isinstance(value, list) else _cured(value)
            )
        nodes += ast.iter_child_nodes(node)
    return compile(tree, name, "exec", dont_inherit=True)


def _cured(node: Any) -> Any:
    def call(function: str, *arguments: ast.expr) -> ast.Call:
        name = ast.copy_location(ast.Name(function, ast.Load()), node)
        return ast.copy_location(ast.Call(name, list(arguments), []), node)

    match node:
        case ast.BinOp(left, ast.LShift(), right):
            return call(_SHIFT, left, right)
        case ast.AugAssign(ast.Name(name) as target, ast.LShift(), right):
            old = ast.copy_location(ast.Name(name, ast.Load()), target)
            return ast.copy_location(ast.Assign([target], call(_SHIFT_IN_PLACE, old, right)), node)
    return node


def _widely(shift: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def shifted(left: Any, right: Any) -> Any:
        if type(right) is int and isinstance(left, np.integer) and left.itemsize < 8:
            left = np.int64(left)
        elif type(left) is int and isinstance(right, np.integer) and right.itemsize < 8:
            right = np.int64(right)
        return shift(left, right)

    return shifted


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType | None:
        """Cured code never comes from or goes to the bytecode cache, which plain Python shares."""
        source = self.get_data(self.path)
        return compile_cured(source, self.path) if b"<<" in source else super().get_code(fullname)


class _Finder(MetaPathFinder):
    def __init__(self) -> None:
        folders = sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()
        self._installed = [Path(each).resolve() for each in folders]

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if fullname.partition(".")[0] == "waferlab":
            return None
        spec = PathFinder.find_spec(fullname, path, target)
        if spec and type(spec.loader) is SourceFileLoader:
            file = spec.loader.path
            if not any(map(Path(file).resolve().is_relative_to, self._installed)):
                spec.loader = _Loader(fullname, file)
        return spec
