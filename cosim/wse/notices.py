"""Warnings for whoever runs a program."""

import sys

from waferlab.cosim.mpi import world


def warn(message: str) -> None:
    """Not through `warnings`, whose line would be ours, and which scripts often silence."""
    if world.first:
        print(f"warning: {message}", file=sys.stderr)
