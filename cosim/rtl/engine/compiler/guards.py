"""Finds the conditions under which each word is worth computing.

A word may be skipped for three reasons. Nothing can observe it, as with the arm that a multiplexer
does not choose. Or it would be zero. Or it would equal one of its operands, as `a | b` does when
`b` is zero.
"""

import operator
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from functools import reduce
from typing import NamedTuple

from waferlab.cosim.rtl.engine.compiler.lowering import Write
from waferlab.cosim.rtl.engine.compiler.words import Word, ones

Literal = tuple[Word, bool]  # a word, and whether it is other than zero
Literals = frozenset[Literal]

NOTHING: Literals = frozenset()
MOST_LITERALS = 48  # or a table of a thousand cases would be a thousand branches deep


def _capped(literals: Literals) -> Literals:
    """Forgetting a literal only ever makes a word be computed more often."""
    if len(literals) <= MOST_LITERALS:
        return literals
    return frozenset(sorted(literals, key=lambda each: (each[0].number, each[1]))[:MOST_LITERALS])


def cone(roots: Iterable[Word]) -> list[Word]:
    """The roots and all that they depend on, in order."""
    found, pending = set(), list(roots)
    while pending:
        if (word := pending.pop()) not in found:
            found.add(word)
            pending += word.args
    return sorted(found, key=lambda word: word.number)


def _inverts(word: Word) -> bool:
    return word.op == "xor" and word.width == 1 and word.args[1].op == "constant"


class Default(NamedTuple):
    """A word equals this operand, unless all the literals hold."""

    operand: Word
    unless: Literals


class Guards:
    """`needed[word]` must all hold for it to be seen, and `nonzero[word]` for it not to be 0.

    `raised` words are those that are not zero at rest.
    """

    def __init__(self, writes: list[Write], raised: Collection[Word]) -> None:
        self._raised = raised
        self.words = cone(word for write in writes for word in write.args)
        self.nonzero: dict[Word, Literals] = {}
        self._zero: dict[Word, Literals] = {}
        for word in self.words:
            if _inverts(word):
                self.nonzero[word] = self._zero[word.args[0]]
                self._zero[word] = self.nonzero[word.args[0]]
                continue
            self.nonzero[word] = _capped(self._if_nonzero(word))
            self._zero[word] = _capped(self._if_zero(word))
            if word.op != "constant":
                self.nonzero[word] |= {(word, True)}
                self._zero[word] |= {(word, False)}

        self.defaults = {word: found for word in self.words if (found := self._default(word))}
        self._uses = Counter(arg for word in self.words for arg in word.args)
        self.needed: dict[Word, Literals] = {}
        for write in writes:
            self._use(write.enable, NOTHING)
            for word in write.args[1:]:
                self._use(word, self.nonzero[write.enable])
        for word in reversed(self.words):
            for arg, gate in self._gates(word):
                self._use(arg, self.needed[word] | gate)
        self._rank = self._guards_first()

    def of(self, item: Word | Write) -> Literals:
        """It may be skipped if any of these fails. A word's are all computed before it is."""
        if isinstance(item, Write):
            return self.nonzero[item.enable] | self._unless_held(item)
        if item.op == "result":  # it must be fetched before the next call
            return self.of(item.args[0])
        default = self.defaults.get(item)
        literals = self.needed[item] | (default.unless if default else self.nonzero[item])
        return frozenset(each for each in literals if self._rank[each[0]] < self._rank[item])

    def implied_by(self, literal: Literal) -> Literals:
        return (self.nonzero if literal[1] else self._zero)[literal[0]]

    def fails_at_rest(self, literal: Literal) -> bool:
        return (literal[0] in self._raised) != literal[1]

    def _default(self, word: Word) -> Default | None:
        """The one that lets it be skipped most often, if that is more often than for being zero."""
        args, found = word.args, []
        if word.op == "mux":
            found = [Default(args[2], self.nonzero[args[0]]), Default(args[1], self._zero[args[0]])]
        elif word.op in ("or", "xor", "add"):
            found = [Default(a, self.nonzero[b]) for a, b in (args, args[::-1])]
        elif word.op == "subtract":
            found = [Default(args[0], self.nonzero[args[1]])]
        elif word.op == "and":
            for a, b in (args, args[::-1]):
                if b.op == "xor" and not ones(a.width) & ~(b.args[1].constant or 0):
                    found.append(Default(a, self.nonzero[b.args[0]]))

        def worth(literals: Literals) -> int:
            return sum(each[0] is not word and self.fails_at_rest(each) for each in literals)

        # A flag is stored in another form than a number.
        alike = [
            each
            for each in found
            if 0 < each.operand.width <= word.width
            and (each.operand.width == 1) == (word.width == 1)
        ]
        best = max(alike, key=lambda each: worth(each.unless), default=None)
        return best if best and worth(best.unless) > worth(self.nonzero[word]) else None

    def _unless_held(self, write: Write) -> Literals:
        """What must hold for the data to differ from what the register has."""
        word, found = write.data, []
        while word in self.defaults:
            word, unless = self.defaults[word]
            found.append(unless)
        is_own = found and word.op == "variable" and word.detail == write.target
        return frozenset.intersection(*found) if is_own else NOTHING

    def _guards_first(self) -> dict[Word, int]:
        """An order in which each word follows its operands and, where it can, its guards."""
        bit = {word: 1 << position for position, word in enumerate(self.words)}
        behind: dict[Word, int] = {}  # a bit for the word, and for each that it depends on
        for word in self.words:
            behind[word] = reduce(operator.or_, map(behind.__getitem__, word.args), bit[word])
        rank: dict[Word, int] = {}

        def visit(word: Word, waiting: int) -> None:
            if word not in rank:
                waiting |= bit[word]
                for guard in sorted((each[0] for each in self.needed[word]), key=bit.__getitem__):
                    if not behind[guard] & waiting:
                        visit(guard, waiting)
                for arg in word.args:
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

    def _gates_first(self, first: Word, second: Word) -> bool:
        """Whether the second operand of an `and` is the better guard for the other."""
        if (first in self._raised) != (second in self._raised):
            return first in self._raised
        return self._is_private(first) and not self._is_private(second)

    def _gates(self, word: Word) -> Iterator[tuple[Word, Literals]]:
        """Each operand, with what must hold for it to matter."""
        args, gates = word.args, [NOTHING] * len(word.args)
        if word.op == "mux":
            gates[1:] = self.nonzero[args[0]], self._zero[args[0]]
        elif word.op == "and" and self._gates_first(*args):
            gates[0] = self.nonzero[args[1]]
        elif word.op in ("and", "mul", "left", "right"):
            gates[1] = self.nonzero[args[0]]
        elif word.op == "or" and word.width == 1:
            gates[1] = self._zero[args[0]]
        return zip(args, gates, strict=True)
