"""The tile's memory-mapped registers, all 16 bits wide, and its fault causes."""

import enum
from collections.abc import Callable
from dataclasses import dataclass

from waferlab.firmware.layout import Layout
from waferlab.firmware.riscv.rv32 import Trap
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import COLOR_BITS, MESSAGE_COLORS
from waferlab.firmware.wse.features import Feature, Needs

TASKS = 31  # IDs 0 to 30 can be activated
NO_TASK = 31
TEARDOWN_TASK = 29  # also runs when a queue has been flushed
CONTROL_TASKS = 64
ROTATIONS = 2
TRANSFORM_MASK_BITS = 6
RANDOM_SEED = 0xDEAD_BEEF


class Fault(enum.IntEnum):
    NONE = 0
    ILLEGAL_INSTRUCTION = Trap.ILLEGAL_INSTRUCTION
    BAD_FETCH = Trap.BAD_FETCH
    BAD_ADDRESS = Trap.BAD_ADDRESS
    MISALIGNED = Trap.MISALIGNED
    BREAKPOINT = Trap.BREAKPOINT
    STACK_OVERFLOW = Trap.STACK_OVERFLOW
    BAD_TASK = 8
    BAD_DESCRIPTOR = 9
    BAD_THREAD = 10
    THREAD_IN_USE = 11
    COLOR_IN_USE = 12
    QUEUE_IN_USE = 13
    WAVELET_LOST = 14
    FIFO_MISS = 15


class Filter(enum.IntEnum):
    """`FILTER_SETTINGS.kind`."""

    OFF = 0
    COUNTER = 1
    SPARSE_COUNTER = 2
    RANGE = 3


class MainPriority(enum.IntEnum):
    """`MAIN_PRIORITY`: where the main thread stands among the microthreads."""

    MEDIUM_LOW = 0
    MEDIUM = 1
    MEDIUM_HIGH = 2
    HIGH = 3


class Event(enum.IntEnum):
    """The counters in `EVENTS`, in their order."""

    AWAKE_CYCLES = 0
    STALLED_CYCLES = 1
    BANK_CONFLICT_CYCLES = 2
    INSTRUCTIONS = 3
    MULTIPLY_ADDS = 4
    SRAM_ACCESSES = 5
    HOPS = 6


class Access(enum.Enum):
    """Who may write a register. The core and the host may read them all."""

    ANYONE = "core, host"
    HOST = "host"
    NOBODY = "-"


@dataclass(frozen=True, eq=False)
class Register:
    """A register, or an array of them. A `volatile` one has a value that depends on timing."""

    name: str
    address: int
    writer: Access
    summary: str
    length: Callable[[Arch], int] = lambda _: 1
    volatile: bool = False

    @property
    def needs(self) -> Needs:
        return _NEEDS.get(self, ())

    def count(self, arch: Arch) -> int:
        """How many a tile has, which may be none."""
        return self.length(arch) if arch.has(*self.needs) else 0

    def at(self, index: int) -> int:
        return self.address + 2 * index


TASK_ENTRY = Layout(bound=1, data=1, word=14)  # `word` is the entry point's address / 4
QUEUE_BINDING = Layout(color=COLOR_BITS, bound=1)
STATUS_FLAGS = Layout(busy=1, running=1, halted=1)
THREAD_CHANNELS = Layout(dest=COLOR_BITS, src0=COLOR_BITS, src1=COLOR_BITS)
# `dest` is the output queue or the FIFO, `src1` the FIFO, and `packed` has a bit for each channel.
THREAD_OPERANDS = Layout(dest=4, dest_is_fifo=1, src1=3, src1_is_fifo=1, packed=3, endless=1)
ROTATION_SETTINGS = Layout(queue=4, on=1)
FILTER_SETTINGS = Layout(
    color=COLOR_BITS, kind=2, count_data=1, count_control=1, only_control=1, reload=1
)

_ANYONE, _HOST, _NOBODY = Access


def _each_thread(name: str, address: int, summary: str) -> Register:
    return Register(name, address, _NOBODY, summary, lambda arch: arch.threads)


def _each_filter(name: str, address: int, summary: str) -> Register:
    return Register(name, address, _ANYONE, summary, lambda arch: arch.filters)


def _on_generation(
    generation: int, name: str, address: int, summary: str, count: Callable[[Arch], int]
) -> Register:
    return Register(
        name,
        address,
        _ANYONE,
        f"{summary} (generation {generation})",
        lambda arch: count(arch) if arch.generation == generation else 0,
    )


def _each_rotation(name: str, address: int, summary: str) -> Register:
    return _on_generation(3, name, address, summary, lambda _: ROTATIONS)


def _queue_status(name: str, address: int, state: str) -> Register:
    summary = f"a bit for each {state} input queue, and then for each output queue"
    return Register(name, address, _NOBODY, summary, lambda _: 2, volatile=True)


