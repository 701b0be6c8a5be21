"""A wide multiplexer that takes one four-input LUT for every two words, in each bit."""

from collections.abc import Sequence

from amaranth import Cat, Module, Mux, Value

from waferlab.hdl.lib.logic import any_of, named
from waferlab.hdl.lib.planes import where

_LONGEST = 8  # words in one relay, since each pair is a level of logic


def chosen_word(m: Module, name: str, one_hot: Value, words: Sequence[Value]) -> Value:
    """The word that `one_hot` marks, or zero if it marks none. Put late words last."""
    results = []
    for first in range(0, len(words), _LONGEST):
        marks = named(m, f"{name}_marks{first}", one_hot[first : first + _LONGEST])
        some = words[first : first + _LONGEST]
        results.append(relay(m, f"{name}_from{first}", steering(marks), some))
    return any_of(results)


def steering(marks: Value) -> Value:
    """Whether the marked word is odd, and then a bit for each pair of words."""
    return Cat(marks[1::2].any(), *(marks[at : at + 2].any() for at in range(0, len(marks), 2)))


def relay(m: Module, name: str, steered: Value, words: Sequence[Value]) -> Value:
    """One wire for each bit runs past all the pairs of words.

    As far as the pair with the mark, it tells whether the odd word is wanted. From there on, it
    carries that word. A tree of multiplexers would need a second wire.
    """
    wire = Mux(steered[0], (1 << len(words[0])) - 1, 0)
    for at in range(0, len(words), 2):
        wire = named(m, f"{name}_at{at}", wire)
        word = where(wire, words[at + 1], words[at]) if at + 1 < len(words) else words[at]
        wire = Mux(steered[1 + at // 2], word, wire)
    return named(m, name, wire)
