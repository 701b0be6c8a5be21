"""The fused attention of the CPU. PyTorch itself spells out the cases that it does not take."""

import math

from waferlab.firmware.graph.capture.rules.reductions import softmax, softmax_backward
from waferlab.firmware.graph.capture.rules.registry import Call, rule
from waferlab.firmware.graph.capture.rules.shaping import lower_triangle
from waferlab.firmware.graph.terms import Term


def _times(left: Term, right: Term) -> Term:
    """Of two stacks that are [batch, head, ...]."""
    stacks = [each.reshape(-1, *each.shape[2:]) for each in (left, right)]
    return (stacks[0] @ stacks[1]).reshape(*left.shape[:3], -1)


def _for_each_head(x: Term, heads: int) -> Term:
    batch, groups, *rest = x.shape
    repeated = x.unsqueeze(2).broadcast((batch, groups, heads // groups, *rest))
    return repeated.reshape(batch, heads, *rest)


def _for_each_group(x: Term, groups: int) -> Term:
    return x.reshape(x.shape[0], groups, -1, *x.shape[2:]).sum(2)


def _in_type_of(x: Term, like: Term) -> Term:
    return x.of(x.builder.narrowed(x.node, like.dtype))


def _scale(query: Term, scale: float | None) -> float:
    return query.shape[-1] ** -0.5 if scale is None else scale


@rule("_scaled_dot_product_flash_attention_for_cpu")
def _forward(
    call: Call,
    query: Term,
    key: Term,
    value: Term,
    dropout_p: float = 0,
    is_causal: bool = False,
    attn_mask: Term | None = None,
    scale: float | None = None,
) -> tuple[Term, Term]:
    key, value = (_for_each_head(each, query.shape[1]) for each in (key, value))
    scores = _times(query, key.transposed) * _scale(query, scale)
    scores = scores + attn_mask if attn_mask else scores
    scores = lower_triangle(scores).where(scores, -math.inf) if is_causal else scores
    weights = _in_type_of(softmax(scores, -1, guarded=attn_mask is not None), query)
    top = scores.max(-1)
    log_total = (top + (scores - top).exp().sum(-1).log()).reshape(*query.shape[:3])
    call.saved[log_total.node] = weights  # to keep them costs fewer cycles than to make them again
    return _times(weights, value), log_total


@rule("_scaled_dot_product_flash_attention_for_cpu_backward")
def _backward(
    call: Call,
    grad: Term,
    query: Term,
    key: Term,
    value: Term,
    output: Term,
    log_total: Term,
    *_: object,
    attn_mask: Term | None = None,
    scale: float | None = None,
) -> tuple[Term, Term, Term]:
    weights, groups = call.saved[log_total.node], key.shape[1]
    key, value = (_for_each_head(each, query.shape[1]) for each in (key, value))
    to_value = _for_each_group(_times(weights.transposed, grad), groups)
    to_scores = softmax_backward(_times(grad, value.transposed), weights, -1)
    to_scores = _in_type_of(to_scores * _scale(query, scale), query)
    to_query = _times(to_scores, key)
    return to_query, _for_each_group(_times(to_scores.transposed, query), groups), to_value
