"""The program that every PE runs, whatever the graph. See kernels/pe.s."""

from enum import Enum
from functools import cache
from pathlib import Path

import numpy as np

from waferlab.firmware.errors import InputError
from waferlab.firmware.image import Image
from waferlab.firmware.problems.shapes import round_up
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.assembly import assemble_file
from waferlab.firmware.wse.fabric import EAST, NORTH, RAMP, SOUTH, WEST
from waferlab.firmware.wse.features import Feature
from waferlab.firmware.wse.program import Program

SOURCE = Path(__file__).parent / "kernels" / "pe.s"
PACKET_WORDS = 256
WORK_BYTES = 6144  # of scratch memory, in which each step must make do

# A wavelet for a neighbour leaves on an even color, and a swap makes it arrive on the next.
_HEADINGS = {EAST: 0, WEST: 2, NORTH: 4, SOUTH: 6}
STREAM_COLOR, REPLY_COLOR, _RETURN_COLOR = 8, _HEADINGS[NORTH], 9
_FEATURES = (
    *(Feature.F32, Feature.F16, Feature.BF16, Feature.SCALAR_FPU, Feature.MULTIPLY, Feature.DIVIDE),
    *(Feature.INTEGER_OPS, Feature.BIT_OPS, Feature.CONVERSIONS, Feature.LOOPS, Feature.SAVING),
    *(Feature.INDEXING, Feature.WAVELET_MODES, Feature.COLOR_SWAP, Feature.PRIORITIES),
    *(Feature.EVENT_COUNTERS, Feature.FIFOS),
)


class Source(Enum):
    """An input queue. The first column's west is the last column, so each row is a ring."""

    STREAM = 0
    WEST = 1
    NORTH = 2
    SOUTH = 3
    EAST = 4


class Sink(Enum):
    """An output queue. The last column's east is the first, and row 0's north is MemoryX."""

    WEST = 0
    SOUTH = 1
    EAST = 2
    NORTH = 3


@cache
def image(arch: Arch, *, first: bool = False, last: bool = False) -> Image:
    """The first and the last column differ from the rest only in a queue's color."""
    _check(arch)
    defines = {"PACKET_WORDS": PACKET_WORDS, "WORK_BYTES": WORK_BYTES}
    defines["CACHE_BYTES"] = arch.cache_bytes
    for source in Source:
        defines[f"FROM_{source.name}_QUEUE"] = source.value
    for sink in Sink:
        defines[f"TO_{sink.name}_QUEUE"] = sink.value
    defines["FROM_STREAM_COLOR"] = STREAM_COLOR
    for side, color in _HEADINGS.items():
        defines |= {f"TO_{side.name}_COLOR": color, f"FROM_{side.opposite.name}_COLOR": color + 1}
    defines |= {"FROM_WEST_COLOR": _RETURN_COLOR} if first else {}
    defines |= {"TO_EAST_COLOR": _RETURN_COLOR} if last else {}
    return assemble_file(SOURCE, arch=arch, defines=defines)


def address(arch: Arch, symbol: str) -> int:
    return image(arch).symbols[symbol].address


def first_free(arch: Arch) -> int:
    """The address from which the SRAM holds tensors."""
    return round_up(image(arch).size, 32)


def program(arch: Arch, width: int, height: int) -> Program:
    built, (y, x) = Program(width, height, arch), np.indices((height, width))
    for first, last in sorted({(each == 0, each == width - 1) for each in range(width)}):
        where = ((x == 0) == first) & ((x == width - 1) == last)
        built.place(image(arch, first=first, last=last), where)
    inner = {EAST: x < width - 1, WEST: x > 0, NORTH: y > 0, SOUTH: y < height - 1}
    for side, color in _HEADINGS.items():
        built.route(color, RAMP, side, None if side is NORTH else inner[side])
        across = side in (EAST, WEST)
        behind = side.opposite
        built.route(color + 1, behind, RAMP, inner[behind], swap_ew=across, swap_ns=not across)
    built.stream_out(REPLY_COLOR, y == 0)
    built.route(STREAM_COLOR, NORTH, RAMP)
    built.route(STREAM_COLOR, NORTH, (RAMP, SOUTH), inner[SOUTH])
    if width > 1:
        built.route(_RETURN_COLOR, EAST, WEST)
        built.route(_RETURN_COLOR, RAMP, WEST, ~inner[EAST])
        built.route(_RETURN_COLOR, EAST, RAMP, ~inner[WEST])
    return built


def _check(arch: Arch) -> None:
    arch.require("weight streaming", *_FEATURES)
    for what, has, needs in (
        ("program colors", arch.program_colors, _RETURN_COLOR + 1),
        ("input queues", len(arch.input_queues), len(Source)),
        ("output queues", len(arch.output_queues), len(Sink)),
        ("DSRs in each file", min(arch.dsrs), 14),
        ("bytes of SRAM", arch.sram_bytes, 16 * 1024),
        ("bytes of cache", arch.cache_bytes, 256),
    ):
        if has < needs:
            raise InputError(
                f"weight streaming needs a tile with {needs:,} {what}, and {arch.name} has {has:,}"
            )
