"""Loading a DSD into a DSR, whether the program's or the compiler's own."""

from collections.abc import Callable, Collection, Iterable

from waferlab.firmware.csl import types
from waferlab.firmware.csl.builtins import threads
from waferlab.firmware.csl.builtins.dsds import address_argument
from waferlab.firmware.csl.builtins.operands import seen
from waferlab.firmware.csl.builtins.queues import needs_color
from waferlab.firmware.csl.builtins.registry import RUN, SETUP, Call, builtin
from waferlab.firmware.csl.codegen.dsrs import DEST, FILES, OPTIONS, Dsr, dsr_of
from waferlab.firmware.csl.language import places, tile
from waferlab.firmware.csl.language.conversions import convert
from waferlab.firmware.csl.language.flow import when
from waferlab.firmware.csl.language.frame import Frame, Unit
from waferlab.firmware.csl.language.operators import binary
from waferlab.firmware.csl.language.tile import Choice
from waferlab.firmware.csl.needs import require
from waferlab.firmware.csl.outlines import Outline, outline
from waferlab.firmware.csl.settings import Settings
from waferlab.firmware.csl.types import CIRCBUF, FABIN, FABOUT, MEM1D, MEM4D, U16, U32
from waferlab.firmware.csl.values import Value, fields_of, whole
from waferlab.firmware.errors import InputError
from waferlab.firmware.wse.fabric import COLOR_BITS, NO_COLOR
from waferlab.firmware.wse.features import Feature
from waferlab.firmware.wse.instructions import LOOPS, Wavelets, Zero
from waferlab.firmware.wse.registers import INPUT_QUEUE, QUEUE_BINDING

_PLAIN = (types.DSR_DEST, types.DSR_SRC0, types.DSR_SRC1)
_IDS = 48  # in each file. Only those that a program uses take a register

Registers = Callable[[], Iterable[str]]  # asked once the whole program has been seen


def _identifier(call: Call, at: int, type_: types.Type) -> Value:
    if not 0 <= (number := call.number(at)) < _IDS:
        raise call.error(at, f"an ID must be 0 to {_IDS - 1}, not {number}")
    return Value(type_, number)


@builtin("get_dsr", 2)
def _get_dsr(call: Call) -> Value:
    if (type_ := call.type(0)) not in FILES:
        raise call.error(0, f"expected a DSR type, such as dsr_src0, not {type_}")
    if (other := call.known(1)).type not in FILES:
        return _identifier(call, 1, type_)
    if FILES[other.type] != FILES[type_]:
        raise call.error(1, f"a {other.type} cannot become a {type_}")
    return other._replace(type=type_)


@builtin("get_xdsr get_sr", 1)
def _get_extension(call: Call) -> Value:
    """Every DSR of the tile has room for loops or a ring, so these take nothing."""
    return _identifier(
        call, 0, types.XDSR if call.node.name == "get_xdsr" else types.STRIDE_REGISTER
    )


def set_field(frame: Frame, registers: Registers, name: str, *operands: Value) -> None:
    inputs = "".join(f", a{at}" for at in range(len(operands)))

    def template() -> list[str]:
        return [f"dsr.{name} {each}{inputs}" for each in registers()]

    tile.instruction(frame, template, *operands, touches_memory=False)


def load(
    frame: Frame, dsd: Value, registers: Registers, sizes: Collection[int], **flags: bool
) -> None:
    """`sizes` will hold those of the elements that it is used for. `flags` are further options."""
    fields = fields_of(dsd)
    if dsd.type in (FABIN, FABOUT):
        set_field(
            frame,
            registers,
            "in" if dsd.type is FABIN else "out",
            fields["channel"],
            fields["extent"],
        )
    else:
        _load_memory(frame, fields, registers)
    if dsd.type is FABIN and frame.unit.arch.generation == 3:
        binds = binary(frame, fields["options"], "&", whole(OPTIONS.pack(binds=1)))
        when(
            frame, convert(frame, binds, types.BOOL), lambda: _bind_queue(frame, fields["channel"])
        )

    def template(chosen: dict[str, int]) -> list[str]:
        operands = _option_operands(chosen["options"], sizes, flags)
        return [f"dsr.options {each}, {operands}" for each in registers() if operands]

    if fields["options"] != Value(U16, 0) or any(flags.values()):
        words = frame.unit.registers.options[dsd.type]
        tile.with_immediates(
            frame, {"options": Choice(fields["options"], lambda: words, False)}, template
        )


