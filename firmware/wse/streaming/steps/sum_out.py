"""`SumOut`: the sums go up each column, and leave by its north end."""

from functools import partial

import numpy as np

from waferlab.firmware.graph.nodes import Reduction
from waferlab.firmware.wse.streaming.commands import Column
from waferlab.firmware.wse.streaming.firmware import Sink
from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.plan import SumOut
from waferlab.firmware.wse.streaming.steps import token_sums
from waferlab.firmware.wse.streaming.steps.holdings import lines_sent, with_silent_wafers
from waferlab.firmware.wse.streaming.steps.reducer import Reducer
from waferlab.firmware.wse.streaming.steps.tally import HOP
from waferlab.firmware.wse.streaming.traffic import Cost, Encoded, Traffic


def encode(step: SumOut, target: Target) -> Encoded:
    lines = lines_sent(target, step.source.layout)
    features = np.split(np.arange(lines.sum()), lines.cumsum()[:-1])
    words = token_sums.written(partial(_write, step, target), step.source, target, lines)
    sending = [Traffic(each, features) for each in (words if step.summed else words[:1])]
    traffic = with_silent_wafers(target, sending)
    return lambda streamed: traffic


def cost(step: SumOut, target: Target) -> Cost:
    places, lines = token_sums.held(step.source, target), lines_sent(target, step.source.layout)
    cycles, words = token_sums.tallied(partial(_write, step, target), places, target, lines)
    terms = {"sum_out_cycles": cycles + HOP * (len(places) - 1)}
    return Cost(terms, words, replies=float(lines.sum()))


def _write(
    step: SumOut, target: Target, column: Column, places: token_sums.Held, lines: int
) -> None:
    reducer = Reducer(target.arch, Reduction.SUM, step.source)
    for _, totals in token_sums.reduce_rows(column, reducer, target, places, lines):
        token_sums.chain(column, reducer, totals, len(places), Sink.NORTH)
