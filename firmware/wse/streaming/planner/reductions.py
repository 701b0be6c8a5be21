"""How a reduction's operand must lie, since the mesh reduces either features or all tokens."""

from typing import NamedTuple

from waferlab.firmware.graph.nodes import Reduce, row_major
from waferlab.firmware.wse.streaming.planner.modes import Modes, Placement, count
from waferlab.firmware.wse.streaming.planner.sides import (
    FEATURES,
    TOKENS,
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


class Fold(NamedTuple):
    source: Placement  # whose lowest features are reduced
    features: int  # so many of them into one
    tokens: bool  # whether all tokens are reduced afterwards
    digits: Digits  # of the result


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
    for number, part in enumerate(parts):
        if reduced[number] == tokens:
            parts[number] = turned(part, [Side.OPEN], Side.POSITION)
        else:
            parts[number] = turned(part, [Side.OPEN, *TOKENS], Side.FEATURE)

    def modes(which: bool, *sides: Side) -> Modes:
        triples = zip(parts, reduced, row_major(tuple(sizes)), strict=True)
        found = (modes_of(part, sides, unit) for part, own, unit in triples if own == which)
        return tuple(mode for each in found for mode in each)

    samples, positions = modes(tokens, Side.SAMPLE), modes(tokens, Side.POSITION)
    features = modes(False, *FEATURES) + modes(True, *FEATURES)
    source = Placement(features or None, samples, positions if samples + positions else None)
    digits = joined(*(part for part, own in zip(parts, reduced, strict=True) if not own))
    return Fold(source, count(modes(True, *FEATURES)), tokens, digits)
