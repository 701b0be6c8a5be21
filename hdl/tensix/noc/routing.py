"""The ways by which a flit leaves a router."""

import enum
from typing import Any, NamedTuple

from amaranth import Cat, Const, Module, Mux, Value

from waferlab.firmware.tensix.arch import Arch
from waferlab.hdl.lib.logic import named


class Way(enum.IntEnum):
    FIRST = 0  # the legs
    SECOND = 1
    EJECT = 2


class Ring(NamedTuple):
    """A router's place on one leg's ring, in coordinates that rise as that NoC travels."""

    here: Value
    following: Value
    wraps: Value  # the link to the following router is the dateline


class Compass:
    """NoC 1 is NoC 0 with its coordinates swapped and inverted, so one rule serves both.

    Distances are taken modulo 16 rather than the ring's size. They still compare in the same way.
    """

    def __init__(self, m: Module, arch: Arch, *, x: Value, y: Value, noc: Value) -> None:
        self._m, self._noc = m, noc
        edges = Const(arch.columns - 1, 4), Const(arch.rows - 1, 4)
        firsts = self._along(*(Mux(noc, edge, 0) for edge in edges))
        lasts = self._along(*(Mux(noc, 0, edge) for edge in edges))
        self.rings = []
        for leg, (place, first, last) in enumerate(
            zip(self._along(x, y), firsts, lasts, strict=True)
        ):
            here = named(m, f"here{leg}", place)
            wraps = named(m, f"wraps{leg}", here == last)
            following = named(m, f"following{leg}", Mux(wraps, first, (here + 1)[:4]))
            self.rings.append(Ring(here, following, wraps))

    def _along(self, x: Value, y: Value) -> tuple[Value, Value]:
        """A place's coordinates on the first leg and on the second."""
        return Mux(self._noc, ~y, x), Mux(self._noc, ~x, y)

    def ways(self, name: str, flit: Any, *, worker: Value) -> Value:
        """A bit for each `Way`. A flit for one place is routed as a rectangle of one."""
        origins = self._along(flit.source_x, flit.source_y)
        starts, ends = self._along(flit.start_x, flit.start_y), self._along(flit.x, flit.y)
        within, onwards, at_origin = [], [], []
        for leg, ring in enumerate(self.rings):
            origin = named(self._m, f"{name}_origin{leg}", origins[leg])
            here, start, end = (
                named(self._m, f"{name}_to_{what}{leg}", (place - origin)[:4])
                for what, place in (("here", ring.here), ("start", starts[leg]), ("end", ends[leg]))
            )
            around = start > end  # the arc holds the sender, and the place just behind it
            within.append(
                Mux(around, (here >= start) | (here <= end), (here >= start) & (here <= end))
            )
            onwards.append(Mux(around, ring.following != origin, here < end))
            at_origin.append(here == 0)
        wanted = ~flit.multicast | worker & (flit.loopback | ~Cat(at_origin).all())
        ways = Cat(onwards[0], within[0] & onwards[1], within[0] & within[1] & wanted)
        return named(self._m, f"{name}_ways", ways)
