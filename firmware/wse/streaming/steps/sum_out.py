"""`SumOut`: the sums go up each column, and leave by its north end."""

from collections import Counter
from functools import cache

import numpy as np

from waferlab.firmware.graph.nodes import Reduction
from waferlab.firmware.wse.streaming.commands import Column
from waferlab.firmware.wse.streaming.firmware import Sink
from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.plan import SumOut
from waferlab.firmware.wse.streaming.steps import token_sums
from waferlab.firmware.wse.streaming.steps.holdings import lines_sent, with_silent_wafers
from waferlab.firmware.wse.streaming.steps.reducer import Reducer
from waferlab.firmware.wse.streaming.steps.tally import HOP, Tally
from waferlab.firmware.wse.streaming.traffic import Cost, Encoded, Traffic, Words


def encode(step: SumOut, target: Target) -> Encoded:
    @cache
    def words(places: token_sums.Held, lines: int) -> Words:
        return _write(Column(target.arch), step, target, places, lines).words()

    counts = lines_sent(target, step.source.layout)
    features = np.split(np.arange(counts.sum()), counts.cumsum()[:-1])
    wafers = range(target.wafers if step.summed else 1)
    held = [token_sums.held(step.source, target, wafer) for wafer in wafers]
    sending = [
        Traffic([words(each, lines) for lines in counts.tolist()], features) for each in held
    ]
    traffic = with_silent_wafers(target, sending)
    return lambda streamed: traffic


def cost(step: SumOut, target: Target, density: float = 1) -> Cost:
    places, words = token_sums.held(step.source, target), 0
    counts = lines_sent(target, step.source.layout)
    for lines, columns in sorted(Counter(counts.tolist()).items()):
        tally = Tally(target.arch)
        words += columns * len(_write(tally, step, target, places, lines).words())
    terms = {"sum_out_cycles": tally.cycles + HOP * (len(places) - 1)}
    return Cost(terms, words, replies=float(counts.sum()))


def _write(
    column: Column, step: SumOut, target: Target, places: token_sums.Held, lines: int
) -> Column:
    reducer = Reducer(target.arch, Reduction.SUM, step.source)
    for _, totals in token_sums.reduce_rows(column, reducer, target, places, lines):
        token_sums.chain(column, reducer, totals, len(places), Sink.NORTH)
    return column
