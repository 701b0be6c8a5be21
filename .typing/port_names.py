"""The ports of a Component, or the members of a Signature, as its constructor's source gives them.

Nothing is constructed or elaborated, so a design with a misspelt port can still be read. Only the
keys are evaluated, and they may use the names of their module but not the constructor's arguments.
A port that only some configurations have counts as present.
"""

import ast
import functools
import inspect
import textwrap
from collections.abc import Iterator
from typing import Any, NamedTuple

from amaranth.lib import wiring


class Port(NamedTuple):
    signature: type | None  # None for a plain signal, or where the source does not tell
    dimensions: int = 0


class UnreadableError(Exception):
    """Holds the expression that gives members in a way that is not understood."""


@functools.cache
def ports_of(owner: type) -> dict[str, Port]:
    """They are what the class nearest to Amaranth's own hands to `super().__init__`."""
    bases = owner.__mro__
    root = bases.index(wiring.Component if wiring.Component in bases else wiring.Signature)
    constructors = [vars(base)["__init__"] for base in bases[:root] if "__init__" in vars(base)]
    if constructors:
        function = _Function(constructors[-1], owner)
        for node in ast.walk(function.tree):
            match node:
                case ast.Call(func, [given]) if ast.unparse(func) == "super().__init__":
                    return function.members(given)
    raise UnreadableError("super().__init__")


class _Function:
    def __init__(self, function: Any, owner: type) -> None:
        self.tree = ast.parse(textwrap.dedent(inspect.getsource(function)))
        self._names, self._owner = function.__globals__ | {"self": owner}, owner

    def members(self, node: ast.expr) -> dict[str, Port]:
        """Of a dictionary or a signature."""
        match node:
            case ast.Dict(keys, values):
                return _merged(
                    {self._evaluate(key): self._port(value)} if key else self.members(value)
                    for key, value in zip(keys, values, strict=True)
                )
            case ast.DictComp(key, ast.expr() as value, loops):
                return dict.fromkeys(self._evaluate(ast.ListComp(key, loops)), self._port(value))
            case ast.BinOp(first, ast.BitOr(), second) | ast.IfExp(_, first, second):
                return self.members(first) | self.members(second)
            case ast.Name(name) if values := list(self._assigned(name)):
                return _merged(map(self.members, values))
            case ast.Call(func, [keys_given, value]) if ast.unparse(func) == "dict.fromkeys":
                return dict.fromkeys(self._evaluate(keys_given), self._port(value))
            case ast.Call(func, arguments):
                if (called := self._evaluate(func)) is wiring.Signature:
                    return self.members(arguments[0])
                if _is_signature(called):
                    return ports_of(called)
                if inspect.isfunction(called):
                    return _Function(called, self._owner).returned()
        raise UnreadableError(ast.unparse(node))

    def returned(self) -> dict[str, Port]:
        results = (node.value for node in ast.walk(self.tree) if isinstance(node, ast.Return))
        return _merged(self.members(result) for result in results if result)

    def _port(self, node: ast.expr) -> Port:
        match node:
            case ast.Call(ast.Attribute(member, "array" | "flip"), sizes):
                signature, dimensions = self._port(member)
                return Port(signature, dimensions + len(sizes))
            case ast.Call(ast.Name("In" | "Out" | "flow"), [description]):
                return self._port(description)
            case ast.Call(func):
                try:
                    called = self._evaluate(func)
                except UnreadableError:  # a shape may come from the constructor's arguments
                    return Port(None)
                return Port(called if _is_signature(called) else None)
            case ast.Name(name) if len(values := list(self._assigned(name))) == 1:
                return self._port(values[0])
        return Port(None)

    def _assigned(self, name: str) -> Iterator[ast.expr]:
        """All that is put into a local variable, by `=`, by `|=` or at a key."""
        for node in ast.walk(self.tree):
            match node:
                case ast.Assign([ast.Subscript(ast.Name(target), key)], value) if target == name:
                    yield ast.Dict([key], [value])
                case (
                    ast.Assign([ast.Name(target)], value)
                    | ast.AnnAssign(ast.Name(target), _, ast.expr() as value)
                    | ast.AugAssign(ast.Name(target), _, value)
                ) if target == name:
                    yield value

    def _evaluate(self, node: ast.expr) -> Any:
        source = ast.unparse(node)
        try:
            return eval(source, self._names)
        except (NameError, AttributeError):
            raise UnreadableError(source) from None


def _is_signature(called: object) -> bool:
    is_class = isinstance(called, type) and issubclass(called, wiring.Signature)
    return is_class and called is not wiring.Signature


def _merged(parts: Iterator[dict[str, Port]]) -> dict[str, Port]:
    return {name: port for part in parts for name, port in part.items()}
