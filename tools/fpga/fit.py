"""Whether a mesh fits a chip, given what one of its PEs takes."""

import math
from typing import NamedTuple

from waferlab.cosim.machine import Bridge, Size
from waferlab.firmware.errors import InputError
from waferlab.hdl.boards.platforms import Resources

KINDS = ("LUTs", "flip-flops", "block RAMs", "multipliers")


class Fit(NamedTuple):
    """If the figures of `pe` are estimates, they may be out by the share `error`."""

    pe: Resources
    bridge: Bridge
    capacity: Resources
    mesh: Size
    error: float = 0

    @property
    def used(self) -> Resources:
        kinds = zip(self.pe, self.bridge.per_pe, self.bridge.resources, strict=True)
        return Resources(*(math.prod(self.mesh) * (own + its) + once for own, its, once in kinds))

    @property
    def verdict(self) -> str:
        pes = math.prod(self.mesh)
        if pes > self._most(1 - self.error)[0]:
            return "no"
        return "yes" if pes <= self._most(1 + self.error)[0] else "perhaps"

    @property
    def largest(self) -> str | None:
        """The squarest mesh of as many PEs as are sure to fit, or failing that, as may."""
        if (most := self._most(1 + self.error)[0] or self._most(1)[0]) < 1:
            return None
        height = max(rows for rows in range(1, math.isqrt(most) + 1) if most % rows == 0)
        return f"{most // height}x{height}"

    def check(self) -> None:
        """Refuse a mesh that is sure not to fit."""
        if self.verdict != "no":
            return
        kind = self._most(1)[1]
        advice = f"the largest mesh that would is {self.largest}"
        raise InputError(
            f"{self.mesh[0]}x{self.mesh[1]} PEs do not fit, as each takes "
            f"{'about ' * bool(self.error)}{self.pe[kind]:,} of the {self.capacity[kind]:,} "
            f"{KINDS[kind]}; {advice if self.largest else 'not even one would'}"
        )

    def _most(self, scale: float) -> tuple[int, int]:
        """How many PEs of that relative size fit, and the resource that runs out first."""
        bridge = self.bridge
        most, kind = min(
            (int((self.capacity[kind] - bridge.resources[kind]) // each), kind)
            for kind in range(len(KINDS))
            if (each := scale * self.pe[kind] + bridge.per_pe[kind])
        )
        return min(most, bridge.most_pes), kind
