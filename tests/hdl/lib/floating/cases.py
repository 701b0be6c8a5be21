"""Operands biased to the corners, and the oracles that judge the results."""

import os

import gmpy2
import ml_dtypes
import numpy as np
import softfloatpy

from waferlab.firmware.floats import BF16, F16, F32

# For each format and operation. A sign-off run sets a million.
CASES = int(os.environ.get("WAFERLAB_FLOAT_CASES", "20000"))

DTYPES = {F16: np.float16, BF16: ml_dtypes.bfloat16, F32: np.float32}
SOFT_TYPES = {F16: softfloatpy.Float16, F32: softfloatpy.Float32}


def decode(fmt, bits):
    return canonical(fmt, bits).astype(f"u{fmt.width // 8}").view(DTYPES[fmt]).astype(np.float64)


def encode(fmt, values):
    with np.errstate(over="ignore", invalid="ignore"):
        bits = values.astype(DTYPES[fmt]).view(f"u{fmt.width // 8}")
    return canonical(fmt, bits.astype(np.int64))


def canonical(fmt, bits):
    return np.where(bits & fmt.sign - 1 > fmt.infinity, fmt.nan, bits)


def mix(rng, *choices):
    """Each element from one of the choices, at random."""
    choices = np.broadcast_arrays(*choices)
    return np.choose(rng.integers(len(choices), size=choices[0].shape), choices)


def patterns(rng, width, count):
    """Bits that are random, or mostly runs of zeros or ones, which make ties and long carries."""
    ones = (1 << width) - 1

    def noise():
        return rng.integers(ones + 1, size=count)

    def place():
        return rng.integers(width + 1, size=count)

    run = (1 << place()) - 1 ^ (1 << place()) - 1
    sparse = 1 << place() ^ 1 << place()
    edge = mix(rng, 0, np.zeros(count, int), 1, ones)
    short = [noise() << place(), noise() >> place()]
    return mix(rng, noise(), noise(), *short, run, ~run, sparse, edge) & ones


def operands(rng, fmt, count, near=None):
    """Numbers of every class. Many have an exponent close to that of `near`, if it is given."""
    top = (1 << fmt.exponent_bits) - 1
    anywhere = rng.integers(top + 1, size=count)
    centre = fmt.bias if near is None else np.frexp(near)[1] - 1 + fmt.bias
    reach = mix(rng, 2, fmt.fraction_bits + 3, np.full(count, 2 * fmt.fraction_bits + 5))
    close = (centre + rng.integers(-reach, reach + 1)).clip(0, top - 1)
    edge = mix(rng, np.zeros(count, int), 0, 0, 1, 2, top - 1, top)
    exponent = mix(rng, anywhere, close, close, edge)
    fraction = patterns(rng, fmt.fraction_bits, count)
    bits = rng.integers(2, size=count) * fmt.sign | exponent << fmt.fraction_bits | fraction
    special = mix(rng, np.zeros(count, int), fmt.infinity) | bits & fmt.sign
    return np.where(rng.random(count) < 0.04, special, bits)


def nudged(rng, fmt, values):
    """Encodings within a step or two of `values`."""
    step = mix(rng, np.zeros(len(values), int), 0, 0, 1, -1, 2, -2)
    return encode(fmt, values) + step & (1 << fmt.width) - 1


def fma_operands(rng, formats, count):
    """a, b and c, often with a product at the edge of the result's range, or that c cancels."""
    a_format, b_format, c_format, result_format = formats
    a = operands(rng, a_format, count)
    with np.errstate(all="ignore"):
        goal = decode(result_format, operands(rng, result_format, count))
        b = operands(rng, b_format, count, near=goal / decode(a_format, a))
        c = operands(rng, c_format, count)
        cancelling = nudged(rng, b_format, -decode(c_format, c) / decode(a_format, a))
        product = decode(a_format, a) * decode(b_format, b)
        opposite = nudged(rng, c_format, -product)
        close = operands(rng, c_format, count, near=product)
    kind = rng.integers(6, size=count)
    return a, np.where(kind == 0, cancelling, b), np.choose(kind, [c, c, opposite, *[close] * 3])


def mpfr_fma(formats, *operands):
    """SoftFloat cannot mix formats, so MPFR rounds the exact result."""
    *operand_formats, fmt = formats
    context = gmpy2.context(
        precision=fmt.fraction_bits + 1,
        emin=2 - fmt.bias - fmt.fraction_bits,
        emax=fmt.bias + 1,
        subnormalize=True,
    )
    columns = [
        map(gmpy2.mpfr, decode(each, bits).tolist())
        for each, bits in zip(operand_formats, operands, strict=True)
    ]
    return encode(fmt, np.fromiter(map(context.fma, *columns), np.float64))


def to_soft(fmt, bits):
    return [SOFT_TYPES[fmt].from_bytes(each.to_bytes(fmt.width // 8)) for each in bits.tolist()]


def from_soft(values):
    return np.array([int.from_bytes(each.to_bytes()) for each in values])


def assert_same(actual, expected, *inputs, where="results"):
    wrong = np.flatnonzero(actual != expected)
    examples = [
        f"{' '.join(f'{column[at]:#x}' for column in inputs)}: "
        f"{actual[at]:#x}, not {expected[at]:#x}"
        for at in wrong[:5]
    ]
    assert not examples, "\n".join([f"{where}: {len(wrong)} of {len(actual)} wrong", *examples])