TASK = Register("TASK", 0xFC00, _ANYONE, "a task's entry point and kind", lambda _: TASKS)
INPUT_QUEUE = Register(
    "INPUT_QUEUE", 0xFC80, _ANYONE, "an input queue's color", lambda arch: len(arch.input_queues)
)
OUTPUT_QUEUE = Register(
    "OUTPUT_QUEUE", 0xFCA0, _ANYONE, "an output queue's color", lambda arch: len(arch.output_queues)
)
EVENTS = Register(
    "EVENTS", 0xFCC0, _NOBODY, "a 32-bit count of each event", lambda _: 2 * len(Event), True
)
RANDOM = Register("RANDOM", 0xFCE0, _ANYONE, "the random generator's 32-bit state", lambda _: 2)
UNDONE = Register(
    "UNDONE", 0xFCE4, _NOBODY, "the elements that the main thread last left undone", lambda _: 2
)
STOPPED = Register("STOPPED", 0xFCE8, _NOBODY, "1 if it stopped for want of an element")
FLOAT_MODE = Register("FLOAT_MODE", 0xFCEA, _ANYONE, "1 if tensors' 16-bit floats are bf16")
LENGTH_MODE = Register("LENGTH_MODE", 0xFCEC, _ANYONE, "1 if extents of 0 and 32,767 are special")
TRANSFORM_MASK = Register(
    "TRANSFORM_MASK", 0xFCEE, _ANYONE, "six bits to xor into a relayed control wavelet's task"
)
THREADS_BLOCKED = Register("THREADS_BLOCKED", 0xFCF0, _ANYONE, "a bit for each blocked microthread")
MAIN_PRIORITY = Register("MAIN_PRIORITY", 0xFCF2, _ANYONE, "the main thread's rank, 0 to 3")
HIGH_PRIORITY = Register(
    "HIGH_PRIORITY", 0xFCF4, _ANYONE, "a bit for each task that goes first", lambda _: 2
)
QUEUES_EMPTY = _queue_status("QUEUES_EMPTY", 0xFCF8, "empty")
QUEUES_FULL = _queue_status("QUEUES_FULL", 0xFCFC, "full")
CODE_END = Register("CODE_END", 0xFD00, _HOST, "code lies below this address, and is read-only")
STACK_LIMIT = Register("STACK_LIMIT", 0xFD02, _ANYONE, "the lowest legal sp; 0 checks nothing")
LAUNCH = Register("LAUNCH", 0xFD04, _HOST, "writing it launches the function at that address")
STATUS = Register("STATUS", 0xFD06, _NOBODY, "busy, running, halted", volatile=True)
PC = Register("PC", 0xFD08, _NOBODY, "where the running task is", volatile=True)
FAULT_CAUSE = Register("FAULT_CAUSE", 0xFD0A, _NOBODY, "why the PE halted")
FAULT_PC = Register("FAULT_PC", 0xFD0C, _NOBODY, "the instruction at fault")
FAULT_DETAIL = Register("FAULT_DETAIL", 0xFD0E, _NOBODY, "the address, task, thread or color")
PE_X = Register("PE_X", 0xFD10, _NOBODY, "this PE's column")
PE_Y = Register("PE_Y", 0xFD12, _NOBODY, "this PE's row")
THREADS_LIVE = Register("THREADS_LIVE", 0xFD14, _NOBODY, "a bit for each thread under way")
FLUSH = Register("FLUSH", 0xFD16, _ANYONE, "a bit for each output queue to flush; a 1 sets")
FLUSHED = Register("FLUSHED", 0xFD18, _ANYONE, "a bit for each that has been; a 1 clears")
TORN_DOWN = Register(
    "TORN_DOWN", 0xFD1C, _ANYONE, "a bit for each color told to tear down; a 1 clears", lambda _: 2
)
BLOCKED = Register("BLOCKED", 0xFD20, _ANYONE, "a bit for each blocked task", lambda _: 2)
ACTIVATED = Register("ACTIVATED", 0xFD24, _NOBODY, "a bit for each activated task", lambda _: 2)
UNREAD = Register(
    "UNREAD", 0xFD28, _NOBODY, "a bit for each color with unread wavelets", lambda _: 2, True
)
STREAM_OUT = Register(
    "STREAM_OUT", 0xFD2C, _HOST, "a bit for each color that goes to the host", lambda _: 2
)
CYCLE = Register("CYCLE", 0xFD30, _NOBODY, "the 48-bit cycle count", lambda _: 3, True)
HELD = Register(
    "HELD",
    0xFD38,
    _NOBODY,
    "a bit for each color in the router, or queued for it",
    lambda _: 2,
    True,
)
INPUT_FLUSH = Register(
    "INPUT_FLUSH", 0xFD3C, _ANYONE, "a bit for each input queue to flush; a 1 sets"
)
INPUT_FLUSHED = Register(
    "INPUT_FLUSHED", 0xFD3E, _ANYONE, "a bit for each that has been; a 1 clears"
)
THREAD_PC = _each_thread("THREAD_PC", 0xFD40, "the instruction that a thread runs, or last ran")
THREAD_LEFT = _each_thread("THREAD_LEFT", 0xFD60, "the elements that it has left")
THREAD_COLORS = _each_thread("THREAD_COLORS", 0xFD80, "its operands' colors, or 31")
THREAD_LENGTH = _each_thread("THREAD_LENGTH", 0xFC40, "the elements that it began with")
THREAD_QUEUES = _each_thread("THREAD_QUEUES", 0xFC60, "its output queue, FIFOs and packing")
FILTER = _each_filter("FILTER", 0xFDA0, "a filter's color, kind and flags")
FILTER_COUNT = _each_filter("FILTER_COUNT", 0xFDB0, "its count")
FILTER_LIMIT = _each_filter("FILTER_LIMIT", 0xFDC0, "its last count, or a range's lowest index")
FILTER_MAX = _each_filter("FILTER_MAX", 0xFDD0, "the highest count or index that passes")
FILTER_RELOAD = _each_filter("FILTER_RELOAD", 0xFDE0, "a sparse counter's second limit")
ROUTES = Register("ROUTES", 0xFE40, _ANYONE, "a color's route word", lambda arch: arch.colors)
SWITCHES = Register(
    "SWITCHES", 0xFE80, _ANYONE, "a color's switch word", lambda arch: arch.program_colors
)
SWITCH_TX = _on_generation(
    3, "SWITCH_TX", 0xFEC0, "the transmit sets of its positions", lambda arch: arch.program_colors
)
CONTROL_TASK = Register(
    "CONTROL_TASK", 0xFF00, _ANYONE, "a control task's entry point", lambda _: CONTROL_TASKS
)
CONTROL_BASE = _on_generation(
    3,
    "CONTROL_BASE",
    0xFF80,
    "where an input queue's control tasks begin",
    lambda arch: len(arch.input_queues),
)
ROTATION = _each_rotation("ROTATION", 0xFFA0, "the input queue whose tasks rotate")
ROTATION_COUNT = _each_rotation("ROTATION_COUNT", 0xFFA4, "its count of data tasks")
ROTATION_LIMIT = _each_rotation("ROTATION_LIMIT", 0xFFA8, "the count at which control task 0 runs")
MESSAGES = _on_generation(
    3,
    "MESSAGES",
    0xFFAC,
    "1 if colors 14 to 18 carry messages",
    lambda arch: int(arch.program_colors >= MESSAGE_COLORS.stop),
)
INJECT_HIGH = _on_generation(
    2, "INJECT_HIGH", 0xFFB0, "a bit for each color whose ramp outranks its links", lambda _: 2
)
INJECT_LOW = _on_generation(
    2, "INJECT_LOW", 0xFFB4, "a bit for each color whose links outrank its ramp", lambda _: 2
)
TIMESTAMP = Register(
    "TIMESTAMP", 0xFFB8, _ANYONE, "a 48-bit stopwatch; a write clears it", lambda _: 3, True
)
TIMER_CONTROL = Register("TIMER_CONTROL", 0xFFC0, _ANYONE, "the stopwatch runs unless this is 0")

