"""The parameters of a tile. The RTL, the model and the assembler all read them from here."""

from dataclasses import dataclass, replace

from waferlab.firmware.errors import InputError
from waferlab.firmware.presets import FLAG, NAME, Preset, Rule, one_of, span
from waferlab.firmware.wse.features import SWITCHED, Feature, Need

CACHE_BASE = 0xF000
MAX_SRAM_BYTES = CACHE_BASE  # the cache and the registers lie above, and every address fits 16 bits
HOST_COLORS = 3


def _list_of(text: str, lengths: range) -> Rule:
    def holds(values: tuple[int, ...]) -> bool:
        return len(values) in lengths and all(1 <= value <= 16 for value in values)

    return Rule(tuple, f"a list of {text}, each 1 to 16", holds)


def _listed(words: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), words[-1])))


RULES = {
    "name": NAME,
    "generation": one_of(2, 3),
    "colors": span(HOST_COLORS + 1, 32),
    "router_depth": span(2, 8),
    "input_queues": _list_of("1 to 16 depths", range(1, 17)),
    "unbound_depth": span(0, 16),
    "output_queues": _list_of("1 to 16 depths", range(1, 17)),
    "microthreads": span(1, 15),
    "lanes": one_of(2, 4, 8, 16),
    "dsrs": _list_of("three counts", range(3, 4)),
    "sram_bytes": span(1024, MAX_SRAM_BYTES),
    "banks": one_of(2, 4, 8, 16),
    "cache_bytes": one_of(0, 64, 128, 256, 512, 1024, 2048),
    "filters": span(0, 8),
    "fifos": span(0, 8),
    **{feature.key: FLAG for feature in SWITCHED},
}


class MissingFeature(InputError):
    """A program asks for something that its tile leaves out."""


@dataclass(frozen=True, kw_only=True)
class Arch(Preset):
    """One kind of tile. The defaults are WSE-2's; derive others with `dataclasses.replace`."""

    rules = RULES

    name: str = "wse2"
    generation: int = 2  # whose rules and operations it has: WSE-2's or WSE-3's
    colors: int = 24 + HOST_COLORS
    router_depth: int = 2  # wavelets a color
    input_queues: tuple[int, ...] = (6, 6, 4, 4, 2, 2, 2, 2)
    unbound_depth: int = 2  # wavelets that the engine holds of a color bound to no input queue
    output_queues: tuple[int, ...] = (2, 2, 6, 6, 2, 2)
    microthreads: int = 8
    lanes: int = 4  # 16-bit elements a cycle
    dsrs: tuple[int, int, int] = (16, 14, 14)  # in the dest, src0 and src1 files
    sram_bytes: int = 48 * 1024
    banks: int = 8
    cache_bytes: int = 256
    filters: int = 6
    fifos: int = 4

    # One for each Feature that is not counted.
    f32: bool = True
    f16: bool = True
    bf16: bool = True
    scalar_fpu: bool = True
    multiply: bool = True
    divide: bool = True
    integer_ops: bool = True
    bit_ops: bool = True
    conversions: bool = True
    curves: bool = True
    loops: bool = True
    rings: bool = True
    saving: bool = True
    indexing: bool = True
    zeroing: bool = True
    wavelet_modes: bool = True
    switches: bool = True
    teardown: bool = True
    color_swap: bool = True
    injection: bool = True
    messages: bool = True
    control_tasks: bool = True
    priorities: bool = True
    flushing: bool = True
    random: bool = True
    event_counters: bool = True
    stopwatch: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sram_bytes % (row := self.banks * self.word_bytes):
            raise InputError(
                f"sram_bytes must be a multiple of {row}, a word from each of {self.banks} banks, "
                f"not {self.sram_bytes}"
            )
        if self.scalar_fpu and not self.f32:
            raise InputError("a scalar FPU needs f32: set scalar_fpu = false too")

    def has(self, *needs: Need) -> bool:
        return not self.lacks(*needs)

    def lacks(self, *needs: Need) -> list[Feature]:
        """The features to add, so that every need is met."""
        choices = (need if isinstance(need, tuple) else (need,) for need in needs)
        unmet = (each for each in choices if not any(getattr(self, one.key) for one in each))
        return [*dict.fromkeys(each[0] for each in unmet)]

    def refusal(self, subject: str, *needs: Need) -> str | None:
        """Why this tile cannot have `subject`, and what would let it. None if it can."""
        if not (lacking := self.lacks(*needs)):
            return None
        if Feature.SCALAR_FPU in lacking:
            lacking = self.lacks(*needs, Feature.F32)
        names = _listed([each.value for each in lacking])
        keys = _listed([each.setting for each in lacking])
        return f"{subject} needs {names}, which {self.name} lacks: set {keys} in a preset file"

    def require(self, subject: str, *needs: Need) -> None:
        if refusal := self.refusal(subject, *needs):
            raise MissingFeature(refusal)

    @property
    def reset_cycles(self) -> int:
        """A reset of this length zeroes every memory. The tables have at most 64 rows."""
        return 1 << (max(64, self.bank_rows, self.cache_bytes // 2) - 1).bit_length()

    @property
    def word_bytes(self) -> int:
        """The width of a bank. Two neighbouring banks feed every lane."""
        return max(4, self.lanes)

    @property
    def bank_rows(self) -> int:
        return self.sram_bytes // (self.banks * self.word_bytes)

    @property
    def program_colors(self) -> int:
        """Programs own the colors below this; the host owns the rest."""
        return self.colors - HOST_COLORS

    @property
    def reply_color(self) -> int:
        return self.colors - 3

    @property
    def stream_color(self) -> int:
        return self.colors - 2

    @property
    def command_color(self) -> int:
        return self.colors - 1

    @property
    def main_thread(self) -> int:
        """The thread that runs synchronous tensor instructions, numbered after the microthreads."""
        return self.microthreads

    @property
    def threads(self) -> int:
        return self.microthreads + 1


WSE2 = Arch()
WSE3 = Arch(
    name="wse3",
    generation=3,
    input_queues=(8, 8, 4, 4, 4, 4, 4, 4),
    unbound_depth=0,
    output_queues=(8,) * 8,
    lanes=8,
    dsrs=(16, 16, 16),
    cache_bytes=512,
)
SMALL = Arch(
    name="small",
    colors=8,
    input_queues=(2, 2),
    output_queues=(2, 2),
    microthreads=2,
    lanes=2,
    dsrs=(4, 4, 4),
    sram_bytes=16 * 1024,
    banks=4,
    cache_bytes=0,
    filters=1,
    fifos=1,
)
_TINY_KEEPS = (Feature.F32, Feature.MULTIPLY, Feature.INTEGER_OPS)
TINY = replace(
    SMALL,
    name="tiny",
    colors=9,
    filters=0,
    fifos=0,
    **{each.key: each in _TINY_KEEPS for each in SWITCHED},  # type: ignore[arg-type]
)
PRESETS = {arch.name: arch for arch in (WSE2, WSE3, SMALL, TINY)}
