"""Setting up queues, and flushing them."""

from waferlab.firmware.csl import types
from waferlab.firmware.csl.builtins.handles import NO_COLOR
from waferlab.firmware.csl.builtins.registry import RUN, SETUP, Call, builtin
from waferlab.firmware.csl.builtins.tasks import flushable_queue
from waferlab.firmware.csl.builtins.threads import priority
from waferlab.firmware.csl.colors import program_color
from waferlab.firmware.csl.language import tile
from waferlab.firmware.csl.language.operators import binary
from waferlab.firmware.csl.settings import Settings
from waferlab.firmware.csl.source import unsupported
from waferlab.firmware.csl.types import U16
from waferlab.firmware.csl.values import Value, whole
from waferlab.firmware.errors import InputError
from waferlab.firmware.wse import registers

_QUEUE_FIELDS = ("color", "priority", "ctrl_table_id", "dense_mode")


@builtin("initialize_queue", 1, 2, only=SETUP)
def _initialize_queue(call: Call) -> None:
    queue, setup = call.known(0, types.INPUT_QUEUE, types.OUTPUT_QUEUE), call.unit.setup
    config = Settings(call.optional(1), "a queue's configuration", *_QUEUE_FIELDS)
    is_input = queue.type is types.INPUT_QUEUE
    if config.number("ctrl_table_id"):
        raise unsupported("a control task table for each queue")
    if config.flag("dense_mode"):
        raise unsupported("a queue's dense mode")
    if is_input and (chosen := priority(config)):
        setup.queue_priorities[queue.data] = chosen
    if "color" not in config or (color := config.known("color", types.COLOR).data) == NO_COLOR:
        return
    address = (registers.INPUT_QUEUE if is_input else registers.OUTPUT_QUEUE).at(queue.data)
    word = registers.QUEUE_BINDING.pack(color=program_color(call.unit.arch, color), bound=1)
    if (first := setup.registers.setdefault(address, word)) != word:
        other = registers.QUEUE_BINDING.unpack(first).color
        raise InputError(f"{queue.type} {queue.data} is already initialized, with color {other}")


@builtin("queue_flush", 1, only=RUN)
def _queue_flush(call: Call) -> None:
    bit = binary(call.frame, Value(U16, 1), "<<", flushable_queue(call, 0)._replace(type=U16))
    tile.write_register(call.frame, whole(registers.FLUSH.address), bit)


def note_write(call: Call, address: Value) -> None:
    """A register is written at run time, which may give a queue another color."""
    arch, bindings = call.unit.arch, (registers.INPUT_QUEUE, registers.OUTPUT_QUEUE)
    ranges = (range(each.address, each.at(each.count(arch))) for each in bindings)
    if not address.known or any(address.data in each for each in ranges):
        call.unit.setup.rebinds_queues = True
