"""Elements biased to each tensor operation's corners, and results that owe nothing to the model."""

import math

import gmpy2
import numpy as np

from tests.hdl.lib.floating.cases import (
    decode,
    encode,
    fma_operands,
    mix,
    nudged,
    operands,
    patterns,
)
from waferlab.firmware.floats import F32
from waferlab.firmware.wse import curves
from waferlab.firmware.wse.operations import Element, Function


def cases(operation, half, rng, count):
    """src0, src1 and rs1. Those that the operation ignores are noise; addc16's rs1 is a carry."""
    function = operation.function
    dest, src1 = formats(operation, half)
    a, b, scalar = (
        patterns(rng, 8 * each.size, count)
        for each in (operation.src0, operation.src1, operation.src1)
    )
    with np.errstate(all="ignore"):
        if function is Function.DOT_ADD:
            a, b, scalar = _dot_cases(rng, a)
        elif not dest and not src1:
            b = mix(rng, b, b, -a & 0xFFFF, ~a & 0xFFFF, a)
            scalar = rng.integers(2, size=count) if function is Function.ADD_WITH_CARRY else scalar
        elif function is Function.MULTIPLY_ADD:
            b, scalar, a = fma_operands(rng, (src1, src1, dest, dest), count)
        elif function is Function.MULTIPLY:
            a, b, _ = fma_operands(rng, (dest,) * 4, count)
        elif function is Function.SCALE:
            a, b = _scale_cases(rng, dest, b)
        elif function is Function.CONVERT:
            b = _conversion_cases(rng, dest, src1, b)
        elif function in _CURVES:
            b = _curve_cases(rng, function, count)
        else:
            b = operands(rng, src1, count)
            close = operands(rng, dest, count, near=decode(src1, b))
            alike = nudged(rng, dest, decode(src1, b)) ^ rng.integers(2, size=count) * dest.sign
            a = mix(rng, operands(rng, dest, count), close, close, alike)
    return tuple(each.astype(np.uint32) for each in (a, b, scalar))


def expected(operation, half, a, b, scalar):
    """The bits of each result. For addc16, bit 16 is the carry out."""
    function = operation.function
    dest, src1 = formats(operation, half)
    a, b, scalar = (each.astype(np.int64) for each in np.broadcast_arrays(a, b, scalar))
    if function is Function.MOVE:
        results = b
    elif function in (Function.NEGATE, Function.ABSOLUTE):
        positive = b % dest.sign
        results = positive + (b == positive) * dest.sign * (function is Function.NEGATE)
    elif not dest and not src1:
        results = list(map(_INTEGER[function], a.tolist(), b.tolist(), scalar.tolist()))
    elif not dest:
        results = [_saturated(each) % 2**16 for each in _values(src1, b)]
    else:
        columns = [_values(dest, a)] if function.has_src0 else []
        columns += [_values(src1, each) for each in (b, scalar)[: 1 + function.has_factor]]
        results = rounded(dest, _REAL[function], *columns)
    return np.array(results, np.uint32)


def formats(operation, half):
    """Those of dest and src1, or None for integers."""
    known = {Element.HALF: half, Element.SINGLE: F32}
    return known.get(operation.dest), known.get(operation.src1)


def rounded(fmt, function, *columns):
    """The bits of an MPFR function of each row, rounded to `fmt`."""
    limits = {"emin": 2 - fmt.bias - fmt.fraction_bits, "emax": fmt.bias + 1}
    with gmpy2.context(precision=fmt.fraction_bits + 1, subnormalize=True, **limits):
        return encode(fmt, np.fromiter(map(function, *columns), np.float64))


def _dot_cases(rng, noise):
    def packed():
        lanes = (patterns(rng, 8, len(noise)) for _ in range(4))
        return sum(mix(rng, lane, lane, 0x80, 0x7F) << 8 * at for at, lane in enumerate(lanes))

    wrapping = mix(rng, np.zeros_like(noise), 2**31) + rng.integers(-(2**16), 2**16, len(noise))
    extreme = mix(rng, np.full_like(noise, 0x8080_8080), 0x7F7F_7F7F)
    b, scalar = (mix(rng, packed(), packed(), packed(), extreme) for _ in range(2))
    return mix(rng, noise, wrapping % 2**32), b, scalar


def _scale_cases(rng, fmt, noise):
    """Most scales take the number to the edge of the range, or into the subnormals."""
    count = len(noise)
    a = operands(rng, fmt, count)
    subnormal = rng.integers(-fmt.fraction_bits - 3, 3, count) - fmt.bias
    goal = mix(rng, subnormal, subnormal, fmt.bias + rng.integers(-1, 3, count))
    aimed = goal - np.frexp(decode(fmt, a))[1] + 1
    small = rng.integers(-4 * fmt.bias, 4 * fmt.bias, count) >> rng.integers(8, size=count)
    extreme = mix(rng, 0x7FFF, 0x8000, small + (1 << rng.integers(6, 16, count)))
    return a, mix(rng, aimed, aimed, aimed, small, extreme, noise) % 2**16


def _conversion_cases(rng, dest, source, noise):
    """Many lie halfway between two results, or just off it."""
    count = len(noise)
    if not source:
        return mix(rng, noise, -noise % 2**16)
    if dest:
        below = operands(rng, dest, count)
        step = decode(dest, below | 1) - decode(dest, below & ~1)
        goal = decode(dest, below) + mix(rng, 0, step, step, -step) / 2
    else:
        whole = mix(rng, patterns(rng, 15, count), rng.integers(4, size=count), 2**15 - 1, 2**15)
        goal = (whole + rng.integers(3, size=count) / 2) * rng.choice([-1, 1], count)
    aimed = nudged(rng, source, goal)
    return mix(rng, operands(rng, source, count), operands(rng, source, count, near=goal), aimed)


