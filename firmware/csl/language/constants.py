"""Known values as LLVM's operands and globals."""

from collections.abc import Iterator

from waferlab.firmware.csl import types
from waferlab.firmware.csl.codegen import late_operands
from waferlab.firmware.csl.language.frame import Function, Unit
from waferlab.firmware.csl.late.number import Late, settled
from waferlab.firmware.csl.late.values import has_late, key
from waferlab.firmware.csl.values import Address, Reference, Storage, Value, Variable
from waferlab.firmware.errors import InputError
from waferlab.firmware.riscv.placement import PINNED
from waferlab.firmware.wse.labels import SPARE_BYTES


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
    if type(data := settled(data)) is Late:
        return late_operands.number(unit.listing, type_, data)
    return str(data) if type_.llvm[0] == "i" else f"bitcast (i{type_.bits} {data} to {type_.llvm})"


def typed(unit: Unit, value: Value) -> str:
    text = operand(unit, value)
    return f"{value.type.llvm} {text}"


def pointer(unit: Unit, target: Reference | Address | Function) -> str:
    variable, offset = target if isinstance(target, Address) else target.as_address()
    if type(offset := settled(offset)) is Late:
        start = variable and pointer(unit, Address(variable, 0))
        return late_operands.pointer(unit.listing, start, offset)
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
            # Working programs write a little past the end of an array.
            alignment, padding = max(alignment, unit.arch.word_bytes), SPARE_BYTES
        known_as = variable.name if variable.is_global else None
        unit.symbols[variable] = name = unit.listing.symbol(known_as, type_.size)
        # The host can see a var, but not a DSD, so that LLVM sees through one that never changes.
        is_var = variable.storage is Storage.GLOBAL and variable.is_global
        linkage = "dso_local" if is_var and not isinstance(type_, types.Opaque) else "internal"
        # Even a const is no `constant`, since programs write to those through DSDs.
        data, has_holes = _initializer(unit, name, value, padding)
        linkage = late_operands.PATCHED if has_holes else linkage
        unit.listing.declare(f"{name} = {linkage} global {data}{section}, align {alignment}")
    return unit.symbols[variable]


def anonymous(unit: Unit, value: Value) -> str:
    """A global that holds a value, and is only read."""
    if (known_by := key(value)) not in unit.symbols:
        unit.symbols[known_by] = name = unit.listing.symbol()
        data, has_holes = _initializer(unit, name, value, 0)
        linkage = late_operands.PATCHED if has_holes else "internal unnamed_addr"
        unit.listing.declare(f"{name} = {linkage} constant {data}, align 4")
    return unit.symbols[known_by]


def is_zero(value: Value) -> bool:
    zeros = 0, Address(None, 0)
    return not has_late(value) and all(each.data in zeros for _, each in _scalars(value, 0))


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


def _initializer(unit: Unit, name: str, value: Value, padding: int) -> tuple[str, bool]:
    """Runs of bytes, with the pointers between them, and whether late numbers have left holes."""
    unit.check_half(value.type)
    image = bytearray(value.type.size + padding)
    pointers, has_holes = {}, False
    for offset, (type_, data, _) in _scalars(value, 0):
        is_pointer = isinstance(type_, types.Pointer)
        if is_pointer and not isinstance(data, Address):
            data = data.as_address()
        if type(number := data.offset if is_pointer else data) is Late:
            late_operands.leave_hole(
                unit.listing, name, offset, types.U32 if is_pointer else type_, number
            )
            data, has_holes = Address(data.variable, 0) if is_pointer else 0, True
        if is_pointer:
            pointers[offset] = f"ptr {pointer(unit, data)}"
        elif data:
            bits = data & (1 << type_.bits) - 1
            image[offset : offset + type_.size] = bits.to_bytes(type_.size, "little")
    parts, start = [], 0
    for offset, text in pointers.items():
        parts += [*_run(image[start:offset]), ("ptr", text)]
        start = offset + 4
    parts += _run(image[start:])
    kinds, texts = (", ".join(each[at] for each in parts) for at in (0, 1))
    return f"<{{{kinds}}}> <{{{texts}}}>", has_holes


def _run(data: bytearray) -> list[tuple[str, str]]:
    type_ = f"[{len(data)} x i8]"
    text = 'c"\\' + data.hex("\\") + '"' if any(data) else "zeroinitializer"
    return [(type_, f"{type_} {text}")] if data else []
