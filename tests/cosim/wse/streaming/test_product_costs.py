"""The products' costs against the RTL, on thin meshes whose PEs hold what a whole wafer's do."""

import numpy as np
import pytest

from tests.support.products import run_attend, run_gradient, run_stream
from tests.support.streaming import bench
from waferlab.firmware import WSE2, WSE3
from waferlab.firmware.graph.nodes import DType
from waferlab.firmware.wse.streaming import encoding
from waferlab.firmware.wse.streaming.firmware import PACKET_WORDS
from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.plan import Form
from waferlab.firmware.wse.streaming.steps.products.cutting import lengths, pieces

BF16 = DType.BF16


def costed(target, run, *arguments, **options):
    """Checks the step's cost, and gives it with the cycles."""
    with bench(target) as mesh:
        step, cycles = run(mesh, *arguments, **options)
    cost = encoding.cost(step, target)
    traffic = encoding.encode(step, target)([np.ones(each.shape) for each in step.streamed])[0]
    assert sum(cost.terms.values()) == pytest.approx(cycles, rel=0.05)
    assert cost.broadcast == pytest.approx(sum(map(len, traffic.words)), rel=0.05)
    assert cost.replies == sum(map(len, traffic.places))
    return cost, cycles


@pytest.mark.parametrize("run", [run_stream, run_gradient])
@pytest.mark.parametrize(
    ("target", "shape", "tokens"),
    [
        pytest.param(Target(WSE3, 32, 1), (1, 172, 172), (1, 28), id="wide"),
        pytest.param(Target(WSE2, 2, 48), (1, 200, 11), (2, 336), id="tall"),
    ],
)
def test_a_linear_layer(run, target, shape, tokens):
    costed(target, run, shape, tokens, dtype=BF16)


@pytest.mark.parametrize("form", Form)
def test_heads_that_straddle_columns(form):
    costed(Target(WSE3, 16, 1), run_attend, form, (3, 29, 1, 8, 800), BF16)


@pytest.mark.parametrize(
    ("form", "expected"), [(Form.SCORE, 25_192), (Form.MIX, 24_544), (Form.GATHER, 15_953)]
)
def test_a_sample_that_spans_many_rows_pays_few_waves(form, expected):
    cost, cycles = costed(Target(WSE3, 1, 64), run_attend, form, (1, 6, 1, 448, 448), BF16)
    assert cycles == expected
    assert cost.terms["attend_waiting"] < cycles / 5


@pytest.mark.parametrize("form", Form)
def test_whole_samples_in_a_row(form):
    target = Target(WSE2, 4, 2)
    cost, _ = costed(target, run_attend, form, (2, 16, 4, 16, 16))
    assert cost.multiply_adds == 2 * 16 * 4 * 16 * 16


def test_a_gradient_of_many_chunks_needs_one_packet():
    target = Target(WSE3, 16, 4)
    cost, _ = costed(target, run_gradient, (1, 256, 256), (1, 32), dtype=BF16)
    assert cost.broadcast < target.width * PACKET_WORDS


def test_lengths_counts_the_pieces():
    for total, most, multiple in np.ndindex(70, 9, 2):
        arguments = (most + 1) * (multiple + 1), multiple + 1
        found = lengths(total + 1, *arguments).elements()
        assert sorted(found) == sorted(map(len, pieces(range(total + 1), *arguments)))
