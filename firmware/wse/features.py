"""What a tile may leave out. docs/reference/presets.md says what goes with each feature."""

import enum


class Feature(enum.Enum):
    """Each is the preset's key of the same name, in lower case. Its value is for messages."""

    F32 = "f32 arithmetic"
    F16 = "f16 arithmetic"
    BF16 = "bf16 arithmetic"
    SCALAR_FPU = "a scalar FPU"
    MULTIPLY = "a scalar multiplier"
    DIVIDE = "a scalar divider"
    INTEGER_OPS = "integer tensor operations"
    BIT_OPS = "tensor shifts and bit counts"
    CONVERSIONS = "tensor conversions"
    CURVES = "exp2, log2 and the reciprocals"
    LOOPS = "descriptors of several dimensions"
    RINGS = "circular descriptors"
    SAVING = "descriptors that are saved"
    INDEXING = "indexed descriptors"
    ZEROING = "the zeroing of sources"
    WAVELET_MODES = "packed, sparse and transformed wavelets"
    FIFOS = "FIFOs"
    FILTERS = "filters"
    SWITCHES = "switches"
    TEARDOWN = "teardown"
    COLOR_SWAP = "color swaps"
    INJECTION = "injection"
    MESSAGES = "messages"
    CONTROL_TASKS = "control tasks"
    PRIORITIES = "priorities and blocked microthreads"
    FLUSHING = "the flushing and status of queues"
    RANDOM = "a random generator"
    EVENT_COUNTERS = "event counters"
    STOPWATCH = "a stopwatch"

    @property
    def key(self) -> str:
        return self.name.lower()

    @property
    def is_counted(self) -> bool:
        """Whether the key says how many there are, and not just whether."""
        return self in (Feature.FIFOS, Feature.FILTERS)

    @property
    def setting(self) -> str:
        """The line of a preset file that adds it."""
        return f"{self.key} = {1 if self.is_counted else 'true'}"


Need = Feature | tuple[Feature, ...]  # of a tuple, any one will do
Needs = tuple[Need, ...]

HALVES = (Feature.F16, Feature.BF16)
SWITCHED = tuple(each for each in Feature if not each.is_counted)