def _curve_cases(rng, function, count):
    """Every segment of the table, often at its ends, and results at the edges of the range."""
    fraction = rng.integers(128, size=count) << 16 | patterns(rng, 16, count)
    anything = operands(rng, F32, count)
    if function is Function.EXP2:
        edges = rng.integers(-153, -123, count), rng.integers(125, 130, count)
        whole = mix(rng, *edges, rng.integers(-2, 2, count), rng.integers(-160, 160, count))
        aimed = nudged(rng, F32, whole + fraction / 2**23)
    else:
        exponent = mix(rng, anything >> 23 & 0xFF, 126, 127, rng.integers(252, 255, count))
        aimed = exponent << 23 | fraction
    return mix(rng, anything, aimed)


def _signed(bits, size=2):
    return int.from_bytes(bits.to_bytes(size), signed=True)


def _dot_add(a, b, scalar):
    pairs = zip(b.to_bytes(4), scalar.to_bytes(4), strict=True)
    return (a + sum(_signed(x, 1) * _signed(y, 1) for x, y in pairs)) % 2**32


_INTEGER = {
    Function.ADD: lambda a, b, _: (a + b) % 2**16,
    Function.SUBTRACT: lambda a, b, _: (a - b) % 2**16,
    Function.ADD_WITH_CARRY: lambda a, b, carry: a + b + carry,
    Function.AND: lambda a, b, _: a & b,
    Function.OR: lambda a, b, _: a | b,
    Function.XOR: lambda a, b, _: a ^ b,
    Function.SHIFT_LEFT: lambda a, b, _: a * 2 ** (b & 15) % 2**16,
    Function.SHIFT_RIGHT: lambda a, b, _: a // 2 ** (b & 15),
    Function.SHIFT_RIGHT_SIGNED: lambda a, b, _: _signed(a) // 2 ** (b & 15) % 2**16,
    Function.LEADING_ZEROS: lambda a, b, _: 16 - len(f"{b:016b}".lstrip("0")),
    Function.TRAILING_ZEROS: lambda a, b, _: 16 - len(f"{b:016b}".rstrip("0")),
    Function.ONES: lambda a, b, _: f"{b:b}".count("1"),
    Function.DOT_ADD: _dot_add,
}


def _values(fmt, bits):
    return (decode(fmt, bits) if fmt else bits.astype(np.int16)).tolist()


_EXACT = gmpy2.context()  # as precise as float64, with far more range


def _exact(x):
    return gmpy2.mpfr(x, 53, _EXACT)


def _scaled(x, exponent=0):
    """x * 2 ** exponent, rounded by the current context."""
    return gmpy2.mul(_exact(x), _EXACT.exp2(exponent))


def _saturated(x):
    if math.isnan(x):
        return 32767
    return int(min(max(_EXACT.rint(_exact(x)), -32768), 32767))


def _normalised(x):
    return _scaled(x, 1 - gmpy2.get_exp(_exact(x)) if math.isfinite(x) else 0)


def _interpolated(table, fraction):
    i, r = divmod(fraction, 2**16)
    return table[i] + (table[i + 1] - table[i]) * r // 2**16


def _exp2(x):
    if not abs(x) < 1000:
        return gmpy2.exp2(_exact(x))
    numerator, denominator = x.as_integer_ratio()
    n, fraction = divmod(numerator * 2**23 // denominator, 2**23)
    return _scaled(_interpolated(curves.EXP2, fraction), n - 24)


def _parts(x):
    """f and e, where abs(x) is (1 + f / 2 ** 23) * 2 ** e."""
    numerator, denominator = abs(x).as_integer_ratio()
    length = numerator.bit_length()
    return (numerator << 24 >> length) - 2**23, length - denominator.bit_length()


def _log2(x):
    if not 0 < x < math.inf:
        return gmpy2.log2(_exact(x))
    f, e = _parts(x)
    return _scaled(e * 2**24 + _interpolated(curves.LOG2, f), -24)


def _reciprocal(x):
    if not 0 < abs(x) < math.inf:
        return gmpy2.div(1, _exact(x))
    f, e = _parts(x)
    return _scaled(_interpolated(curves.RECIPROCAL, f) * (-1 if x < 0 else 1), -e - 24)


def _reciprocal_root(x):
    if not 0 < x < math.inf:
        return gmpy2.div(1, gmpy2.sqrt(_exact(x)))
    f, e = _parts(x)
    return _scaled(_interpolated(curves.ROOT_ODD if e % 2 else curves.ROOT_EVEN, f), -(e // 2) - 24)


_CURVES = {
    Function.EXP2: _exp2,
    Function.LOG2: _log2,
    Function.RECIPROCAL: _reciprocal,
    Function.RECIPROCAL_ROOT: _reciprocal_root,
}
_REAL = {
    Function.ADD: lambda a, b: gmpy2.add(_exact(a), _exact(b)),
    Function.SUBTRACT: lambda a, b: gmpy2.sub(_exact(a), _exact(b)),
    Function.MULTIPLY: lambda a, b: gmpy2.mul(_exact(a), _exact(b)),
    Function.MULTIPLY_ADD: lambda a, b, scalar: gmpy2.fma(_exact(b), _exact(scalar), _exact(a)),
    Function.MAXIMUM: lambda a, b: gmpy2.maxnum(_exact(a), _exact(b)),
    Function.NORMALISE: _normalised,
    Function.SCALE: _scaled,
    Function.CONVERT: _scaled,
    **_CURVES,
}