def _load_memory(frame: Frame, fields: dict[str, Value], registers: Registers) -> None:
    def unless_default(name: str, default: int, *operands: Value) -> None:
        """A test at run time would cost more than the instruction, so only LLVM makes it."""
        needed = binary(frame, operands[0], "!=", whole(default))
        if not needed.known:
            settled = frame.code.intrinsic("i1", "is.constant.i1", f"i1 {needed.data}")
            needed = needed._replace(
                data=frame.code.value(f"select i1 {settled}, i1 {needed.data}, i1 1")
            )
        when(frame, needed, lambda: set_field(frame, registers, name, *operands))

    set_field(frame, registers, "mem", fields["base"], fields["extent"])
    unless_default("stride", 1, fields["stride"])
    if "end" in fields:
        set_field(frame, registers, "ring", fields["base"], fields["end"])
    # On a tile with no loops, @get_dsd makes only the DSDs in which they would change nothing.
    for loop in LOOPS if "count1" in fields and frame.unit.arch.loops else ():
        unless_default(f"loop{loop}", 0, fields[f"count{loop}"], fields[f"step{loop}"])


def _bind_queue(frame: Frame, channel: Value) -> None:
    queue, color = (
        binary(frame, channel, ">>", whole(COLOR_BITS)),
        binary(frame, channel, "&", whole(NO_COLOR)),
    )
    address = binary(frame, binary(frame, queue, "*", whole(2)), "+", whole(INPUT_QUEUE.address))
    tile.write_register(
        frame, address, binary(frame, color, "|", whole(QUEUE_BINDING.pack(bound=1)))
    )


def _option_operands(word: int, sizes: Collection[int], flags: dict[str, bool]) -> str:
    options = OPTIONS.unpack(word)
    wavelets = Wavelets(options.wavelets)
    if wavelets is Wavelets.PACKED and 4 in sizes:  # a wavelet is already full
        if 2 in sizes:
            raise InputError("a DSR with a .simd_mode must be used for elements of just one size")
        wavelets = Wavelets.PLAIN
    flags = flags | {name: getattr(options, name) for name in ("indexed", "control", "advance")}
    named = {"wavelets": wavelets, "zero": Zero(options.zero)}
    return ", ".join(
        [f"{name}=1" for name, flag in flags.items() if flag]
        + [f"{name}={each.name.lower()}" for name, each in named.items() if each]
    )


def dsd_priority(frame: Frame, dsd: Value) -> Choice:
    words = frame.unit.registers.options[dsd.type]
    shift = whole(OPTIONS.pack(priority=1).bit_length() - 1)
    value = binary(frame, fields_of(dsd)["options"], ">>", shift)
    return Choice(value, lambda: [OPTIONS.unpack(each).priority for each in words], checked=False)


def _registers(unit: Unit, dsr: Dsr) -> Registers:
    return unit.registers.uses[dsr].registers.values


def _check_load(call: Call, dsr: Dsr, dsd: Value, config: Settings) -> None:
    on_fabric = dsd.type in (FABIN, FABOUT)
    if config.flag("async") and not on_fabric:
        raise InputError(f"only a fabric DSD can be loaded with .async, not a {dsd.type}")
    if config.flag("save_address") and on_fabric:
        raise InputError(f"only a DSD in memory can be loaded with .save_address, not a {dsd.type}")
    threads.check_settings(call, config)
    if dsd.type is FABIN and call.unit.arch.generation == 2:
        channel = fields_of(dsd)["channel"]
        if channel.known and channel.data & NO_COLOR != NO_COLOR:  # or else it has been checked
            needs_color(call, Value(types.INPUT_QUEUE, channel.data >> COLOR_BITS))

    def check_free() -> None:
        if fifo := call.unit.registers.fifo_in.get(dsr):
            raise InputError(f"{dsr} belongs to the FIFO at {fifo.span}")

    call.unit.unfinished.append((call.node.span, check_free))


