"""Floating-point exceptions. The tile raises none, so a program that unmasks any gets checks."""

import re
from collections.abc import Iterator
from functools import partial

from waferlab.firmware.csl import types
from waferlab.firmware.csl.builtins.registry import RUN, SETUP, Call, builtin
from waferlab.firmware.csl.codegen.ir import MARKER, Code, Template
from waferlab.firmware.csl.language import constants, memory
from waferlab.firmware.csl.language.frame import Unit
from waferlab.firmware.csl.source import Source, Span
from waferlab.firmware.csl.values import Storage, Variable, zero

_UNMASKED = "exceptions#unmasked"  # one for the PE, however often the library is imported
_OPERATIONS = ("fadd", "fsub", "fmul", "fdiv", "sqrt")
_LEAST_NORMAL = {"float": "0x3810000000000000", "half": "0x3F10000000000000"}
_ARITHMETIC = re.compile(r"(%\w+) = (fadd|fsub|fmul|fdiv) (float|half) (.+?), (.+)")
_ROOT = re.compile(r"(%\w+) = call (float|half) @llvm\.sqrt\.\w+\(\w+ (.+)\)")
_MARKER = re.compile(rf"@{re.escape(MARKER)}(\d+)\(")
_ROUNDING = re.compile(r"t\.(f(?:add|sub|mul|mac|scale)\w+|fs2h) ")  # tensor instructions


@builtin("tile_exceptions", 2, only=RUN + SETUP)
def _tile_exceptions(call: Call) -> None:
    """Set which exceptions halt the PE, and name the function that tells if an operation does."""
    unit, unmasked, judge = call.unit, call.coerced(0, types.U16), call.known(1)
    if not (pointer := unit.symbols.get(_UNMASKED, "")):
        variable = Variable(_UNMASKED, types.U16, Storage.GLOBAL, zero(types.U16), is_global=True)
        pointer = unit.symbols[_UNMASKED] = constants.symbol(unit, variable)
        function, span = unit.compile_function(unit, judge.data), call.node.span
        check = partial(_check, unit, pointer, function, span.source)
        unit.unfinished.append((span, partial(unit.listing.amend, check)))
    call.emit(lambda frame: memory.store(frame, unmasked, pointer))


def _check(unit: Unit, unmasked: str, judge: str, own: Source, code: Code, done: str) -> None:
    """What must follow the instruction `done`. The judge's `own` arithmetic is exempt."""
    if found := _MARKER.search(done):
        markers, at = unit.listing.markers, int(found[1])
        markers[at] = partial(_with_warning, unit, code.span, markers[at])
        return
    if found := _ROOT.fullmatch(done):
        result, type_, a = found.groups()
        name, b = "sqrt", a
    elif found := _ARITHMETIC.fullmatch(done):
        result, name, type_, a, b = found.groups()
    if not found or code.span.source is own:
        return
    floats = [
        code.value(f"fpext half {each} to float") if type_ == "half" else each
        for each in (a, b, result)
    ]
    arguments = [
        f"i16 {code.value(f'load i16, ptr {unmasked}, align 2')}",
        f"i16 {_OPERATIONS.index(name)}",
        *(f"float {each}" for each in (*floats, _LEAST_NORMAL[type_])),
    ]
    stops = code.value(f"call i32 {judge}({', '.join(arguments)})")
    code.tile(("beq a0, zero, . + 8", "ebreak").__iter__, f"i32 {stops}")


def _with_warning(unit: Unit, span: Span, template: Template) -> Iterator[str]:
    for line in template():
        if found := _ROUNDING.match(line):
            unit.session.warn(span, f"@{found[1]} raises no exception here, whatever the mask says")
        yield line
