"""A mesh with spare columns, and extra links that step round the tiles that it skips."""

from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import COMPASS, EAST, NORTH, SOUTH, WEST, Direction
from waferlab.firmware.wse.repair import check_sizes
from waferlab.hdl.lib.component import Component
from waferlab.hdl.wse.mesh import Mesh, Place, join, pe_name
from waferlab.hdl.wse.tile import Tile

_NOISE_BITS = 64


class SparedMesh(Mesh):
    """To the outside, a `Mesh` of `width` x `height`. Inside it has `spares` more columns.

    `skipped[y]` has a bit for each tile of that row, and is set once, as fuses would be: see
    `Repair.skipped`. A link chooses among the tiles within `reach` of the usual one. It holds no
    register, so every cycle is as in a perfect mesh. Nothing that a skipped tile drives is used.

    If it is `breakable`, a tile whose bit of `broken[y]` is set drives noise on all its outputs.
    """

    def __init__(
        self,
        arch: Arch,
        width: int,
        height: int,
        *,
        spares: int,
        reach: int = 1,
        breakable: bool = False,
        trace: bool = True,
        tile: Callable[..., Component] = Tile,
    ) -> None:
        check_sizes(width, height, spares, reach)
        self._spares, self._reach, self._breakable = spares, reach, breakable
        self._columns = range(width + spares)
        super().__init__(arch, width, height, trace=trace, tile=tile)

    def _further_members(self) -> dict[str, wiring.Member]:
        rows = In(len(self._columns)).array(self.manifest.height)
        return {"skipped": rows} | ({"broken": rows} if self._breakable else {})

    def _add_tiles(self, m: Module, time: Signal) -> dict[Place, Any]:
        width, height = self.manifest.width, self.manifest.height
        sites = {
            (column, y): self._site(m, column, y) for y in range(height) for column in self._columns
        }
        for (column, y), site in sites.items():
            before = self.skipped[y][:column]
            m.d.comb += [site.x.eq(column - sum(before, Const(0))), site.y.eq(y)]
            at_edge = {
                WEST: site.x == 0,
                EAST: site.x == width - 1,
                NORTH: y == 0,
                SOUTH: y == height - 1,
            }
            m.d.comb += site.edges.eq(Cat(at_edge[side] for side in COMPASS))
            m.d.comb += [site.cycle.eq(time), site.hold.eq(self.hold)]
            for side, place in self._within_reach(column, y):
                if place in sites:
                    with m.If(
                        self._used(column, y)
                        & self._used(*place)
                        & (sites[place].x == site.x + side.step[0])
                    ):
                        join(m, site, side, sites[place])
        return {place: self._logical(m, sites, *place) for place in self.manifest.pes}

    def _used(self, column: int, y: int) -> Value:
        return ~Value.cast(self.skipped[y][column])

    def _within_reach(self, column: int, y: int) -> Iterator[tuple[Direction, Place]]:
        yield from ((EAST, (column + 1 + over, y)) for over in range(self._reach + 1))
        aslant = range(-self._reach, self._reach + 1)
        yield from ((SOUTH, (column + over, y + 1)) for over in aslant)

    def _logical(self, m: Module, sites: dict[Place, Any], x: int, y: int) -> Any:
        """What the mesh shows of PE (x, y), whichever tile that is. Joins its edge links too."""
        names = ["asleep", "busy", "halted", *["trace"] * self._traced]
        shown = {
            name: Signal.like(getattr(sites[x, y], name), name=f"{name}_{x}_{y}") for name in names
        }
        for column in range(x, x + self._spares + 1):
            site = sites[column, y]
            with m.If(self._used(column, y) & (site.x == x)):
                m.d.comb += [signal.eq(getattr(site, name)) for name, signal in shown.items()]
                self._join_edges(m, site, x, y)
        return SimpleNamespace(**shown)

    def _site(self, m: Module, column: int, y: int) -> Any:
        m.submodules[pe_name(column, y)] = pe = self._pe.copy()
        if not self._breakable:
            return pe
        state = Signal(
            _NOISE_BITS, init=hash((column, y)) % 2**_NOISE_BITS | 1, name=f"noise_{column}_{y}"
        )
        mixed = state ^ (state << 13)[:_NOISE_BITS]  # Marsaglia's xorshift
        mixed ^= mixed >> 7
        m.d.sync += state.eq(mixed ^ mixed << 17)
        site = pe.signature.create(path=(f"site_{column}_{y}",))
        pins = zip(pe.signature.flatten(pe), pe.signature.flatten(site), strict=True)
        for number, ((_, member, inner), (_, _, outer)) in enumerate(pins):
            inner, outer = Value.cast(inner), Value.cast(outer)
            noise = state.rotate_left(number).replicate(len(outer) // _NOISE_BITS + 1)
            broken = Mux(self.broken[y][column], noise, inner)
            m.d.comb += inner.eq(outer) if member.flow == In else outer.eq(broken)
        return site
