"""Known values as LLVM's operands and globals."""

from collections.abc import Iterator

from waferlab.firmware.csl import types
from waferlab.firmware.csl.language.frame import Function, Unit
from waferlab.firmware.csl.values import Address, Reference, Storage, Value, Variable
from waferlab.firmware.errors import InputError
from waferlab.firmware.riscv.placement import PINNED

_PADDING = 8  # bytes after an array. Working programs write a little past theirs


def operand(unit: Unit, value: Value) -> str:
    """A scalar, without its type."""
    type_, data, known = value
    if not known:
        return str(data)
    unit.check_half(type_)
    if type_.llvm is None:
        raise InputError(f"a value of type {type_} exists only at comptime")
    if isinstance(type_, types.Pointer):
        return pointer(unit, data)
    return str(data) if type_.llvm[0] == "i" else f"bitcast (i{type_.bits} {data} to {type_.llvm})"


def typed(unit: Unit, value: Value) -> str:
    text = operand(unit, value)
    return f"{value.type.llvm} {text}"


def pointer(unit: Unit, target: Reference | Address | Function) -> str:
    variable, offset = target if isinstance(target, Address) else target.as_address()
    if variable is None:
        return f"inttoptr (i32 {offset} to ptr)"
    base = (unit.compile_function if isinstance(variable, Function) else symbol)(unit, variable)
    return f"getelementptr (i8, ptr {base}, i32 {offset})" if offset else base


def symbol(unit: Unit, variable: Variable) -> str:
    """The global that holds a variable."""
    if variable not in unit.symbols:
        type_, value = variable.type, variable.read(())
        unit.check_half(type_)
        if variable.storage is Storage.COMPTIME or type_.size is None:
            raise InputError(f"{variable.name} exists only at comptime, so it has no address")
        alignment, padding = max(variable.alignment, type_.alignment), 0
        section = "" if variable.section is None else f', section "{PINNED}{variable.section}"'
        if isinstance(type_, types.Array) and not section:
            alignment, padding = max(alignment, unit.arch.word_bytes), _PADDING
        known_as = variable.name if variable.is_global else None
        unit.symbols[variable] = name = unit.listing.symbol(known_as, type_.size)
        # The host can see a var, but not a DSD, so that LLVM sees through one that never changes.
        is_var = variable.storage is Storage.GLOBAL and variable.is_global
        linkage = "dso_local" if is_var and not isinstance(type_, types.Opaque) else "internal"
        # Even a const is no `constant`, since programs write to those through DSDs.
        data = _initializer(unit, value, padding)
        unit.listing.declare(f"{name} = {linkage} global {data}{section}, align {alignment}")
    return unit.symbols[variable]


def anonymous(unit: Unit, value: Value) -> str:
    """A global that holds a value, and is only read."""
    if value not in unit.symbols:
        unit.symbols[value] = name = unit.listing.symbol()
        data = _initializer(unit, value, 0)
        unit.listing.declare(f"{name} = internal unnamed_addr constant {data}, align 4")
    return unit.symbols[value]


def is_zero(value: Value) -> bool:
    return all(each.data in (0, Address(None, 0)) for _, each in _scalars(value, 0))


def _scalars(value: Value, offset: int) -> Iterator[tuple[int, Value]]:
    type_, data, _ = value
    if isinstance(type_, types.Array):
        size = type_.element.size or 0
        for position, element in enumerate(data):
            yield from _scalars(element, offset + position * size)
    elif isinstance(type_, types.Struct):
        for start, field in zip(type_.offsets, data, strict=True):
            yield from _scalars(field, offset + start)
    elif isinstance(type_, types.Union):
        yield from _scalars(data[1], offset)
    else:
        yield offset, value


def _initializer(unit: Unit, value: Value, padding: int) -> str:
    """Runs of bytes, with the pointers between them."""
    unit.check_half(value.type)
    image = bytearray(value.type.size + padding)
    pointers = {}
    for offset, (type_, data, _) in _scalars(value, 0):
        if isinstance(type_, types.Pointer):
            pointers[offset] = f"ptr {pointer(unit, data)}"
        elif data:
            bits = data & (1 << type_.bits) - 1
            image[offset : offset + type_.size] = bits.to_bytes(type_.size, "little")
    parts, start = [], 0
    for offset, text in pointers.items():
        parts += [*_run(image[start:offset]), ("ptr", text)]
        start = offset + 4
    parts += _run(image[start:])
    return f"<{{{', '.join(t for t, _ in parts)}}}> <{{{', '.join(text for _, text in parts)}}}>"


def _run(data: bytearray) -> list[tuple[str, str]]:
    type_ = f"[{len(data)} x i8]"
    text = 'c"\\' + data.hex("\\") + '"' if any(data) else "zeroinitializer"
    return [(type_, f"{type_} {text}")] if data else []
