"""Between numpy arrays of bit patterns and of float64 values, for formats no wider than f32."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from waferlab.firmware.floats import FloatFormat


def decode(fmt: FloatFormat, bits: ArrayLike) -> NDArray[np.float64]:
    patterns = np.asarray(bits, np.int64)
    magnitude = patterns & fmt.sign - 1
    field = np.maximum(magnitude >> fmt.fraction_bits, 1)
    significand = (magnitude - (field - 1 << fmt.fraction_bits)).astype(np.float64)
    finite = np.ldexp(significand, field - fmt.bias - fmt.fraction_bits)
    special = np.where(magnitude == fmt.infinity, np.inf, np.nan)
    value = np.where(magnitude < fmt.infinity, finite, special)
    return np.where(patterns == magnitude, value, -value)


def encode(fmt: FloatFormat, values: NDArray[np.float64]) -> NDArray[np.uint32]:
    """Round to nearest even."""
    # fmin also replaces NaN, so that every step below sees a finite number.
    magnitude = np.fmin(np.abs(values), 2.0 ** (fmt.bias + 1))
    exponent = np.frexp(np.maximum(magnitude, 2.0 ** (1 - fmt.bias)))[1] - 1
    significand = np.rint(np.ldexp(magnitude, fmt.fraction_bits - exponent)).astype(np.int64)
    bits = (exponent + fmt.bias - 1 << fmt.fraction_bits) + significand
    signed = bits | np.signbit(values) * fmt.sign
    return np.where(np.isnan(values), fmt.nan, signed).astype(np.uint32)
