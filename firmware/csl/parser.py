"""From a file's text to its syntax tree."""

import re
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

import lark

from waferlab.firmware.csl import limits, syntax
from waferlab.firmware.csl.literals import read_character, read_number, read_string
from waferlab.firmware.csl.source import CslError, Source, Span, located, unsupported
from waferlab.firmware.errors import InputError
from waferlab.firmware.files import read_bytes

# What is most likely missing, if several tokens could come next.
_CLOSERS = {"SEMICOLON": ";", "RPAR": ")", "RSQB": "]", "RBRACE": "}"}
_HINTS = {
    "&&": "write `and`",
    "||": "write `or`",
    "++": "write `+= 1`",
    "/*": "a comment starts with //",
}
_BITWISE_ORDER = "|^&"  # in C, from loosest to tightest


def parse_file(path: Path, name: str) -> syntax.File:
    """Messages call the file `name`. Bytes that are not UTF-8 may stand in comments and strings."""
    text = re.sub("\r\n?", "\n", read_bytes(path).decode("utf-8-sig", "surrogateescape"))
    source = Source(name, path, text.split("\n"))
    try:
        tree = _parser().parse(text)
    except lark.UnexpectedInput as error:
        raise _explained(error, source) from None
    except _Assembly as found:
        raise located(unsupported("inline assembly"), Span(source, *found.args)) from None
    file: syntax.File = _Builder(source).build(tree)
    return file


class _Assembly(Exception):
    """Raised by the lexer, since what follows `asm (` is not in the grammar."""


def _refuse_assembly(token: lark.Token) -> NoReturn:
    raise _Assembly(token.line, token.column)


@cache
def _parser() -> lark.Lark:
    grammar = Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8")
    callbacks: Any = {"ASM": _refuse_assembly}
    return lark.Lark(grammar, parser="lalr", propagate_positions=True, lexer_callbacks=callbacks)


def _explained(error: Any, source: Source) -> CslError:
    span = Span(source, error.line, error.column)
    if isinstance(error, lark.UnexpectedCharacters):
        if error.char in "\"'":
            return CslError(span, f"this has no closing {error.char} on its line")
        if "\udc80" <= error.char <= "\udcff" or error.char == "\0":
            return CslError(span, "this is not UTF-8 text; save it as UTF-8")
        return CslError(span, f"{error.char!r} cannot stand here")
    found = "the end of the file" if error.token.type == "$END" else f"`{error.token[:40]}`"
    pair = span.text[max(0, span.column - 2) : span.column + 1]
    if hint := next((text for key, text in _HINTS.items() if key in pair), None):
        return CslError(span, f"unexpected {found}; {hint}")
    accepted = error.interactive_parser.accepts()
    wanted = [f"`{text}`" for name, text in _CLOSERS.items() if name in accepted]
    if "NUMBER" in accepted and not wanted:
        wanted = ["an expression"]
    elif not wanted and len(accepted) <= 3:
        patterns = (_parser().get_terminal(name).pattern for name in sorted(accepted - {"$END"}))
        wanted = [f"`{each.value}`" if each.type == "str" else "a name" for each in patterns]
    if not wanted:
        return CslError(span, f"unexpected {found}")
    return CslError(span, f"expected {' or '.join(wanted)} before {found}")


