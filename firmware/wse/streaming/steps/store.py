"""`Store`: each row sends its own elements northwards, and then relays those of the rows below."""

import numpy as np

from waferlab.firmware.wse.streaming.commands import Column, Walk
from waferlab.firmware.wse.streaming.firmware import Sink
from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.plan import Store
from waferlab.firmware.wse.streaming.steps.holdings import (
    lines_sent,
    places_held,
    rows_used,
    with_silent_wafers,
)
from waferlab.firmware.wse.streaming.steps.tally import HOP
from waferlab.firmware.wse.streaming.traffic import Cost, Encoded, Traffic

_COMMAND_WORDS = 14  # of a column's packet, about


def encode(step: Store, target: Target) -> Encoded:
    source, layout = step.source, step.source.layout
    rows, places = rows_used(target, layout), int(places_held(target, layout)[0])
    elements, pitch = target.elements(layout), target.block(layout)[1]
    counts, words = lines_sent(target, layout).tolist(), []
    for lines in counts:
        column = Column(target.arch)
        if lines:
            with column.rows(0, rows):
                own = Walk(source.address, (lines, places), (pitch, 1))
                column.transfer("fh2s" if source.node.dtype.is_half else "mov32", Sink.NORTH, own)
                column.command("relay_north", own.size, rows - 1)
        words.append(column.words())
    sending = [
        Traffic(words, [own[:rows, x, :lines, :places].ravel() for x, lines in enumerate(counts)])
        for own in elements[: target.wafers if layout.batched else 1]
    ]
    traffic = with_silent_wafers(target, sending)
    return lambda streamed: traffic


def cost(step: Store, target: Target) -> Cost:
    layout = step.source.layout
    lines, rows = lines_sent(target, layout), rows_used(target, layout)
    words = lines * places_held(target, layout)[0] * rows
    terms = {"store_words": float(words.max()), "store_hops": HOP * rows}
    return Cost(terms, _COMMAND_WORDS * int(np.count_nonzero(lines)), replies=float(words.sum()))
