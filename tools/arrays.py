"""The user's .npy files."""

import io
import math
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from waferlab.firmware.errors import InputError
from waferlab.firmware.outputs import save_output


def load_array(path: Path) -> NDArray[Any]:
    """Map an array of real numbers, so that one that is far too big is refused unread."""
    with path.open("rb") as file:
        if not file.seekable():
            raise InputError(f"{path} must be a file, not a pipe")
        start = file.read(npy.MAGIC_LEN)
        if not start:
            raise InputError(f"{path} is empty")
        if start.startswith(b"PK"):
            raise InputError(f"{path} is an archive, such as .npz: save one array with numpy.save")
        if not npy.MAGIC_PREFIX.startswith(start[: len(npy.MAGIC_PREFIX)]):
            raise InputError(f"{path} is not a .npy file: write it with numpy.save")
        file.seek(0)
        try:
            old = npy.read_magic(file) == (1, 0)
            shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(
                file
            )
            if dtype.kind not in "biuf":
                raise InputError(f"{path} holds {dtype.name} values, not real numbers")
            missing = file.tell() + math.prod(shape) * dtype.itemsize - path.stat().st_size
            if missing > 0:
                raise InputError(f"{path} is cut off: its array lacks {missing:,} bytes")
            return np.asarray(np.load(path, mmap_mode="r"))
        except InputError:
            raise
        except (ValueError, TypeError, SyntaxError, TokenError):
            raise InputError(f"{path} is cut off or damaged: its header cannot be read") from None


def save_array(path: Path, array: NDArray[Any]) -> None:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    save_output(path, buffer.getvalue())
