"""Translating the common SW64 `asm` statements of Sunway programs, in LLVM IR."""

import re
from collections.abc import Callable
from functools import partial

from waferlab.cosim.sunway.toolchain.assembly import is_ours
from waferlab.cosim.sunway.toolchain.ir import BARRIER, source_place, unescaped
from waferlab.cosim.sunway.toolchain.registers import DOUBLES, FLOATS, WIDE, Emitter, Value
from waferlab.cosim.toolchain.clang import Rejected
from waferlab.firmware.sunway.cores import FORWARDING, Csr

_CALL = re.compile(
    r"  (?:(?P<result>%\S+) = )?call (?:(?:fast|reassoc|nnan|ninf|nsz|arcp|contract|afn) )*"
    r'(?P<kind>.+?) asm (?:\w+ )*"(?P<template>[^"]*)", '
    r'"(?P<constraints>[^"]*)"\((?P<arguments>.*)\)(?: #\d+)?(?P<notes>, !.*)?'
)
_REGISTERS = {0: Csr.ID, 1: Csr.ROW, 2: Csr.COLUMN, 4: Csr.CYCLE}  # by their numbers in `rcsr`
# The hint makes an access a vldd or its kin. See `peephole`.
_HINTED = ", align {}, !nontemporal !{{i32 1}}"
_ALIGNMENT = {WIDE: _HINTED.format(32), FLOATS: _HINTED.format(16)}


def translate(text: str) -> str:
    """Statements that are in this machine's own assembly stay as they are."""
    lines = text.split("\n")
    for number, line in enumerate(lines):
        if " asm " in line and (call := _CALL.fullmatch(line)):
            try:
                lines[number] = _translated(call, number)
            except ValueError as error:
                raise Rejected(f"{source_place(text, line)}: error: {error}\n") from None
    return "\n".join(lines)


def _translated(call: re.Match[str], number: int) -> str:
    template = re.sub(r"#.*|/\*.*?\*/", "", unescaped(call["template"]))
    parts = (re.sub(r"^\s*[\w.$]+:", "", each) for each in re.split(r"[\n;]", template))
    statements = [each.split(None, 1) for each in parts if each.strip()]
    names = [each[0].lower() for each in statements]
    for name in names:
        if name not in _OPERATIONS and not is_ours(name):
            raise ValueError(
                f"the SW64 instruction `{name}` is not supported; write it in C. "
                f"These are: {', '.join(sorted(_OPERATIONS))}"
            )
    names_vectors = re.search(r"\^vr|~\{v\d", call["constraints"])
    if not any(name in _OPERATIONS for name in names) or names_vectors:
        return call[0]
    location = re.search(r", !dbg !\d+", call["notes"] or "")
    out = _Statement(f"sw64.{number}", location[0] if location else "")
    outputs = out.bind(call)
    clobbers = "~{memory}" in call["constraints"]
    if clobbers:
        out.do(BARRIER)
    for name, (_, *rest) in zip(names, statements, strict=True):
        if name not in _OPERATIONS:
            raise ValueError(f"`{name}` is not supported among SW64 instructions; write it in C")
        count, operation = _OPERATIONS[name]
        operands = [each.strip() for each in rest[0].split(",")] if rest else []
        if len(operands) != count:
            raise ValueError(f"`{name}` takes {count} operands, not {len(operands)}")
        operation(out, *operands)
    if clobbers:
        out.do(BARRIER)
    if call["result"]:
        results = [out.read(f"${index}", kind) for index, kind in outputs.items()]
        whole = results[0]
        if len(results) > 1:
            whole = Value(call["kind"], "poison")
            for index, each in enumerate(results):
                whole = out.make(whole.kind, f"insertvalue {whole}, {each}, {index}")
        out.do(f"{call['result']} = select i1 true, {whole}, {whole}")
    return "\n".join(out.lines)


def _split(text: str) -> list[str]:
    """At the commas outside brackets."""
    parts, depth = [""], 0
    for letter in text:
        depth += (letter in "([{<") - (letter in ")]}>")
        if letter == "," and not depth:
            parts.append("")
        else:
            parts[-1] += letter
    return [each.strip() for each in parts if each.strip()]


class _Statement(Emitter):
    """Knows what each operand of an `asm` statement holds now."""

    def bind(self, call: re.Match[str]) -> dict[int, str]:
        """Returns the type of each output."""
        kinds = iter(_split(call["kind"].strip("{ }")))
        arguments = iter(_split(call["arguments"]))
        self._values: dict[int, Value] = {}
        self._in_memory: dict[int, Value] = {}
        self._outputs: dict[int, str] = {}
        for index, constraint in enumerate(re.findall(r"(?:^|,)([^~,]+)", call["constraints"])):
            if constraint.startswith("=") and "*" not in constraint:
                self._outputs[index] = next(kinds)
                self._values[index] = Value(self._outputs[index], "zeroinitializer")
                continue
            typed = re.fullmatch(r"(<.*?>|\S+) (?:elementtype\(.*?\) )?(.*)", next(arguments))
            assert typed
            places = self._in_memory if "*" in constraint else self._values
            places[index] = Value(*typed.groups())
            if constraint.isdigit():
                self._values[int(constraint)] = places[index]
        return self._outputs

    def read(self, operand: str, kind: str = "") -> Value:
        if re.fullmatch(r"-?(?:0[xX][0-9a-fA-F]+|0|[1-9]\d*)", operand):
            value = Value("i64", str(int(operand, 0)))
        elif operand == "$$31":
            value = Value("i64", "0")
        elif (index := _index(operand)) in self._values:
            value = self._values[index]
        else:
            raise ValueError(f"%{index} is in memory, where a register is needed")
        return self.convert(value, kind or value.kind)

    def write(self, operand: str, value: Value) -> None:
        if operand != "$$31":
            index = _index(operand)
            self._values[index] = self.convert(value, self.read(operand).kind)

    def address(self, operand: str) -> Value:
        if not (parts := re.fullmatch(r"(.*?)\s*\(\s*(.*?)\s*\)", operand)):
            if (index := _index(operand)) not in self._in_memory:
                raise ValueError(f"write the address as 0(%{index})")
            return self._in_memory[index]
        offset, base = self.read(parts[1] or "0", "i64"), self.read(parts[2], "ptr")
        return self.make("ptr", f"getelementptr i8, {base}, {offset}")


