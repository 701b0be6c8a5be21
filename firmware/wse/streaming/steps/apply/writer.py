"""The commands for each strip."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from waferlab.firmware.wse.streaming.steps.apply.lowering import Extent, Operation
from waferlab.firmware.wse.streaming.steps.apply.routines import ROUTINES
from waferlab.firmware.wse.streaming.steps.apply.strips import Strip, Strips

_STRAIGHT = (1, 0, 0)
_WALKS = ("right_walk", "left_walk")


class Command(NamedTuple):
    name: str
    fields: Sequence[int]
    operation: Operation | None = None  # none if it only sets up for those that follow


class Writer:
    """It leaves out any setting that is in force already."""

    def __init__(self, operations: Sequence[Operation], strips: Strips) -> None:
        self._operations, self._strips = operations, strips
        self._in_force: dict[str, Sequence[int]] = {}

    def commands(self, strip: Strip) -> Iterator[Command]:
        for operation in self._operations:
            if strip.line and not operation.result.extent.by_line:
                continue
            for setting in self._settings(operation, strip):
                if self._in_force.get(setting.name) != setting.fields:
                    if setting.name == "strip":
                        self._in_force = dict.fromkeys(_WALKS, _STRAIGHT)
                    self._in_force[setting.name] = setting.fields
                    yield setting
            yield Command(f"map_{operation.command}", self._fields(operation, strip), operation)

    def _settings(self, operation: Operation, strip: Strip) -> Iterator[Command]:
        extent = operation.result.extent
        yield Command("strip", [strip.elements(extent)])
        if operation.command not in ROUTINES:
            for name, operand in zip(_WALKS, operation.operands[::-1], strict=False):
                yield Command(name, _walk(operand.extent, extent, strip))
        elif ROUTINES[operation.command].scratch:
            yield Command("strip_scratch", self._strips.scratch(strip))

    def _fields(self, operation: Operation, strip: Strip) -> list[int]:
        values = operation.result, *operation.operands
        fields = [self._strips.address(each, strip) for each in values]
        if operation.numbers:
            fields += [0] * (1 - len(fields) % 2)  # so that they are whole words
            fields += np.array(operation.numbers, "<f4").view("<u2").tolist()
        return fields


def _walk(operand: Extent, result: Extent, strip: Strip) -> tuple[int, int, int]:
    if operand == result:
        return _STRAIGHT
    if operand.by_token:
        return 1, strip.tokens, 1 - strip.tokens
    return (0, strip.tokens, 1) if operand.by_line else (0, 0, 0)
