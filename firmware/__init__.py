"""What runs on a tile, and what builds it."""

from waferlab.firmware.errors import InputError, RunError
from waferlab.firmware.wse.arch import SMALL, WSE2, WSE3, Arch
from waferlab.firmware.wse.arch_file import load_arch, save_arch
from waferlab.firmware.wse.assembly import assemble, assemble_file
from waferlab.firmware.wse.fabric import EAST, NORTH, RAMP, SOUTH, WEST, Direction, Pop, route_word
from waferlab.firmware.wse.program import Program
from waferlab.firmware.wse.regions import Rect
from waferlab.firmware.wse.repair import Repair, Unrepairable, find_repair

__all__ = [
    "EAST",
    "NORTH",
    "RAMP",
    "SMALL",
    "SOUTH",
    "WEST",
    "WSE2",
    "WSE3",
    "Arch",
    "Direction",
    "InputError",
    "Pop",
    "Program",
    "Rect",
    "Repair",
    "RunError",
    "Unrepairable",
    "assemble",
    "assemble_file",
    "find_repair",
    "load_arch",
    "route_word",
    "save_arch",
]
