"""`ReduceTokens`: the totals go up each column, and the result comes back down it."""

from collections import Counter
from functools import cache

from waferlab.firmware.wse.streaming.commands import Column
from waferlab.firmware.wse.streaming.firmware import Sink, Source
from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.plan import ReduceTokens
from waferlab.firmware.wse.streaming.steps import token_sums
from waferlab.firmware.wse.streaming.steps.holdings import lines_held
from waferlab.firmware.wse.streaming.steps.reducer import CHUNK, Reducer
from waferlab.firmware.wse.streaming.steps.tally import HOP, TEE_HOP, Tally
from waferlab.firmware.wse.streaming.traffic import Cost, Encoded, Traffic, Words


def encode(step: ReduceTokens, target: Target) -> Encoded:
    @cache
    def words(places: token_sums.Held, lines: int) -> Words:
        return _write(Column(target.arch), step, target, places, lines).words()

    counts = lines_held(target, step.source.layout).tolist()
    held = [token_sums.held(step.source, target, wafer) for wafer in range(target.wafers)]
    traffic = [Traffic([words(places, lines) for lines in counts]) for places in held]
    return lambda streamed: traffic


def cost(step: ReduceTokens, target: Target, density: float = 1) -> Cost:
    places, words = token_sums.held(step.source, target), 0
    for lines, columns in sorted(Counter(lines_held(target, step.source.layout).tolist()).items()):
        tally = Tally(target.arch)
        words += columns * len(_write(tally, step, target, places, lines).words())
    there_and_back = HOP * (len(places) - 1) + TEE_HOP * (target.height - 1)
    cycles = tally.cycles + -(-lines // CHUNK) * there_and_back
    return Cost({"reduce_tokens_cycles": cycles}, words)


def _write(
    column: Column, step: ReduceTokens, target: Target, places: token_sums.Held, lines: int
) -> Column:
    reducer, result = Reducer(target.arch, step.reduction, step.source), step.result
    last = target.height - 1
    for line, totals in token_sums.reduce_rows(column, reducer, target, places, lines):
        token_sums.chain(column, reducer, totals, len(places), None)
        start = result.address + line * result.element_bytes
        words = -(-totals.size * result.element_bytes // 4)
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
    return column
