"""Warnings for whoever runs a program."""

import sys
import traceback
from functools import cache

from waferlab.cosim.run.mpi import speaks_for

_OURS = tuple(f"waferlab.{each}." for each in ("cosim", "firmware", "hdl", "tools"))


def is_ours(module: object) -> bool:
    return str(module).startswith(_OURS)


def site() -> str:
    """A further line for a message: where the user's script called us."""
    for frame, line in traceback.walk_stack(None):
        if not is_ours(frame.f_globals.get("__name__")):
            return f"\n  the host script was at {frame.f_code.co_filename}:{line}"
    return ""


def warn(message: str, communicator: object = None) -> None:
    """Not through `warnings`, whose line would be ours, and which scripts often silence."""
    if speaks_for(communicator):
        print(f"warning: {message}", file=sys.stderr)


warn_once = cache(warn)  # for a message with its `site`, which a loop would repeat
