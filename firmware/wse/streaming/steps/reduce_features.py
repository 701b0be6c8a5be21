"""`ReduceFeatures`: each PE reduces its own lines, and then chains along x finish the groups."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from waferlab.firmware.wse.streaming.commands import Column, Walk
from waferlab.firmware.wse.streaming.firmware import Sink, Source
from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.plan import ReduceFeatures
from waferlab.firmware.wse.streaming.steps.reducer import CHUNK, Reducer
from waferlab.firmware.wse.streaming.steps.tally import Tally
from waferlab.firmware.wse.streaming.traffic import Cost, Encoded, Traffic


class _Chain(NamedTuple):
    """A column's link in the chain of a group that it shares with other columns."""

    first: int  # of its own lines
    lines: int
    sources: tuple[Source, ...]
    sink: Sink | None  # the chain ends here if there is none
    line: int = 0  # of the result


class _Share(NamedTuple):
    """A column's work."""

    chains: tuple[_Chain, ...]
    first: int = 0  # line of the groups that are all its own
    groups: int = 0
    tees: tuple[tuple[Source | None, Sink | None], ...] = ()  # which give every column the result


def encode(step: ReduceFeatures, target: Target) -> Encoded:
    shares = _shares(step, target)
    words = {each: _write(Column(target.arch), step, target, each).words() for each in set(shares)}
    traffic = [Traffic([words[each] for each in shares])] * target.wafers
    return lambda streamed: traffic


def cost(step: ReduceFeatures, target: Target, density: float = 1) -> Cost:
    shares, words, tallies = _shares(step, target), 0, []
    for share, columns in Counter(shares).items():
        tallies.append(tally := Tally(target.arch))
        words += columns * len(_write(tally, step, target, share).words())
    terms = max(tallies, key=lambda each: each.cycles).terms("reduce_features")
    features, group = _sizes(step)
    if step.result.layout.features is None:
        root = _root(features, target)
        chunks = -(-target.block(step.source.layout)[1] // CHUNK)
        hops = tees = chunks * max(root, target.width - 1 - root)
    else:
        firsts = np.arange(0, features, group)
        spans = (firsts + group - 1) * target.width // features - firsts * target.width // features
        turns = 1 + any(len(each.chains) > 1 for each in shares)
        hops, tees = turns * int(spans.max()), 0
    more = {"reduce_features": 1, "reduce_features_hops": hops, "reduce_features_tees": tees}
    return Cost(terms | more, words)


def _sizes(step: ReduceFeatures) -> tuple[int, int]:
    """The source's features, and how many of them make a group."""
    features, groups = (
        1 if each.layout.features is None else len(each.layout.features)
        for each in (step.source, step.result)
    )
    return features, features // groups


def _root(features: int, target: Target) -> int:
    """The column of the middle feature."""
    return features // 2 * target.width // features


def _shares(step: ReduceFeatures, target: Target) -> list[_Share]:
    features, group = _sizes(step)
    if step.result.layout.features is None:
        return _shares_of_copies(features, target)
    # A group's result belongs to the column of its first feature, so every chain runs westwards.
    shares, started, bounds = [], 0, target.bounds(features).tolist()
    for start, end in zip(bounds, bounds[1:], strict=False):
        lacking, chains = -start % group, []
        head = min(lacking, end - start)
        groups, tail = divmod(end - start - head, group)
        if lacking:
            chains.append(_Chain(0, head, (Source.EAST,) * (head < lacking), Sink.WEST))
        if tail:
            chains.append(_Chain(head + groups * group, tail, (Source.EAST,), None, groups))
            started += 1
        # Every other chain goes first, since otherwise each would wait for its neighbour.
        shares.append(_Share(tuple(chains[:: 1 if started % 2 == 0 else -1]), head, groups))
    return shares


def _shares_of_copies(features: int, target: Target) -> list[_Share]:
    """Two chains meet in the middle, and the result goes back out from there."""
    root, last = _root(features, target), (features - 1) * target.width // features
    shares = []
    for x, lines in enumerate(np.diff(target.bounds(features)).tolist()):
        sources = (Source.WEST,) * (0 < x <= root) + (Source.EAST,) * (root <= x < last)
        inwards = None if x == root else Sink.EAST if x < root else Sink.WEST
        tees = []
        if x <= root:
            tees.append((Source.EAST if x < root else None, Sink.WEST if x else None))
        if x >= root:
            more = x < target.width - 1
            tees.append((Source.WEST if x > root else None, Sink.EAST if more else None))
        shares.append(_Share((_Chain(0, lines, sources, inwards),) * (x <= last), tees=(*tees,)))
    return shares


def _write(column: Column, step: ReduceFeatures, target: Target, share: _Share) -> Column:
    source, result = step.source, step.result
    reducer, group = Reducer(target.arch, step.reduction, source), _sizes(step)[1]
    pitch = target.block(source.layout)[1]
    for start in range(0, pitch, CHUNK):
        count = min(CHUNK, pitch - start)
        corner, line_bytes = (
            source.address + start * source.element_bytes,
            pitch * source.element_bytes,
        )
        reducer.forget()
        lots = [reducer.totals(count) for _ in share.chains]
        for chain, totals in zip(share.chains, lots, strict=True):
            if chain.lines:
                own = Walk(corner + chain.first * line_bytes, (chain.lines, count), (pitch, 1))
                reducer.reduce(column, totals, own)
        for chain, totals in zip(share.chains, lots, strict=True):
            _pass_on(column, reducer, chain, totals)
        for chain, totals in zip(share.chains, lots, strict=True):
            if not chain.sink:
                reducer.deliver(column, totals, result, chain.line * pitch + start, pitch)
        for links in share.tees:
            words = -(-count * result.element_bytes // 4)
            column.tee(result.address + start * result.element_bytes, words, *links)
        for line in range(0, share.groups, CHUNK // count):
            reducer.forget()
            totals = reducer.totals(min(CHUNK // count, share.groups - line), count)
            first = corner + (share.first + line * group) * line_bytes
            own = Walk(first, (group, *totals.shape), (pitch, group * pitch, 1))
            reducer.reduce(column, totals, own)
            reducer.deliver(column, totals, result, line * pitch + start, pitch)
    return column


def _pass_on(column: Column, reducer: Reducer, chain: _Chain, totals: Walk) -> None:
    if chain.lines:
        for source in chain.sources or (None,):
            reducer.join(column, totals, source, chain.sink)
    else:
        assert chain.sink
        column.transfer("mov32", chain.sink, *chain.sources, count=totals.size)
