"""Plans of graphs that are built by hand or at random, on the numpy interpreter."""

import itertools

import numpy as np
import pytest

from tests.support.plan_interpreter import interpret, moves
from tests.support.random_graphs import random_graph, reference
from waferlab.firmware.errors import InputError
from waferlab.firmware.graph.builder import Builder
from waferlab.firmware.graph.nodes import (
    DType,
    Function,
    Graph,
    Input,
    Origin,
    Reduction,
    Role,
    mask_name,
)
from waferlab.firmware.wse.arch import WSE2
from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.plan import Apply, Gradient, Load, Move, Store, Stream, SumOut
from waferlab.firmware.wse.streaming.planner import DoesNotFit, choose_plan, plan
from waferlab.firmware.wse.streaming.planner.lowering import lower
from waferlab.firmware.wse.streaming.planner.recomputing import recomputed

TARGET = Target(WSE2, 3, 2, wafers=2)


def check(graph, target=TARGET, inputs=None):
    random = np.random.default_rng(0)
    leaves = (node for node in graph.nodes() if isinstance(node, Input))
    inputs = inputs or {each.name: random.uniform(-1, 1, each.shape).astype("f") for each in leaves}
    made = plan(graph, target, must_fit=False)
    for found, expected in zip(interpret(made, inputs), reference(graph, inputs), strict=True):
        assert found.keys() == expected.keys()
        for name, value in expected.items():
            assert found[name].shape == value.shape
            assert abs(found[name] - value).max() <= 1e-4 * max(1, abs(value).max()), name
    return made


def kinds(made):
    return [type(step) for step in made.steps]


def layer(batch=4, width=6):
    builder = Builder(Origin("first", operation="linear", place="model.py:7"))
    x = builder.input("x", (batch, width), Role.DATA)
    return builder, x, builder.matmul(x, builder.input("w", (width, width), Role.WEIGHT))


