"""The parameters of a tile. The RTL, the model and the assembler all read them from here."""

from dataclasses import dataclass

from waferlab.firmware.errors import InputError

CACHE_BASE = 0xF000
MAX_SRAM_BYTES = CACHE_BASE  # the cache and the registers lie above, and every address fits 16 bits
MAX_MESH_SIDE = 2048  # host packets carry 11-bit coordinates
HOST_COLORS = 3


@dataclass(frozen=True, kw_only=True)
class Arch:
    """One kind of tile. The defaults are WSE-2's; derive others with `dataclasses.replace`."""

    name: str = "wse2"
    generation: int = 2  # whose rules and operations it has: WSE-2's or WSE-3's
    colors: int = 24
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
        self._require("generation", self.generation in (2, 3), "2 or 3")
        self._require("colors", HOST_COLORS < self.colors <= 32, "4 to 32")
        self._require("router_depth", 2 <= self.router_depth <= 8, "2 to 8")
        for name in ("input_queues", "output_queues"):
            depths = getattr(self, name)
            legal = 1 <= len(depths) <= 16 and all(1 <= depth <= 16 for depth in depths)
            self._require(name, legal, "1 to 16 depths, each 1 to 16")
        self._require("unbound_depth", 0 <= self.unbound_depth <= 16, "0 to 16")
        self._require("microthreads", 1 <= self.microthreads <= 15, "1 to 15")
        self._require("lanes", self.lanes in (2, 4, 8, 16), "2, 4, 8 or 16")
        legal = len(self.dsrs) == 3 and all(1 <= count <= 16 for count in self.dsrs)
        self._require("dsrs", legal, "three counts, each 1 to 16")
        self._require("banks", self.banks in (2, 4, 8, 16), "2, 4, 8 or 16")
        row = self.banks * self.word_bytes
        legal = 1024 <= self.sram_bytes <= MAX_SRAM_BYTES and self.sram_bytes % row == 0
        self._require("sram_bytes", legal, f"a multiple of {row} from 1024 to {MAX_SRAM_BYTES}")
        legal = self.cache_bytes in (0, 64, 128, 256, 512, 1024, 2048)
        self._require("cache_bytes", legal, "0, or a power of two from 64 to 2048")
        self._require("filters", 0 <= self.filters <= 8, "0 to 8")
        self._require("fifos", 1 <= self.fifos <= 8, "1 to 8")

    def _require(self, name: str, holds: bool, rule: str) -> None:
        if not holds:
            raise InputError(f"{name} must be {rule}, not {getattr(self, name)}")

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
