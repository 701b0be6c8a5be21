"""The step `Apply`: fused element-wise functions, a strip of each PE's block at a time.

Each strip has commands of its own, and not a turn of a loop. Two words take the place of an
instruction that runs for a hundred cycles or more, and stepping its addresses would cost more.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from waferlab.firmware.wse.streaming.commands import Column
from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.plan import Apply
from waferlab.firmware.wse.streaming.steps.apply.lowering import Extent, Operation, lower
from waferlab.firmware.wse.streaming.steps.apply.routines import ROUTINES
from waferlab.firmware.wse.streaming.steps.apply.strips import Strip, Strips
from waferlab.firmware.wse.streaming.traffic import Cost, Encoded, Traffic

MAX_BODY = 200  # instructions. `work` has room for their values even if all are live at once

Command = tuple[str, Sequence[int]]
_STRAIGHT = (1, 0, 0)


def encode(step: Apply, target: Target) -> Encoded:
    operations, strips = _prepare(step, target)
    column = Column(target.arch)
    for name, fields in _commands(operations, strips):
        column.command(name, *fields)
    traffic = [Traffic([column.words()] * target.width)] * target.wafers
    return lambda _: traffic


def cost(step: Apply, target: Target, density: float = 1) -> Cost:
    return Cost({}, 0)


def _prepare(step: Apply, target: Target) -> tuple[list[Operation], Strips]:
    operations = lower(step, target)
    return operations, Strips(operations, target.block(step.writes[0].layout), target.arch)


def _commands(operations: Sequence[Operation], strips: Strips) -> Iterator[Command]:
    state: dict[str, Sequence[int]] = {}
    for strip in strips:
        for operation in operations:
            if strip.line and not operation.result.extent.by_line:
                continue
            for name, fields in _settings(operation, strips, strip):
                if state.get(name) != fields:
                    if name == "strip":
                        state = {"left_walk": _STRAIGHT, "right_walk": _STRAIGHT}
                    state[name] = fields
                    yield name, fields
            yield f"map_{operation.command}", _fields(operation, strips, strip)


def _settings(operation: Operation, strips: Strips, strip: Strip) -> Iterator[Command]:
    """The commands that must be in force."""
    extent = operation.result.extent
    yield "strip", [strip.elements(extent)]
    if operation.command not in ROUTINES:
        walks = ("right_walk", "left_walk")
        for name, operand in zip(walks, operation.operands[::-1], strict=False):
            yield name, _walk(operand.extent, extent, strip)
    elif ROUTINES[operation.command].scratch:
        yield "strip_scratch", strips.scratch(strip)


def _walk(operand: Extent, result: Extent, strip: Strip) -> tuple[int, int, int]:
    if operand == result:
        return _STRAIGHT
    if operand.by_token:
        return 1, strip.tokens, 1 - strip.tokens
    return (0, strip.tokens, 1) if operand.by_line else (0, 0, 0)


def _fields(operation: Operation, strips: Strips, strip: Strip) -> list[int]:
    fields = [strips.address(each, strip) for each in (operation.result, *operation.operands)]
    if operation.numbers:
        fields += [0] * (1 - len(fields) % 2)  # so that they are whole words
        fields += np.array(operation.numbers, "<f4").view("<u2").tolist()
    return fields
