"""The functions that the hardware starts: tasks, launches and `_start`."""

from collections.abc import Callable

from waferlab.firmware.csl import types
from waferlab.firmware.csl.builtins.fifos import start_fifo
from waferlab.firmware.csl.language import calls, places, tile
from waferlab.firmware.csl.language.conversions import bits_of, convert
from waferlab.firmware.csl.language.flow import exits_to, when
from waferlab.firmware.csl.language.frame import Frame, Module, Phase, Target, Unit
from waferlab.firmware.csl.language.operators import binary
from waferlab.firmware.csl.pe_setup import Binding
from waferlab.firmware.csl.source import Span, located
from waferlab.firmware.csl.values import NOTHING, Value, Variable, whole
from waferlab.firmware.errors import InputError
from waferlab.firmware.wse.registers import FLUSHED, INPUT_FLUSHED, TORN_DOWN, Register

_PAYLOAD = Value(types.U32, "%payload", False)


def entry(unit: Unit, root: Module, span: Span, body: Callable[[Frame], object]) -> str:
    """The symbol of a function that does `body` and ends the task."""
    symbol = unit.listing.symbol(entry=True)
    unit.listing.kept[symbol] = None
    code = unit.listing.function(f"internal void {symbol}(i32 %payload)", span, "noreturn")
    frame = Frame(unit, root, code, Phase.RUN)

    def whole_task() -> Value:
        body(frame)
        # A loop, since LLVM inlines nothing that leads to `unreachable`.
        end = code.enter(code.new_block())
        code.tile("task.end")
        code.jump(end)
        return NOTHING

    unit.steps = 0
    try:
        exits_to(frame, Target("end"), whole_task)
    except InputError as error:
        raise located(error, code.span, root.imports) from None
    return symbol


def run_task(binding: Binding, frame: Frame) -> None:
    """Its parameters take the payload's bits, lowest first."""
    arguments, offset = [], 0
    for type_ in binding.function.type.parameters:
        arguments.append(bits_of(frame, _PAYLOAD, offset, type_))
        offset += type_.bits
    calls.call(frame, binding.function, arguments, binding.span, "bound at")


def run_launch(function: Value, words: Variable, span: Span, frame: Frame) -> None:
    arguments = []
    for at, type_ in enumerate(function.type.parameters):
        word = places.load(frame, places.part(frame, places.place_of_variable(words), at))
        arguments.append(bits_of(frame, word, 0, type_))
    calls.call(frame, function, arguments, span, "exported at")


def run_handlers(frame: Frame) -> None:
    """The teardown task: a handler for each color that is torn down, and each queue flushed."""

    def check(register: Register, number: int, binding: Binding, *, clear: bool) -> None:
        address, bit = whole(register.at(number // 16)), Value(types.U16, 1 << number % 16)

        def handle() -> None:
            if clear:
                tile.write_register(frame, address, bit)  # first, as the handler may cause another
            calls.call(frame, binding.function, [], binding.span, "bound at")

        is_set = binary(frame, tile.read_register(frame, address), "&", bit)
        when(frame, convert(frame, is_set, types.BOOL), handle)

    for color, binding in frame.unit.setup.teardown_handlers.items():
        check(TORN_DOWN, color, binding, clear=True)
    for queue, binding in frame.unit.setup.flush_handlers.items():
        register = INPUT_FLUSHED if queue.type is types.INPUT_QUEUE else FLUSHED
        check(register, queue.data, binding, clear=False)  # `queue_flush.exit` does that


def run_start(frame: Frame) -> None:
    for fifo, number in frame.unit.registers.fifos.items():
        frame.code.at(fifo.span)
        start_fifo(frame, fifo, number)
    for span, action in frame.unit.setup.startup:
        frame.code.at(span)
        action(frame)
    frame.code.tile("host.done")
