"""The random generator."""

from waferlab.firmware.csl.builtins.registry import RUN, Call, builtin
from waferlab.firmware.csl.language import tile
from waferlab.firmware.csl.values import Value, whole
from waferlab.firmware.wse import registers


@builtin("random16", 0, only=RUN)
def _random16(call: Call) -> Value:
    tile.instruction(call.frame, "rand.next")
    return tile.read_register(call.frame, whole(registers.RANDOM.at(1)))
