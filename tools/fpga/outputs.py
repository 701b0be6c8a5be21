"""Putting files into a user's folder."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click

from waferlab.firmware.outputs import check_outputs


def folder_option(**default: Any) -> Callable[[Any], Any]:
    return click.option(
        "-o",
        "--output",
        "folder",
        type=click.Path(file_okay=False, path_type=Path),
        metavar="DIR",
        required=not default,
        show_default=True,
        help="Only files that waferlab wrote there are replaced.",
        **default,
    )


def prepare(folder: Path, names: Iterable[str]) -> None:
    """Fail now, rather than after a long build."""
    folder.mkdir(parents=True, exist_ok=True)
    check_outputs(folder / name for name in names)
