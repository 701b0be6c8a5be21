"""Face rows to and from BFP8, in which 16 elements share an exponent."""

from typing import Any

from amaranth import Cat, Const, Module, Mux
from amaranth.lib.wiring import In, Out, Signature

from waferlab.firmware.tensix.commands import FACE_SIDE
from waferlab.hdl.lib.block import Block
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import named
from waferlab.hdl.tensix.compute.numbers import exponent_of, largest, normalise, significand_of
from waferlab.hdl.tensix.compute.rows import DST_ROW, HALF_BITS, HALF_ROW, elements, pieces

BFP8_ROW = 8 * FACE_SIDE


def _expander_ports() -> Signature:
    return Signature(
        {"exponent": In(8), "bytes": pieces(In, BFP8_ROW), "row": pieces(Out, HALF_ROW)}
    )


class Expander(Component):
    """Gives BF16 elements."""

    def __init__(self) -> None:
        super().__init__(_expander_ports())

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        for index in range(FACE_SIDE):
            byte = Cat(self.bytes).word_select(index, 8)
            bits, zeros = normalise(m, f"magnitude{index}", byte[:7].shift_left(1))
            number = Cat(bits[:7], (self.exponent - zeros)[:8], byte[7])
            is_normal = bits[7] & (self.exponent > zeros)
            m.d.comb += Cat(self.row).word_select(index, HALF_BITS).eq(Mux(is_normal, number, 0))
        return m


def _compressor_ports() -> Signature:
    return Signature(
        {
            "row": pieces(In, DST_ROW),
            "relu": In(1),
            "exponent": Out(8),
            "bytes": pieces(Out, BFP8_ROW),
        }
    )


class Compressor(Component):
    """Takes a row of Dst. With `relu`, a negative element counts as zero."""

    def __init__(self) -> None:
        super().__init__(_compressor_ports())

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        numbers = elements(Cat(self.row))
        exponents = [
            named(m, f"exponent{index}", Mux(self.relu & each[-1], 0, exponent_of(each)))
            for index, each in enumerate(numbers)
        ]
        m.d.comb += self.exponent.eq(largest(m, "shared", exponents))
        for index, (number, exponent) in enumerate(zip(numbers, exponents, strict=True)):
            distance = named(m, f"distance{index}", (self.exponent - exponent)[:8])
            # The upper 8 bits of the significand hold the magnitude and the half below it.
            upper = Cat(Const(0, 8), significand_of(number)[-8:])
            shifted = named(m, f"shifted{index}", upper >> distance)
            up = shifted[8] & (shifted[9] | shifted[:8].any() | number[:16].any())
            rounded = (shifted[9:] + (up & ~shifted[9:].all()))[:7]
            magnitude = named(m, f"magnitude{index}", Mux(exponent.any(), rounded, 0))
            byte = Cat(magnitude, number[-1] & magnitude.any())
            m.d.comb += Cat(self.bytes).word_select(index, 8).eq(byte)
        return m


EXPANDER = Block("bfp8_expander", _expander_ports(), Expander, combinational=True)
COMPRESSOR = Block("bfp8_compressor", _compressor_ports(), Compressor, combinational=True)
