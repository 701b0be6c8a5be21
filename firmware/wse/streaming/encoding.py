"""The words and the cost of any step, from the module of its kind."""

from typing import Any, Protocol

from waferlab.firmware.wse.streaming import plan
from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.steps import (
    apply,
    attend,
    gradient,
    load,
    move,
    reduce_features,
    reduce_tokens,
    store,
    stream,
    sum_out,
)
from waferlab.firmware.wse.streaming.traffic import Cost, Encoded


class _Kind(Protocol):
    def encode(self, step: Any, target: Target, /) -> Encoded: ...

    def cost(self, step: Any, target: Target, /) -> Cost: ...


_KINDS: dict[type[plan.Step], _Kind] = {
    plan.Load: load,
    plan.Store: store,
    plan.Move: move,
    plan.Apply: apply,
    plan.ReduceFeatures: reduce_features,
    plan.ReduceTokens: reduce_tokens,
    plan.SumOut: sum_out,
    plan.Stream: stream,
    plan.Gradient: gradient,
    plan.Attend: attend,
}


def encode(step: plan.Step, target: Target) -> Encoded:
    return _KINDS[type(step)].encode(step, target)


def cost(step: plan.Step, target: Target, density: float = 1) -> Cost:
    """`density` is the share of a Stream's weights, or of a Gradient's mask, that is not 0."""
    match step:
        case plan.Stream():
            return stream.cost(step, target, density)
        case plan.Gradient():
            return gradient.cost(step, target, density)
    return _KINDS[type(step)].cost(step, target)
