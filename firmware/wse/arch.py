"""The parameters of a tile. The RTL, the model and the assembler all read them from here."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

from waferlab.firmware.errors import InputError

CACHE_BASE = 0xF000
MAX_SRAM_BYTES = CACHE_BASE  # the cache and the registers lie above, and every address fits 16 bits
MAX_MESH_SIDE = 2048  # host packets carry 11-bit coordinates
HOST_COLORS = 3


class Rule(NamedTuple):
    """What a field of an Arch must be."""

    type: type
    text: str
    holds: Callable[[Any], bool]


def _span(lowest: int, highest: int) -> Rule:
    return Rule(int, f"{lowest} to {highest}", lambda value: lowest <= value <= highest)


def _one_of(*values: int) -> Rule:
    text = f"{', '.join(map(str, values[:-1]))} or {values[-1]}"
    return Rule(int, text, lambda value: value in values)


def _list_of(text: str, lengths: range) -> Rule:
    def holds(values: tuple[int, ...]) -> bool:
        return len(values) in lengths and all(1 <= value <= 16 for value in values)

    return Rule(tuple, f"a list of {text}, each 1 to 16", holds)


RULES = {
    "name": Rule(str, "printable text", lambda name: name.isprintable() and bool(name)),
    "generation": _one_of(2, 3),
    "colors": _span(HOST_COLORS + 1, 32),
    "router_depth": _span(2, 8),
    "input_queues": _list_of("1 to 16 depths", range(1, 17)),
    "unbound_depth": _span(0, 16),
    "output_queues": _list_of("1 to 16 depths", range(1, 17)),
    "microthreads": _span(1, 15),
    "lanes": _one_of(2, 4, 8, 16),
    "dsrs": _list_of("three counts", range(3, 4)),
    "sram_bytes": _span(1024, MAX_SRAM_BYTES),
    "banks": _one_of(2, 4, 8, 16),
    "cache_bytes": _one_of(0, 64, 128, 256, 512, 1024, 2048),
    "filters": _span(0, 8),
    "fifos": _span(1, 8),
}


def _plain(value: Any) -> Any:
    """Lists as tuples and numpy's integers as Python's, so that an Arch can be hashed and saved."""
    if isinstance(value, list | tuple):
        return tuple(map(_plain, value))
    return int(value) if isinstance(value, Integral) and not isinstance(value, bool) else value


def _is_whole(value: Any) -> bool:
    """Whether what should be numbers are integers. Python takes True for one, but we do not."""
    numbers = value if isinstance(value, tuple) else [value]
    return isinstance(value, str) or all(type(number) is int for number in numbers)


@dataclass(frozen=True, kw_only=True)
class Arch:
    """One kind of tile. The defaults are WSE-2's; derive others with `dataclasses.replace`."""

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
        for name, rule in RULES.items():
            value = _plain(getattr(self, name))
            object.__setattr__(self, name, value)
            if not (isinstance(value, rule.type) and _is_whole(value) and rule.holds(value)):
                shown = list(value) if isinstance(value, tuple) else value
                kind = "a whole number, " if rule.type is int and type(value) is not int else ""
                raise InputError(f"{name} must be {kind}{rule.text}, not {shown!r}")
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
