"""Dst, and how commands name its tiles."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.hdl import Assert
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from waferlab.firmware.tensix.arch import Arch
from waferlab.firmware.tensix.commands import DST_SLOTS, FACE_SIDE, FACES, SCRATCH, TILE_ROWS
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.floating.words import registered
from waferlab.hdl.lib.logic import named
from waferlab.hdl.lib.ram import RegisterFile
from waferlab.hdl.tensix.compute.rows import ACCESS_ROWS, DST_ROW, HALF_ROW, lanes_of

SLOTS = DST_SLOTS + 2  # with the scratch tile
HALF_SLOTS = DST_SLOTS // 2
PLACE = data.StructLayout({"slot": range(SLOTS), "wide": 1})


def dst_lanes(arch: Arch) -> int:
    """How many face rows a read gives."""
    return max(arch.matrix_rows, ACCESS_ROWS)


def fits(tile: Value, command: Any) -> Value:
    """Whether a tile lies in a half, by the command's `wide` and `whole`."""
    tiles: Value = Const(HALF_SLOTS) << command.whole >> command.wide
    return tile < tiles


def locate(m: Module, name: str, tile: Value, command: Any, half: Value) -> Any:
    """The `PLACE` of a tile that has passed the checks."""
    place: Any = Signal(PLACE, name=name)
    slot = (tile << command.wide) | Mux(half & ~command.whole, HALF_SLOTS, 0)
    m.d.comb += [
        place.slot.eq(Mux(tile == SCRATCH, DST_SLOTS, slot)),
        place.wide.eq(command.wide | (tile == SCRATCH)),
    ]
    return place


class DstAccess(wiring.Signature):
    """After a `read`, and until the next, `data` has the aligned run of face rows with `row`.

    A cleared face reads as zeros, unless the reader knows that these rows are `written`. With
    `claim`, the face is no longer cleared, because the last of its writes is on its way.
    """

    def __init__(self, lanes: int) -> None:
        super().__init__(
            {
                "read": Out(1),
                "written": Out(1),
                "claim": Out(1),
                "place": Out(PLACE),
                "row": Out(range(TILE_ROWS)),
                "cleared": In(1),  # that face of the tile's first slot, in this cycle
                "data": In(DST_ROW).array(lanes),
            }
        )


class DstWrite(wiring.Signature):
    """`rows` face rows from `row`, a multiple of that."""

    def __init__(self, rows: int) -> None:
        super().__init__(
            {
                "valid": Out(1),
                "place": Out(PLACE),
                "row": Out(range(TILE_ROWS)),
                "data": Out(DST_ROW).array(rows),
            }
        )


class Dst(Component):
    """The matrix unit and the vector unit take turns at one read port and the write port.

    Even and odd slots are separate memories, so a wide tile takes no longer than a narrow one.
    `clear` has a bit for each half.
    """

    def __init__(self, arch: Arch) -> None:
        self._lanes = lanes = dst_lanes(arch)
        super().__init__(
            {
                "matrix": In(DstAccess(lanes)),
                "vector": In(DstAccess(lanes)),
                "packer": In(DstAccess(lanes)),
                "matrix_write": In(DstWrite(arch.matrix_rows)),
                "vector_write": In(DstWrite(arch.vector_lanes // FACE_SIDE)),
                "clear": In(2),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        depth = SLOTS // 2 * TILE_ROWS // self._lanes
        memories = [
            [
                RegisterFile(m, f"{name}{lane}", shape=HALF_ROW, depth=depth)
                for name in ("even", "odd")
            ]
            for lane in range(self._lanes)
        ]
        cleared = Signal(SLOTS * FACES, init=-1)  # slot by slot, and then face by face

        math = DstAccess(self._lanes).create(path=("math",))
        from_vector = named(m, "from_vector", self.vector.read | self.vector.claim)
        for name in ("read", "written", "claim", "place", "row"):
            choice = Mux(from_vector, getattr(self.vector, name), getattr(self.matrix, name))
            m.d.comb += getattr(math, name).eq(choice)
        for unit in (self.matrix, self.vector):
            m.d.comb += unit.cleared.eq(math.cleared)
            m.d.comb += [port.eq(row) for port, row in zip(unit.data, math.data, strict=True)]
        self._read(m, "math", math, memories, cleared)
        self._read(m, "packer", self.packer, memories, cleared)
        self._write(m, memories)

        slots = Cat(math.claim, Const(0, FACES - 1), math.claim & math.place.wide)
        claimed = slots << Cat(math.row[-2:], math.place.slot)
        halves = Cat(half.replicate(HALF_SLOTS * FACES) for half in self.clear)
        with m.If(math.claim | self.clear.any()):
            m.d.sync += cleared.eq(cleared & ~claimed | halves)
        m.d.sync += [
            Assert(~(from_vector & (self.matrix.read | self.matrix.claim)), "two units read Dst"),
            Assert(~(self.matrix_write.valid & self.vector_write.valid), "two units write Dst"),
            Assert(~self.packer.claim, "the packer claims a face of Dst"),
        ]
        return m

    def _address(self, place: Any, row: Value) -> Value:
        return Cat(row[exact_log2(self._lanes) :], Value.cast(place.slot)[1:])

    def _read(
        self, m: Module, name: str, port: Any, memories: list[list[RegisterFile]], cleared: Signal
    ) -> None:
        place = port.place
        flags = named(m, f"{name}_flags", cleared.word_select(place.slot[1:], 2 * FACES))
        even, odd = (flags.bit_select(Cat(port.row[-2:], Const(each)), 1) for each in range(2))
        m.d.comb += port.cleared.eq(Mux(place.slot[0], odd, even))

        is_odd = registered(m, f"{name}_is_odd", place.slot[0], port.read)
        has_high = registered(m, f"{name}_has_high", port.written | ~port.cleared, port.read)
        has_low = registered(m, f"{name}_has_low", place.wide & (port.written | ~odd), port.read)
        address = named(m, f"{name}_address", self._address(place, port.row))
        for row, pair in zip(port.data, memories, strict=True):
            first, second = (each.fetch(address, when=port.read) for each in pair)
            high = Mux(has_high, Mux(is_odd, second, first), 0)
            m.d.comb += row.eq(Cat(high, Mux(has_low, second, 0)))

    def _write(self, m: Module, memories: list[list[RegisterFile]]) -> None:
        matrix, vector = self.matrix_write, self.vector_write
        place = PLACE(named(m, "write_place", Mux(vector.valid, vector.place, matrix.place)))
        row = named(m, "write_row", Mux(vector.valid, vector.row, matrix.row))
        count = Mux(vector.valid, len(vector.data), len(matrix.data))
        lanes = Mux(matrix.valid | vector.valid, lanes_of(row, count, self._lanes), 0)
        lanes = named(m, "write_lanes", lanes)
        address = named(m, "write_address", self._address(place, row))

        halves = []
        for at in range(max(len(matrix.data), len(vector.data))):
            rows = (unit.data[at % len(unit.data)] for unit in (vector, matrix))
            both = named(m, f"write_data{at}", Mux(vector.valid, *rows))
            high, low = both[:HALF_ROW], both[HALF_ROW:]
            halves.append((high, named(m, f"write_odd{at}", Mux(place.wide, low, high))))
        for lane, (even, odd) in enumerate(memories):
            first, second = halves[lane % len(halves)]
            even.write(address, first, when=lanes[lane] & ~place.slot[0])
            odd.write(address, second, when=lanes[lane] & (place.slot[0] | place.wide))
