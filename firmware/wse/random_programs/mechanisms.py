"""What a random program can reach, besides instructions and faults."""

from enum import Enum, auto

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import has_messages
from waferlab.firmware.wse.features import Feature
from waferlab.firmware.wse.operations import tensor_operations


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
_M = Mechanism
_NEEDS: dict[Feature, tuple[Mechanism, ...]] = {
    Feature.BF16: (_M.BF16,),
    Feature.LOOPS: (_M.LOOPS,),
    Feature.RINGS: (_M.RING,),
    Feature.SAVING: (_M.SAVE, _M.STEP),
    Feature.INDEXING: (_M.INDEXED,),
    Feature.ZEROING: (_M.ZERO,),
    Feature.WAVELET_MODES: (_M.PACKED, _M.SPARSE, _M.TRANSFORM, _M.TRANSFORM_MASK, _M.DISCARD),
    Feature.FIFOS: (_M.FIFO_WAIT, _M.FIFO_STOP, _M.FIFO_TASKS, _M.FIFO_ON_FABRIC),
    Feature.FILTERS: (_M.COUNTER_FILTER, _M.SPARSE_FILTER, _M.RANGE_FILTER),
    Feature.SWITCHES: (_M.SWITCH, _M.POP, _M.ADVANCE),
    Feature.TEARDOWN: (_M.TEARDOWN,),
    Feature.COLOR_SWAP: (_M.SWAP, _M.RAMP_SWAP, _M.SWAP_INTO_BOTH),
    Feature.INJECTION: (_M.INJECTION,),
    Feature.CONTROL_TASKS: (_M.CONTROL_TASK, _M.CONTROL_BASE, _M.ROTATION),
    Feature.PRIORITIES: (_M.PRIORITY, _M.MAIN_PRIORITY, _M.HIGH_PRIORITY, _M.BLOCKED_THREAD),
    Feature.FLUSHING: (_M.FLUSH, _M.INPUT_FLUSH, _M.QUEUE_STATUS),
    Feature.STOPWATCH: (_M.STOPWATCH,),
}


def can_combine(arch: Arch, size: int | None = None) -> bool:
    """Whether the tile has an operation on two sources, both of that size if one is given."""
    return any(
        each.function.has_src0 and (size is None or each.src0.size == each.src1.size == size)
        for each in tensor_operations(arch)
    )


def mechanisms_of(arch: Arch) -> list[Mechanism]:
    """Those of the tile's generation and features."""
    lacking = {each for feature, owned in _NEEDS.items() if arch.lacks(feature) for each in owned}
    lacking |= set() if arch.cache_bytes else {_M.CACHE}
    lacking |= set() if can_combine(arch) else {_M.TWO_INPUTS, _M.IN_PLACE}
    return [
        each
        for each in Mechanism
        if each not in lacking and _ONLY_ON.get(each, arch.generation) == arch.generation
        if each is not Mechanism.MESSAGE or has_messages(arch)
    ]
