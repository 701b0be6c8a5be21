import numpy as np
import pytest

from tests.firmware.csl.library.math_errors import (
    DTYPES,
    REFERENCES,
    calculator,
    call,
    computed,
    errors,
    samples,
)
from tests.firmware.csl.support import check, refusal, run

MATH = 'const math = @import_module("<math>");'
SPECIAL = [0.0, -0.0, 1.0, -1.0, np.inf, -np.inf, np.nan, 0.5, -0.5, 2.0, -3.0]
# Overflow and underflow, the end of fractions, and f32's closest approaches to multiples of pi / 2.
HARD = [88.72, 88.73, -87.4, -103.9, -104.0, 8388607.5, -8388607.5, 1e-45, 1e-39, 6e-8, 3.4e38]
HARD += [np.pi / 4, np.pi / 2, np.pi, 252.89820861816406, 16367173 * 2.0**72]
F32_BOUNDS = {"invsqrt": 1.5, "exp": 1, "log": 0.6, "tanh": 3, "sin": 1, "cos": 1, "pow": 4}


def bound(name, kind):
    if name in F32_BOUNDS:
        return F32_BOUNDS[name] if kind == "f32" else 0.501
    return 0.5 if name in ("sqrt", "inv", "fscale") else 0


@pytest.fixture(scope="module", params=DTYPES)
def calculating(request):
    with calculator(request.param) as device:
        yield request.param, device


@pytest.mark.parametrize("name", REFERENCES)
@np.errstate(all="ignore")
def test_a_function_is_within_its_bound(calculating, name):
    kind, device = calculating
    x, y = samples(name, DTYPES[kind], 200, np.random.default_rng(1))
    edges = np.meshgrid(SPECIAL + HARD, SPECIAL if name in ("pow", "fscale") else [0.0])
    x, y = (np.append(a, b.astype(a.dtype)) for a, b in zip((x, y), edges, strict=True))
    got = computed(device, name, x, y)
    found = errors(name, got, x, y)
    at = found.argmax()
    assert found[at] <= bound(name, kind), f"{name}({x[at]}, {y[at]}) gave {got[at]}"


def test_comptime_gives_the_same_bits(calculating):
    kind, device = calculating
    values = [0.375, -2.75, 9.5]
    x, y = np.array(values, DTYPES[kind]), np.full(3, 3, DTYPES[kind])
    rows = "".join(f"table[{at}, i] = {call(name, kind)};" for at, name in enumerate(REFERENCES))
    source = f"""{MATH}
        const x = [3]{kind}{{ {", ".join(map(str, values))} }};
        const y = @constants([3]{kind}, 3.0);
        export var results = filled: {{
          var table = @zeros([{len(REFERENCES)}, 3]{kind});
          for (@range(u16, 3)) |i| {{ {rows} }}
          break :filled table;
        }};
        fn main() void {{ done(); }}"""
    bits = f"u{x.itemsize}"
    results = run(source, {"results": bits}, bf16=kind == "bf16")["results"].reshape(-1, 3)
    for name, row in zip(REFERENCES, results, strict=True):
        assert row.tolist() == computed(device, name, x, y).view(bits).tolist(), name


@pytest.mark.parametrize(("kind", "bits"), [("f32", "u32"), ("f16", "u16"), ("bf16", "u16")])
def test_classes_and_extremes(kind, bits):
    suffix = "f32" if kind == "f32" else "f16"
    checks = f"""{MATH}
        fn checks(one: {kind}) void {{
          const inf = math.POSITIVE_INF_{suffix} * one;
          const nan = math.NaN_{suffix};
          const signaling = @bitcast({kind}, @bitcast({bits}, inf) + 1);
          @assert(inf == one / 0.0 and math.NEGATIVE_INF_{suffix} == -inf);
          @assert(math.isNaN_{suffix}(nan) and math.isNaN(signaling) and !math.isNaN(inf));
          @assert(math.isInf_{suffix}(-inf) and !math.isInf(nan) and !math.isInf(one));
          @assert(math.isFinite_{suffix}(one) and !math.isFinite(inf) and !math.isFinite(nan));
          @assert(math.isSignaling_{suffix}(signaling) and !math.isSignaling(nan));
          @assert(!math.isSignaling(inf) and !math.isSignaling(one));
          @assert(math.signbit_{suffix}(-0.0) and math.signbit(-nan) and !math.signbit(one));
          @assert(math.max_{suffix}(one, 2.0) == 2.0 and math.min_{suffix}(one, 2.0) == 1.0);
          @assert(math.max(nan, one) == 1.0 and math.max(one, nan) == 1.0);
          const most = @bitcast({kind}, @bitcast({bits}, inf) - 1);
          @assert(math.subsat_{suffix}(most, -most) == most and math.subsat(-most, most) == -most);
          @assert(math.subsat(one, 3.0) == -2.0 and math.subsat(inf, one) == inf);
          @assert(math.min(nan, one) == 1.0 and math.min(one, nan) == 1.0);
        }}
        export var one: {kind} = 1.0;"""
    check("comptime checks(1.0); checks(one);", checks, bf16=kind == "bf16")


def test_integers():
    body = """
        inline for (.{ i8, i16, i32, i64 }) |T| {
          const x = @as(T, seven);
          @assert(math.abs(-x) == 7 and math.abs(x) == 7 and math.max(-x, 2) == 2);
          @assert(math.sign(-x) == -1 and math.sign(x) == 1 and math.sign(x - 7) == 0);
          const top = @as(T, (1 << @tile_type(T, "bits") - 1) - 1);
          @assert(math.subsat(top, -x) == top and math.subsat(-x, top) == ~top);
          @assert(math.subsat(x, 9) == -2 and math.subsat(x - 7, ~top) == top);
        }
        inline for (.{ u8, u16, u32, u64 }) |T| {
          const x = @as(T, seven);
          @assert(math.abs(~x) == ~x and math.sign(~x) == 1 and math.min(~x, x) == 7);
          @assert(math.subsat(x, 9) == 0 and math.subsat(x, 2) == 5);
        }
        @comptime_assert(math.abs(-3) == 3 and math.max(2.5, math.E) < math.PI);"""
    check(body, f"{MATH} export var seven: u8 = 7;")


def test_the_other_16_bit_floats_at_comptime():
    body = """comptime for (.{ cb16, bf16 }) |T| {
          const x: T = -2.5;
          @assert(math.abs(x) == 2.5 and math.floor(x) == -3.0 and math.fscale(x, 2) == -10.0);
          @assert(math.signbit(x) and math.isNaN(math.NaN(T)) and !math.isSignaling(math.NaN(T)));
        }"""
    check(body, MATH)


@pytest.mark.parametrize("argument", ["2.0", "@as(i16, 2)"])
def test_only_sized_floats_have_roots(argument):
    source = f"{MATH} fn main() void {{ const root = math.sqrt({argument}); }}"
    assert "needs an f16, a bf16 or an f32" in refusal(source)
