"""Builtins that reach the tile's registers. Their addresses count halfwords."""

from waferlab.firmware.csl import types
from waferlab.firmware.csl.builtins.queues import note_write
from waferlab.firmware.csl.builtins.registry import RUN, SETUP, Call, builtin
from waferlab.firmware.csl.language import tile
from waferlab.firmware.csl.language.conversions import convert
from waferlab.firmware.csl.language.operators import binary
from waferlab.firmware.csl.source import unsupported
from waferlab.firmware.csl.types import U16
from waferlab.firmware.csl.values import Value, whole
from waferlab.firmware.riscv.diagnostics import suggestion
from waferlab.firmware.wse import registers
from waferlab.firmware.wse.instructions import extension
from waferlab.firmware.wse.registers import Access, register_map

_BY_NAME = {each.name: each for each in registers.REGISTERS}
# A comptime block can read the others, which are 0 until it writes them.
_SET_ELSEWHERE = ("TASK", "CONTROL_TASK", "BLOCKED", "RANDOM", "ROUTES", "SWITCH", "FILTER")


@builtin("tile_register", 1)
def _tile_register(call: Call) -> Value:
    if (name := call.text(0)) not in _BY_NAME:
        raise call.error(0, f"the tile has no register {name}{suggestion(name, _BY_NAME)}")
    return whole(_BY_NAME[name].address // 2)


@builtin("tile_instruction", 1, only=RUN)
def _tile_instruction(call: Call) -> None:
    names = [each.mnemonic for each in extension(call.unit.arch) if not each.operands]
    if (name := call.text(0)) not in names:
        raise call.error(0, f"expected one of {', '.join(names)}")
    call.emit(lambda frame: tile.instruction(frame, name))


def _address(call: Call, *, writing: bool) -> Value:
    """In bytes."""
    address = convert(call.frame, call.coerced(0, U16), types.U32)
    if address.known:
        register, _ = register_map(call.unit.arch).get(2 * address.data, (None, 0))
        if not register:
            raise unsupported(f"the register {address.data:#x}, which the tile does not have")
        if writing and register.writer is not Access.ANYONE:
            raise call.error(0, f"a program may not write {register.name}")
    return binary(call.frame, address, "*", whole(2))


@builtin("get_config get_config_unchecked", 1, 2, only=RUN + SETUP)
def _get_config(call: Call) -> Value:
    address, written = _address(call, writing=False), call.unit.setup.registers
    if not call.frame.comptime:
        return tile.read_register(call.frame, address)
    register, _ = register_map(call.unit.arch)[address.data]
    unknown = register.writer is not Access.ANYONE or register.name.startswith(_SET_ELSEWHERE)
    if unknown and address.data not in written:
        raise call.error(0, f"{register.name} is not known at comptime")
    return Value(U16, written.get(address.data, 0))


@builtin("set_config set_config_unchecked", 2, 3, only=RUN + SETUP)
def _set_config(call: Call) -> None:
    address, value = _address(call, writing=True), call.coerced(1, U16)
    if call.frame.comptime:
        call.unit.setup.registers[address.data] = value.data
    else:
        note_write(call, address)
        tile.write_register(call.frame, address, value)
