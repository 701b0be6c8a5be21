"""Cutting a PE's block into strips, and finding room in `work` for a strip of each live value."""

import itertools
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.streaming.firmware import WORK_BYTES, address
from waferlab.firmware.wse.streaming.steps.apply.lowering import Extent, Operation, Value
from waferlab.firmware.wse.streaming.steps.apply.routines import ROUTINES

_SCRATCH_SIDES = (0, 1, 0, 0)  # of A, B, C and D in functions.s


class Strip(NamedTuple):
    """Some whole lines of a block, or a part of one line."""

    line: int
    token: int
    lines: int
    tokens: int

    def elements(self, extent: Extent) -> int:
        return (self.lines if extent.by_line else 1) * (self.tokens if extent.by_token else 1)


class _Kind(NamedTuple):
    extent: Extent
    element_bytes: int
    side: int  # the half of the banks in which it starts. Two sources on one side take turns


@dataclass(eq=False)
class _Slot:
    """Room for one value after another."""

    kind: _Kind
    address: int = 0


class Strips:
    """The longest strips that fit. `size` is the first, and only the last each way is smaller."""

    def __init__(self, operations: Sequence[Operation], block: tuple[int, int], arch: Arch) -> None:
        self.lines, self.pitch = block
        self._turn = arch.banks * arch.word_bytes  # bytes from a bank to the same bank again
        self._work = address(arch, "work")
        self._whole = Extent(self.lines > 1, self.pitch > 1)
        scratch = [
            ROUTINES[each.command].scratch for each in operations if each.command in ROUTINES
        ]
        sides = _SCRATCH_SIDES[: max(scratch, default=0)]
        self._scratch = [_Slot(_Kind(self._whole, 4, side)) for side in sides]
        self._slots: dict[Value, _Slot] = {}
        self._allocate(operations)
        unique = dict.fromkeys([*self._scratch, *self._slots.values()])
        self._order = sorted(unique, key=self._drifts)
        self.size = self._longest()
        self._lay_out(self.size)

    def __iter__(self) -> Iterator[Strip]:
        return itertools.starmap(self._strip, itertools.product(*self._starts()))

    def typical(self) -> Iterator[tuple[Strip, int]]:
        """A few of the strips, in order, each with the number that it stands for."""
        for (token, across), (line, down) in itertools.product(*map(_typical, self._starts())):
            yield self._strip(token, line), across * down

    def address(self, value: Value, strip: Strip) -> int:
        if value.buffer is None:
            return self._address(self._slots[value], strip)
        by_line, by_token = value.extent
        first = strip.line * by_line * (self.pitch if by_token else 1) + strip.token * by_token
        return value.buffer.address + first * value.element_bytes

    def scratch(self, strip: Strip) -> list[int]:
        """The addresses of all four, with 0 for any that the step does not use."""
        used = [self._address(each, strip) for each in self._scratch]
        return used + [0] * (len(_SCRATCH_SIDES) - len(used))

    def _starts(self) -> tuple[range, range]:
        return range(0, self.pitch, self.size.tokens), range(0, self.lines, self.size.lines)

    def _strip(self, token: int, line: int) -> Strip:
        _, _, lines, tokens = self.size
        return Strip(line, token, min(lines, self.lines - line), min(tokens, self.pitch - token))

    def _address(self, slot: _Slot, strip: Strip) -> int:
        drift = 4 * (strip.line * self.pitch + strip.token) % self._turn
        return slot.address + drift * self._drifts(slot)

    def _drifts(self, slot: _Slot) -> bool:
        """Whether it moves with each strip, so as to keep its distance from the buffers' banks."""
        return slot.kind.extent == self._whole and slot.kind.element_bytes == 4

    def _allocate(self, operations: Sequence[Operation]) -> None:
        readers = defaultdict[Value, list[Operation]](list)
        for operation in operations:
            for operand in operation.operands:
                readers[operand].append(operation)
        free = defaultdict[_Kind, list[_Slot]](list)
        for operation in operations:
            value = operation.result
            for operand in dict.fromkeys(operation.operands):
                # What is computed once for all lines must last through them all.
                once = operand.extent.by_line != value.extent.by_line
                if readers[operand][-1] is operation and not once and not operand.buffer:
                    free[self._slots[operand].kind].append(self._slots[operand])
            if not value.buffer:
                kinds = [_Kind(value.extent, value.element_bytes, side) for side in (0, 1)]
                met = [self._side(each) for one in readers[value] for each in one.operands[-2:]]
                kind = min(kinds, key=lambda each: (met.count(each.side), not free[each]))
                self._slots[value] = free[kind].pop() if free[kind] else _Slot(kind)

    def _side(self, value: Value) -> int | None:
        if value.buffer:
            return 2 * value.buffer.address // self._turn % 2
        return self._slots[value].kind.side if value in self._slots else None

    def _longest(self) -> Strip:
        def most(limit: int, lines: int, tokens: int) -> int:
            """How many strips of that size fit as one."""

            def overflows(count: int) -> bool:
                size = (lines * count, tokens) if tokens == self.pitch else (lines, tokens * count)
                return self._lay_out(Strip(0, 0, *size)) > WORK_BYTES

            return bisect_left(range(1, limit + 1), True, key=overflows)

        if lines := most(self.lines, 1, self.pitch):
            return Strip(0, 0, lines, self.pitch)
        pairs = most(self.pitch // 2, 1, 2)  # so that halves fill words
        assert pairs, "too many live values"
        return Strip(0, 0, 1, 2 * pairs)

    def _lay_out(self, size: Strip) -> int:
        """Gives each slot its address, and returns the bytes that they take."""
        end = self._work
        for slot in self._order:
            extent, element_bytes, side = slot.kind
            needs = size.elements(extent) * element_bytes
            worth_aligning = needs >= self._turn
            end += (side * self._turn // 2 - end) % (self._turn if worth_aligning else 4)
            slot.address, end = end, end + needs
        return end - self._work + self._turn


def _typical(starts: range) -> list[tuple[int, int]]:
    if len(starts) < 3:
        return [(each, 1) for each in starts]
    return [(starts[0], 1), (starts[1], len(starts) - 2), (starts[-1], 1)]
