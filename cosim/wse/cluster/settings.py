"""What a cluster is made of. Each default is marked as published by Cerebras or as assumed."""

import math
import os
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from waferlab.cosim.run.values import Amount, Count, MeshSize, Text
from waferlab.firmware.errors import InputError
from waferlab.firmware.wse.arch import WSE2, Arch
from waferlab.firmware.wse.arch_file import load_arch
from waferlab.firmware.wse.systems import SYSTEMS

MAX_WAFERS = 2048  # published
FAN_OUT = 4  # of a node in SwarmX's tree, assumed
BUFFERED_ROUND_TRIPS = 2  # of the link's full rate, each way, assumed
LEAST_BUFFER = 64  # words of a column
LONGEST_QUANTUM = 2048  # cycles
_WORD_BITS = 32


class _Tile(Text):
    def parse(self, name: str, text: str) -> Arch:
        try:
            return load_arch(text)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None

    def checked(self, name: str, value: Any) -> Arch:
        if not isinstance(value, Arch):
            raise InputError(f"{name} must be a preset of the WSE, not {value!r}")
        return value


_KINDS: dict[str, tuple[Text, str]] = {
    "arch": (_Tile(), "The tile of a cluster's wafers: a preset or its file. By default wse2."),
    "mesh": (MeshSize(), "Each wafer's PEs, such as 8x4. By default the graph decides."),
    "link_gbps": (
        Amount(lowest=0.1, highest=1e9),
        "The gigabits that MemoryX's link carries each way in a second.",
    ),
    "latency_us": (
        Amount(lowest=0.1, highest=1e6),
        "The microseconds from MemoryX to a lone wafer.",
    ),
    "level_latency_us": (
        Amount(lowest=0, highest=1e6),
        "The microseconds that each level of SwarmX's tree adds.",
    ),
    "update_gb_per_second": (
        Amount(lowest=1e-6, highest=1e9),
        "The gigabytes of weights and state that MemoryX updates in a second.",
    ),
    "clock_ghz": (
        Amount(lowest=0.5, highest=10),
        "The wafers' clock. By default it is that of the CS-2 or the CS-3.",
    ),
}
VARIABLES = {f"WAFERLAB_{name.upper()}": summary for name, (_, summary) in _KINDS.items()}


class Link(NamedTuple):
    """The way between MemoryX and the wafers, in cycles and words. Both directions are alike."""

    rate: float  # words a cycle, which the columns share
    latency: int  # a whole number of quanta
    quantum: int
    buffer: int  # words of one column, at the receiving end


@dataclass(frozen=True)
class ClusterSettings:
    wafers: int = 1
    arch: Arch = WSE2
    mesh: tuple[int, int] | None = None
    link_gbps: float = 1200  # published
    latency_us: float = 5  # published, as between two systems
    level_latency_us: float = 1  # assumed
    update_gb_per_second: float = 1000  # assumed
    clock_ghz: float | None = None  # published, by the tile's generation

    def __post_init__(self) -> None:
        wafers = Count(lowest=1, highest=MAX_WAFERS).checked("the number of wafers", self.wafers)
        object.__setattr__(self, "wafers", wafers)
        for name, (kind, _) in _KINDS.items():
            if (value := getattr(self, name)) is not getattr(ClusterSettings, name):
                object.__setattr__(self, name, kind.checked(name, value))

    @classmethod
    def from_environment(cls, wafers: int = 1) -> Self:
        """An empty variable is unset."""
        given = {
            name: kind.parse(variable, text)
            for variable, (name, (kind, _)) in zip(VARIABLES, _KINDS.items(), strict=True)
            if (text := os.environ.get(variable, "").strip())
        }
        return cls(wafers, **given)

    @property
    def hertz(self) -> float:
        gigahertz = self.clock_ghz or SYSTEMS[f"cs{self.arch.generation}"].clock_ghz
        assert gigahertz
        return gigahertz * 1e9

    @property
    def levels(self) -> int:
        """Of SwarmX's tree. One wafer needs none."""
        return next(count for count in range(MAX_WAFERS) if FAN_OUT**count >= self.wafers)

    @property
    def update_rate(self) -> float:
        """In bytes a cycle."""
        return self.update_gb_per_second * 1e9 / self.hertz

    def link(self, columns: int) -> Link:
        rate = self.link_gbps * 1e9 / _WORD_BITS / self.hertz
        latency, quantum = self._delay(self.levels)
        # A wafer's buffers are the same in a cluster of any size, unless its tree needs more.
        held = max(
            BUFFERED_ROUND_TRIPS * _round_trip(*self._delay(0)), _round_trip(latency, quantum)
        )
        return Link(rate, latency, quantum, max(LEAST_BUFFER, math.ceil(held * rate / columns)))

    def _delay(self, levels: int) -> tuple[int, int]:
        """The latency and the quantum, in cycles."""
        cycles = round((self.latency_us + levels * self.level_latency_us) * self.hertz / 1e6)
        quanta = math.ceil(cycles / LONGEST_QUANTUM)
        quantum = round(cycles / quanta)
        return quanta * quantum, quantum


def _round_trip(latency: int, quantum: int) -> int:
    return 2 * latency + quantum
