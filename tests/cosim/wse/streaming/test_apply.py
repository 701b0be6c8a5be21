import itertools

import numpy as np
import pytest

from tests.support.applying import applied, ulps
from tests.support.streaming import bench
from waferlab.firmware import WSE2, WSE3
from waferlab.firmware.graph.nodes import DType, Function
from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.plan import Instruction
from waferlab.firmware.wse.streaming.steps import apply

F, F32, BOOL, INT = Function, DType.F32, DType.BOOL, DType.INT
SIZES = [0, 1e-45, 3e-42, 1e-38, 1e-20, 1e-4, 0.5, 1, 2, 3.95, 9.5, 88.7, 88.8, 103.9, 104.1]
SIZES += [22713, 1e5, 2**23 - 0.5, 2**23 + 1, 1e9, 3e38, np.inf, np.nan]
CORNERS = np.array([*SIZES, *np.negative(SIZES)], np.float32)
WORST_ULPS = {F.EXP: 1, F.LOG: 2, F.TANH: 3, F.SIGMOID: 2, F.ERF: 3, F.RSQRT: 1, F.SIN: 2, F.COS: 2}
UNARY = [F.CAST, F.NEG, F.ABS, F.FLOOR, F.SQRT, F.RELU, *WORST_ULPS]
BINARY = [F.ADD, F.SUB, F.MUL, F.DIV, F.MAXIMUM, F.LESS, F.EQUAL]


@pytest.fixture(scope="module")
def meshes():
    with bench(Target(WSE2, 4, 4)) as second, bench(Target(WSE3, 4, 4)) as third:
        yield second, third


def mapped(mesh, function, *operands, dtype=F32):
    """Each operand is a float, or a pair of a row of values and its type."""
    rows = [each for each in operands if not isinstance(each, float)]
    shape = 4, 4, len(rows[0][0]) // 16 + 1
    numbers = itertools.count()
    body = [Instruction(function, tuple(_numbered(each, numbers) for each in operands), dtype)]
    sources = [(np.resize(values, shape), own) for values, own in rows]
    return applied(mesh, sources, body, [len(rows)], shape)[2][0]


def _numbered(operand, numbers):
    return operand if isinstance(operand, float) else next(numbers)


def samples(count, seed=0):
    rng = np.random.default_rng(seed)
    bits = rng.integers(1 << 32, size=count, dtype=np.uint32).view(np.float32)
    spreads = [rng.normal(0, scale, count) for scale in (0.01, 1, 4, 40, 30_000)]
    return np.concatenate([bits, *spreads, 1 + spreads[0]], dtype=np.float32)


@pytest.mark.parametrize("function", UNARY)
def test_a_function_of_one_operand(meshes, function):
    values = np.concatenate([CORNERS, samples(300)])
    (found, expected), (on_wse3, _) = (mapped(each, function, (values, F32)) for each in meshes)
    error = ulps(found, expected)
    if function in (F.SIN, F.COS):  # an angle is reduced to within 2^-32 of a turn
        error[abs(found - expected) < 2**-28] = 0
    assert error.max() <= WORST_ULPS.get(function, 0)
    assert found.tobytes() == on_wse3.tobytes()


@pytest.mark.parametrize(
    ("function", "x", "y"),
    [
        (F.EXP, [0, -np.inf, -1e9, -3e38], [1, 0, 0, 0]),
        (F.LOG, [1], [0]),
        (F.TANH, [0, 10, -np.inf], [0, 1, -1]),
        (F.ERF, [0, 4, -np.inf], [0, 1, -1]),
        (F.SIGMOID, [0, 20, -np.inf], [0.5, 1, 0]),
        (F.SIN, [0, np.pi / 2], [0, 1]),
        (F.COS, [0, np.pi], [1, -1]),
        (F.RSQRT, [1, 4], [1, 0.5]),
    ],
)
def test_round_results_are_exact(meshes, function, x, y):
    found, expected = mapped(meshes[0], function, (np.array(x), F32))
    assert (found == expected).all()
    assert set(found) == set(y)


