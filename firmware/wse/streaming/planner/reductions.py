"""How a reduction's operand must lie, since the mesh reduces either features or all tokens."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from waferlab.firmware.graph.nodes import Reduce, row_major
from waferlab.firmware.wse.streaming.planner.modes import Modes, Placement, count
from waferlab.firmware.wse.streaming.planner.sides import (
    FEATURES,
    TOKENS,
    Digit,
    Digits,
    Side,
    cut,
    has,
    joined,
    modes_of,
    settled,
    turned,
    whole_batch,
)

_GATHERED = Side.OPEN  # here, the side of a digit that has to become a feature


class Fold(NamedTuple):
    source: Placement  # whose lowest features are reduced
    features: int  # so many of them into one
    tokens: bool  # whether all tokens are reduced afterwards
    result: Placement
    digits: Digits  # of the result
    moved: Digits  # of the operand, as the source has it


def fold(node: Reduce, wish: Digits) -> Fold:
    (operand,) = node.operands
    sizes: list[int] = []  # of the runs of axes that are all kept or all reduced
    reduced: list[bool] = []
    for axis, size in enumerate(operand.shape):
        if size > 1 and reduced[-1:] == [axis in node.axes]:
            sizes[-1] *= size
        elif size > 1:
            sizes.append(size)
            reduced.append(axis in node.axes)

    def runs(digits: Digits) -> tuple[list[Digits], Digits, Digits]:
        parts = whole_batch(cut(digits, sizes))
        pairs = list(zip(parts, reduced, strict=True))
        kept, gone = (joined(*(part for part, own in pairs if own == each)) for each in (0, 1))
        return parts, kept, gone

    parts, kept, gone = runs(wish)
    if not has(kept, Side.SAMPLE):
        if has(gone, Side.SAMPLE) and kept:  # what is kept will give features enough
            parts, kept, gone = runs(turned(wish, [Side.OPEN], Side.POSITION))
        else:
            parts, kept, gone = runs(settled(wish, operand.shape))
    tokens = has(gone, Side.SAMPLE) or (has(gone, Side.POSITION) and not has(kept, *TOKENS))
    placed = [
        turned(part, [Side.OPEN], Side.POSITION)
        if own == tokens
        else tuple(Digit(size, side if side in FEATURES else _GATHERED) for size, side in part)
        for part, own in zip(parts, reduced, strict=True)
    ]

    def modes(which: bool, sides: Collection[Side], lengths: Sequence[int] = sizes) -> Modes:
        triples = zip(placed, reduced, row_major(tuple(lengths)), strict=True)
        found = (modes_of(part, sides, unit) for part, own, unit in triples if own == which)
        return tuple(mode for each in found for mode in each)

    def features(which: bool, lengths: Sequence[int] = sizes) -> Modes:
        """Those that were features come first, so that elements can stay in their PEs."""
        return modes(which, FEATURES, lengths) + modes(which, [_GATHERED], lengths)

    def placement(own: Modes, which: bool, lengths: Sequence[int]) -> Placement:
        samples, positions = (modes(which, [side], lengths) for side in TOKENS)
        return Placement(own or None, samples, positions if samples + positions else None)

    shrunk = [1 if own else size for size, own in zip(sizes, reduced, strict=True)]
    digits = joined(*(part for part, own in zip(placed, reduced, strict=True) if not own))
    return Fold(
        placement(features(False) + features(True), tokens, sizes),
        count(features(True)),
        tokens,
        placement(features(False, shrunk), False, shrunk),
        turned(digits, [_GATHERED], Side.FEATURE),
        turned(joined(*placed), [_GATHERED], Side.FEATURE),
    )
