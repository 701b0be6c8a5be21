"""`Move`: any rearrangement of elements among a wafer's PEs."""

import math
from dataclasses import replace

from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.plan import Buffer, Move
from waferlab.firmware.wse.streaming.steps.moving.pairing import Pairs, pair_elements, pair_lines
from waferlab.firmware.wse.streaming.steps.moving.routing import route
from waferlab.firmware.wse.streaming.steps.moving.timing import Timeline
from waferlab.firmware.wse.streaming.steps.moving.writing import Writer
from waferlab.firmware.wse.streaming.traffic import Cost, Encoded, Traffic

_MAX_LISTED = 1 << 20  # places that `cost` will pair one by one
_GUESSED_WORDS = 32  # of a column's commands


def encode(step: Move, target: Target) -> Encoded:
    lines, traffic = pair_lines(step, target), []
    for pairs in [lines] if lines else pair_elements(step, target):
        writer = Writer(target, pairs, step.result.element_bytes)
        _play(step, target, pairs, writer)
        traffic.append(Traffic(writer.words()))
    traffic *= target.wafers // len(traffic)
    return lambda streamed: traffic


def cost(step: Move, target: Target) -> Cost:
    """That of the first wafer. A large move of parts of lines is taken to go one hop."""
    sources = tuple(_first_wafers(each, target) for each in step.sources)
    step = replace(step, result=_first_wafers(step.result, target), sources=sources)
    target = replace(target, wafers=1)
    pairs = pair_lines(step, target)
    if not pairs:
        blocks = [math.prod(target.block(each.layout)) for each in (step.result, *sources)]
        if sum(blocks) * target.width * target.height > _MAX_LISTED:
            words = blocks[0] * step.result.element_bytes / 4
            return Cost({"move_cycles": 2 * words}, _GUESSED_WORDS * target.width)
        (pairs,) = pair_elements(step, target)
    timeline = Timeline(target, pairs, step.result.element_bytes)
    _play(step, target, pairs, timeline)
    return Cost(timeline.terms(), timeline.words())


def _play(step: Move, target: Target, pairs: Pairs, player: Writer | Timeline) -> None:
    transfers, copies = route(step, target, pairs)
    for transfer in transfers:
        player.transfer(transfer)
    for copy in copies:
        player.copy(copy)


def _first_wafers(buffer: Buffer, target: Target) -> Buffer:
    layout = buffer.layout
    if layout.tokens is None:
        return buffer
    tokens = layout.tokens[: target.wafer_samples(layout)]
    return replace(buffer, layout=replace(layout, tokens=tokens))
