"""The parameters of a tile. The RTL, the model and the assembler all read them from here."""

from dataclasses import dataclass

from waferlab.firmware.errors import InputError
from waferlab.firmware.presets import NAME, Preset, Rule, one_of, span

CACHE_BASE = 0xF000
MAX_SRAM_BYTES = CACHE_BASE  # the cache and the registers lie above, and every address fits 16 bits
HOST_COLORS = 3


def _list_of(text: str, lengths: range) -> Rule:
    def holds(values: tuple[int, ...]) -> bool:
        return len(values) in lengths and all(1 <= value <= 16 for value in values)

    return Rule(tuple, f"a list of {text}, each 1 to 16", holds)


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
    "fifos": span(1, 8),
}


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

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sram_bytes % (row := self.banks * self.word_bytes):
            raise InputError(
                f"sram_bytes must be a multiple of {row}, a word from each of {self.banks} banks, "
                f"not {self.sram_bytes}"
            )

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
PRESETS = {arch.name: arch for arch in (WSE2, WSE3, SMALL)}
