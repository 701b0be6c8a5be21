"""The step `Apply`: fused element-wise functions, a strip of each PE's block at a time.

Each strip has commands of its own, and not a turn of a loop. Two words start an instruction that
runs for a hundred cycles or more, and stepping its addresses would cost more than reading them.
"""

from collections import defaultdict

from waferlab.firmware.problems.shapes import share
from waferlab.firmware.wse.streaming.commands import ROOM, Column
from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.plan import Apply
from waferlab.firmware.wse.streaming.steps.apply.lowering import lower
from waferlab.firmware.wse.streaming.steps.apply.strips import Strips
from waferlab.firmware.wse.streaming.steps.apply.timing import cycles
from waferlab.firmware.wse.streaming.steps.apply.writer import Writer
from waferlab.firmware.wse.streaming.traffic import Cost, Encoded, Traffic

_PACKET_CYCLES = 36


def encode(step: Apply, target: Target) -> Encoded:
    strips, writer = _prepare(step, target)
    column = Column(target.arch)
    for strip in strips:
        for name, fields, _ in writer.commands(strip):
            column.command(name, *fields)
    traffic = [Traffic([column.words()] * target.width)] * target.wafers
    return lambda _: traffic


def cost(step: Apply, target: Target) -> Cost:
    strips, writer = _prepare(step, target)
    terms, words = defaultdict[str, float](float), 0
    for strip, count in strips.typical():
        for command in writer.commands(strip):
            issuing, working = cycles(command, strip, target.arch)
            terms["apply_issuing"] += count * issuing
            terms["apply_working"] += count * working
            words += count * (len(command.fields) // 2 + 1)
    packets = share(2 * words, ROOM)
    terms["apply_issuing"] += _PACKET_CYCLES * packets
    return Cost(dict(terms), (words + 2 * packets) * target.width)


def _prepare(step: Apply, target: Target) -> tuple[Strips, Writer]:
    operations = lower(step, target)
    strips = Strips(operations, target.block(step.writes[0].layout), target.arch)
    return strips, Writer(operations, strips)
