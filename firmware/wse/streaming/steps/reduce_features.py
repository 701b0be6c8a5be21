"""`ReduceFeatures`: each PE reduces its own lines, and then chains along x finish the groups."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from waferlab.firmware.wse.streaming.commands import Column, Walk, words_of
from waferlab.firmware.wse.streaming.firmware import Sink, Source
from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.plan import ReduceFeatures
from waferlab.firmware.wse.streaming.steps.reducer import CHUNK, Reducer
from waferlab.firmware.wse.streaming.steps.tally import HOP, SLACK, TEE_HOP, Tally
from waferlab.firmware.wse.streaming.traffic import Cost, Encoded, Traffic

_WORDS_FOR_A_HOP = 3  # a root in the middle pays only if lines have fewer words for each column


class _Chain(NamedTuple):
    """A column's link in the chain of a group that it shares with other columns."""

    first: int  # of its own lines
    lines: int
    sources: tuple[Source, ...]
    sink: Sink | None  # the chain ends here if there is none
    turn: int = 0  # neighbouring chains take turns, or else each would wait for the one before
    line: int = 0  # of the result


class _Share(NamedTuple):
    """A column's work."""

    chains: tuple[_Chain, ...]
    first: int = 0  # line of the groups that are all its own
    groups: int = 0
    tees: tuple[tuple[Source | None, Sink | None], ...] = ()  # which give every column the result


class _Phase(NamedTuple):
    """The links that a column has just read, and the cycles of a hop along them."""

    sources: tuple[Source | None, ...] = ()
    hop: int = 0


def encode(step: ReduceFeatures, target: Target) -> Encoded:
    shares = _shares(step, target)
    columns = {each: Column(target.arch) for each in shares}
    for share, column in columns.items():
        list(_write(column, step, target, share))
    words = {share: column.words() for share, column in columns.items()}
    traffic = [Traffic([words[each] for each in shares])] * target.wafers
    return lambda streamed: traffic


def cost(step: ReduceFeatures, target: Target) -> Cost:
    """After each phase, a column waits for the neighbours with which it shared that."""
    shares = _shares(step, target)
    tallies = {each: Tally(target.arch) for each in shares}
    writers = [_write(tally, step, target, share) for share, tally in tallies.items()]
    times = [0.0] * target.width
    for phases in zip(*writers, strict=True):
        links, own = [], dict(zip(tallies, phases, strict=True))
        for x, share in enumerate(shares):
            times[x] += tallies[share].cycles
            links += [(x - 1, x, own[share].hop)] * (Source.WEST in own[share].sources)
        for x, share in reversed(list(enumerate(shares))):
            links += [(x + 1, x, own[share].hop)] * (Source.EAST in own[share].sources)
        for sender, receiver, hop in links:
            times[receiver] = max(times[receiver], times[sender] + hop)
        if target.block(step.source.layout)[1] > SLACK:
            for sender, receiver, hop in reversed(links):
                times[sender] = max(times[sender], times[receiver] - hop)
        for tally in tallies.values():
            tally.cycles = 0
    words = {share: len(tally.words()) for share, tally in tallies.items()}
    terms = {"reduce_features_cycles": max(times)}
    return Cost(terms, sum(words[each] for each in shares))


def _sizes(step: ReduceFeatures) -> tuple[int, int]:
    """The source's features, and how many of them make a group."""
    features, groups = (
        1 if each.layout.features is None else len(each.layout.features)
        for each in (step.source, step.result)
    )
    return features, features // groups


def _root(step: ReduceFeatures, target: Target) -> int:
    """The column that finishes a result for all. The middle one saves hops, but works twice."""
    if target.block(step.source.layout)[1] > _WORDS_FOR_A_HOP * target.width:
        return 0
    features = _sizes(step)[0]
    return features // 2 * target.width // features


def _shares(step: ReduceFeatures, target: Target) -> list[_Share]:
    features, group = _sizes(step)
    if step.result.layout.features is None:
        return _shares_of_copies(features, _root(step, target), target)
    # A group's result belongs to the column of its first feature, so every chain runs westwards.
    shares, turn, bounds = [], 0, target.bounds(features).tolist()
    for start, end in pairwise(bounds):
        lacking, chains = -start % group, []
        head = min(lacking, end - start)
        groups, tail = divmod(end - start - head, group)
        if lacking:
            chains.append(_Chain(0, head, (Source.EAST,) * (head < lacking), Sink.WEST, turn))
        if tail:
            turn = 1 - turn
            chains.append(_Chain(head + groups * group, tail, (Source.EAST,), None, turn, groups))
        shares.append(_Share(tuple(chains), head, groups))
    return shares


def _shares_of_copies(features: int, root: int, target: Target) -> list[_Share]:
    """The chains meet at the root, and the result goes back out from there."""
    last = (features - 1) * target.width // features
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


def _write(column: Column, step: ReduceFeatures, target: Target, share: _Share) -> Iterator[_Phase]:
    """It pauses after each phase, of which all columns have equally many."""
    source, result = step.source, step.result
    reducer, group = Reducer(target.arch, step.reduction, source), _sizes(step)[1]
    pitch = target.block(source.layout)[1]
    line_bytes = pitch * source.element_bytes
    for start in range(0, pitch, CHUNK):
        count = min(CHUNK, pitch - start)
        corner = source.address + start * source.element_bytes
        reducer.forget()
        lots = [reducer.totals(count) for _ in share.chains]
        for chain, totals in zip(share.chains, lots, strict=True):
            if chain.lines:
                own = Walk(corner + chain.first * line_bytes, (chain.lines, count), (pitch, 1))
                reducer.reduce(column, totals, own)
        for turn in range(2):
            phase = _Phase()
            for chain, totals in zip(share.chains, lots, strict=True):
                if chain.turn == turn:
                    _pass_on(column, reducer, chain, totals)
                    phase = _Phase(chain.sources, HOP)
            yield phase
        for chain, totals in zip(share.chains, lots, strict=True):
            if not chain.sink:
                reducer.deliver(column, totals, result, chain.line * pitch + start, pitch)
        for links in share.tees:
            words = words_of(count, result.element_bytes)
            column.tee(result.address + start * result.element_bytes, words, *links)
        yield _Phase(tuple(source for source, _ in share.tees), TEE_HOP)
        for line in range(0, share.groups, CHUNK // count):
            reducer.forget()
            totals = reducer.totals(min(CHUNK // count, share.groups - line), count)
            first = corner + (share.first + line * group) * line_bytes
            own = Walk(first, (group, *totals.shape), (pitch, group * pitch, 1))
            reducer.reduce(column, totals, own)
            reducer.deliver(column, totals, result, line * pitch + start, pitch)
        yield _Phase()


def _pass_on(column: Column, reducer: Reducer, chain: _Chain, totals: Walk) -> None:
    if chain.lines:
        for source in chain.sources or (None,):
            reducer.join(column, totals, source, chain.sink)
    else:
        assert chain.sink
        column.transfer("mov32", chain.sink, *chain.sources, count=totals.size)
