"""What `waferlab fuzz` asks of a machine's random programs."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

MAX_CYCLES = 100_000  # for one program, by default
ENDINGS = ("finished", "faulted", "stalled")


class Coverage(NamedTuple):
    """How far one random program got."""

    cycles: int | None
    checked: int  # values compared in lockstep
    endings: Counter[str]  # the PEs that came to each of ENDINGS
    reached: Mapping[str, Mapping[str, int]]  # how often it met each of the fuzzer's `goals`


class Fuzzer(AbstractContextManager[Any], Protocol):
    """Runs the random programs of one tile and mesh, inside a `with` block."""

    @property
    def goals(self) -> Mapping[str, Sequence[str]]:
        """What its programs should reach, by kind, such as the names of the `instructions`."""

    @property
    def since_reset(self) -> int:
        """The programs that the mesh has been given since its last reset."""

    def run(self, seed: int, **options: Any) -> Coverage:
        """`options` are fields of `RunOptions`. A mismatch or the cycle limit is raised."""

    def files(self, seed: int) -> Mapping[str, bytes | str]:
        """That program, its preset and its sources, by file name."""
