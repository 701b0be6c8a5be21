"""The words and the cost of any step, from the module of its kind."""

from importlib import import_module
from types import ModuleType

from waferlab.firmware.wse.streaming import plan, steps
from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.traffic import Cost, Encoded

_MODULES: dict[type[plan.Step], str] = {
    plan.Load: "load",
    plan.Store: "store",
    plan.Move: "move",
    plan.Apply: "apply",
    plan.ReduceFeatures: "reduce_features",
    plan.ReduceTokens: "reduce_tokens",
    plan.SumOut: "sum_out",
    plan.Stream: "stream",
    plan.Gradient: "gradient",
    plan.Attend: "attend",
}


def _module(step: plan.Step) -> ModuleType:
    return import_module(f"{steps.__name__}.{_MODULES[type(step)]}")


def encode(step: plan.Step, target: Target) -> Encoded:
    encoded: Encoded = _module(step).encode(step, target)
    return encoded


def cost(step: plan.Step, target: Target, density: float = 1) -> Cost:
    """`density` is the share of a Stream's weights, or of a Gradient's mask, that is not 0."""
    found: Cost = _module(step).cost(step, target, density)
    return found
