"""Operands that are biased to the corners of each operation, as arrays of encodings."""

import numpy as np

from tests.hdl.lib.floating.cases import mix, patterns
from waferlab.firmware.floats import F32, F64


def values(fmt, bits):
    return bits.astype(f"u{fmt.width // 8}").view(f"f{fmt.width // 8}").astype(np.float64)


def beside(rng, fmt, numbers):
    """Encodings that are within a step or two of the numbers."""
    size = fmt.width // 8
    steps = rng.choice([0, 0, 0, 1, -1, 2, -2], len(numbers)).astype(f"u{size}")
    return (numbers.astype(f"f{size}").view(f"u{size}") + steps).astype(np.uint64)


def floats(rng, fmt, count, near=1.0):
    """Of every class. Half of them have an exponent close to that of `near`."""
    top = (1 << fmt.exponent_bits) - 1
    reach = rng.choice([1, 3, fmt.fraction_bits + 3, 2 * fmt.fraction_bits + 8], count)
    close = (np.frexp(near)[1] - 1 + fmt.bias + rng.integers(-reach, reach + 1)).clip(0, top - 1)
    edge = rng.choice([0, 0, 0, 1, 1, 2, top - 1, top - 1, top], count)
    exponent = mix(rng, rng.integers(top + 1, size=count), close, close, edge)
    size = exponent << fmt.fraction_bits | patterns(rng, fmt.fraction_bits, count)
    size = np.where(rng.random(count) < 0.05, rng.choice([0, fmt.infinity], count), size)
    return size.astype(np.uint64) | rng.integers(2, size=count, dtype=np.uint64) * fmt.sign


def integers(rng, bits, count):
    wide = patterns(rng, 62, count).astype(np.uint64) << rng.choice([0, 2], count).astype(np.uint64)
    wide = mix(rng, wide, wide >> rng.integers(64, size=count, dtype=np.uint64))
    return mix(rng, wide, ~wide, -wide) & (1 << bits) - 1


def _goals(rng, fmt, count):
    """Results to aim at, many of them where rounding makes a number normal, or infinite."""
    limits = np.array([1, 1 << fmt.fraction_bits, 1 << fmt.fraction_bits, fmt.infinity - 1])
    anything = floats(rng, fmt, count)
    return values(fmt, mix(rng, anything, anything, rng.choice(limits, count).astype(np.uint64)))


def _aimed(rng, fmt, numbers):
    count = len(numbers)
    return mix(rng, beside(rng, fmt, numbers), *(floats(rng, fmt, count, numbers) for _ in "ab"))


def terms(rng, fmt, count):
    a = floats(rng, fmt, count)
    return a, _aimed(rng, fmt, values(fmt, a) * rng.choice([1, -1], count))


def factors(rng, fmt, count):
    a = floats(rng, fmt, count)
    return a, _aimed(rng, fmt, _goals(rng, fmt, count) / values(fmt, a))


def fused(rng, fmt, count):
    a, b = factors(rng, fmt, count)
    product = values(fmt, a) * values(fmt, b) * rng.choice([1, -1], count)
    close = _aimed(rng, fmt, product)
    return a, b, mix(rng, close, close, floats(rng, fmt, count))


def fractions(rng, fmt, count):
    b = floats(rng, fmt, count)
    return _aimed(rng, fmt, _goals(rng, fmt, count) * values(fmt, b)), b


def squares(rng, fmt, count):
    return (_aimed(rng, fmt, values(fmt, floats(rng, fmt, count)) ** 2),)


def near_integers(rng, fmt, count):
    limits = rng.choice([0, 1, 2.0**31, 2.0**32, 2.0**52, 2.0**63, 2.0**64], count)
    whole = mix(rng, limits, integers(rng, 64, count).astype(np.float64))
    numbers = (whole + rng.choice([0, 0.5, -0.5, -1], count)) * rng.choice([1, -1], count)
    return (_aimed(rng, fmt, numbers),)


def near_singles(rng, count):
    """f64s, many of which are beside an f32, or beside the point between two."""
    halves = rng.integers(-2, 3, count).astype(np.uint64) << 27
    return (_aimed(rng, F64, values(F64, _goals(rng, F32, count).view(np.uint64) + halves)),)