def _load_to(call: Call, at: int, dsd: Value) -> None:
    dsr = dsr_of(call.known(0, *_PLAIN))
    config = Settings(
        call.optional(at + 1),
        "a DSR's configuration",
        *threads.FIELDS,
        "save_address",
        "single_step",
    )
    flags = {"save": config.flag("save_address"), "step": config.flag("single_step")}
    for name in filter(config.flag, ("save_address", "single_step")):
        require(call.unit.arch, f".{name}", Feature.SAVING)
    if dsd.type is (FABIN if dsr.file == DEST else FABOUT):
        raise call.error(at, f"a {dsd.type} cannot be loaded to {dsr}")
    _check_load(call, dsr, dsd, config)
    use, registers = call.unit.registers.uses[dsr], _registers(call.unit, dsr)
    use.outlines.append(seen(call, at, dsd)())
    use.steps.add(flags["step"])

    def template(chosen: dict[str, int]) -> list[str]:
        return [
            line for each in registers() for line in (threads.spelled(chosen), f"dsr.async {each}")
        ]

    def check_copies() -> None:
        if len(use.registers) > 1:
            raise InputError(f"{dsr} changes as it is used, so it must keep to one operand's place")

    def emit(frame: Frame) -> None:
        load(frame, dsd, registers, use.element_sizes, **flags)
        extent = convert(frame, fields_of(dsd)["extent"], U32)
        places.store(frame, places.place_of_variable(use.extent), extent)
        number = 0
        if (choices := threads.thread_settings(frame, config)) is not None:
            if dsd.type in (FABIN, FABOUT) and (level := dsd_priority(frame, dsd)).value.data:
                choices.setdefault("priority", level)
            tile.with_immediates(frame, choices, template)
            use.possible_settings.add(number := frame.unit.registers.settings_number(choices))
        places.store(frame, places.place_of_variable(use.settings), Value(U16, number))

    if any(flags.values()):
        call.unit.unfinished.append((call.node.span, check_copies))
    call.emit(emit)


@builtin("load_to_dsr", 2, 3, only=RUN + SETUP)
def _load_to_dsr(call: Call) -> None:
    _load_to(call, 1, call.value(1, MEM1D, MEM4D, FABIN, FABOUT))


@builtin("load_to_dsr_xdsr", 3, 4, only=RUN + SETUP, needs=Feature.RINGS)
def _load_circular(call: Call) -> None:
    call.known(1, types.XDSR)
    _load_to(call, 2, call.value(2, CIRCBUF))


def _stride_registers(dsd: Value) -> int:
    """A wafer needs one for each outer loop, but for the first if the elements are adjacent."""
    found = outline(dsd)
    if not dsd.known or found.loops is None:
        return len(LOOPS)
    return max(0, len(found.loops) - (found.stride == 1))


@builtin("load_to_dsr_xdsr_sr", 4, 5, only=RUN + SETUP)
def _load_loops(call: Call) -> None:
    call.known(1, types.XDSR)
    given, dsd = call.known(2, types.Struct, wanted="a tuple").type.types, call.value(3, MEM4D)
    if set(given) - {types.STRIDE_REGISTER}:
        raise call.error(2, "expected a tuple of stride registers")
    if len(given) != (needed := _stride_registers(dsd)):
        which = "this DSD" if dsd.known else "a DSD that is not known at comptime"
        raise call.error(2, f"{which} needs {needed} of the stride registers, not {len(given)}")
    _load_to(call, 3, dsd)


@builtin("set_dsr_base_addr", 2, only=RUN + SETUP)
def _set_dsr_base(call: Call) -> None:
    dsr, base = dsr_of(call.known(0, *_PLAIN)), address_argument(call, 1)
    call.unit.registers.uses[dsr].outlines.append(Outline())
    call.unit.registers.reworks_dsds = True
    call.emit(lambda frame: set_field(frame, _registers(call.unit, dsr), "base", base))
