"""The float functions of the vector unit, each with its formula in f64, and their errors."""

import math
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tests.cosim.tensix.compute_api import rig
from tests.cosim.tensix.compute_api.rig import BF16, FP32
from waferlab.firmware.tensix.arch import SMALL

ROOMY = replace(SMALL, l1_bytes=4 << 20, code_bytes=256 << 10)
COMPARISONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
EXTREMES = [0, np.inf, np.nan, 1, 2, 3, 0.5, 2.5, 1e-45, 5.88321e-40, 5.1814e-20, 1.2e-38, 3.38e38]
LANDMARKS = [np.pi / 2, np.pi, 2**23, 2**24, 2**31, 87.5, 88.5, 89, 89.4, 103, 128, 149, 9.5, 13]


class Case(NamedTuple):
    call: str  # on the tiles 0, 1 and 2, with its result in 0
    formula: Callable
    ulps: float = 0.5  # the greatest error with an f32 Dst
    floor: float = 2.0**-126  # a smaller result is judged by this number's ulp


def bits(number):
    return f"{np.float32(number).view(np.uint32)}u"


erf, erfc = np.vectorize(math.erf), np.vectorize(math.erfc)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def gated(x, gate):
    return np.where(x == -np.inf, 0, x * gate)


def normal(x):
    return erfc(-x / 2**0.5) / 2


def elu(x, alpha):
    return np.where(x < 0, alpha * np.expm1(x), x)


def tanhshrink(x):
    return np.where(abs(x) < 1e-3, x**3 / 3 - 2 * x**5 / 15, x - np.tanh(x))


def f32(x):
    return x.astype(np.float32).astype(float)


def unary(name, formula, *limits, given=()):
    arguments = "".join(f", {bits(each)}" for each in given)
    return Case(f"{name}_tile(0{arguments})", lambda x, *_: formula(x), *limits)


def binary(name, formula, *limits):
    return Case(f"{name}_tile(0, 1, 0)", lambda x, y, _: formula(x, y), *limits)


# The gate of these is subnormal before their result is.
GATED = 2.0**-119