def _index(operand: str) -> int:
    if not (found := re.fullmatch(r"\$(\d+)|\$\{(\d+)(?::\w)?\}", operand)):
        shown = operand.replace("$$", "$")
        raise ValueError(f"the SW64 operand `{shown}` is not supported; use one such as %0")
    return int(found[1] or found[2])


def _read_register(out: _Statement, result: str, number: str = "4") -> None:
    name = out.read(number).name
    if not name.isdigit() or int(name) not in _REGISTERS:
        raise ValueError(f"`rcsr` can read only the registers {', '.join(map(str, _REGISTERS))}")
    out.write(result, out.assembly(f"csrr $0, {_REGISTERS[int(name)]:#x}", gives="i64"))


def _fence(out: _Statement) -> None:
    out.do("fence seq_cst")


def _synchronise(name: str, out: _Statement, mask: str) -> None:
    out.assembly(f"{name} $0", out.read(mask, "i64"))


def _fetch_and_add(kind: str, out: _Statement, result: str, address: str) -> None:
    out.write(result, out.make(kind, f"atomicrmw add {out.address(address)}, {kind} 1 seq_cst"))


def _put(name: str, out: _Statement, value: str, target: str) -> None:
    out.assembly(f"{name} $0, $1", out.read(value, WIDE), out.read(target, "i64"))


def _get(name: str, out: _Statement, result: str) -> None:
    out.write(result, out.assembly(f"{name} $0", gives=WIDE))


def _load_and_put(name: str, out: _Statement, result: str, address: str) -> None:
    out.write(result, out.assembly(f"{name} $0, 0($1)", out.address(address), gives=WIDE))


def _load(kind: str, out: _Statement, result: str, address: str) -> None:
    load = "load" if kind in _ALIGNMENT else "load volatile"
    value = out.make(kind, f"{load} {kind}, {out.address(address)}{_ALIGNMENT.get(kind, '')}")
    out.write(result, out.splat(value) if kind in ("float", "double") else value)


def _store(kind: str, out: _Statement, value: str, address: str) -> None:
    store = "store" if kind in _ALIGNMENT else "store volatile"
    out.do(f"{store} {out.read(value, kind)}, {out.address(address)}{_ALIGNMENT.get(kind, '')}")


def _load_immediate(out: _Statement, result: str, value: str) -> None:
    out.write(result, out.address(value) if "(" in value else out.read(value, "i64"))


def _count_ones(out: _Statement, value: str, result: str) -> None:
    out.write(result, out.make("i64", f"call i64 @llvm.ctpop({out.read(value, 'i64')})"))


def _arithmetic(name: str, kind: str, out: _Statement, *operands: str) -> None:
    a, b, *c = (out.read(each, kind) for each in operands[:-1])
    text = f"call {kind} @llvm.fma({a}, {b}, {c[0]})" if c else f"{name} {a}, {b.name}"
    out.write(operands[-1], out.make(kind, text))


def _shuffle(out: _Statement, high: str, low: str, order: str, result: str) -> None:
    kind = FLOATS if out.read(high).kind == FLOATS else DOUBLES
    whole, choices = Value(kind, "poison"), out.read(order, "i64")
    for lane, source in enumerate((low, low, high, high)):
        shifted = out.make("i64", f"lshr {choices}, {2 * lane}")
        index = out.make("i64", f"and {shifted}, 3")
        element = out.make(kind[5:-1], f"extractelement {out.read(source, kind)}, {index}")
        whole = out.make(kind, f"insertelement {whole}, {element}, i32 {lane}")
    out.write(result, whole)


# Each has its number of operands.
_OPERATIONS: dict[str, tuple[int, Callable[..., None]]] = {
    "rcsr": (2, _read_register),
    "rtc": (1, _read_register),
    "memb": (0, _fence),
    "synr": (1, partial(_synchronise, "sync.row")),
    "sync": (1, partial(_synchronise, "sync.column")),
    "faaw": (2, partial(_fetch_and_add, "i32")),
    "faal": (2, partial(_fetch_and_add, "i64")),
    "ldi": (2, _load_immediate),
    "ctpop": (2, _count_ones),
    "vshff": (4, _shuffle),
    **{name: (2, partial(_put, name)) for name in ("putr", "putc")},
    **{name: (1, partial(_get, name)) for name in ("getr", "getc")},
    **{each.name: (2, partial(_load_and_put, each.name)) for each in FORWARDING},
    **{name: (2, partial(_load, kind)) for name, kind in (("ldde", "double"), ("ldse", "float"))},
    **{
        name.format(letters): (2, partial(access, kind))
        for letters, access in (("ld", _load), ("st", _store))
        for name, kind in (("v{}d", WIDE), ("v{}s", FLOATS), ("{}w", "i32"), ("{}l", "i64"))
    },
    **{
        f"v{name}{letter}": (3 + (name == "ma"), partial(_arithmetic, f"f{name}", kind))
        for name in ("add", "sub", "mul", "div", "ma")
        for letter, kind in (("d", DOUBLES), ("s", FLOATS))
    },
}
