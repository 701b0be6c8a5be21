"""Warnings about operands: DSDs that leave their arrays, and lengths and types that disagree."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from waferlab.firmware.csl import types
from waferlab.firmware.csl.builtins.operands import seen
from waferlab.firmware.csl.builtins.registry import Call
from waferlab.firmware.csl.builtins.rules import Cause, warn
from waferlab.firmware.csl.codegen.dsrs import DEST, FILES, OPTIONS, SRC0, SRC1, dsr_of
from waferlab.firmware.csl.outlines import Outline, outline
from waferlab.firmware.csl.settings import Settings
from waferlab.firmware.csl.values import Value
from waferlab.firmware.wse.instructions import ENDLESS
from waferlab.firmware.wse.operations import Element, Function, TensorOperation

_F = Function
# Programs use these on the bits of any type, as on pairs of halves or the halves of a word.
_ON_BITS = (
    *(_F.MOVE, _F.AND, _F.OR, _F.XOR, _F.ADD_WITH_CARRY, _F.ONES, _F.LEADING_ZEROS),
    *(_F.TRAILING_ZEROS, _F.SHIFT_LEFT, _F.SHIFT_RIGHT, _F.SHIFT_RIGHT_SIGNED),
)
_ON_SIGNS = (_F.NEGATE, _F.ABSOLUTE)
_ORDINALS = ("first", "second", "third")


class _Operand(NamedTuple):
    at: int  # among the arguments
    outline: Outline

    def __str__(self) -> str:
        return f"the {_ORDINALS[self.at]} operand"


def _overrun(what: object, dsd: Outline, length: int | None, size: int) -> Cause | None:
    array = dsd.array
    if length == ENDLESS and not dsd.loops:  # how far it goes depends on what is sent
        return None
    if not (array and array.size and length and (reach := dsd.reach(length, size))):
        return None
    low, high = reach
    if low >= 0 and high < array.size:
        return None
    index = (low if low < 0 else high) // (array.size // array.count)
    return lambda: f"{what} reaches element {index} of {dsd.name}, which is a {array}"


def check_made(call: Call, dsd: Value) -> Value:
    """Warn of a DSD that leaves its array, unless the program goes on to change it.

    An operation that can see the DSD judges it instead, since that knows the length and the size.
    """
    made, registers = outline(dsd), call.unit.registers
    registers.made[call.node.span] = made
    size = made.element and made.element.size
    if size and (cause := _overrun("this DSD", made, made.extent, size)):
        registers.strays.append(made)

        def mistake() -> Cause | None:
            return cause if made in registers.strays and not registers.reworks_dsds else None

        warn(call.frame, call.node.span, mistake)
    return dsd


def _excuse(call: Call, dsd: Outline) -> None:
    registers = call.unit.registers
    registers.strays = [each for each in registers.strays if each != dsd]


def note_changed(call: Call, dsd: Value) -> None:
    """It may be only a step on the way to another. One from memory may be any of the program's."""
    if dsd.type in (types.MEM1D, types.MEM4D, types.CIRCBUF):
        _excuse(call, before := outline(dsd))
        call.unit.registers.reworks_dsds |= not before.element


def _is_indexed(dsd: Outline) -> bool:
    return bool(OPTIONS.unpack(dsd.options or 0).indexed)


def _length(operands: Sequence[_Operand]) -> int | None:
    """That of an operation whose vectors these are, in the order in which they count."""
    return next((each.outline.extent for each in operands if each.outline.extent != 0), 0)


def _lengths_differ(operands: Sequence[_Operand]) -> Cause | None:
    counted = [each for each in operands if each.outline.extent != 0]
    if not counted or not (length := counted[0].outline.extent) or counted[0].outline.is_endless():
        return None

    def differs(other: _Operand) -> bool:
        """Public programs leave an output's extent at 1, and receive less than fits."""
        extent = other.outline.extent
        if extent is None or extent == length or other.outline.is_endless():
            return False
        if other.outline.kind is types.FABOUT:
            return extent != 1
        return not (counted[0].outline.kind is types.FABIN and other.at == 0 and extent > length)

    if not (odd := next(filter(differs, counted[1:]), None)):
        return None
    return lambda: (
        f"{counted[0]} has {length} elements and {odd} has {odd.outline.extent}; "
        f"the operation does {length}"
    )


def _wanted(call: Call, element: Element) -> tuple[types.Type, ...]:
    return {
        Element.INT16: (types.I16, types.U16),
        Element.HALF: (call.unit.session.half,),
        Element.SINGLE: (types.F32,),
        Element.INT32: (types.I32, types.U32),
    }.get(element, ())


def _is_number(type_: Any) -> bool:
    return isinstance(type_, types.Integer | types.Float)


def _wrong_type(call: Call, function: Function, element: Element, operand: _Operand) -> str | None:
    dsd, wanted = operand.outline, _wanted(call, element)
    if not (dsd.element and wanted and _is_number(dsd.element)):
        return None
    if function in _ON_BITS:
        if dsd.element.size != element.size and _counts_own(dsd):
            takes = f"{8 * element.size}-bit elements"
            return f"@{call.node.name} takes {takes}, but {operand} is of {dsd.element}"
    elif dsd.element not in wanted:
        on_pairs = function in _ON_SIGNS and isinstance(dsd.element, types.Float)
        if not on_pairs or _counts_own(dsd):
            takes = " or ".join(map(str, wanted))
            return f"@{call.node.name} takes {takes} as {operand}, but that is of {dsd.element}"
    return None


