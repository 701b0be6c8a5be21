import math
import struct

import pytest

from waferlab.cosim.sunway.backends.model import ModelBackend
from waferlab.cosim.sunway.host.formatting import formatted
from waferlab.cosim.sunway.space import Space
from waferlab.firmware.sunway.arch import SMALL
from waferlab.firmware.sunway.floorplan import Core, Floorplan
from waferlab.firmware.sunway.memory_map import LDM_BASE, MAIN_BASE

TEXT, WIDE = MAIN_BASE + 0x400, MAIN_BASE + 0x500
LAST = LDM_BASE + SMALL.ldm_bytes - 2
QUAD = 0, 0xBFFF_8000_0000_0000  # -1.5


@pytest.fixture(scope="module")
def space():
    space = Space(ModelBackend(Floorplan(SMALL, 1, 1)), SMALL, Core(0, 0))
    space.write(TEXT, b"text\0")
    space.write(WIDE, "né\0".encode("utf-32-le"))
    space.write(LAST, b"ab")
    return space


def printf(space, template, values):
    slots = (
        struct.pack("<d", v) if isinstance(v, float) else struct.pack("<Q", v % 2**64)
        for v in values
    )
    space.write(LDM_BASE, b"".join(slots))
    space.write(MAIN_BASE, template.encode() + b"\0")
    return formatted(space, MAIN_BASE, LDM_BASE).decode()


@pytest.mark.parametrize(
    ("template", "values", "expected"),
    [
        (
            "%d %i %u %ld %lu",
            [-1, 1 << 32, -1, 1 << 32, -1],
            f"-1 0 4294967295 4294967296 {2**64 - 1}",
        ),
        ("%hhd %hu %zu %lld", [0x180, -1, 7, -(1 << 63)], f"-128 65535 7 {-(2**63)}"),
        (
            "[%5d][%-5d][%05d][%+d][% d][%'d]",
            [3, 3, -3, 3, 3, 1000],
            "[    3][3    ][-0003][+3][ 3][1000]",
        ),
        (
            "[%.0d][%06.3d][%#x][%#x][%#o][%X]",
            [0, 7, 0, 255, 8, 255],
            "[][   007][0][0xff][010][FF]",
        ),
        ("[%*d][%*d][%.*f][%.*f]", [3, 1, -3, 1, 1, 0.25, -1, 0.25], "[  1][1  ][0.2][0.250000]"),
        (
            "%e %G %g %#.0f %lf",
            [1.5, 1e-10, 1e6, 2.0, -0.0],
            "1.500000e+00 1E-10 1e+06 2. -0.000000",
        ),
        ("[%05f][%F][%a]", [math.inf, math.nan, 1.5], "[  inf][NAN][0x1.8p+0]"),
        ("%.30f", [0.1], "0.100000000000000005551115123126"),
        ("%d %.2Lf %d", [1, 99, *QUAD, 2], "1 -1.50 2"),
        (
            "[%s][%6s][%-6.2s][%s][%.2s]",
            [TEXT, TEXT, TEXT, 0, LAST],
            "[text][  text][te    ][(null)][ab]",
        ),
        (
            "[%c][%3c][%c][%lc][%ls][%.2ls]",
            [65, 0x142, 0, 0xE9, WIDE, WIDE],
            "[A][  B][\0][é][né][n]",
        ),
        ("%p 100%% %y %", [0x1234], "0x1234 100% %y %"),
        ("%2$d %1$s", [TEXT, 5], "5 text"),
    ],
)
def test_conversions(space, template, values, expected):
    assert printf(space, template, values) == expected


def test_the_count_so_far_is_stored(space):
    assert printf(space, "%3d%n.", [1, MAIN_BASE + 0x600]) == "  1."
    assert space.word(MAIN_BASE + 0x600) == 3
