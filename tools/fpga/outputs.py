"""Putting files into a user's folder."""

from collections.abc import Mapping
from pathlib import Path

import click

from waferlab.firmware.files import check_writable, write_atomically

folder_option = click.option(
    "-o",
    "--output",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    required=True,
    help="Files of other names there are left alone.",
)


def prepare(folder: Path) -> None:
    """Fail now, rather than after a long build."""
    folder.mkdir(parents=True, exist_ok=True)
    check_writable(folder / "top.v")


def save(folder: Path, files: Mapping[str, str | bytes]) -> None:
    for name, data in files.items():
        write_atomically(folder / name, data.encode() if isinstance(data, str) else data)
