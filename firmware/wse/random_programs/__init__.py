"""Seeded random programs for a mesh, and random tiles to run them on.

See docs/how-it-works/verification.md.
"""

from waferlab.firmware.wse.random_programs.archs import random_arch
from waferlab.firmware.wse.random_programs.generator import RandomProgram, random_program

__all__ = ["RandomProgram", "random_arch", "random_program"]
