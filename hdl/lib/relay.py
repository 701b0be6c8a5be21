"""A wide multiplexer that takes one four-input LUT for every two words, in each bit."""

from collections.abc import Sequence

from amaranth import Cat, Module, Mux, Value

from waferlab.hdl.lib.logic import any_of, named
from waferlab.hdl.lib.planes import where

_LONGEST = 8  # words in one relay, since each pair is a level of logic


def relay(m: Module, name: str, odd: Value, pairs: Value, words: Sequence[Value]) -> Value:
    """The word that `odd` names in the pair that `pairs` marks. With neither set, it is zero.

    One wire for each bit runs past all the pairs. It carries `odd` as far as the marked pair, and
    the chosen word from there on. A tree of multiplexers would need a second wire.
    """
    width = len(words[0])
    wire = Mux(named(m, f"{name}_odd", odd), (1 << width) - 1, 0)
    for pair, marked in enumerate(named(m, f"{name}_pairs", pairs)):
        even, *others = words[2 * pair : 2 * pair + 2]
        word = where(wire, others[0], even) if others else even
        wire = named(m, f"{name}{pair}", Mux(marked, word, wire))
    return wire


def chosen_word(m: Module, name: str, one_hot: Value, words: Sequence[Value]) -> Value:
    """The word that `one_hot` marks, or zero if it marks none."""
    results = []
    for first in range(0, len(words), _LONGEST):
        marks, some = one_hot[first : first + _LONGEST], words[first : first + _LONGEST]
        pairs = Cat(marks[at : at + 2].any() for at in range(0, len(marks), 2))
        results.append(relay(m, f"{name}{first}_", marks[1::2].any(), pairs, some))
    return any_of(results)
