"""Tiles of numbers that are hard on the arithmetic."""

import numpy as np
from numpy.typing import NDArray

from waferlab.firmware.tensix.commands import Format

PATCH_BYTES = 4096  # of numbers that are alike

# Powers of two, ties of each format, and their neighbours.
_FRACTIONS = [0, 0, 1, 0x2000, 0x7FFF, 0x8000, 0x8001, 0x1_0000, 0x1_8000, 0x3_0000, 0x40_0000]
_FRACTIONS += [0x7F_0000, 0x7F_8000, 0x7F_E000, 0x7F_FFFF]
_CENTRES = (127, 127, 127, 127, 120, 134, 150, 157, 2, 64, 70, 190, 253)


def patches(rng: np.random.Generator, fmt: Format, size: int) -> bytes:
    return b"".join(_patch(rng, fmt) for _ in range(0, size, PATCH_BYTES))


def _patch(rng: np.random.Generator, fmt: Format) -> bytes:
    if fmt is Format.FP32:
        return _floats(rng, PATCH_BYTES // 4).astype("<u4").tobytes()
    if fmt is Format.BF16:
        return (_floats(rng, PATCH_BYTES // 2) >> 16).astype("<u2").tobytes()
    # Any of these bytes may be taken for an exponent, or for an element.
    exponents = _floats(rng, PATCH_BYTES) >> 23 & 0xFF
    others = rng.integers(0, 256, PATCH_BYTES) & rng.choice([0xFF, 0x8F, 0x81], PATCH_BYTES)
    is_exponent = np.arange(PATCH_BYTES) % 1024 < 128
    return np.where(is_exponent, exponents, others).astype(np.uint8).tobytes()


def _floats(rng: np.random.Generator, count: int) -> NDArray[np.int64]:
    def some(*shares: float) -> NDArray[np.bool_]:
        return rng.random(count) < float(rng.choice(shares))

    spread = rng.choice([0, 1, 2, 4, 4, 8, 16, 40, 255])
    exponent = np.clip(rng.choice(_CENTRES) + rng.integers(-spread, spread + 1, count), 0, 255)
    exponent = np.where(some(0, 0, 0.002, 0.03), rng.choice([1, 254, 255, 255], count), exponent)
    exponent[some(0, 0.02, 0.1, 0.1, 0.85)] = 0
    fraction = rng.integers(0, 1 << 23, count)
    fraction = np.where(some(0.05, 0.3, 0.9), rng.choice(_FRACTIONS, count), fraction)
    return some(0.5, 0.5, 0.5, 0.5, 0, 1) << 31 | exponent << 23 | fraction