def ragged(seed):
    return Target(WSE2, 1 + seed % 3, 1 + seed // 3 % 5, wafers=1 + seed % 4)


@pytest.mark.parametrize(
    "seeds", [range(80), pytest.param(range(80, 2000), marks=pytest.mark.slow)], ids=str
)
def test_random_graphs_give_the_references_values(seeds):
    for seed in seeds:
        graph, inputs = random_graph(seed)
        check(graph, ragged(seed), inputs)


def test_random_graphs_give_the_same_when_memory_is_short(monkeypatch):
    def thrifty(graph, wafers):
        lowered = lower(graph, wafers)
        return lowered._replace(steps=recomputed(lowered.steps))

    monkeypatch.setattr("waferlab.firmware.wse.streaming.planner.fitting.lower", thrifty)
    for seed in range(2000, 2040):
        graph, inputs = random_graph(seed)
        check(graph, ragged(seed), inputs)


def test_a_layer_with_a_bias_and_a_function_takes_one_apply_and_no_move():
    builder, _, y = layer()
    y = builder.map(Function.ADD, y, builder.input("b", (6,), Role.WEIGHT))
    y = builder.map(Function.MUL, builder.map(Function.TANH, builder.permute(y, (1, 0))), 2.0)
    made = check(Graph({"y": y}))
    assert kinds(made) == [Load, Stream, Load, Apply, Store]
    assert made.steps[3].body[-1].operands[1] == 2.0


def test_a_dear_function_of_a_small_tensor_is_not_computed_at_the_broadcast_size():
    builder, _, y = layer(width=12)
    table = builder.map(Function.SIN, builder.input("angles", (3,), Role.STATE))
    made = check(Graph({"y": builder.map(Function.MUL, builder.reshape(y, (4, 4, 3)), table)}))
    (sine,) = (s for s in made.steps if isinstance(s, Apply) and s.body[0].function == "sin")
    assert sine.writes[0].node.size == 3
    assert moves(made) == {"lines": 1}


def test_each_part_of_a_tied_gradient_leaves_by_itself_with_its_mask():
    builder, x, y = layer()
    z = builder.map(Function.TANH, y)
    first, second = (builder.matmul(builder.permute(each, (1, 0)), x) for each in (y, z))
    graph = Graph({}, {"w": builder.map(Function.ADD, first, builder.permute(second, (1, 0)))})
    made = check(graph)
    assert kinds(made) == [Load, Stream, Gradient, Apply, Gradient]
    random = np.random.default_rng(1)
    inputs = {"x": random.random((4, 6), "f"), "w": random.random((6, 6), "f")}
    mask = random.random((6, 6)) < 0.5
    _, found = interpret(made, inputs | {mask_name("w"): mask})
    np.testing.assert_allclose(found["w"], reference(graph, inputs)[1]["w"] * mask, rtol=1e-5)


def test_a_product_that_is_needed_elsewhere_has_no_mask():
    builder, x, y = layer()
    product = builder.matmul(builder.permute(y, (1, 0)), x)
    assert check(Graph({"also": product}, {"w": product})).steps[-1].mask is None


@pytest.mark.parametrize(("wafers", "way"), [(1, [Move]), (2, [Store, Load])])
def test_samples_meet_through_memoryx_only_if_there_are_several_wafers(wafers, way):
    builder, _, y = layer()
    mixed = builder.map(Function.MUL, y, builder.slice(y, 0, 3, 4, -1))
    made = check(Graph({"y": mixed}), Target(WSE2, 2, 2, wafers))
    assert kinds(made) == [Load, Stream, *way, Apply, Store]


def test_a_count_over_the_batch_leaves_before_the_work_that_hides_its_way_back():
    builder, _, y = layer()
    count = builder.reduce(Reduction.SUM, builder.input("labels", (4,), Role.DATA), [0])
    made = check(Graph({"y": builder.map(Function.DIV, y, count)}))
    assert kinds(made) == [Load, SumOut, Load, Stream, Load, Apply, Store]


def test_a_graph_may_be_far_deeper_than_pythons_stack():
    builder, x, y = layer(2, 2)
    for _ in range(1100):
        x, y = (builder.map(Function.NEG, builder.permute(each, (1, 0))) for each in (x, y))
    check(Graph({"y": builder.map(Function.ADD, x, y)}), Target(WSE2, 1, 1))


def test_a_long_sum_holds_only_a_few_of_its_terms():
    builder, x, total = layer(width=64)
    sizes = []
    for number in range(12):
        term = builder.matmul(x, builder.input(f"w{number}", (64, 64), Role.WEIGHT))
        total = builder.map(Function.ADD, total, term)
        sizes.append(plan(Graph({"y": total}), TARGET).bytes_used)
    assert sizes[-1] == sizes[3]


def test_a_refusal_says_what_is_short_and_which_mesh_would_do():
    graph = Graph({"y": layer(64, 512)[2]})
    with pytest.raises(DoesNotFit, match=r"2x2 PEs.*forward pass of linear in first") as refused:
        choose_plan(graph, WSE2, 1, (2, 2))
    error, chosen = refused.value, choose_plan(graph, WSE2, 1, None)
    assert error.needed == plan(graph, Target(WSE2, 2, 2), must_fit=False).bytes_used
    assert error.has == WSE2.sram_bytes >= chosen.bytes_used
    assert f"{error.needed - error.has:,} too few" in str(error)
    assert "model.py:7" in str(error)
    assert "It fits on 4x4 PEs" in str(error)
    assert (chosen.target.width, chosen.target.height) == (4, 4)


def test_the_chosen_mesh_grows_with_the_batch_and_shrinks_with_more_wafers():
    def area(batch, wafers):
        target = choose_plan(Graph({"y": layer(batch, 512)[2]}), WSE2, wafers, None).target
        assert target.width % 4 == target.height % 4 == 0
        return target.width * target.height

    assert all(a < b for a, b in itertools.pairwise(area(n, 1) for n in (64, 512, 4096)))
    assert area(4096, 8) == area(512, 1)


def test_what_fits_no_wafer_is_refused():
    with pytest.raises(DoesNotFit, match="No wafer is large enough"):
        choose_plan(Graph({"y": layer(1 << 20, 1 << 14)[2]}), WSE2, 1, None)


def test_both_half_formats_are_refused():
    builder, _, y = layer()
    graph = Graph({kind: builder.cast(y, kind) for kind in (DType.F16, DType.BF16)})
    with pytest.raises(InputError, match=r"only one 16-bit format.*model\.py:7"):
        plan(graph, TARGET)
