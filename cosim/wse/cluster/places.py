"""Saying where in a plan a wafer was when its run failed."""

from waferlab.cosim.run.failures import Mismatch
from waferlab.firmware.errors import RunError
from waferlab.firmware.wse.streaming.plan import Plan


def in_words(plan: Plan, wafer: int, number: int) -> str:
    """`number` is that of a step, unless the wafer is before the first or after the last."""
    parts = [f"on wafer {wafer} of {plan.target.wafers}"]
    if 0 <= number < len(plan.steps):
        step = plan.steps[number]
        layer, backward, operation, line = step.origin
        parts += [
            f"in step {number + 1} of the plan's {len(plan.steps)} ({type(step).__name__})",
            layer and f"the {'backward' if backward else 'forward'} pass of {layer}",
            " at ".join(filter(None, (operation, line))),
        ]
    return ", ".join(filter(None, parts))


def with_place(error: RunError, place: str) -> RunError:
    if isinstance(error, Mismatch):
        error.what += f", {place}"
    else:
        headline, *rest = str(error).split("\n")
        error.args = "\n".join([headline, place, *rest]), *error.args[1:]
    return error
