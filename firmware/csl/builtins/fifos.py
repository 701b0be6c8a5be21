"""FIFOs: making them, their lengths, and starting them."""

from waferlab.firmware.csl import types
from waferlab.firmware.csl.builtins.dsds import SIMD_MODES, address_argument
from waferlab.firmware.csl.builtins.dsrs import FILES, dsr_of
from waferlab.firmware.csl.builtins.registry import RUN, SETUP, Call, builtin
from waferlab.firmware.csl.builtins.tasks import task_id
from waferlab.firmware.csl.builtins.threads import priority
from waferlab.firmware.csl.codegen.dsrs import DEST, SRC1, Fifo
from waferlab.firmware.csl.language import places, tile
from waferlab.firmware.csl.language.frame import Frame
from waferlab.firmware.csl.language.tensor_access import narrowed
from waferlab.firmware.csl.settings import Settings
from waferlab.firmware.csl.types import U16
from waferlab.firmware.csl.values import Value, hidden_global, whole
from waferlab.firmware.errors import InputError

_ACTIONS = {"test_or_suspend": "default", "terminate": "stop", "suspend": "wait", "fault": "fault"}
_TASKS = {"activate_push": "on_push", "activate_pop": "on_pop"}
_FIELDS = ("empty_action", "full_action", *_TASKS, "priority", "simd_mode", "dest", "src", "xdsr")


@builtin("allocate_fifo", 1, 2)
def _allocate_fifo(call: Call) -> Value:
    if not (call.frame.comptime and call.frame.declaring):
        raise InputError("a FIFO must be made where a global const is declared")
    buffer = address_argument(call, 0)
    array = buffer.type.target
    if not (isinstance(array, types.Array) and array.element.size in (2, 4)):
        raise call.error(0, "a FIFO needs an array of 16-bit or 32-bit numbers")
    config = Settings(call.optional(1), "a FIFO's configuration", *_FIELDS)
    config.choice("simd_mode", *SIMD_MODES)  # it only sets a speed
    mode: dict[str, str | Value] = {
        event: _ACTIONS[config.choice(f"{event}_action", *_ACTIONS) or "test_or_suspend"]
        for event in ("empty", "full")
    }
    mode |= {ours: config.required(name) for name, ours in _TASKS.items() if name in config}
    lengths = {file: hidden_global(U16) for file in (DEST, SRC1)}
    fifo = Fifo(buffer, array.size or 0, mode, priority(config), lengths, call.node.span)
    for name, file in (("dest", DEST), ("src", SRC1)):
        if dsr := config.get(name):
            if FILES.get(dsr.type) != file:
                raise InputError(f"a FIFO's .{name} cannot be a {dsr.type}")
            call.unit.registers.fifo_in[dsr_of(dsr)] = fifo
    return Value(types.FIFO, fifo)


def length_of(fifo: Fifo, file: int) -> places.Place:
    return places.place_of_variable(fifo.lengths[file])


@builtin("set_fifo_read_length set_fifo_write_length", 2, only=RUN + SETUP)
def _set_length(call: Call) -> None:
    place = length_of(call.data(0, types.FIFO), SRC1 if "read" in call.node.name else DEST)
    length = narrowed(call.frame, call.value(1), U16)
    call.emit(lambda frame: places.store(frame, place, length))


def start_fifo(frame: Frame, fifo: Fifo, number: int) -> None:
    mode = ", ".join(
        f"{name}={each if isinstance(each, str) else task_id(frame.unit, each, local=True).data}"
        for name, each in fifo.mode.items()
    )
    lines = [f"fifo.init fifo{number}, a0, a1", f"fifo.mode fifo{number}, {mode}"]
    tile.instruction(frame, lambda: lines, fifo.buffer, whole(fifo.size))
