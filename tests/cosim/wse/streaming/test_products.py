import numpy as np
import pytest

from tests.support.products import F32, run_attend, run_gradient, run_stream
from tests.support.streaming import bench
from waferlab.firmware import WSE2, WSE3
from waferlab.firmware.graph.nodes import DType
from waferlab.firmware.wse.streaming import firmware
from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.plan import Form
from waferlab.firmware.wse.streaming.steps import gradient, stream

F16, BF16 = DType.F16, DType.BF16
TYPES = [(F32, F32), (F32, F32), (F16, F16), (BF16, BF16), (BF16, F32), (F32, F16)]


def run_all(mesh, cases):
    """Each case has the whole SRAM. Gives their steps and cycles."""
    results = []
    for run, *arguments in cases:
        mesh.free = firmware.first_free(mesh.target.arch)
        results.append(run(mesh, *arguments))
    return results


def random_cases(random, largest):
    """One of each kind of product. Small sizes are the likelier, and leave PEs empty."""
    for kind in (run_stream, run_gradient, *Form):
        groups = int(random.choice([1, 1, 2, 3, 7]))
        a, b, i, j = (int(each) for each in (largest + 1) ** random.random(4))
        samples, density = int(random.integers(1, 7)), random.choice([1, 1, 0.9, 0.2, 0.05, 0])
        dtype, result = TYPES[random.integers(len(TYPES))]
        if kind is run_stream:
            yield kind, (groups, a, b), (samples, i), density, dtype, result
        elif kind is run_gradient:
            yield kind, (groups, a, b), (samples, i), None if density == 1 else density, dtype
        else:
            yield run_attend, kind, (groups, a, samples, i, j), dtype, result


def random_mesh(number, largest, rounds, **options):
    random = np.random.default_rng(number)
    width, height, wafers = (int(each) for each in random.integers(1, (6, 8, 4)))
    target = Target(WSE3 if number % 4 == 3 else WSE2, width, height, wafers)
    with bench(target, int(random.integers(wafers)), **options) as mesh:
        for _ in range(rounds):
            run_all(mesh, random_cases(random, largest))


@pytest.mark.parametrize("seed", range(12))
def test_random_products(seed):
    random_mesh(seed, 14, 2)


@pytest.mark.parametrize("seed", range(3))
def test_no_schedule_deadlocks_or_races(seed):
    random_mesh(100 + seed, 5, 1, backend="model", threads=None, seed=seed)


def test_products_in_lockstep():
    cases = [(run_attend, form, (1, 2, 1, 3, 3), F16) for form in Form]
    cases += [(run_stream, (1, 3, 4), (2, 2), density) for density in (1, 0.5)]
    cases += [(run_gradient, (1, 4, 8), (2, 9), density) for density in (None, 0.1)]
    with bench(Target(WSE2, 3, 2), lockstep=True) as mesh:
        run_all(mesh, cases)


@pytest.mark.parametrize("dtype", [F32, BF16])
@pytest.mark.parametrize(
    "cases",
    [
        pytest.param([(run_stream, (1, 3, 5), (2, 601), d) for d in (1, 0.5)], id="long lines"),
        pytest.param([(run_stream, (1, 2, 3200), (2, 1), d) for d in (1, 0.99)], id="deep rows"),
        pytest.param([(run_gradient, (1, 9, 7), (2, 601), d) for d in (None, 0.1)], id="long sums"),
        pytest.param([(run_gradient, (1, 390, 5), (2, 2), None)], id="loops of chunks"),
        pytest.param([(run_gradient, (1, 12, 90), (2, 100), None)], id="many tiles"),
        pytest.param([(run_gradient, (1, 130, 150), (2, 8), 0.1)], id="many dot products"),
        pytest.param([(run_attend, f, (1, 3, 1, 530, 7)) for f in Form], id="many positions i"),
        pytest.param([(run_attend, f, (1, 4, 1, 5, 150)) for f in Form], id="many positions j"),
        pytest.param([(run_attend, f, (1, 3100, 2, 2, 1)) for f in Form], id="many channels"),
    ],
)
def test_a_product_is_cut_to_fit_the_scratch_memory(cases, dtype):
    with bench(Target(WSE2, 3, 2)) as mesh:
        run_all(mesh, [(*each, dtype) for each in cases])