@pytest.mark.parametrize("function", BINARY)
def test_a_function_of_two_operands_is_exact(meshes, function):
    pairs = np.meshgrid(CORNERS, CORNERS)
    x, y = (np.concatenate([each.ravel(), samples(50, seed)]) for seed, each in enumerate(pairs))
    np.testing.assert_array_equal(*mapped(meshes[0], function, (x, F32), (y, F32)))
    for number in (0.0, -0.0, 2.0, -3.95, 1e-45, 3e38, np.inf, -np.inf, np.nan):
        for operands in itertools.permutations([(CORNERS, F32), number]):
            check_rounding(*mapped(meshes[0], function, *operands), function is F.DIV)


def check_rounding(found, expected, is_quotient):
    """The remainder of a tiny quotient by a number underflows, and cannot set its last bit."""
    assert (ulps(found, expected) <= is_quotient * (abs(expected) < 1e-30)).all()


@pytest.mark.parametrize("divisor", [3.0, 49.0, -41.0, 1000.0, 0.9, 1e-4])
def test_a_quotient_by_a_number_is_rounded_as_one_by_a_tensor(meshes, divisor):
    multiples = np.arange(-200, 200) * np.float32(divisor)
    values = np.concatenate([multiples, multiples + 1, samples(100), CORNERS])
    check_rounding(*mapped(meshes[0], F.DIV, (values, F32), divisor), is_quotient=True)


def test_a_hash_is_exact(meshes):
    counts, seeds = np.arange(999), np.random.default_rng(0).integers(1 << 24, size=999)
    found, expected = mapped(meshes[0], F.HASH, (counts, INT), (seeds, INT), dtype=INT)
    assert (found == expected).all()


@pytest.mark.parametrize(("conditions", "dtype"), [([0, 1], BOOL), (CORNERS[::5], F32)])
def test_where_takes_nothing_from_the_other_side(meshes, conditions, dtype):
    which, x, y = (each.ravel() for each in np.meshgrid(conditions, CORNERS[::3], CORNERS[1::2]))
    found, expected = mapped(meshes[0], F.WHERE, (which, dtype), (x, F32), (y, F32))
    assert found.tobytes() == expected.tobytes()


def random_step(rng, shape, length, half):
    """Its functions are those that are exact, so that no error grows along the body."""
    features, *tokens = shape
    shapes = [shape, shape, (features, 1, 1), (1, *tokens), (1, 1, 1)]
    floats = [F32, half, half] if half else [F32]
    sources = [
        (rng.normal(0, 3, shapes[each]), floats[rng.integers(len(floats))])
        for each in rng.integers(len(shapes), size=rng.integers(1, 6))
    ]
    functions = [F.CAST, F.NEG, F.ABS, F.FLOOR, F.RELU, F.WHERE, *BINARY, *[F.ADD, F.MUL] * 3]
    body = []
    for known in range(len(sources), len(sources) + length):
        function = functions[rng.integers(len(functions))]
        count = 3 if function is F.WHERE else 1 + (function in BINARY)
        operands = tuple(
            float(rng.choice([0, 1, -2, 3, 0.7]))
            if rng.random() < 0.15
            else max(0, known - int(rng.geometric(0.25)))
            for _ in range(count)
        )
        dtype = BOOL if function in (F.LESS, F.EQUAL) else floats[rng.integers(len(floats))]
        body.append(Instruction(function, operands, dtype))
    last = len(sources) + length - 1
    return sources, body, [last, *rng.integers(last + 1, size=3).tolist()]


def check(mesh, sources, body, results, shape):
    for found, expected in applied(mesh, sources, body, results, shape)[2]:
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("half", [None, DType.F16, DType.BF16])
@pytest.mark.parametrize(
    "shape",
    [
        (3, 3, 1),
        (7, 5, 3),
        (61, 6, 13),
        (330, 2, 3),
        (7, 4, 411),
        (1, 3, 500),
        (1999, 1, 1),
        (1, 1, 1),
    ],
)
def test_fused_functions_on_ragged_blocks(meshes, shape, half):
    rng = np.random.default_rng([*shape, len(half or "")])
    for mesh, length in itertools.product(meshes, (3, 25)):
        check(mesh, *random_step(rng, shape, length, half), shape)


