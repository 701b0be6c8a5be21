"""Where a file that CSL names by a path is."""

import os
from collections.abc import Sequence
from pathlib import Path

from waferlab.firmware.csl.source import Source
from waferlab.firmware.errors import InputError


def find_path(name: str, sources: Sequence[Source]) -> Path:
    """`sources` are the file that has the name, and then its importers, out to the layout's.

    SDK 1.0 took a path from the project's root, and later ones take it from the file that has it.
    """
    nearest, *importers = (each.path.parent for each in sources)
    paths = [folder / name for folder in (nearest, *reversed(importers), Path())]
    for path in paths:
        if os.path.exists(path):  # noqa: PTH110 (any name is safe)
            return path
    distinct = {os.path.realpath(path): os.path.normpath(path) for path in reversed(paths)}
    raise InputError(f"there is no file {' or '.join(reversed(distinct.values()))}")
