"""Which of the tile's queues and microthreads a program's numbers stand for.

Programs for a wafer leave its first queues to memcpy, and a small tile has no others. So a number
that a wafer has and the tile lacks wraps round, provided that nothing else has that place.
"""

from typing import NamedTuple

from waferlab.firmware.csl.late.number import is_late
from waferlab.firmware.csl.types import INPUT_QUEUE, MICROTHREAD, OUTPUT_QUEUE, Type
from waferlab.firmware.errors import InputError
from waferlab.firmware.wse.arch import WSE2, WSE3, Arch

NAMES: dict[Type, str] = {
    INPUT_QUEUE: "input queue",
    OUTPUT_QUEUE: "output queue",
    MICROTHREAD: "microthread",
}


def _counts(arch: Arch) -> dict[Type, int]:
    counts = len(arch.input_queues), len(arch.output_queues), arch.microthreads
    return dict(zip(NAMES, counts, strict=True))


class _Owner(NamedTuple):
    kind: Type
    number: int  # as the program has it

    def __str__(self) -> str:
        return f"{NAMES[self.kind]} {self.number}"


class QueueNumbers:
    """Of one PE. It starts with those of the layout, which may pass its own on as params."""

    def __init__(self, arch: Arch, layout: "QueueNumbers | None" = None) -> None:
        self._arch, self._counts = arch, _counts(arch)
        self._of_wafer = _counts(WSE2 if arch.generation == 2 else WSE3)
        self._may_wrap = any(self._counts[kind] < self._of_wafer[kind] for kind in NAMES)
        self._owners: dict[tuple[Type, int], _Owner] = dict(layout._owners) if layout else {}

    def place(self, kind: Type, number: int) -> int:
        """The tile's number for the program's. One that no wafer has is left as it is."""
        if not self._may_wrap or not 0 <= number < max(self._counts[kind], self._of_wafer[kind]):
            return number
        differs_between_pes: bool = is_late(number)
        if differs_between_pes and number < self._counts[kind]:
            self.place_any(kind)
            return number
        number = int(number)
        place = number if number < self._counts[kind] else number % min(self._counts.values())
        self._take(kind, place, owner := _Owner(kind, number))
        if kind is OUTPUT_QUEUE:  # an input queue may have just a data task
            self._take(MICROTHREAD, place, owner)
        return place

    def place_any(self, kind: Type) -> None:
        """The program has a number that is not known, and so does not wrap round."""
        for number in range(self._counts[kind] * self._may_wrap):
            self.place(kind, number)

    def read(self, place: int | None) -> None:
        """A DSD reads this input queue, or else any, and so may take its microthread."""
        for (kind, each), owner in list(self._owners.items()):
            if kind is INPUT_QUEUE and (place is None or is_late(place) or place == each):
                self._take(MICROTHREAD, each, owner)

    def _take(self, kind: Type, place: int, owner: _Owner) -> None:
        for (its_kind, its_place), other in self._owners.items():
            if its_kind is kind and (its_place == place) != (other.number == owner.number):
                raise InputError(self._clash(owner, other))
        self._owners.setdefault((kind, place), owner)

    def _clash(self, owner: _Owner, other: _Owner) -> str:
        counts = "{} input queues, {} output queues and {} microthreads"
        return (
            f"{self._arch.name} has {counts.format(*self._counts.values())}, so higher numbers "
            f"wrap round, and {owner} then clashes with {other}; choose other numbers, or raise "
            "input_queues, output_queues and microthreads in its preset"
        )
