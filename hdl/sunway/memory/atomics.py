"""The controller's atomic operations."""

from typing import Any

from amaranth import Module, Mux, Signal, Value, signed

from waferlab.firmware.sunway.cores import Atomic
from waferlab.firmware.sunway.memory_map import WORD_BYTES
from waferlab.hdl.lib.logic import any_of, named

_DOUBLEWORDS = range(WORD_BYTES // 8)


def apply_atomic(
    m: Module, atomic: Value, mask: Value, word: Value, operands: Value
) -> tuple[Value, Value]:
    """Returns whether the bytes in `mask` are written, and a word that has their new values."""
    masks = [mask.word_select(at, 8) for at in _DOUBLEWORDS]
    folded = named(m, "folded", any_of(masks))
    found = any_of(Mux(masks[at].any(), word.word_select(at, 64), 0) for at in _DOUBLEWORDS)
    found, is_wide = named(m, "found", found), named(m, "is_wide", folded.all())

    # Extending the signs of two words keeps their order, even as unsigned numbers.
    def widened(name: str, whole: Value, half: Value) -> Any:
        return named(m, name, Mux(is_wide, whole.as_signed(), half.as_signed()))

    old = widened("old", found, Mux(folded[0], found[:32], found[32:]))
    operand = widened("operand", operands[:64], operands[:32])
    expected = widened("expected", operands[64:128], operands[64:96])
    is_less, is_below = old < operand, old.as_unsigned() < operand.as_unsigned()
    results = {
        Atomic.ADD: old + operand,
        Atomic.XOR: old ^ operand,
        Atomic.OR: old | operand,
        Atomic.AND: old & operand,
        Atomic.MIN: Mux(is_less, old, operand),
        Atomic.MAX: Mux(is_less, operand, old),
        Atomic.MINU: Mux(is_below, old, operand),
        Atomic.MAXU: Mux(is_below, operand, old),
    }
    new = Signal(signed(64))
    m.d.comb += new.eq(operand)
    for each, result in results.items():
        with m.If(atomic == each):
            m.d.comb += new.eq(result)
    doubleword = named(m, "doubleword", Mux(is_wide, new.as_unsigned(), new[:32].replicate(2)))
    writes = (atomic != Atomic.COMPARE_AND_SWAP) | (old == expected)
    return writes, doubleword.replicate(len(_DOUBLEWORDS))
