"""The subcommands of `waferlab` that only the WSE has."""

from waferlab.tools.wse.asm import asm, disasm
from waferlab.tools.wse.board import board
from waferlab.tools.wse.repair import repair
from waferlab.tools.wse.systems import systems
from waferlab.tools.wse.training.command import extrapolate_training

COMMANDS = (asm, disasm, board, repair, systems)
TRAINING = extrapolate_training