CASES = [
    unary("exp", np.exp, 1.5),
    Case("exp_tile<false, true>(0, VectorMode::RC, 0x3E80)", lambda x, *_: np.exp(x / 4), 1.5),
    unary("exp2", np.exp2, 1.5),
    unary("expm1", np.expm1, 2),
    unary("log", np.log, 2),
    unary("log1p", np.log1p, 2),
    unary("log_with_base", np.log10, 3, given=[1 / np.log(10)]),
    Case("log_with_base_tile<false, true>(0, 0)", lambda x, *_: np.log2(x), 3),
    unary("sqrt", np.sqrt, 0.51),
    unary("rsqrt", lambda x: 1 / np.sqrt(x), 1.5),
    unary("cbrt", np.cbrt, 1),
    unary("recip", np.reciprocal, 1),
    unary("rdiv", lambda x: 3 / x, 1, given=[3]),
    unary("power", lambda x: x**2.5, 3, given=[2.5]),
    unary("rpow", lambda x: 1.25**x, 3, given=[1.25]),
    Case("power_iterative_tile(0, 3)", lambda x, *_: x**3, 1.5),
    unary("sin", np.sin, 4),
    unary("cos", np.cos, 4),
    unary("tan", np.tan, 5),
    unary("asin", np.arcsin, 3),
    unary("acos", np.arccos, 2),
    unary("atan", np.arctan, 2),
    unary("sinh", np.sinh, 2.5),
    unary("cosh", np.cosh, 2),
    unary("tanh", np.tanh, 3),
    unary("asinh", np.arcsinh, 3),
    unary("acosh", np.arccosh, 3),
    unary("atanh", np.arctanh, 3),
    unary("tanhshrink", tanhshrink, 7),
    unary("tanh_derivative", lambda x: np.cosh(x) ** -2, 5),
    unary("erf", erf, 3),
    unary("erfc", erfc, 6),
    unary("gelu", lambda x: gated(x, normal(x)), 7, GATED),
    unary(
        "gelu_tanh",
        lambda x: gated(x, sigmoid((8 / np.pi) ** 0.5 * (x + 0.044715 * x**3))),
        4,
        0.125,
    ),
    unary(
        "gelu_derivative",
        lambda x: normal(x) + np.nan_to_num(x) * np.exp(-x * x / 2) / (2 * np.pi) ** 0.5,
        5,
        0.25,
    ),
    unary("sigmoid", sigmoid, 3),
    unary("silu", lambda x: gated(x, sigmoid(x)), 4, GATED),
    unary("mish", lambda x: gated(x, np.tanh(np.logaddexp(x, 0))), 5, GATED),
    unary(
        "softplus", lambda x: np.where(x > 10, x, np.logaddexp(2 * x, 0) / 2), 3, given=[2, 0.5, 20]
    ),
    binary("logsigmoid", lambda x, _: -np.logaddexp(-x, 0), 3),
    unary("softsign", lambda x: np.where(np.isinf(x), np.sign(x), x / (1 + abs(x))), 1.5),
    unary("softcap", lambda x: 4 * np.tanh(x / 4), 3, given=[4, 0.25]),
    unary("elu", lambda x: elu(x, 1.5), 3, given=[1.5]),
    unary("selu", lambda x: 2 * elu(x, 1.5), 3, given=[2, 1.5]),
    unary("celu", lambda x: 2 * elu(x / 2, 1), 3, given=[2, 0.5]),
    unary("hardsigmoid", lambda x: np.clip(x / 6 + 0.5, 0, 1), 1, 0.5),
    unary("hardmish", lambda x: gated(x, np.clip(x / 2 + 1, 0, 1)), 1.5),
    unary("relu", lambda x: np.maximum(x, 0)),
    unary("relu_min", lambda x: np.maximum(x, 2), given=[2]),
    unary("relu_max", lambda x: np.clip(x, 0, 6), given=[6]),
    unary("leaky_relu", lambda x: np.where(x < 0, x / 8, x), given=[0.125]),
    unary("prelu", lambda x: np.where(x < 0, x * 3, x), given=[3]),
    unary("hardtanh", lambda x: np.clip(x, -1, 2), given=[-1, 2]),
    unary("clamp", lambda x: np.clip(x, -3, -1), given=[-3, -1]),
    unary("threshold", lambda x: np.where(x <= 1, 7, x), given=[1, 7]),
    unary("softshrink", lambda x: x - np.clip(x, -2, 2), given=[2]),
    unary("hardshrink", lambda x: np.where(abs(x) <= 2, 0, x), given=[2]),
    unary("heaviside", lambda x: np.heaviside(x, 0.5), given=[0.5]),
    *(unary(name, getattr(np, name)) for name in ("abs", "negative", "sign", "signbit", "square")),
    *(unary(name, getattr(np, name)) for name in ("floor", "ceil", "trunc", "round")),
    *(unary(f"is{name}", getattr(np, f"is{name}")) for name in ("inf", "nan", "finite")),
    unary("isposinf", np.isposinf),
    unary("isneginf", np.isneginf),
    unary("identity", np.positive),
    unary("frac", lambda x: x - np.trunc(x)),
    Case("round_tile(0, 1)", lambda x, *_: np.where(abs(x) < 1e6, f32(x * 10).round() / 10, x), 1),
    Case("round_tile(0, -1)", lambda x, *_: f32(x / 10).round() * 10, 1),
    unary("logical_not", np.logical_not),
    unary("add_unary", lambda x: x + 3, given=[3]),
    unary("sub_unary", lambda x: x - 3, given=[3]),
    unary("rsub_unary", lambda x: 3 - x, given=[3]),
    unary("rsub", lambda x: 3 - x, given=[3]),
    unary("mul_unary", lambda x: x * 3, given=[3]),
    unary("div_unary", lambda x: x / 4, given=[0.25]),
    unary("unary_max", lambda x: np.maximum(x, -2), given=[-2]),
    unary("unary_min", lambda x: np.minimum(x, -2), given=[-2]),
    binary("add_binary", np.add),
    binary("sub_binary", np.subtract),
    binary("rsub_binary", lambda x, y: y - x),
    binary("mul_binary", np.multiply),
    binary("div_binary", np.divide, 1),
    binary("power_binary", np.power, 3),
    binary("atan2_binary", np.arctan2, 2.5),
    binary("xlogy_binary", lambda x, y: np.where((x == 0) & (y == y), 0, x * np.log(y)), 3),
    binary("logaddexp_binary", np.logaddexp, 2, 1),
    binary("logaddexp2_binary", np.logaddexp2, 2, 1),
    binary("binary_max", np.maximum),
    binary("binary_min", np.minimum),
    Case(
        f"isclose_binary_tile<true>(0, 1, 0, {bits(0.25)}, 0)",
        lambda x, y, _: np.isclose(x, y, 0.25, 0, equal_nan=True),
    ),
    Case("mask_tile(0, 1)", lambda x, y, _: np.where(y == 0, 0, x)),
    Case("mask_posinf_tile(0, 1)", lambda x, y, _: np.where(y == 0, np.inf, x)),
    Case("copy_dest_values(2, 0)", lambda x, y, z: z),
    Case("fill_tile(0, -2.5f)", lambda x, *_: np.full_like(x, -2.5)),
    Case("where_tile<DataFormat::Float32>(1, 0, 2, 0)", lambda x, y, z: np.where(y == 0, z, x)),
    Case("mac_tile<DataFormat::Float32>(0, 1, 2, 0)", lambda x, y, z: x * y + z),
    Case("lerp_tile<DataFormat::Float32>(0, 1, 2, 0)", lambda x, y, z: x + f32(y - x) * z),
    Case(f"addcmul_tile(0, 1, 2, 0, {bits(2)})", lambda x, y, z: x + f32(f32(2 * y) * z)),
]
for name, test in COMPARISONS.items():
    CASES += [
        unary(f"{name}z", lambda x, test=test: test(x, 0)),
        unary(f"unary_{name}", lambda x, test=test: test(x, 2), given=[2]),
        binary(f"{name}_binary", test),
    ]


