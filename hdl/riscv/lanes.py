"""Moves bytes and halfwords between a register and their lanes of a memory word.

`funct3` is that of the load or store: the size, then whether a load is unsigned.
"""

from amaranth import Cat, Module, Mux, Signal, Value


def is_misaligned(address: Value, funct3: Value) -> Value:
    return Mux(funct3[1], address[:2].any(), funct3[0] & address[0])


def to_lanes(value: Value, funct3: Value) -> Value:
    """A copy in every lane, so that the address is not needed."""
    return Mux(funct3[1], value, Mux(funct3[0], value[:16].replicate(2), value[:8].replicate(4)))


def from_lanes(m: Module, word: Value, address: Value, funct3: Value) -> Value:
    half = Signal(16)
    byte = Signal(8)
    fill = Signal(16)
    m.d.comb += [
        half.eq(Mux(address[1], word[16:], word[:16])),
        byte.eq(Mux(address[0], half[8:], half[:8])),
        fill.eq(Mux(~funct3[2] & Mux(funct3[0], half[15], byte[7]), 0xFFFF, 0)),
    ]
    return Cat(byte, Mux(funct3[:2].any(), half[8:], fill[:8]), Mux(funct3[1], word[16:], fill))
