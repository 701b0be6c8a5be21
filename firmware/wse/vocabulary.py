"""The symbols and `%functions` that a tile's assembly knows without being told."""

from functools import cache, partial

from waferlab.firmware.errors import InputError
from waferlab.firmware.riscv.expressions import Function
from waferlab.firmware.wse import refusals, settings
from waferlab.firmware.wse.arch import WSE2, Arch
from waferlab.firmware.wse.fabric import (
    COMMAND_SLOTS,
    CONTROL_PAYLOAD,
    MESSAGE_HEADER,
    OPCODE_NEEDS,
    POSITIONS,
    ROUTE,
    SWITCH,
    SWITCH_SETS,
    Direction,
    Opcode,
    Pop,
)
from waferlab.firmware.wse.features import Feature
from waferlab.firmware.wse.instructions import CHANNEL
from waferlab.firmware.wse.registers import (
    FILTER_SETTINGS,
    NO_TASK,
    QUEUE_BINDING,
    REGISTERS,
    ROTATION_SETTINGS,
    ROUTES,
    SWITCHES,
    TASK_ENTRY,
)

FORMATS = {
    "channel": CHANNEL,
    "route": ROUTE,
    "switch": SWITCH,
    "switch_sets": SWITCH_SETS,
    "control": CONTROL_PAYLOAD,
    "filter": FILTER_SETTINGS,
    "task_entry": TASK_ENTRY,
    "queue_binding": QUEUE_BINDING,
    "rotation": ROTATION_SETTINGS,
    "message_header": MESSAGE_HEADER,
}
CONSTANTS = {
    **{direction.name: 1 << direction for direction in Direction},
    **{f"OP_{opcode.name}": opcode.value for opcode in Opcode},
    **{f"POP_{mode.name}": mode.value for mode in Pop},
    **{f"KIND_{name.upper()}": kind.value for name, kind in settings.FILTER_KINDS.items()},
}
_ARGUMENT_BITS = CONTROL_PAYLOAD.offsets["task"]


def symbols(arch: Arch) -> dict[str, int]:
    known = {register.name: register.address for register in REGISTERS} | CONSTANTS
    known |= {f"TILE_HAS_{feature.name}": int(arch.has(feature)) for feature in Feature}
    refused = refused_symbols(arch)
    return {name: each for name, each in known.items() if name not in refused} | {
        "GENERATION": arch.generation
    }


@cache
def refused_symbols(arch: Arch) -> dict[str, str]:
    needs = {register.name: register.needs for register in REGISTERS}
    needs |= {f"OP_{opcode.name}": (feature,) for opcode, feature in OPCODE_NEEDS.items()}
    return {name: why for name, each in needs.items() if (why := arch.refusal(name, *each))}


def _route(arch: Arch, **fields: int) -> int:
    word = ROUTE.pack(**fields)
    refusals.check_registers(arch, {ROUTES.address: word})
    return word


def _control(arch: Arch, argument: int = 0, task: int = NO_TASK, **slots: int) -> int:
    word = CONTROL_PAYLOAD.pack(task=task, **slots)
    for opcode, feature in OPCODE_NEEDS.items():
        if any(slots.get(f"op{slot}") == opcode for slot in range(COMMAND_SLOTS)):
            arch.require(f"the command OP_{opcode.name}", feature)
    if not -(1 << _ARGUMENT_BITS - 1) <= argument < 1 << _ARGUMENT_BITS:
        raise InputError(f"argument must fit in {_ARGUMENT_BITS} bits, but is {argument}")
    if argument and word % (1 << _ARGUMENT_BITS):
        raise InputError("argument takes the bits of hide2 and of slots 3 to 7; give one or other")
    return word | argument % (1 << _ARGUMENT_BITS)


def _switch(**given: int) -> int:
    """A position is given packed, or by its direction. One that is left out is not valid."""
    for number in POSITIONS:
        if f"pos{number}" in given and {f"rx{number}", f"tx{number}"} & given.keys():
            raise InputError(f"give pos{number}, or else rx{number} or tx{number}")
    # The switch word alone holds what generation 2 does.
    fields = SWITCH.unpack(settings.switch_words(WSE2, given)[SWITCHES])._asdict()
    return SWITCH.pack(**{key: given.get(key, value) for key, value in fields.items()})


_SLOTS = [f"{field}{slot}" for slot in range(COMMAND_SLOTS) for field in ("op", "hide")]


def functions(arch: Arch) -> dict[str, Function]:
    return {name: Function(each.pack, tuple(each.fields)) for name, each in FORMATS.items()} | {
        "route": Function(partial(_route, arch), tuple(ROUTE.fields)),
        "control": Function(partial(_control, arch), ("task", *_SLOTS, "argument")),
        "switch": Function(_switch, (*SWITCH.fields, *settings.SWITCH_SIDES)),
    }
