"""FIFOs: making them, their lengths, and starting them."""

from waferlab.firmware.csl import types
from waferlab.firmware.csl.builtins.dsds import address_argument, field, simd_mode
from waferlab.firmware.csl.builtins.queues import priority
from waferlab.firmware.csl.builtins.registry import RUN, SETUP, Call, builtin
from waferlab.firmware.csl.builtins.rules import fields_of_generation, require_generation
from waferlab.firmware.csl.builtins.tasks import check_bound, task_id
from waferlab.firmware.csl.codegen.dsrs import DEST, SRC1, Fifo, dsr_of
from waferlab.firmware.csl.language import places, tile
from waferlab.firmware.csl.language.frame import Frame
from waferlab.firmware.csl.settings import Settings
from waferlab.firmware.csl.types import U16
from waferlab.firmware.csl.values import Value, hidden_global, whole
from waferlab.firmware.errors import InputError
from waferlab.firmware.wse.features import Feature

_ACTIONS = {"test_or_suspend": "default", "terminate": "stop", "suspend": "wait", "fault": "fault"}
_TASKS = {"activate_push": "on_push", "activate_pop": "on_pop"}
_REGISTERS = {"dest": types.DSR_DEST, "src": types.DSR_SRC1, "xdsr": types.XDSR}
_FIELDS = ("empty_action", "full_action", *_TASKS, "priority", "simd_mode", *_REGISTERS)


def _buffer(call: Call) -> Value:
    buffer = address_argument(call, 0)
    array = buffer.type.target
    element = array.element if isinstance(array, types.Array) and array.count else None
    if not (isinstance(element, types.Integer | types.Float) and element.bits in (16, 32)):
        raise call.error(0, "a FIFO needs an array of 16-bit or 32-bit numbers")
    if buffer.type.const:
        raise call.error(0, "a FIFO's array must be a var, not a const")
    return buffer


def _mode(call: Call, config: Settings) -> dict[str, str | Value]:
    mode: dict[str, str | Value] = {}
    for event in ("empty", "full"):
        action = config.choice(f"{event}_action", *_ACTIONS) or "test_or_suspend"
        if action in ("suspend", "fault"):
            require_generation(call.frame, 3, f"the action .{action}")
        mode[event] = _ACTIONS[action]
    for name, ours in _TASKS.items():
        if task := config.get(name):
            check_bound(call, task, "activate")
            mode[ours] = task
    return mode


def _take_dsrs(call: Call, config: Settings, fifo: Fifo) -> None:
    if not config.fields.keys() & _REGISTERS:
        return
    if not config.fields.keys() >= _REGISTERS.keys():
        raise InputError("a FIFO takes .dest, .src and .xdsr together, or none of them")
    dest, source, extension = (config.known(*each) for each in _REGISTERS.items())
    if dest.data != source.data:
        raise InputError(
            f"a FIFO's .dest and .src need the same ID, not {dest.data} and {source.data}"
        )
    registers = call.unit.registers
    for dsr in map(dsr_of, (dest, source)):
        if (other := registers.fifo_in.setdefault(dsr, fifo)) is not fifo:
            raise InputError(f"{dsr} belongs to the FIFO at {other.span}")
    if (other := registers.fifo_with.setdefault(extension.data, fifo)) is not fifo:
        raise InputError(f"xdsr {extension.data} belongs to the FIFO at {other.span}")


@builtin("allocate_fifo", 1, 2, needs=Feature.FIFOS)
def _allocate_fifo(call: Call) -> Value:
    frame = call.frame
    if not (frame.comptime and frame.declaring):
        raise InputError("a FIFO must be made where a global const is declared")
    buffer, config = _buffer(call), Settings(call.optional(1), "a FIFO's configuration", *_FIELDS)
    fields_of_generation(frame, 3, config, "full_action", "priority")
    fields_of_generation(frame, 2, config, "simd_mode")
    simd_mode(frame, config)  # it only sets a speed
    lengths = {file: hidden_global(U16) for file in (DEST, SRC1)}
    size = buffer.type.target.size
    level = priority(call.unit.arch, config)
    fifo = Fifo(buffer, size, _mode(call, config), level, lengths, call.node.span)
    _take_dsrs(call, config, fifo)
    return Value(types.FIFO, fifo)


def length_of(fifo: Fifo, file: int) -> places.Place:
    return places.place_of_variable(fifo.lengths[file])


@builtin("set_fifo_read_length set_fifo_write_length", 2, only=RUN + SETUP)
def _set_length(call: Call) -> None:
    place = length_of(call.data(0, types.FIFO), SRC1 if "read" in call.node.name else DEST)
    length = field(call, call.value(1), U16, "a FIFO's length")
    call.emit(lambda frame: places.store(frame, place, length))


def start_fifo(frame: Frame, fifo: Fifo, number: int) -> None:
    mode = ", ".join(
        f"{name}={each if isinstance(each, str) else task_id(frame.unit, each, local=True).data}"
        for name, each in fifo.mode.items()
    )
    lines = [f"fifo.init fifo{number}, a0, a1", f"fifo.mode fifo{number}, {mode}"]
    tile.instruction(frame, lambda: lines, fifo.buffer, whole(fifo.size))
