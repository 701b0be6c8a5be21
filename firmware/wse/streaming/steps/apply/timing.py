"""An estimate of a command's cycles. Its constants are fitted to runs of the RTL."""

from typing import NamedTuple

from waferlab.firmware.problems.shapes import share
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.streaming.steps.apply.lowering import Operation
from waferlab.firmware.wse.streaming.steps.apply.routines import ROUTINES
from waferlab.firmware.wse.streaming.steps.apply.strips import Strip
from waferlab.firmware.wse.streaming.steps.apply.writer import Command
from waferlab.firmware.wse.streaming.steps.beats import width

_SETTING_CYCLES = {"strip": 10, "strip_scratch": 44, "left_walk": 11, "right_walk": 11}
_SHORTEST = 3  # a chain of instructions on fewer elements waits for each result


class Cycles(NamedTuple):
    issuing: float
    working: float = 0


def cycles(command: Command, strip: Strip, arch: Arch) -> Cycles:
    if (operation := command.operation) is None:
        return Cycles(_SETTING_CYCLES[command.name])
    elements = strip.elements(operation.result.extent)
    if routine := ROUTINES.get(operation.command):
        elements = max(elements, _SHORTEST if routine.scratch else 1)
        return Cycles(routine.cycles, elements * routine.each[arch.generation - 2])
    name = "mov32" if operation.command == "fill" else operation.command.removeprefix("number_")
    most = width(arch, name)
    extents = {each.extent for each in operation.operands} - {operation.result.extent}
    run = strip.tokens if any(map(any, extents)) else elements  # no beat spans two lines
    beats = elements // run * share(run, most)
    issuing = 13.5 if len(command.fields) > 2 else 11.5
    return Cycles(issuing, beats * (1 + _conflicts(command, operation, strip, most > 1, arch)))


def _conflicts(
    command: Command, operation: Operation, strip: Strip, wide: bool, arch: Arch
) -> float:
    """How often a beat waits for a bank."""
    operands, result = operation.operands, operation.result
    others = [each.extent for each in operands if each.extent != result.extent]
    if not all(each.by_token for each in others):  # the rest sweep past the bank of one that stays
        return len(operands) * (1 + wide) / arch.banks
    if len(operands) < 2:
        return any(each.element_bytes != result.element_bytes for each in operands) / arch.banks
    half_turn = arch.banks * arch.word_bytes // 2
    _, left, right = command.fields
    if others and strip.lines > 1 and strip.tokens * result.element_bytes % (2 * half_turn):
        return 0.4  # each line starts in another bank
    return 0.3 if (left - right) % half_turn else (left - right) // half_turn % 2 == 0
