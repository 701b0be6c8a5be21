"""What the kernels on matrices share: element types and placement."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from waferlab.firmware.errors import InputError
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.features import Feature
from waferlab.firmware.wse.kernel import Job, Setting, one_of

DTYPES: dict[str, np.dtype[Any]] = {"f32": np.dtype(np.float32), "f16": np.dtype(np.float16)}


def dtype_setting(leader: str) -> Setting:
    return Setting(f"f32 or f16; by default f16 only if {leader} is", one_of(*DTYPES))


def dtype_of(job: Job, leader: str) -> np.dtype[Any]:
    is_half = leader in job.inputs and job.inputs[leader].dtype.type is np.float16
    name = job.settings.get("dtype") or ("f16" if is_half else "f32")
    job.arch.require(f"dtype={name}", Feature[name.upper()])
    return DTYPES[name]


def multiply_add(dtype: np.dtype[Any]) -> str:
    return "fmach" if dtype.itemsize == 2 else "fmacs"


class Placing(NamedTuple):
    """Sums start at multiples of `alignment`, and what is added to them `skew` bytes past one."""

    alignment: int
    skew: int = 0

    def defines(self) -> dict[str, int]:
        return {"ALIGNMENT": self.alignment, "SKEW": self.skew}


def best_placing(job: Job, element: int, end: Callable[[Placing], int], what: str) -> Placing:
    """The one with the fewest bank conflicts whose `end` lies within the SRAM."""
    arch: Arch = job.arch
    all_banks = arch.banks * arch.word_bytes
    for placing in (Placing(all_banks, all_banks // 2), Placing(arch.word_bytes), Placing(element)):
        if (needed := end(placing)) <= arch.sram_bytes:
            return placing
    raise InputError(
        f"{what} does not fit a {job.width} x {job.height} mesh: each PE would need "
        f"{needed:,} bytes, {needed - arch.sram_bytes:,} more than its {arch.sram_bytes:,}"
    )
