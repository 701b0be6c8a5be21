"""Putting files into a user's folder."""

from collections.abc import Iterable
from pathlib import Path

import click

from waferlab.firmware.outputs import check_outputs

folder_option = click.option(
    "-o",
    "--output",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    required=True,
    help="Only files that waferlab wrote there are replaced.",
)


def prepare(folder: Path, names: Iterable[str]) -> None:
    """Fail now, rather than after a long build."""
    folder.mkdir(parents=True, exist_ok=True)
    check_outputs(folder / name for name in names)
