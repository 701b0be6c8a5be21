"""Moves bytes and halfwords between a register and their lanes of a memory word.

`funct3` is that of the load or store: the size, then whether a load is unsigned.
"""

from amaranth import Cat, Module, Mux, Value

from waferlab.hdl.lib.logic import named


def is_misaligned(address: Value, funct3: Value) -> Value:
    return Mux(funct3[1], address[:2].any(), funct3[0] & address[0])


def to_lanes(value: Value, funct3: Value) -> Value:
    """A copy in every lane, so that the address is not needed."""
    half = Cat(value[:8], Mux(funct3[:2].any(), value[8:16], value[:8]))
    return Cat(half, Mux(funct3[1], value[16:], half))


def from_lanes(m: Module, word: Value, address: Value, funct3: Value, *, loads: Value) -> Value:
    """Zero unless it `loads`."""
    half = named(m, "half", Mux(loads, Mux(address[1], word[16:], word[:16]), 0))
    byte = named(m, "byte", Mux(address[0], half[8:], half[:8]))
    kept = Cat(byte, Mux(funct3[:2].any(), half[8:], 0), Mux(loads & funct3[1], word[16:], 0))
    negative = ~funct3[2] & ~funct3[1] & Mux(funct3[0], half[15], byte[7])
    return kept | Mux(negative, Mux(funct3[0], 0xFFFF_0000, 0xFFFF_FF00), 0)
