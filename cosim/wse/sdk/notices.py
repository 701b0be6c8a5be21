"""Warnings for whoever runs a host script."""

import sys


def warn(message: str) -> None:
    """Not through `warnings`, whose line would be ours, and which scripts often silence."""
    print(f"warning: {message}", file=sys.stderr)
