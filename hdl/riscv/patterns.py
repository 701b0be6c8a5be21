"""Turns an instruction table into a few mask-and-compare tests on a word."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import reduce
from operator import and_, or_
from typing import NamedTuple

from amaranth import Const, Module, Signal, Value

from waferlab.firmware.riscv.isa import OPCODE_MASK, Instruction, Kind, Operand

_BITS = [1 << position for position in range(32)]


class Pattern(NamedTuple):
    """The words whose bits under `mask` equal `match`."""

    mask: int
    match: int

    def without(self, bits: int) -> "Pattern":
        return Pattern(self.mask & ~bits, self.match & ~bits)

    def overlaps(self, other: "Pattern") -> bool:
        return not (self.match ^ other.match) & self.mask & other.mask

    def contains(self, other: "Pattern") -> bool:
        return not self.mask & ~other.mask and self.overlaps(other)


Patterns = tuple[Pattern, ...]
_EVERY_WORD: Patterns = (Pattern(0, 0),)


def merge(patterns: Iterable[Pattern]) -> Patterns:
    """Exactly the same words in fewer patterns: two that differ in one bit become one."""
    merged = set(patterns)
    for bit in _BITS:
        merged = {
            each.without(bit) if Pattern(each.mask, each.match ^ bit) in merged else each
            for each in merged
        }
    return tuple(sorted(merged))


def separate(chosen: Iterable[Pattern], others: Collection[Pattern]) -> Patterns:
    """Wide patterns that hold all of `chosen` and none of `others`; other words fall anywhere."""
    found: list[Pattern] = []
    for pattern in chosen:
        if any(each.contains(pattern) for each in found):
            continue
        for bit in reversed(_BITS):  # the opcode goes last, since it says the most
            if not any(map(pattern.without(bit).overlaps, others)):
                pattern = pattern.without(bit)
        found = [*(each for each in found if not pattern.contains(each)), pattern]
    return tuple(found)


def matches(word: Value, patterns: Patterns) -> Value:
    return _any((word & mask) == match for mask, match in patterns)


def is_legal(m: Module, word: Value, instructions: Iterable[Instruction]) -> Signal:
    """Whether `InstructionSet.decode` accepts the word."""
    # Instructions whose operands have the same limits differ only in fixed bits, so they merge.
    groups: dict[int, dict[tuple[Patterns, ...], list[Pattern]]] = defaultdict(dict)
    within: dict[Patterns, Signal] = {}
    for instruction in instructions:
        limits = tuple(each for each in map(_limit, instruction.operands) if each != _EVERY_WORD)
        for limit in limits:
            if limit not in within:
                within[limit] = Signal(name=f"operand_allowed_{len(within)}")
                m.d.comb += within[limit].eq(matches(word, limit))
        fixed = Pattern(instruction.mask, instruction.match).without(OPCODE_MASK)
        groups[instruction.match & OPCODE_MASK].setdefault(limits, []).append(fixed)

    legal = Signal()
    with m.Switch(word[: OPCODE_MASK.bit_length()]):
        for opcode, group in groups.items():
            terms = (
                reduce(and_, (within[limit] for limit in limits), _factored(word, merge(patterns)))
                for limits, patterns in group.items()
            )
            with m.Case(opcode):
                m.d.comb += legal.eq(_any(terms))
    return legal


def _factored(word: Value, patterns: Patterns) -> Value:
    """As `matches`, but bits on which patterns agree are tested once."""
    shared = reduce(and_, (each.mask & ~(each.match ^ patterns[0].match) for each in patterns))
    if shared or len(patterns) == 1:
        test = (word & shared) == patterns[0].match & shared
        rest = tuple(each.without(shared) for each in patterns)
        return test & _factored(word, rest) if len(patterns) > 1 else test
    if not all(each.mask for each in patterns):
        return Const(1)
    tests = [Pattern(bit, match) for bit in _BITS for match in (0, bit)]
    commonest = max(tests, key=lambda test: sum(map(test.contains, patterns)))
    passing = tuple(filter(commonest.contains, patterns))
    others = tuple(each for each in patterns if each not in passing)
    return _factored(word, passing) | _factored(word, others)


def _limit(operand: Operand) -> Patterns:
    if operand.kind is not Kind.NAME:
        return _EVERY_WORD
    return merge(Pattern(operand.mask, operand.insert(value)) for value in operand.names.values())


def _any(terms: Iterable[Value]) -> Value:
    return reduce(or_, list(terms) or [Const(0)])
