"""The subcommands of `waferlab` that only the WSE has."""

from waferlab.tools.wse.asm import asm, disasm
from waferlab.tools.wse.board import board
from waferlab.tools.wse.repair import repair
from waferlab.tools.wse.systems import systems

COMMANDS = (asm, disasm, board, repair, systems)