def _counts_own(dsd: Outline) -> bool:
    """One that is meant for elements of another size does not count its array's."""
    return bool(dsd.array and dsd.extent == dsd.array.count > 1 and dsd.stride == 1)


def _unconverted(call: Call, operands: Sequence[_Operand]) -> str | None:
    kinds: list[Any] = [each.outline.element for each in operands]
    if len(kinds) == 2 and all(map(_is_number, kinds)) and kinds[0] is not kinds[1]:
        floats = sum(isinstance(each, types.Float) for each in kinds)
        if floats == 2 or (floats and call.node.name.startswith("fmov")):
            return f"@{call.node.name} copies bits, and does not convert {kinds[0]} to {kinds[1]}"
    return None


def _unloaded(call: Call, values: Sequence[Value], *, stepping: bool) -> str | None:
    registers = call.unit.registers
    for dsr in (dsr_of(each) for each in values if each.type in FILES):
        steps = registers.uses[dsr].steps
        if not steps and dsr not in registers.fifo_in:
            return f"{dsr} is used here, but nothing is ever loaded into it"
        if steps == {not stepping}:
            rule = "@map needs" if stepping else "only @map may use"
            return f"{rule} a DSR that is loaded with .single_step, as {dsr} is" + " not" * stepping
    return None


def _report(call: Call, *finders: Callable[[], Cause | None]) -> None:
    for each in finders:
        warn(call.frame, call.node.span, each)


def _may_end_early(call: Call, config: Settings, values: Sequence[Value]) -> bool:
    """Then its length is only a limit, which programs set past the end of their data."""
    registers = call.unit.registers
    uses = [registers.uses[dsr_of(each)] for each in values if each.type in FILES]
    carried = [registers.settings[number] or () for use in uses for number in use.possible_settings]
    return any("on_control" in each for each in (config, *carried))


def check_operation(
    call: Call, operation: TensorOperation, given: dict[int, tuple[int, Value]], config: Settings
) -> None:
    """`given` has the position and the value of each operand that is no scalar, by its file."""
    elements = {DEST: operation.dest, SRC0: operation.src0, SRC1: operation.src1}
    files = [each for each in (SRC0, SRC1, DEST) if each in given]
    index, values = config.get("index"), [value for _, value in given.values()]
    outlines = {file: seen(call, *given[file]) for file in files}
    vectors = [each for each in files if not isinstance(given[each][1].type, types.Pointer)]

    def operands(among: list[int]) -> list[_Operand]:
        return [_Operand(given[file][0], outlines[file]()) for file in among]

    def overruns() -> Cause | None:
        found = operands(vectors)
        length = _length(found)
        if length is None or _may_end_early(call, config, values):
            return None
        for file, operand in zip(vectors, found, strict=True):
            dsd = operand.outline
            if _is_indexed(dsd):
                dsd = dsd.moved(index or Value(types.U16, 0, False), 2)
            if cause := _overrun(operand, dsd, length, elements[file].size):
                return cause
        return None

    def lengths() -> Cause | None:
        return None if _may_end_early(call, config, values) else _lengths_differ(operands(vectors))

    def kinds() -> str | None:
        found = operands(files)
        for file, operand in zip(files, found, strict=True):
            if cause := _wrong_type(call, operation.function, elements[file], operand):
                return cause
        return _unconverted(call, found) if operation.function is Function.MOVE else None

    def no_index() -> str | None:
        for operand in operands(vectors):
            if _is_indexed(operand.outline) and not index:
                return f"{operand} has .wavelet_index_offset, but the operation has no .index"
        return None

    if _length(operands(vectors)) is not None:
        for each in operands(vectors):
            _excuse(call, each.outline)
    _report(call, overruns, lengths, kinds, no_index)
    _report(call, lambda: _unloaded(call, values, stepping=False))


def check_map(call: Call, given: dict[int, tuple[Value, types.Type]]) -> None:
    """`given` has each vector and the type that the function has for it, by position."""
    outlines = {at: seen(call, at, value) for at, (value, _) in given.items()}

    def kinds() -> str | None:
        for at, (_, type_) in given.items():
            element: Any = outlines[at]().element
            integers = isinstance(element, types.Integer) and isinstance(type_, types.Integer)
            agree = element.size == type_.size if integers else element is type_
            if _is_number(element) and _is_number(type_) and not agree:
                return f"argument {at + 1} is of {element}, but the function has {type_} for it"
        return None

    def lengths() -> Cause | None:
        found = [each() for each in outlines.values()]
        extents = [each.extent for each in found if each.extent and not each.is_endless()]
        if other := next((each for each in extents if each != extents[0]), None):
            return lambda: (
                f"@map is given {extents[0]} elements and {other}; it stops at the shorter"
            )
        return None

    values = [value for value, _ in given.values()]
    _report(call, kinds, lengths, lambda: _unloaded(call, values, stepping=True))
