"""LLVM IR for values that SW64 would hold in its one file of 256-bit registers."""

import re
from typing import NamedTuple

WIDE, DOUBLES, FLOATS = "<4 x i64>", "<4 x double>", "<4 x float>"
# An `asm` statement takes a vector register only as a scalable type.
_SCALABLE = "<vscale x 1 x i64>"
_SPLAT = "<4 x i32> zeroinitializer"


class Value(NamedTuple):
    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


class Emitter:
    """Collects the instructions that stand for one line. They keep its source location."""

    def __init__(self, stem: str, location: str) -> None:
        self.lines: list[str] = []
        self._stem, self._location = stem, location

    def do(self, instruction: str) -> None:
        self.lines.append(f"  {instruction}{self._location}")

    def make(self, kind: str, instruction: str) -> Value:
        name = f"%{self._stem}.{len(self.lines)}"
        self.do(f"{name} = {instruction}")
        return Value(kind, name)

    def cast(self, how: str, value: Value, kind: str) -> Value:
        return value if value.kind == kind else self.make(kind, f"{how} {value} to {kind}")

    def splat(self, value: Value) -> Value:
        kind = f"<4 x {value.kind}>"
        first = self.make(kind, f"insertelement {kind} poison, {value}, i32 0")
        return self.make(kind, f"shufflevector {first}, {kind} poison, {_SPLAT}")

    def convert(self, value: Value, kind: str) -> Value:
        """The same register, seen as another type. A scalar is its first element."""
        if value.kind == kind:
            return value
        if {value.kind, kind} == {DOUBLES, FLOATS}:  # SW64 keeps a float in a double's format
            return self.cast("fpext" if kind == DOUBLES else "fptrunc", value, kind)
        if _bits(kind) <= 64:
            return self._from_long(self._long(value), kind)
        wide = self._wide(value)
        if _bits(kind) == 128:
            half = f"shufflevector {wide}, {WIDE} poison, <2 x i32> <i32 0, i32 1>"
            wide = self.make("<2 x i64>", half)
        return self.cast("bitcast", wide, kind)

    def assembly(self, template: str, *operands: Value, gives: str = "void") -> Value:
        """One instruction of ours. An operand or result of the type WIDE is a vector register."""
        constraints = {"void": [], WIDE: ["=^vr"]}.get(gives, ["=r"])
        arguments = []
        for operand in operands:
            constraints.append("^vr" if operand.kind == WIDE else "r")
            if operand.kind == WIDE:
                insert = f"@llvm.vector.insert({_SCALABLE} poison, {operand}, i64 0)"
                operand = self.make(_SCALABLE, f"call {_SCALABLE} {insert}")
            arguments.append(str(operand))
        if "(" in template or template.startswith("sync"):
            constraints.append("~{memory}")
        kind = _SCALABLE if gives == WIDE else gives
        call = f'call {kind} asm sideeffect "{template}", "{",".join(constraints)}"'
        call += f"({', '.join(arguments)})"
        if gives == "void":
            self.do(call)
            return Value(gives, "")
        result = self.make(kind, call)
        if gives == WIDE:
            return self.make(WIDE, f"call {WIDE} @llvm.vector.extract({result}, i64 0)")
        return result

    def _wide(self, value: Value) -> Value:
        if _bits(value.kind) <= 64:
            return self.splat(self._long(value))
        if _bits(value.kind) == 128:
            half = self.cast("bitcast", value, "<2 x i64>")
            order = "<4 x i32> <i32 0, i32 1, i32 poison, i32 poison>"
            return self.make(WIDE, f"shufflevector {half}, <2 x i64> poison, {order}")
        return self.cast("bitcast", value, WIDE)

    def _long(self, value: Value) -> Value:
        if _bits(value.kind) > 64:
            return self.make("i64", f"extractelement {self._wide(value)}, i32 0")
        if value.kind == "ptr":
            return self.cast("ptrtoint", value, "i64")
        return self.cast("sext", self.cast("bitcast", value, f"i{_bits(value.kind)}"), "i64")

    def _from_long(self, value: Value, kind: str) -> Value:
        if kind == "ptr":
            return self.cast("inttoptr", value, kind)
        return self.cast("bitcast", self.cast("trunc", value, f"i{_bits(kind)}"), kind)


def _bits(kind: str) -> int:
    if vector := re.fullmatch(r"<(\d+) x (\w+)>", kind):
        bits = int(vector[1]) * _bits(vector[2])
    elif re.fullmatch(r"i\d+", kind):
        bits = int(kind[1:])
    else:
        bits = {"float": 32, "double": 64, "ptr": 64}.get(kind, 0)
    if not (0 < bits <= 64 or bits in (128, 256)):
        raise ValueError("an operand does not fit a register")
    return bits
