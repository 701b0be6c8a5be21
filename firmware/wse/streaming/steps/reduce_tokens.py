"""`ReduceTokens`: the totals go up each column, and the result comes back down it."""

from functools import partial

from waferlab.firmware.problems.shapes import share
from waferlab.firmware.wse.streaming.commands import Column, words_of
from waferlab.firmware.wse.streaming.firmware import Sink, Source
from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.plan import ReduceTokens
from waferlab.firmware.wse.streaming.steps import token_sums
from waferlab.firmware.wse.streaming.steps.holdings import lines_held
from waferlab.firmware.wse.streaming.steps.reducer import CHUNK, Reducer
from waferlab.firmware.wse.streaming.steps.tally import HOP, TEE_HOP
from waferlab.firmware.wse.streaming.traffic import Cost, Encoded, Traffic


def encode(step: ReduceTokens, target: Target) -> Encoded:
    lines = lines_held(target, step.source.layout)
    words = token_sums.written(partial(_write, step, target), step.source, target, lines)
    traffic = [Traffic(each) for each in words]
    return lambda streamed: traffic


def cost(step: ReduceTokens, target: Target) -> Cost:
    places, lines = token_sums.held(step.source, target), lines_held(target, step.source.layout)
    cycles, words = token_sums.tallied(partial(_write, step, target), places, target, lines)
    there_and_back = HOP * (len(places) - 1) + TEE_HOP * (target.height - 1)
    cycles += share(int(lines.max()), CHUNK) * there_and_back
    return Cost({"reduce_tokens_cycles": cycles}, words)


def _write(
    step: ReduceTokens, target: Target, column: Column, places: token_sums.Held, lines: int
) -> None:
    reducer, result = Reducer(target.arch, step.reduction, step.source), step.result
    last = target.height - 1
    for line, totals in token_sums.reduce_rows(column, reducer, target, places, lines):
        token_sums.chain(column, reducer, totals, len(places), None)
        start = result.address + line * result.element_bytes
        words = words_of(totals.size, result.element_bytes)
        with column.together():
            with column.rows(0):
                reducer.deliver(column, totals, result, line, 1)
                column.tee(start, words, None, Sink.SOUTH if last else None)
            if last > 1:
                with column.rows(1, last - 1):
                    column.tee(start, words, Source.NORTH, Sink.SOUTH)
            if last:
                with column.rows(last):
                    column.tee(start, words, Source.NORTH, None)
