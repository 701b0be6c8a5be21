"""Builtins that reach the tile's registers. Their addresses count halfwords."""

from waferlab.firmware.csl import types
from waferlab.firmware.csl.builtins.queues import note_write
from waferlab.firmware.csl.builtins.registry import RUN, SETUP, Call, builtin
from waferlab.firmware.csl.colors import check_switch
from waferlab.firmware.csl.language import tile
from waferlab.firmware.csl.language.conversions import convert
from waferlab.firmware.csl.language.operators import binary
from waferlab.firmware.csl.needs import require
from waferlab.firmware.csl.source import unsupported
from waferlab.firmware.csl.types import U16
from waferlab.firmware.csl.values import Value, whole
from waferlab.firmware.diagnostics import suggestion
from waferlab.firmware.wse import registers
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import COLOR_BITS
from waferlab.firmware.wse.features import Feature
from waferlab.firmware.wse.instructions import MNEMONIC_NEEDS, extension
from waferlab.firmware.wse.refusals import check_registers
from waferlab.firmware.wse.registers import Access, register_map

_BY_NAME = {each.name: each for each in registers.REGISTERS}
# A comptime block can read the others, which are 0 until it writes them.
_SET_ELSEWHERE = ("TASK", "CONTROL_TASK", "BLOCKED", "RANDOM", "ROUTES", "SWITCH", "FILTER")
# The manual reserves the task table too, but its own examples use the address that ours has.
_RESERVED = {
    **dict.fromkeys(("ROUTES", "SWITCH", "FILTER"), "@set_local_color_config"),
    "INPUT_QUEUE": "@initialize_queue",
}


@builtin("tile_register", 1)
def _tile_register(call: Call) -> Value:
    if (name := call.text(0)) not in _BY_NAME:
        raise call.error(0, f"the tile has no register {name}{suggestion(name, _BY_NAME)}")
    require(call.unit.arch, f"the register {name}", *_BY_NAME[name].needs)
    return whole(_BY_NAME[name].address // 2)


@builtin("tile_instruction", 1, only=RUN)
def _tile_instruction(call: Call) -> None:
    names = [each.mnemonic for each in extension(call.unit.arch) if not each.operands]
    name = call.text(0)
    require(call.unit.arch, name, *MNEMONIC_NEEDS.get(name, ()))
    if name not in names:
        raise call.error(0, f"expected one of {', '.join(names)}")
    call.emit(lambda frame: tile.instruction(frame, name))


@builtin("tile_switch", 1, needs=Feature.SWITCHES)
def _tile_switch(call: Call) -> None:
    """Refuse a color that has no switch, if it or the address of its register is known."""
    if (given := call.value(0, types.COLOR, types.Integer)).known:
        check_switch(call.unit.arch, given.data % (1 << COLOR_BITS))


def _address(call: Call, *, writing: bool) -> Value:
    """In bytes."""
    address = convert(call.frame, call.coerced(0, U16), types.U32)
    if len(call) > (at := 1 + writing):
        ranges = _ranges(call, at)
        if address.known and not any(address.data in each for each in ranges):
            raise call.error(at, f"the address {address.data:#x} is outside what is promised here")
    if address.known:
        _check_register(call, address.data, writing=writing)
    return binary(call.frame, address, "*", whole(2))


def _ranges(call: Call, at: int) -> list[range]:
    """What the program promises that an address lies in."""

    def items(value: Value) -> tuple[Value, ...]:
        is_tuple = type(value.type) is types.Struct and not value.type.names
        return tuple(value.data) if is_tuple else ()

    given, found = call.known(at), []
    for pair in items(given) if any(map(items, items(given))) else [given]:
        ends = [each.data for each in items(pair) if isinstance(each.type, types.Integer)]
        if not len(ends) == len(items(pair)) == 2:
            raise call.error(at, "expected a range of addresses, .{ first, last }, or several")
        if not 0 <= ends[0] <= ends[1] < 1 << U16.bits:
            raise call.error(at, f"no addresses run from {ends[0]:#x} to {ends[1]:#x}")
        found.append(range(ends[0], ends[1] + 1))
    return found


def check_present(arch: Arch, address: int, word: int = 0) -> None:
    """Refuse the byte address of a register that the tile leaves out, or such a field of it."""
    if arch.lacks(*Feature):
        check_registers(arch, {int(address): int(word)})


def _check_register(call: Call, address: int, *, writing: bool) -> None:
    check_present(call.unit.arch, 2 * address)
    known = register_map(call.unit.arch)
    register, _ = known.get(2 * address, (None, 0))
    if not register and address in known:
        raise call.error(0, f"{address:#x} counts bytes; in halfwords it is {address // 2:#x}")
    if not register:
        raise unsupported(f"the register {address:#x}, which the tile does not have")
    if writing and register.writer is not Access.ANYONE:
        raise call.error(0, f"a program may not write {register.name}")
    is_checked = call.frame.comptime and not call.node.name.endswith("_unchecked")
    for prefix, setter in _RESERVED.items():
        if is_checked and register.name.startswith(prefix):
            raise call.error(0, f"{register.name} is the compiler's at comptime; use {setter}")


@builtin("get_config", 1, 2, only=RUN + SETUP)
@builtin("get_config_unchecked", 1, only=RUN + SETUP)
def _get_config(call: Call) -> Value:
    address, written = _address(call, writing=False), call.unit.setup.registers
    if not call.frame.comptime:
        return tile.read_register(call.frame, address)
    register, _ = register_map(call.unit.arch)[address.data]
    unknown = register.writer is not Access.ANYONE or register.name.startswith(_SET_ELSEWHERE)
    if unknown and address.data not in written:
        raise call.error(0, f"{register.name} is not known at comptime")
    return Value(U16, written.get(address.data, 0))


@builtin("set_config", 2, 3, only=RUN + SETUP)
@builtin("set_config_unchecked", 2, only=RUN + SETUP)
def _set_config(call: Call) -> None:
    address, value = _address(call, writing=True), call.coerced(1, U16)
    if address.known and value.known:
        check_present(call.unit.arch, address.data, value.data)
    if call.frame.comptime:
        call.unit.setup.registers[address.data] = value.data
    else:
        note_write(call, address)
        tile.write_register(call.frame, address, value)
