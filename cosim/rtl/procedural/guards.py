"""Finds the conditions under which each word is worth computing.

A word that is skipped is zero. That is harmless if nothing can observe it, as with the arm that a
multiplexer does not choose, and exact if it would have been zero anyway.
"""

import operator
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from functools import reduce

from waferlab.cosim.rtl.procedural.lowering import Write
from waferlab.cosim.rtl.procedural.words import Word

Literal = tuple[Word, bool]  # a word, and whether it is other than zero
Literals = frozenset[Literal]

NOTHING: Literals = frozenset()
MOST_LITERALS = 48  # or a table of a thousand cases would be a thousand branches deep


def _capped(literals: Literals) -> Literals:
    """Forgetting a literal only ever makes a word be computed more often."""
    if len(literals) <= MOST_LITERALS:
        return literals
    return frozenset(sorted(literals, key=lambda each: (each[0].number, each[1]))[:MOST_LITERALS])


def cone(roots: Iterable[Word], known: Collection[Word] = ()) -> list[Word]:
    """The roots and all that they depend on, short of what is behind `known` words, in order."""
    found, pending = set(), list(roots)
    while pending:
        if (word := pending.pop()) not in found:
            found.add(word)
            pending += () if word in known else word.args
    return sorted(found, key=lambda word: word.number)


def _inverts(word: Word) -> bool:
    return word.op == "xor" and word.width == 1 and word.args[1].op == "constant"


class Guards:
    """`needed[word]` must all hold for it to be seen, and `nonzero[word]` for it not to be 0."""

    def __init__(self, writes: list[Write], known: Collection[Word]) -> None:
        self.words = cone((word for write in writes for word in write.args), known)
        self.nonzero: dict[Word, Literals] = {}
        self._zero: dict[Word, Literals] = {}
        for word in self.words:
            own = word.op != "constant"
            if own and _inverts(word) and word not in known:
                self.nonzero[word] = self._zero[word.args[0]]
                self._zero[word] = self.nonzero[word.args[0]]
                continue
            opaque = word in known
            self.nonzero[word] = NOTHING if opaque else _capped(self._if_nonzero(word))
            self._zero[word] = NOTHING if opaque else _capped(self._if_zero(word))
            if own:
                self.nonzero[word] |= {(word, True)}
                self._zero[word] |= {(word, False)}

        self._uses = Counter(arg for word in self.words for arg in word.args)
        self.needed: dict[Word, Literals] = {}
        for write in writes:
            self._use(write.enable, NOTHING)
            for word in write.args[1:]:
                self._use(word, self.nonzero[write.enable])
        for word in reversed(self.words):
            if word not in known:
                for arg, gate in self._gates(word):
                    self._use(arg, self.needed[word] | gate)
        self._rank = self._guards_first(known)

    def of(self, item: Word | Write) -> Literals:
        """It may be skipped if any of these fails. A word's are all computed before it is."""
        if isinstance(item, Write):
            return self.nonzero[item.enable]
        literals = self.needed[item] | self.nonzero[item]
        return frozenset(each for each in literals if self._rank[each[0]] < self._rank[item])

    def _guards_first(self, known: Collection[Word]) -> dict[Word, int]:
        """An order in which each word follows its operands and, where it can, its guards."""
        bit = {word: 1 << position for position, word in enumerate(self.words)}
        behind: dict[Word, int] = {}  # a bit for the word, and for each that it depends on
        for word in self.words:
            args = () if word in known else word.args
            behind[word] = reduce(operator.or_, map(behind.__getitem__, args), bit[word])
        rank: dict[Word, int] = {}

        def visit(word: Word, waiting: int) -> None:
            if word not in rank:
                waiting |= bit[word]
                for guard in sorted((each[0] for each in self.needed[word]), key=bit.__getitem__):
                    if not behind[guard] & waiting:
                        visit(guard, waiting)
                for arg in () if word in known else word.args:
                    visit(arg, waiting)
                rank[word] = len(rank)

        for word in self.words:
            visit(word, 0)
        return rank

    def _use(self, word: Word, literals: Literals) -> None:
        self.needed[word] = _capped(self.needed.get(word, literals) & literals)

    def _if_nonzero(self, word: Word) -> Literals:
        implied = [self.nonzero[arg] for arg in word.args]
        match word.op:
            case "and" | "mul":
                return implied[0] | implied[1]
            case "or" | "xor" | "add" | "subtract" | "join":
                return reduce(frozenset.intersection, implied)
            case "slice" | "nonzero" | "left" | "right":
                return implied[0]
            case "equal" if word.args[1].constant:
                return implied[0]
            case "mux":
                ways = implied[0] | implied[1], self._zero[word.args[0]] | implied[2]
                possible = (way for way, arm in zip(ways, word.args[1:], strict=True) if arm.width)
                return reduce(frozenset.intersection, possible)
        return NOTHING

    def _if_zero(self, word: Word) -> Literals:
        return self._zero[word.args[0]] | self._zero[word.args[1]] if word.op == "or" else NOTHING

    def _is_private(self, word: Word) -> bool:
        return bool(word.args) and self._uses[word] == 1

    def _gates(self, word: Word) -> Iterator[tuple[Word, Literals]]:
        """Each operand, with what must hold for it to matter."""
        args, gates = word.args, [NOTHING] * len(word.args)
        if word.op == "mux":
            gates[1:] = self.nonzero[args[0]], self._zero[args[0]]
        elif word.op == "and" and self._is_private(args[0]) and not self._is_private(args[1]):
            gates[0] = self.nonzero[args[1]]
        elif word.op in ("and", "mul", "left", "right"):
            gates[1] = self.nonzero[args[0]]
        elif word.op == "or" and word.width == 1:
            gates[1] = self._zero[args[0]]
        return zip(args, gates, strict=True)