def operands(seed):
    """Three operands of four tiles: each pair of extremes, any bits, and two ordinary ranges."""
    rng = np.random.default_rng(seed)
    shape = 3, 1024
    signed = np.concatenate([EXTREMES, np.negative(EXTREMES)])
    special = rng.choice([*LANDMARKS, *np.negative(LANDMARKS)], shape)
    special[:2, : signed.size**2] = np.reshape(np.meshgrid(signed, signed), (2, -1))
    anything = rng.integers(0, 1 << 32, shape, np.uint32).view(np.float32)
    near = rng.uniform(-2, 2, shape)
    wide = rng.choice([-1, 1], shape) * 2 ** rng.uniform(-8, 7, shape)
    return np.stack([special, anything, near, wide], 1, dtype=np.float32).reshape(3, -1, 32, 32)


def results(cases, inputs, wide, **options):
    """What each case makes of the operands, whose tiles must be in the format of Dst."""
    format, tiles = FP32 if wide else BF16, inputs.shape[1]
    body = "".join(
        f"each([] {{ {case.call}; }}, {1 + (', 1' in case.call) + 2 * ('2, 0' in case.call)});\n"
        for case in cases
    )
    each = f"""
        const auto each = [](void (*function)(), int operands) __attribute__((noinline)) {{
            for (int tile = 0; tile < {tiles}; ++tile) {{
                acquire_dst();
                for (int n = 0; n < std::min(operands, 3); ++n) copy_tile(n, tile, n);
                function();
                pack_tile(0, 16);
                release_dst();
            }}
        }};
    """
    return rig.run(
        rig.kernel(each + body),
        {number: (format, values) for number, values in enumerate(inputs)},
        {16: (format, tiles * len(cases))},
        fp32_dst=wide,
        exact_buffers=frozenset(range(3)),
        **{"arch": ROOMY} | options,
    )[16].reshape(len(cases), *inputs.shape[1:])


def errors(case, inputs, result, wide):
    """In units of the last place. An infinity counts as 2^128, and a wrong NaN as infinite."""
    with np.errstate(all="ignore"):
        exact = np.asarray(case.formula(*inputs.astype(float)), float)
        exact, result = (np.clip(x, -(2.0**128), 2.0**128) for x in (exact, result.astype(float)))
        exponent = np.floor(np.log2(np.clip(abs(exact), case.floor, 2.0**127)))
        distance = abs(result - exact) / 2 ** (exponent - (23 if wide else 7))
    return np.where(np.isnan(exact) & np.isnan(result), 0, np.nan_to_num(distance, nan=np.inf))
