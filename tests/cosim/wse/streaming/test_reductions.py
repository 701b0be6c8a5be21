import numpy as np
import pytest

from tests.support.streaming import bench
from waferlab.firmware import WSE2, WSE3
from waferlab.firmware.graph.builder import Builder
from waferlab.firmware.graph.nodes import DType, Origin, Reduction, Role
from waferlab.firmware.graph.reference import REDUCTIONS, rounded
from waferlab.firmware.wse.streaming import firmware
from waferlab.firmware.wse.streaming.layout import HOLE, Target
from waferlab.firmware.wse.streaming.plan import ReduceFeatures, ReduceTokens, SumOut
from waferlab.firmware.wse.streaming.steps import reduce_features, reduce_tokens, sum_out

F32, F16, BF16 = DType.F32, DType.F16, DType.BF16
SUM, MAX = Reduction.SUM, Reduction.MAX
TYPES = (F32, F32), (F16, F32), (BF16, BF16), (F32, F16)
MESHES = [
    (Target(WSE2, 5, 4), 0),
    (Target(WSE2, 1, 1), 0),
    (Target(WSE3, 3, 7, wafers=3), 1),
    (Target(WSE2, 4, 5, wafers=3), 2),
]


def filled(mesh, features, samples, positions, dtype):
    """Whole numbers, so that f32 sums them exactly in any order, and a half would not."""
    mesh.free = firmware.first_free(mesh.target.arch)
    source = mesh.matrix(features, samples, positions, dtype)
    values = np.random.default_rng(0).integers(-250, 50, source.node.shape).astype(np.float32)
    return mesh.put(source, values), values


def run(mesh, module, step):
    halves = [each.node.dtype for each in (*step.reads, *step.writes) if each.node.dtype.is_half]
    return mesh.run(step, module.encode(step, mesh.target), half=[*halves, F16][0])


def over_features(mesh, reduction, groups, group, samples, positions, types=(F32, F32)):
    source, values = filled(mesh, (groups or 1) * group, samples, positions, types[0])
    result = mesh.matrix(groups, samples, positions, types[1])
    step = ReduceFeatures(reduction=reduction, source=source, result=result, origin=Origin())
    cycles, _ = run(mesh, reduce_features, step)
    expected = REDUCTIONS[reduction].reduce(values.reshape(groups or 1, group, -1), axis=1)
    np.testing.assert_array_equal(*mesh.held(result, rounded(expected, types[1])))
    return step, cycles


def own_total(mesh, reduction, source, values):
    """For each feature, over this wafer's tokens."""
    tokens = mesh.target.token_offsets(source.layout)[mesh.wafer]
    own = values.reshape(len(values), -1)[:, np.unique(tokens[tokens != HOLE])]
    return REDUCTIONS[reduction].reduce(own, axis=1, initial=0 if reduction is SUM else np.nan)


def over_tokens(mesh, reduction, features, samples, positions, types=(F32, F32)):
    source, values = filled(mesh, features, samples, positions, types[0])
    result = mesh.matrix(features, None, 1, types[1])
    step = ReduceTokens(reduction=reduction, source=source, result=result, origin=Origin())
    cycles, _ = run(mesh, reduce_tokens, step)
    expected = rounded(own_total(mesh, reduction, source, values), types[1])
    np.testing.assert_array_equal(*mesh.held(result, expected))
    return step, cycles


def summed_out(mesh, features, samples, positions, dtype=F32):
    source, values = filled(mesh, features, samples, positions, dtype)
    sent = Builder().input("sent", (features or 1,), Role.RESULT)
    step = SumOut(source=source, sent=sent, origin=Origin())
    cycles, found = run(mesh, sum_out, step)
    silent = mesh.wafer and not step.summed
    np.testing.assert_array_equal(found, np.nan if silent else own_total(mesh, SUM, source, values))
    return step, cycles


def random_reductions(mesh, seed, count):
    rng = np.random.default_rng(seed)

    def pick(*options):
        return options[rng.integers(len(options))]

    for _ in range(count):
        tokens = pick(None, 1, 2, 3, 4, 5, 17), pick(1, 2, 3, 5, 41)
        reduction, types = pick(SUM, MAX), pick(*TYPES)
        groups, group = pick(None, None, 1, 2, 3, 7), pick(1, 2, 3, 5)
        over_features(mesh, reduction, groups, group, *tokens, types)
        over_tokens(mesh, reduction, pick(None, 1, 3, 14), *tokens, types)
        summed_out(mesh, pick(None, 1, 3, 14), *tokens, types[0])


@pytest.mark.parametrize(("target", "wafer"), MESHES)
def test_random_shapes(target, wafer):
    with bench(target, wafer) as mesh:
        random_reductions(mesh, target.width, 12)


@pytest.mark.slow
@pytest.mark.parametrize(("target", "wafer"), MESHES)
def test_many_random_shapes(target, wafer):
    with bench(target, wafer) as mesh:
        random_reductions(mesh, 100, 100)


@pytest.mark.parametrize(("reduction", "types"), [(SUM, (F16, F32)), (MAX, (BF16, BF16))])
def test_long_lines_and_many_lines(reduction, types):
    with bench(Target(WSE2, 3, 3)) as mesh:
        for groups, group, *tokens in (
            (None, 4, 3, 1001),
            (2, 4, 3, 700),
            (700, 2, 3, 2),
            (2, 407, 3, 1),
            (4, 203, None, 1),
        ):
            over_features(mesh, reduction, groups, group, *tokens, types)
        for shape in (1501, 3, 3), (4, 2, 1003):
            over_tokens(mesh, reduction, *shape, types)
            summed_out(mesh, *shape, types[0])


@pytest.mark.parametrize(
    "options",
    [{"lockstep": True}, *({"backend": "model", "threads": None, "seed": n} for n in range(2))],
)
def test_any_schedule_will_do(options):
    with bench(Target(WSE2, 4, 1), **options) as mesh:
        over_features(mesh, SUM, None, 5, 1, 15)
        over_features(mesh, MAX, 3, 3, 1, 15, (F16, F16))
    with bench(Target(WSE2, 1, 4), **options) as mesh:
        over_tokens(mesh, SUM, 15, 2, 3)


def test_cycles_and_their_estimates():
    with bench(Target(WSE2, 12, 6)) as mesh:
        idle, _ = mesh.obey([np.zeros(0, np.uint32)] * 12)
        runs = [
            (reduce_features, *over_features(mesh, SUM, None, 100, 6, 64)),
            (reduce_features, *over_features(mesh, MAX, 5, 32, 6, 64)),
            (reduce_tokens, *over_tokens(mesh, SUM, 100, 12, 64)),
            (sum_out, *summed_out(mesh, 100, 12, 64)),
        ]
    for module, step, cycles in runs:
        estimate = sum(module.cost(step, mesh.target).terms.values())
        assert estimate == pytest.approx(cycles - idle, rel=0.1)
    assert [cycles - idle for *_, cycles in runs] == [949, 1329, 1124, 961]