REGISTERS = tuple(value for value in tuple(globals().values()) if isinstance(value, Register))

_OWNERS = {
    Feature.EVENT_COUNTERS: (EVENTS,),
    Feature.RANDOM: (RANDOM,),
    Feature.WAVELET_MODES: (TRANSFORM_MASK,),
    Feature.PRIORITIES: (THREADS_BLOCKED, MAIN_PRIORITY, HIGH_PRIORITY),
    Feature.FLUSHING: (QUEUES_EMPTY, QUEUES_FULL, FLUSH, FLUSHED, INPUT_FLUSH, INPUT_FLUSHED),
    Feature.TEARDOWN: (TORN_DOWN,),
    Feature.FILTERS: (FILTER, FILTER_COUNT, FILTER_LIMIT, FILTER_MAX, FILTER_RELOAD),
    Feature.SWITCHES: (SWITCHES, SWITCH_TX),
    Feature.CONTROL_TASKS: (CONTROL_TASK, CONTROL_BASE, ROTATION, ROTATION_COUNT, ROTATION_LIMIT),
    Feature.MESSAGES: (MESSAGES,),
    Feature.INJECTION: (INJECT_HIGH, INJECT_LOW),
    Feature.STOPWATCH: (TIMESTAMP, TIMER_CONTROL),
}
_NEEDS: dict[Register, Needs] = {
    **{register: (feature,) for feature, owned in _OWNERS.items() for register in owned},
    FLOAT_MODE: (Feature.F16, Feature.BF16),
    # Only a FIFO's miss and the option `step` are told by these.
    **dict.fromkeys((UNDONE, STOPPED), ((Feature.FIFOS, Feature.SAVING),)),
}


def register_map(arch: Arch) -> dict[int, tuple[Register, int]]:
    """Each register address, with its register and its index in the array."""
    return {
        register.at(index): (register, index)
        for register in REGISTERS
        for index in range(register.count(arch))
    }
