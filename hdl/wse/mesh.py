"""A rectangle of tiles, each with its memories."""

from collections.abc import Callable
from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import MAX_MESH_SIDE
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import (
    COMPASS,
    EAST,
    SOUTH,
    WEST,
    Direction,
    direction_mask,
    edge_links,
    edge_sides,
)
from waferlab.firmware.wse.trace import trace_layout
from waferlab.hdl.lib.block import Block
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.sram import Sram, SramPort
from waferlab.hdl.wse.ports import CYCLE_BITS, Link, tile_signature
from waferlab.hdl.wse.tile import Tile

_SRAM_WORDS = "words"  # the memory inside `Sram`

Place = tuple[int, int]


class MeshManifest:
    """Where things are in a mesh and in its Verilog, so that no bench spells out a name."""

    def __init__(self, width: int, height: int) -> None:
        if not (1 <= width <= MAX_MESH_SIDE and 1 <= height <= MAX_MESH_SIDE):
            raise InputError(f"a mesh's sides must be 1 to {MAX_MESH_SIDE}, not {width}x{height}")
        self.width, self.height = width, height
        self.pes = [(x, y) for y in range(height) for x in range(width)]  # as the bits of `awake`
        # As the bits of `leaving`.
        self.edges = edge_links(width, height)

    def edge_sides(self, x: int, y: int) -> list[Direction]:
        """The sides on which a PE has no neighbour."""
        return edge_sides(x, y, self.width, self.height)

    def link(self, x: int, y: int, side: Direction, way: str, member: str) -> str:
        """The port for one member of an edge link; `way` is "in" or "out"."""
        return f"{_link_name(side, way)}__{_along(x, y, side)}__{member}"

    def trace(self, x: int, y: int) -> str:
        return f"trace__{y}__{x}"

    def bank(self, x: int, y: int, bank: int) -> tuple[str, ...]:
        """The path from the top to a bank's array of words. x is the tile's own column."""
        return pe_name(x, y), _bank_name(bank), _SRAM_WORDS


class Mesh(Component):
    """`width` x `height` tiles, with x growing eastwards and y southwards.

    The links at the edges are ports: `west_in[y]`, `north_out[x]` and so on. `cycle` counts from 0
    after reset; the count that the tiles see stands still under `hold`. The mesh is `asleep` when
    every tile is, and `busy` or `halted` when any is. With `trace` it also has `trace[y][x]`, and
    two vectors that tell a bench where to look: `awake`, a bit for each tile, and `leaving`, one
    for each edge. With `probe`, each PE has the port that a board's logic analyser reads.

    `tile(arch, trace=...)` makes the tile, which is exported once; see `Block`.
    """

    def __init__(
        self,
        arch: Arch,
        width: int,
        height: int,
        *,
        trace: bool = True,
        probe: bool = False,
        tile: Callable[..., Component] = Tile,
    ) -> None:
        self.manifest = MeshManifest(width, height)
        self.arch, self._traced = arch, trace
        self._pe = _pe_block(arch, trace, probe, tile)
        members = {
            _link_name(side, way): flow(Link(arch)).array(height if side in (WEST, EAST) else width)
            for side in COMPASS
            for way, flow in (("in", In), ("out", Out))
        }
        members |= {
            "hold": In(1),
            "cycle": Out(CYCLE_BITS),
            "asleep": Out(1),
            "busy": Out(1),
            "halted": Out(1),
        }
        if trace:
            members |= {
                "trace": Out(struct(trace_layout(arch))).array(height, width),
                "awake": Out(len(self.manifest.pes)),
                "leaving": Out(len(self.manifest.edges)),
            }
        super().__init__(members | self._further_members())

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        cycle = Signal(CYCLE_BITS)
        time = Signal(CYCLE_BITS)
        m.d.sync += [cycle.eq(cycle + 1), time.eq(time + ~self.hold)]

        pes = self._add_tiles(m, time)
        m.d.comb += [
            self.cycle.eq(cycle),
            self.asleep.eq(Cat(pe.asleep for pe in pes.values()).all()),
            self.busy.eq(Cat(pe.busy for pe in pes.values()).any()),
            self.halted.eq(Cat(pe.halted for pe in pes.values()).any()),
        ]
        if self._traced:
            leaving = (self.edge(x, y, side, "out").valid for x, y, side in self.manifest.edges)
            m.d.comb += [self.trace[y][x].eq(pe.trace) for (x, y), pe in pes.items()]
            m.d.comb += self.awake.eq(~Cat(pe.asleep for pe in pes.values()))
            m.d.comb += self.leaving.eq(Cat(leaving))
        return m

    def _further_members(self) -> dict[str, wiring.Member]:
        return {}

    def _add_tiles(self, m: Module, time: Signal) -> dict[Place, Any]:
        """Add and join them. Returns each PE's `asleep`, `busy`, `halted` and `trace`."""
        pes = {place: self._pe.copy() for place in self.manifest.pes}
        for (x, y), pe in pes.items():
            m.submodules[pe_name(x, y)] = pe
            edges = self.manifest.edge_sides(x, y)
            m.d.comb += [pe.x.eq(x), pe.y.eq(y), pe.edges.eq(direction_mask(edges))]
            m.d.comb += [pe.cycle.eq(time), pe.hold.eq(self.hold)]
            self._join_edges(m, pe, x, y)
            for side in (EAST, SOUTH):
                if side not in edges:
                    join(m, pe, side, pes[x + side.step[0], y + side.step[1]])
        return pes

    def edge(self, x: int, y: int, side: Direction, way: str) -> Any:
        """The link by which wavelets go "in" or "out" there."""
        return _link(self, side, way)[_along(x, y, side)]

    def _join_edges(self, m: Module, pe: Any, x: int, y: int) -> None:
        for side in self.manifest.edge_sides(x, y):
            for way in ("in", "out"):
                wiring.connect(m, wiring.flipped(self.edge(x, y, side, way)), _link(pe, side, way))


