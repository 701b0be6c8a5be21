"""Attend: products of two activations, within each head and sample.

If a sample spans rows, they all deal with one block of its positions j at a time.
"""

from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.plan import Attend, Form
from waferlab.firmware.wse.streaming.steps.attend.gather import Gather
from waferlab.firmware.wse.streaming.steps.attend.mix import Mix
from waferlab.firmware.wse.streaming.steps.attend.score import Score
from waferlab.firmware.wse.streaming.steps.products import estimates
from waferlab.firmware.wse.streaming.steps.products.along_y import Spans
from waferlab.firmware.wse.streaming.steps.products.multiplier import Multiplier
from waferlab.firmware.wse.streaming.steps.products.stopwatch import Counts
from waferlab.firmware.wse.streaming.steps.products.waves import Lags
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
    counts, heads = estimates.critical(
        form.order, kinds, lambda kind: form.counts(*kind), form.right, form.meetings, form.hop
    )
    waiting = float(target.height)
    if form.span > 1:
        lags = Lags(target.arch, form.span, form.samples)
        waiting = lags.of_passes(form.waves, heads * form.passes)
    counts += Counts(waiting=waiting, words=target.width * (3 + 4 * (form.span > 1)))
    assert step.left.layout.tokens is not None
    tokens = form.samples * step.left.layout.tokens.shape[1]
    multiply_adds = step.heads * form.scores.each * form.right.each * tokens
    return Cost(counts.terms("attend"), counts.words, multiply_adds=multiply_adds)
