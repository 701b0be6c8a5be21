"""What each word is while a circuit rests: just out of reset, with its inputs at zero.

Most of a circuit rests most of the time. So a condition that fails at rest is worth a branch, and
one that holds is likely to be tested in vain.
"""

import operator
from collections.abc import Callable, Collection, Iterable, Mapping

from waferlab.cosim.rtl.engine.compiler.cells import CELL_BITS, Slot, cells_for
from waferlab.cosim.rtl.engine.compiler.words import Word, ones

_OPERATIONS: dict[str, Callable[..., int]] = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "add": operator.add,
    "subtract": operator.sub,
    "mul": operator.mul,
    "equal": operator.eq,
    "less": operator.lt,
    "nonzero": bool,
    "left": operator.lshift,
    "right": operator.rshift,
    "mux": lambda condition, if_set, if_clear: if_set if condition else if_clear,
}


def raised_at_rest(words: Iterable[Word], initial: Mapping[int, int]) -> Collection[Word]:
    """Those that are not zero. It is only a guide, so rare operations are taken to give zero."""
    values: dict[Word, int] = {}
    for word in words:
        args = [values[arg] for arg in word.args]
        match word.op:
            case "constant":
                value = word.detail
            case "variable":
                value = _stored(word.detail, initial)
            case "slice":
                value = args[0] >> word.detail
            case "join":
                value = sum(map(operator.lshift, args, word.detail))
            case _:
                value = _OPERATIONS[word.op](*args) if word.op in _OPERATIONS else 0
        values[word] = value & ones(word.width)
    return {word for word, value in values.items() if value}


def _stored(slot: Slot, initial: Mapping[int, int]) -> int:
    cells = range(0 if slot.passing else cells_for(slot.width))
    return sum(initial.get(slot.cell + at, 0) << CELL_BITS * at for at in cells)