def test_groups_that_share_columns_work_at_once():
    with bench(Target(WSE2, 12, 1)) as mesh:
        (_, cycles), *_ = run_all(mesh, [(run_stream, (8, 12, 12), (1, 32))])
        multiply_adds = mesh.device.events()["multiply_adds"].max()
    assert cycles < 3 * multiply_adds  # two rounds, where one group after another would be eight


def test_lines_from_many_columns_pass_as_one_wave():
    """Each of 24 columns has a line of 14 words, which is not a whole piece of a relay."""
    with bench(Target(WSE2, 24, 1)) as mesh:
        _, cycles = run_attend(mesh, Form.MIX, (1, 24, 1, 28, 24), BF16)
    assert cycles < 3000  # pieces that were out of step would take over twice that


@pytest.mark.parametrize("dtype", [F32, BF16])
def test_a_block_of_positions_may_start_and_end_within_a_row(dtype):
    """Two samples span five rows each, and their last rows are ragged. One row is left over."""
    with bench(Target(WSE2, 2, 11)) as mesh:
        run_all(mesh, [(run_attend, form, (1, 21, 2, 9, 231), dtype) for form in Form])


def test_no_schedule_deadlocks_a_span_of_rows():
    with bench(Target(WSE3, 2, 4), backend="model", threads=None, seed=1) as mesh:
        run_all(mesh, [(run_attend, form, (1, 5, 1, 4, 10), BF16) for form in Form])


def test_zeros_are_neither_sent_nor_multiplied():
    target = Target(WSE2, 2, 2, wafers=2)
    with bench(target) as mesh:
        step, _ = run_stream(mesh, (1, 8, 8), (4, 4))
        encoded, weights = stream.encode(step, target), np.eye(8, dtype=np.float32)[None] * -1
        before = mesh.device.event_totals()["multiply_adds"]
        mesh.run(step, encoded, weights)
        assert mesh.device.event_totals()["multiply_adds"] - before == 8 * 8
    sparse, dense = encoded([weights]), encoded([weights + 2])
    assert sparse[0].words[0] is sparse[1].words[0]
    assert len(dense[0].words[0]) - len(sparse[0].words[0]) == 4 * 8 - 2 * 8


def layer(dtype, density):
    """A linear layer's three products: 128 inputs, 96 outputs and a batch of 256, on 4 x 4 PEs."""
    target, batch = Target(WSE2, 4, 4), (256, 1)
    cases = [
        (run_stream, (1, 96, 128), batch, density, dtype),
        (run_stream, (1, 128, 96), batch, density, dtype),
        (run_gradient, (1, 96, 128), batch, density, dtype),
    ]
    with bench(target) as mesh:
        results = run_all(mesh, cases)
        multiply_adds = mesh.device.event_totals()["multiply_adds"]
    for module, (step, cycles) in zip((stream, stream, gradient), results, strict=True):
        assert rough_cycles(module.cost(step, target, density)) == pytest.approx(cycles, rel=0.05)
    return [cycles for _, cycles in results], multiply_adds


def rough_cycles(cost):
    return sum(cost.terms.values())


def test_a_dense_layer_is_busy_and_a_sparse_one_takes_a_quarter():
    (dense, multiply_adds), (sparse, _) = layer(F32, 1), layer(F32, 0.1)
    assert multiply_adds == 3 * 96 * 128 * 256
    assert multiply_adds / (16 * sum(dense)) >= 0.6
    assert sum(sparse) <= sum(dense) / 4
    assert dense == [215_739, 218_984, 251_492]
    assert sparse == [34_738, 37_585, 60_211]


@pytest.mark.slow
def test_a_layer_of_halves():
    cycles, multiply_adds = layer(BF16, 1)
    assert multiply_adds / (16 * sum(cycles) * 2) >= 0.6  # fmachs has a width of 2
    assert cycles == [118_228, 122_122, 148_854]
    assert layer(BF16, 0.1)[0] == [27_790, 34_236, 72_266]
