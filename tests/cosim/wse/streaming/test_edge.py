import numpy as np
import pytest

from tests.support.streaming import bench, matrix
from waferlab.firmware import WSE2, WSE3
from waferlab.firmware.graph.builder import Builder
from waferlab.firmware.graph.nodes import DType, Origin, Role
from waferlab.firmware.graph.reference import evaluate, rounded
from waferlab.firmware.wse.streaming.layout import HOLE, Target
from waferlab.firmware.wse.streaming.plan import Load, Store
from waferlab.firmware.wse.streaming.steps import load, store

SHAPES = (7, 5, 3), (2, 1, 5), (None, 9, 1), (7, None, 1), (None, None, 1), (4, 2, 1)


def round_trip(mesh, shape, dtype, batched=True):
    """Gives the cycles of each way."""
    target, half = mesh.target, dtype if dtype.is_half else DType.F16
    buffer = mesh.matrix(*shape, dtype, batched)
    values = rounded(np.random.default_rng(0).normal(size=buffer.node.shape), dtype)
    step = Load(result=buffer, origin=Origin())
    inwards, _ = mesh.run(step, load.encode(step, target), values, half=half)
    np.testing.assert_array_equal(*mesh.held(buffer, values))

    sent = Builder().input("sent", values.shape, Role.RESULT)
    step = Store(source=buffer, sent=sent, origin=Origin())
    outwards, found = mesh.run(step, store.encode(step, target), half=half)
    elements = target.elements(buffer.layout)[mesh.wafer]
    own = np.isin(np.arange(values.size), elements[elements != HOLE]).reshape(values.shape)
    own &= buffer.layout.batched or mesh.wafer == 0
    np.testing.assert_array_equal(found, np.where(own, values, np.nan))
    return inwards, outwards


@pytest.mark.parametrize(
    ("target", "wafer"),
    [(Target(WSE2, 3, 4), 0), (Target(WSE2, 1, 1), 0), (Target(WSE3, 3, 4, wafers=2), 1)],
)
def test_what_is_loaded_is_stored(target, wafer):
    with bench(target, wafer) as mesh:
        for shape in SHAPES:
            for dtype, batched in (DType.F32, True), (DType.BF16, True), (DType.F16, False):
                round_trip(mesh, shape, dtype, batched)


@pytest.mark.parametrize(
    "options", [{"backend": "model", "seed": 1, "threads": None}, {"lockstep": True}]
)
def test_the_model_agrees(options):
    with bench(Target(WSE2, 2, 3), **options) as mesh:
        round_trip(mesh, (3, 2, 3), DType.F16)


def test_what_every_wafer_holds_is_broadcast():
    target = Target(WSE2, 3, 4, wafers=2)
    with bench(target) as mesh:
        step = Load(result=mesh.matrix(5, None, 1), origin=Origin())
    first, second = load.encode(step, target)([np.zeros(5, np.float32)])
    assert all(a is b for a, b in zip(first.words, second.words, strict=True))
    assert load.cost(step, target).broadcast == sum(map(len, first.words))


@pytest.mark.parametrize(("samples", "rows"), [(4, 3), (20, 1)])
def test_what_is_alike_for_all_samples_is_sent_once(samples, rows):
    target, build = Target(WSE2, 2, 7, wafers=2), Builder()
    table = build.input("table", (3, 1, 6), Role.STATE)
    node = build.cast(build.broadcast(table, (3, samples, 6)), DType.F16)
    (values,) = evaluate([node], {table: np.arange(18, dtype=np.float32).reshape(3, 1, 6)})
    with bench(target, wafer=1) as mesh:
        step = Load(result=mesh.buffer(node, matrix(3, samples, 6)), origin=Origin())
        mesh.run(step, load.encode(step, target), values)
        np.testing.assert_array_equal(*mesh.held(step.result, values))
    cost, pitch = load.cost(step, target), target.block(step.result.layout)[1]
    assert (cost.own, cost.terms["load_words"]) == (0, rows * pitch)


def test_a_line_that_the_columns_share_is_sent_to_one():
    target = Target(WSE2, 5, 2)
    with bench(target) as mesh:
        step = Load(result=mesh.matrix(None, 2, 100), origin=Origin())
    (traffic,) = load.encode(step, target)([np.zeros(200, np.float32)])
    assert [len(each) // 100 for each in traffic.words] == [2, 0, 0, 0, 0]