class _Builder:
    """A method for each rule of the grammar. It gets the rule's span, then its parts."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._bracketed: set[syntax.Node] = set()

    def build(self, tree: Any, depth: int = 0) -> Any:
        if not isinstance(tree, lark.Tree):
            return tree
        meta = tree.meta
        span = Span(self._source, *((1, 1) if meta.empty else (meta.line, meta.column)))
        if depth > limits.NESTING:
            raise CslError(span, f"this is nested more than {limits.NESTING} deep")
        parts = [self.build(child, depth + 1) for child in tree.children]
        try:
            return getattr(self, tree.data)(span, *parts)
        except InputError as error:
            raise located(error, span) from None

    def _at(self, token: Any) -> Span:
        return Span(self._source, token.line, token.column)

    def start(self, _: Span, *members: syntax.Node) -> syntax.File:
        file = syntax.File(self._source.name, {}, [], None)
        for member in members:
            if isinstance(member, syntax.Declaration):
                first = file.declarations.setdefault(member.name, member)
                if first is not member:
                    cause = f"{member.name} is already declared, at {first.span}"
                    raise CslError(member.span, cause)
            elif isinstance(member, syntax.Comptime):
                assert isinstance(member.body, syntax.Block)
                file.comptime_blocks.append(member.body)
            elif file.layout:
                raise CslError(member.span, "a file has only one layout block")
            else:
                assert isinstance(member, syntax.Block)
                file.layout = member
        return file

    def named_block(self, span: Span, name: str, block: syntax.Block) -> syntax.Node:
        if name != "layout":
            raise InputError(f"expected `layout` or `comptime` before this block, not `{name}`")
        return syntax.Block(span, block.statements)

    def old_color(self, span: Span, kind: str, name: str) -> syntax.Node:
        if kind != "color":
            raise InputError(f"expected const, var, param, fn or task, not `{kind}`")
        return self.variable(span, None, "param", name, syntax.Name(span, "color"), [], None)

    def variable(self, _: Span, *parts: Any) -> syntax.Node:
        storage, kind, name, type_, attributes, value = parts
        span = self._at(name)
        if storage and kind == "param":
            raise CslError(span, f"a param cannot be {storage}")
        if storage == "extern" and (value or not type_):
            raise CslError(span, f"the extern {name} needs a type, and cannot have a value")
        _distinct(attributes)
        if value is None and storage != "extern":
            if kind == "const" and not (storage and type_):
                raise CslError(span, f"the const {name} needs a value")
            if kind == "var" and type_ is None:
                raise CslError(span, f"the var {name} needs a type or a value")
        return syntax.VariableDeclaration(span, str(name), storage, attributes, kind, type_, value)

    def function(self, span: Span, *parts: Any) -> syntax.Node:
        storage, inlining, kind, name, parameters, before, result, after, *body = parts
        if bool(body) == (storage == "extern"):
            raise InputError("a function has a body unless it is extern")
        attributes = _distinct(before + after)
        if inlining == "inline" and (storage or any(each.name != "align" for each in attributes)):
            raise InputError(
                "an inline function has no symbol, so it takes no export, extern, linkname or "
                "linksection"
            )
        for parameter in parameters if body else ():
            if not parameter.name:
                raise CslError(parameter.span, "a parameter is written `name: type`")
        signature = self.function_type(span, kind, parameters, result)
        return syntax.FunctionDeclaration(
            self._at(name),
            str(name),
            storage,
            attributes,
            inlining,
            signature,
            (*body, None)[0],
        )

    def function_type(self, span: Span, kind: str, entries: Any, result: Any) -> Any:
        return syntax.FunctionType(span, kind == "task", _distinct(entries), result)

    def parameter(self, span: Span, comptime: str | None, name: str, type_: Any) -> syntax.Node:
        return syntax.Entry(span, str(name), type_, bool(comptime))

    def unnamed_parameter(self, span: Span, type_: syntax.Node) -> syntax.Node:
        return syntax.Entry(span, "", type_)

    def entry(self, span: Span, name: str, value: syntax.Node | None) -> syntax.Node:
        return syntax.Entry(span, str(name), value)

    def word(self, _: Span, token: str) -> str:
        return str(token)

    def expressions(self, _: Span, *items: Any) -> list[Any]:
        return list(items)

    def block(self, span: Span, *statements: syntax.Node) -> syntax.Node:
        _distinct([each for each in statements if isinstance(each, syntax.Declaration)])
        return syntax.Block(span, list(statements))

    def labelled(self, _: Span, label: str, body: Any) -> Any:
        body.label = str(label)
        return body

    def comptime_(self, span: Span, body: syntax.Node) -> syntax.Node:
        return syntax.Comptime(span, body)

    def if_(self, span: Span, *parts: Any) -> syntax.Node:
        for arm in parts[1:]:
            while isinstance(arm, syntax.Comptime):
                arm = arm.body
            if isinstance(arm, syntax.Declaration):
                raise CslError(arm.span, "a declaration under `if` or `else` needs braces")
        return syntax.If(span, *parts)

    def while_(self, span: Span, inline: str | None, *parts: Any) -> syntax.Node:
        return syntax.While(span, bool(inline), *parts)

    def for_(self, span: Span, *parts: Any) -> syntax.Node:
        inline, sequence, element, index, body = parts
        return syntax.For(span, bool(inline), sequence, str(element), index and str(index), body)

    def switch(self, span: Span, subject: syntax.Node, *prongs: syntax.Prong) -> syntax.Node:
        return syntax.Switch(span, subject, list(prongs))

    def prong(self, span: Span, *parts: syntax.Node) -> syntax.Node:
        return syntax.Prong(span, list(parts[:-1]), parts[-1])

    def break_(self, span: Span, label: str | None, value: syntax.Node | None) -> syntax.Node:
        return syntax.Jump(span, "break", label and str(label), value)

    def continue_(self, span: Span, label: str | None) -> syntax.Node:
        return syntax.Jump(span, "continue", label and str(label), None)

    def return_(self, span: Span, value: syntax.Node | None) -> syntax.Node:
        return syntax.Jump(span, "return", None, value)

    def assignment(self, span: Span, left: Any, operator: str, right: Any) -> syntax.Node:
        return syntax.Assignment(span, left, operator[:-1], right)

    def logical(self, _: Span, left: Any, operator: str, right: Any) -> syntax.Node:
        return syntax.Logical(self._at(operator), left, str(operator), right)

    def binary(self, _: Span, left: Any, operator: str, right: Any) -> syntax.Node:
        # The manual gives no precedence, and here Zig's and C's differ.
        is_bare = isinstance(left, syntax.Binary) and left not in self._bracketed
        if is_bare and 0 <= _BITWISE_ORDER.find(left.operator) < _BITWISE_ORDER.find(operator):
            cause = f"put brackets to say whether {left.operator} or {operator} goes first"
            raise CslError(self._at(operator), cause)
        return syntax.Binary(self._at(operator), left, str(operator), right)

    def unary(self, span: Span, operator: str, operand: syntax.Node) -> syntax.Node:
        if operator == "&":
            return syntax.AddressOf(span, operand)
        return syntax.Unary(span, str(operator), operand)

    def parenthesised(self, _: Span, inner: syntax.Node) -> syntax.Node:
        self._bracketed.add(inner)
        return inner

    def tensor_access(self, span: Span, names: list[str], *parts: Any) -> syntax.Node:
        return syntax.TensorAccess(span, [str(name) for name in names], *parts)

    def array_type(self, span: Span, *parts: Any) -> syntax.Node:
        return syntax.ArrayType(span, *parts)

    def pointer_type(self, span: Span, const: str | None, target: syntax.Node) -> syntax.Node:
        return syntax.PointerType(span, False, bool(const), target)

    def many_pointer_type(self, span: Span, const: str | None, target: Any) -> syntax.Node:
        return syntax.PointerType(span, True, bool(const), target)

    def record_type(self, span: Span, layout: str | None, kind: str, *entries: Any) -> syntax.Node:
        return syntax.RecordType(span, layout, kind == "union", _distinct(entries))

    def enum_type(self, span: Span, base: syntax.Node | None, *entries: Any) -> syntax.Node:
        return syntax.EnumType(span, base, _distinct(entries))

    def call(self, span: Span, *parts: Any) -> syntax.Node:
        return syntax.Call(span, *parts)

    def builtin_call(self, span: Span, name: str, arguments: list[syntax.Node]) -> syntax.Node:
        return syntax.BuiltinCall(span, name[1:], arguments)

    def index(self, span: Span, *parts: Any) -> syntax.Node:
        return syntax.Index(span, *parts)

    def member(self, _: Span, owner: syntax.Node, name: str) -> syntax.Node:
        return syntax.Member(self._at(name), owner, str(name))

    def dereference(self, span: Span, pointer: syntax.Node) -> syntax.Node:
        return syntax.Dereference(span, pointer)

    def name(self, span: Span, text: str) -> syntax.Node:
        return syntax.Name(span, str(text))

    def number(self, span: Span, text: str) -> syntax.Node:
        return syntax.Literal(span, read_number(text))

    def character(self, span: Span, text: str) -> syntax.Node:
        return syntax.Literal(span, read_character(text))

    def string(self, span: Span, text: str) -> syntax.Node:
        return syntax.Literal(span, read_string(text))

    def typed_initializer(self, span: Span, type_: Any, items: list[Any]) -> syntax.Node:
        if not (items and isinstance(items[0], syntax.Entry)):
            return syntax.Initializer(span, type_, None, items)
        names = tuple(each.name for each in _distinct(items))
        return syntax.Initializer(span, type_, names, [each.value for each in items])

    def anonymous_initializer(self, span: Span, items: list[Any]) -> syntax.Node:
        return self.typed_initializer(span, None, items)

    comptime_block = comptime_
    attribute = entry
    parameters = attributes = initializer = names = expressions


def _distinct(entries: Any) -> list[Any]:
    seen = set()
    for entry in entries:
        if entry.name in seen and entry.name not in ("", "_"):
            raise CslError(entry.span, f"the name {entry.name} is already used here")
        seen.add(entry.name)
    return list(entries)