def join(m: Module, pe: Any, side: Direction, neighbour: Any) -> None:
    wiring.connect(m, _link(pe, side, "out"), _link(neighbour, side.opposite, "in"))
    wiring.connect(m, _link(neighbour, side.opposite, "out"), _link(pe, side, "in"))


class _TileWithBanks(Component):
    def __init__(self, signature: wiring.Signature, tile: Block, sram: Block) -> None:
        super().__init__(signature)
        self._tile, self._sram = tile, sram

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.tile = tile = self._tile.copy()
        for index, port in enumerate(tile.banks):
            m.submodules[_bank_name(index)] = bank = self._sram.copy()
            wiring.connect(m, port, bank.port)
        for name, member in self.signature.members.items():
            outside, inside = getattr(self, name), getattr(tile, name)
            if member.is_signature:
                wiring.connect(m, wiring.flipped(outside), inside)
            else:
                m.d.comb += inside.eq(outside) if member.flow == In else outside.eq(inside)
        return m


def _pe_block(arch: Arch, trace: bool, probe: bool, make_tile: Callable[..., Component]) -> Block:
    ports = {"trace": trace, "probe": True} if probe else {"trace": trace}
    pins = tile_signature(arch, **ports)
    tile = Block(
        "tile",
        pins,
        lambda: make_tile(arch, **ports),
        recipe=repr((arch, trace, probe)) if make_tile is Tile else None,
        precompiled=True,
    )
    size = {"rows": arch.bank_rows, "word_bytes": arch.word_bytes}
    sram_pins = wiring.Signature({"port": In(SramPort(**size))})
    sram = Block("sram", sram_pins, lambda: Sram(**size), probes=(_SRAM_WORDS,))
    pe_pins = wiring.Signature({name: pin for name, pin in pins.members.items() if name != "banks"})
    return Block("pe", pe_pins, lambda: _TileWithBanks(pe_pins, tile, sram))


def _link(owner: Component, side: Direction, way: str) -> Any:
    return getattr(owner, _link_name(side, way))


def _link_name(side: Direction, way: str) -> str:
    return f"{side.name.lower()}_{way}"


def _along(x: int, y: int, side: Direction) -> int:
    return y if side in (WEST, EAST) else x


def pe_name(x: int, y: int) -> str:
    return f"pe_{x}_{y}"


def _bank_name(bank: int) -> str:
    return f"bank_{bank}"