def test_curves_work_on_operands_of_every_extent(meshes):
    rng, shape = np.random.default_rng(0), (37, 4, 45)
    extents = [shape, (37, 1, 1), (1, 4, 45), (1, 1, 1)]
    sources = [(rng.uniform(0.1, 1.4, each), F32) for each in extents]
    body = []
    for function, source in itertools.product(WORST_ULPS, range(4)):
        total = len(body) + 3
        body += [Instruction(function, (source,), F32), Instruction(F.MUL, (total, total + 1), F32)]
    ((found, expected),) = applied(meshes[0], sources, body, [len(body) + 3], shape)[2]
    np.testing.assert_allclose(found, expected, rtol=3e-6)


def test_a_body_of_200_fits_with_all_its_values_live(meshes):
    shape, half = (5, 4, 9), 100
    sources = [(np.random.default_rng(0).normal(size=shape), F32)]
    body = [Instruction(F.MUL, (0, each / 7), DType.F16) for each in range(half)]
    body += [Instruction(F.SUB, (half - each, half + each), F32) for each in range(half)]
    for mesh in meshes:
        check(mesh, sources, body, [2 * half], shape)


def test_every_function_in_lockstep():
    shape = 2, 1, 3
    sources = [(np.array([0.3, -2, np.inf, 1e-40, np.nan, 7]).reshape(shape), F32)]
    sources += [(np.array([1.5, -4]).reshape(2, 1, 1), DType.BF16)]
    body = [Instruction(each, (0,), F32) for each in UNARY]
    body += [Instruction(each, (0, 1), F32) for each in (*BINARY, F.HASH)]
    body += [Instruction(F.DIV, (0, 3.0), F32), Instruction(F.WHERE, (0, 1, 2.0), DType.BF16)]
    with bench(Target(WSE2, 1, 1), lockstep=True) as mesh:
        for found, expected in applied(mesh, sources, body, range(2, 2 + len(body)), shape)[2]:
            assert ulps(found, expected).max() <= 3


def timed(mesh, sources, body, results, shape):
    """The step's cycles, and its estimate of them."""
    idle, _ = mesh.obey([np.zeros(0, np.uint32)] * 4)
    cycles, step, _ = applied(mesh, sources, body, results, shape)
    estimate = apply.cost(step, mesh.target)
    words = apply.encode(step, mesh.target)(())[0].words
    assert estimate.broadcast == pytest.approx(sum(map(len, words)), rel=0.01)
    return cycles - idle, sum(estimate.terms.values())


@pytest.mark.parametrize("function", Function)
def test_the_cost_of_each_function(meshes, function):
    rng, shape = np.random.default_rng(0), (40, 4, 24)
    count = 3 if function is F.WHERE else 1 + (function in (*BINARY, F.HASH))
    sources = [(rng.uniform(0.1, 3, shape), F32) for _ in range(count)]
    if function is F.WHERE:
        sources[0] = sources[0][0] < 1, BOOL
    body = [Instruction(function, tuple(range(count)), F32)]
    for mesh in meshes:
        cycles, estimate = timed(mesh, sources, body, [count], shape)
        assert estimate == pytest.approx(cycles, rel=0.08)


def test_what_all_lines_share_is_computed_once(meshes):
    rng, shape = np.random.default_rng(0), (256, 4, 32)
    extents = shape, (1, 4, 32), (256, 1, 1)
    sources = [(rng.uniform(1, 2, each), F32) for each in extents]
    normalise = [(F.ADD, (1, 1e-5)), (F.RSQRT, (3,)), (F.MUL, (0, 4)), (F.MUL, (5, 2))]
    body = [Instruction(*each, F32) for each in normalise]
    cycles, estimate = timed(meshes[0], sources, body, [6], shape)
    assert cycles == 7155
    assert estimate == pytest.approx(cycles, rel=0.05)
