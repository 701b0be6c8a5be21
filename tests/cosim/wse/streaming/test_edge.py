import numpy as np
import pytest

from tests.support.streaming import bench
from waferlab.firmware import WSE2, WSE3
from waferlab.firmware.graph.builder import Builder
from waferlab.firmware.graph.nodes import DType, Origin, Role
from waferlab.firmware.graph.reference import rounded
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
