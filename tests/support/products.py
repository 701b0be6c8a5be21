"""Running one product of weight streaming on random operands, and checking it against numpy."""

import numpy as np

from waferlab.firmware.graph.builder import Builder
from waferlab.firmware.graph.nodes import DType, Origin, Role
from waferlab.firmware.graph.reference import rounded
from waferlab.firmware.wse.streaming.layout import HOLE
from waferlab.firmware.wse.streaming.plan import Attend, Form, Gradient, Stream
from waferlab.firmware.wse.streaming.steps import attend, gradient, stream

F32 = DType.F32
ROUNDING = {DType.F32: 2**-23, DType.F16: 2**-11, DType.BF16: 2**-8}


def run_stream(mesh, shape, tokens, density=1, dtype=F32, result=None, seed=0):
    """`shape` is (groups, n, k) and `tokens` is (samples, positions). Gives the step and cycles."""
    (groups, n, k), random = shape, np.random.default_rng(seed)
    source, values = _operand(mesh, random, groups * k, *tokens, dtype)
    weights = rounded(random.normal(size=shape) * (random.random(shape) < density), dtype)
    step = Stream(
        origin=Origin(),
        weights=Builder().input("weights", shape, Role.WEIGHT, dtype),
        source=source,
        result=mesh.matrix(groups * n, *tokens, result or dtype),
    )
    cycles, _ = mesh.run(step, stream.encode(step, mesh.target), weights, half=_half(step))
    _check(mesh, step.result, "gnk,gkt->gnt", weights, values.reshape(groups, k, -1))
    return step, cycles


def run_gradient(mesh, shape, tokens, density=None, dtype=F32, seed=0):
    """`shape` is (groups, m, n). With no density, it has no mask."""
    (groups, m, n), random = shape, np.random.default_rng(seed)
    (left, a), (right, b) = (_operand(mesh, random, groups * f, *tokens, dtype) for f in (m, n))
    wanted = random.random(shape) < (1 if density is None else density)
    step = Gradient(
        origin=Origin(),
        left=left,
        right=right,
        sent=Builder().input("sent", shape, Role.RESULT, F32),
        mask=None if density is None else Builder().input("mask", shape, Role.MASK, DType.BOOL),
    )
    masks = [wanted.astype(np.float32)] * len(step.streamed)
    cycles, sent = mesh.run(step, gradient.encode(step, mesh.target), *masks, half=_half(step))
    own = mesh.target.token_offsets(left.layout)[mesh.wafer]
    a, b = (each.reshape(groups, -1, np.prod(tokens))[..., own[own != HOLE]] for each in (a, b))
    expected, bound = _product("gmt,gnt->gmn", a, b, F32)
    given = wanted | ~np.isnan(sent) if sent is not None else wanted
    assert not given.any() or (abs(sent - expected) <= bound)[given].all()
    return step, cycles


def run_attend(mesh, form, sizes, dtype=F32, result=None, seed=0):
    """`sizes` counts the heads, the channels of each, the samples, and the positions i and j."""
    size, random = dict(zip("hcbij", sizes, strict=True)), np.random.default_rng(seed)
    formula = {
        Form.SCORE: "hcbi,hcbj->hjbi",
        Form.MIX: "hjbi,hcbj->hcbi",
        Form.GATHER: "hjbi,hcbi->hcbj",
    }[form]
    shapes = [[size[axis] for axis in each] for each in formula.replace("->", ",").split(",")]
    (left, a), (right, b) = (
        _operand(mesh, random, h * f, *rest, dtype) for h, f, *rest in shapes[:2]
    )
    heads, features, *tokens = shapes[2]
    made = mesh.matrix(heads * features, *tokens, result or dtype)
    step = Attend(origin=Origin(), form=form, heads=heads, left=left, right=right, result=made)
    cycles, _ = mesh.run(step, attend.encode(step, mesh.target), half=_half(step))
    _check(mesh, made, formula, a.reshape(shapes[0]), b.reshape(shapes[1]))
    return step, cycles


def _operand(mesh, random, features, samples, positions, dtype):
    values = rounded(random.normal(size=(features, samples, positions)), dtype)
    return mesh.put(mesh.matrix(features, samples, positions, dtype), values), values


def _half(step):
    types = [each.node.dtype for each in step.reads + step.writes]
    return DType.BF16 if DType.BF16 in types else DType.F16


def _product(formula, a, b, dtype):
    """With a bound that allows sums in f32 and one rounding, but no sum or product in halves."""
    exact, largest = (
        np.einsum(formula, f(a, dtype=float), f(b, dtype=float)) for f in (np.positive, np.abs)
    )
    return exact, 2**-20 * largest + ROUNDING[dtype] * abs(exact) + 2**-24 * dtype.is_half


def _check(mesh, result, formula, a, b):
    exact, bound = _product(formula, a, b, result.node.dtype)
    found, expected = mesh.held(result, exact)
    assert (abs(found - expected) <= mesh.held(result, bound)[1]).all()
