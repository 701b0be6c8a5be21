"""The packer, which takes tiles from Dst to L1."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.hdl import Assert
from amaranth.lib import data
from amaranth.lib.wiring import In, Out, Signature

from waferlab.firmware.floats import F32
from waferlab.firmware.tensix.arch import Arch
from waferlab.firmware.tensix.commands import FACE_SIDE, PACK, TILE_ROWS, Format
from waferlab.firmware.tensix.cores import WORD_BYTES
from waferlab.hdl.lib.block import Block
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.floating.fma import add
from waferlab.hdl.lib.floating.words import registered
from waferlab.hdl.lib.logic import named, thermometer
from waferlab.hdl.tensix.compute.bfp8 import COMPRESSOR
from waferlab.hdl.tensix.compute.dst import PLACE, DstAccess, dst_lanes
from waferlab.hdl.tensix.compute.numbers import from_f32, to_bf16, to_f32
from waferlab.hdl.tensix.compute.rows import ACCESS_ROWS, HALF_BITS, elements, ends_tile, rows_at
from waferlab.hdl.tensix.compute.tiles import ACCESS_WORDS, access_at
from waferlab.hdl.tensix.ports import L1Port

_WINDOW = F32.fraction_bits + 4  # the significand, a place that may cancel, and two to round by
_STEPS = data.StructLayout({"accumulate": 1, "relu": 1, "narrow": 1})


def _finisher_ports() -> Signature:
    return Signature({"steps": In(_STEPS), "new": In(32), "old": In(32), "result": Out(32)})


class Finisher(Component):
    """Makes an element of a BF16 or an FP32 tile. A `narrow` one is in the upper half."""

    def __init__(self) -> None:
        super().__init__(_finisher_ports())

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        total = add(
            m,
            from_f32(m, "term", self.new),
            from_f32(m, "addend", self.old),
            window=_WINDOW,
            staged=lambda name, value: named(m, f"add_{name}", value),
        )
        value = named(m, "value", Mux(self.steps.accumulate, to_f32(m, total), self.new))
        value = named(m, "rectified", Mux(self.steps.relu & value[-1], 0, value))
        upper = Mux(self.steps.narrow, to_bf16(value), value[HALF_BITS:])
        m.d.comb += self.result.eq(Cat(value[:HALF_BITS], upper))
        return m


FINISHER = Block("pack_finisher", _finisher_ports(), Finisher, combinational=True)


class Packer(Component):
    """Carries out a PACK of the tile at `place` from the cycle after `start`, an access a cycle."""

    def __init__(self, arch: Arch) -> None:
        super().__init__(
            {
                "start": In(1),
                "command": In(struct(PACK)),
                "place": In(PLACE),
                "dst": Out(DstAccess(dst_lanes(arch))),
                "l1": Out(L1Port(ACCESS_WORDS, writes=True)),
                "active": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        l1, dst = self.l1, self.dst
        tile: Any = Signal(struct(PACK), reset_less=True)
        place = Signal(PLACE, reset_less=True)
        row, at_exponents = Signal(range(TILE_ROWS)), Signal()
        has_read, landing = Signal(), Signal()  # the old words, which `accumulate` needs
        access = access_at(m, tile, row, at_exponents)
        following = named(m, "following", (row + access.rows)[: len(row)])
        writing = named(m, "writing", has_read | ~tile.accumulate)
        granted = named(m, "granted", self.active & l1.ready)
        steps = named(m, "steps", granted & writing)
        ends_rows = named(m, "ends_rows", ends_tile(row, access.rows))
        is_bfp8 = named(m, "is_bfp8", tile.format == Format.BFP8)

        m.d.sync += landing.eq(granted & ~writing)
        with m.If(granted):
            m.d.sync += has_read.eq(~writing)
        with m.If(steps):
            m.d.sync += [row.eq(following), at_exponents.eq(ends_rows & is_bfp8)]
            m.d.sync += self.active.eq(~(at_exponents | ends_rows & ~is_bfp8))
        with m.If(self.start):
            m.d.sync += [tile.eq(self.command), place.eq(self.place), self.active.eq(1)]

        needs_rows = following.any() & (following & len(dst.data) - 1 == 0)
        m.d.comb += [
            dst.read.eq(self.start | steps & needs_rows),
            dst.place.eq(Mux(self.active, place, self.place)),
            dst.row.eq(Mux(self.active, following, 0)),
        ]
        rows = rows_at(m, "four", dst.data, row, ACCESS_ROWS)
        old = Mux(landing, l1.read_data, registered(m, "kept", l1.read_data, landing))
        plain = self._finish(m, tile, rows, row, named(m, "old", old))
        compressed = self._compress(m, tile, rows, steps & is_bfp8, at_exponents)
        words = named(m, "words", Mux(writing, thermometer(access.count, ACCESS_WORDS), 0))
        m.d.comb += [
            l1.valid.eq(self.active),
            l1.word.eq(access.word),
            l1.count.eq(access.count),
            l1.write.eq(Cat(word.replicate(WORD_BYTES) for word in words)),
            l1.write_data.eq(Mux(self.active & writing, Mux(is_bfp8, compressed, plain), 0)),
        ]
        m.d.sync += Assert(~(self.start & self.active), "the packer is started while at work")
        return m

    def _finish(self, m: Module, tile: Any, rows: list[Signal], row: Value, old: Value) -> Value:
        """One row of FP32, or two of BF16."""
        pair = rows_at(m, "two", rows, row, 2)
        numbers = elements(*rows_at(m, "one", pair, row, 1)) + elements(pair[1])
        narrow = named(m, "narrow", tile.format == Format.BF16)
        steps = named(m, "finishing", Cat(tile.accumulate, tile.relu, narrow))
        results = []
        for index, number in enumerate(numbers):
            m.submodules[f"finisher{index}"] = finisher = FINISHER.copy()
            own = old.word_select(index, HALF_BITS).shift_left(HALF_BITS)
            if index < FACE_SIDE:
                own = Mux(narrow, own, old.word_select(index, 32))
            m.d.comb += [finisher.steps.eq(steps), finisher.new.eq(number), finisher.old.eq(own)]
            results.append(finisher.result)
        return Mux(narrow, Cat(each[HALF_BITS:] for each in results), Cat(results[:FACE_SIDE]))

    def _compress(
        self, m: Module, tile: Any, rows: list[Signal], steps: Value, at_exponents: Value
    ) -> Value:
        compressors = [COMPRESSOR.copy() for _ in rows]
        for lane, (compressor, row) in enumerate(zip(compressors, rows, strict=True)):
            m.submodules[f"compressor{lane}"] = compressor
            m.d.comb += [Cat(compressor.row).eq(row), compressor.relu.eq(tile.relu)]
        exponents = Signal(8 * TILE_ROWS, reset_less=True)
        with m.If(steps):
            latest = Cat(each.exponent for each in compressors)
            m.d.sync += exponents.eq(Cat(exponents[len(latest) :], latest))
        return Mux(at_exponents, exponents, Cat(Cat(each.bytes) for each in compressors))
