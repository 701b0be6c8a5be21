"""What a random program can reach, besides instructions and faults."""

from enum import Enum, auto

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import has_messages


class Mechanism(Enum):
    EMPTY_OPERATION = auto()
    EXTENT_PASSED_OVER = auto()
    ENDLESS = auto()
    STRIDE_0 = auto()
    NEGATIVE_STRIDE = auto()
    LOOPS = auto()
    RING = auto()
    SAVE = auto()
    STEP = auto()
    INDEXED = auto()
    OVERLAP = auto()
    IN_PLACE = auto()
    CACHE = auto()
    END_OF_MEMORY = auto()
    BF16 = auto()
    PACKED = auto()
    SPARSE = auto()
    TRANSFORM = auto()
    TRANSFORM_MASK = auto()
    DISCARD = auto()
    ZERO = auto()
    ADVANCE = auto()
    BOUND_COLOR = auto()
    MICROTHREAD = auto()
    CONCURRENT_THREADS = auto()
    PRIORITY = auto()
    MAIN_PRIORITY = auto()
    BLOCKED_THREAD = auto()
    SETTINGS_IN_DSR = auto()
    ON_CONTROL_TERMINATE = auto()
    ON_CONTROL_ACTIVATE = auto()
    ON_CONTROL_UNBLOCK = auto()
    KEEP_CONTROL = auto()
    FIFO_WAIT = auto()
    FIFO_STOP = auto()
    FIFO_TASKS = auto()
    FIFO_ON_FABRIC = auto()
    RELAY = auto()
    TWO_INPUTS = auto()
    DATA_TASK = auto()
    CONTROL_TASK = auto()
    CONTROL_BASE = auto()
    ROTATION = auto()
    HIGH_PRIORITY = auto()
    SLOW_RECEIVER = auto()
    REBINDING = auto()
    FLUSH = auto()
    INPUT_FLUSH = auto()
    QUEUE_STATUS = auto()
    MULTI_HOP = auto()
    MULTICAST = auto()
    MERGE = auto()
    INJECTION = auto()
    MESSAGE = auto()
    SWAP = auto()
    RAMP_SWAP = auto()
    SWAP_INTO_BOTH = auto()
    SWITCH = auto()
    POP = auto()
    HIDE = auto()
    TEARDOWN = auto()
    ROUTE_PAUSE = auto()
    COUNTER_FILTER = auto()
    SPARSE_FILTER = auto()
    RANGE_FILTER = auto()
    STREAM_IN = auto()
    EDGE_IN = auto()
    STREAM_OUT = auto()
    IGNORED_EDGE = auto()
    REGISTER_READ = auto()
    REGISTER_WRITE = auto()
    STOPWATCH = auto()


_ONLY_ON = {
    **dict.fromkeys((Mechanism.TWO_INPUTS, Mechanism.MERGE, Mechanism.INJECTION), 2),
    **dict.fromkeys((Mechanism.CONTROL_BASE, Mechanism.ROTATION), 3),
}


def mechanisms_of(arch: Arch) -> list[Mechanism]:
    """Those of the tile's generation."""
    return [
        each
        for each in Mechanism
        if _ONLY_ON.get(each, arch.generation) == arch.generation
        if each is not Mechanism.MESSAGE or has_messages(arch)
    ]
