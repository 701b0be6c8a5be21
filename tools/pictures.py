"""Making and saving figures. matplotlib is slow to import, so that waits until one is wanted."""

import io
from pathlib import Path
from typing import Any

from waferlab.firmware.errors import InputError
from waferlab.firmware.outputs import save_output

_FORMATS = ("svg", "png")


def new_figure(width: float, height: float) -> Any:
    from matplotlib.figure import Figure

    return Figure((width, height), layout="constrained")


def rendered(figure: Any, format_: str) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=format_, dpi=120)
    return buffer.getvalue()


def check_picture(path: Path) -> None:
    if path.suffix[1:].lower() not in _FORMATS:
        raise InputError(f"{path} must end in .svg or .png")


def save_picture(figure: Any, path: Path) -> None:
    save_output(path, rendered(figure, path.suffix[1:].lower()))
