"""Attend: products of two activations, within each head and sample.

If a sample spans rows, the positions j of one row are dealt with at a time, by all of them.
"""

from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.plan import Attend, Form
from waferlab.firmware.wse.streaming.steps.attend.gather import Gather
from waferlab.firmware.wse.streaming.steps.attend.mix import Mix
from waferlab.firmware.wse.streaming.steps.attend.score import Score
from waferlab.firmware.wse.streaming.steps.products import estimates
from waferlab.firmware.wse.streaming.steps.products.along_y import Spans
from waferlab.firmware.wse.streaming.steps.products.estimates import Counts
from waferlab.firmware.wse.streaming.steps.products.multiplier import Multiplier
from waferlab.firmware.wse.streaming.traffic import Cost, Encoded, Traffic

_FORMS: dict[Form, type[Score | Mix | Gather]] = {
    Form.SCORE: Score,
    Form.MIX: Mix,
    Form.GATHER: Gather,
}


def encode(step: Attend, target: Target) -> Encoded:
    form, words = _FORMS[step.form](step, target), []
    for x in range(target.width):
        column = Multiplier(target.arch, form.size)
        spans = Spans(column, form.span, form.samples)
        form.write(column, x, spans, [head for head, columns in form.order if x in columns])
        words.append(column.words())
    traffic = [Traffic(words)] * target.wafers
    return lambda _: traffic


def cost(step: Attend, target: Target, density: float = 1) -> Cost:
    form = _FORMS[step.form](step, target)
    kinds = [(form.right.most_held(form.right.group(head)), len(xs)) for head, xs in form.order]
    counts = estimates.critical(form.order, kinds, lambda kind: form.counts(*kind))
    counts += Counts(commands=10, waiting=target.height)
    assert step.left.layout.tokens is not None
    tokens = form.samples * step.left.layout.tokens.shape[1]
    multiply_adds = step.heads * form.scores.each * form.right.each * tokens
    return Cost(counts.terms("attend"), counts.commands * target.width, multiply_adds=multiply_adds)
