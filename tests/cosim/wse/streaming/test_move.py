import numpy as np
import pytest

from tests.support.streaming import bench
from waferlab.firmware import WSE2, WSE3
from waferlab.firmware.graph.builder import Builder
from waferlab.firmware.graph.nodes import DType, Origin, Role, row_major
from waferlab.firmware.graph.reference import evaluate, rounded
from waferlab.firmware.wse.streaming import firmware
from waferlab.firmware.wse.streaming.layout import Layout, Target
from waferlab.firmware.wse.streaming.plan import Buffer, Move
from waferlab.firmware.wse.streaming.steps import move

BUILD = Builder()


def laid(node, roles, batched=True):
    """A letter for each axis says whether it counts features, samples or positions."""

    def offsets(role):
        axes = [axis for axis, each in enumerate(roles) if each == role]
        steps = [np.arange(node.shape[axis]) * row_major(node.shape)[axis] for axis in axes]
        return np.ravel(sum(np.ix_(*steps))) if axes else np.zeros(1, np.intp)

    tokens = offsets("s")[:, None] + offsets("p") if {"s", "p"} & set(roles) else None
    return Layout(offsets("f") if "f" in roles else None, tokens, batched and "s" in roles)


def tensor(*shape, dtype=DType.F32):
    return BUILD.input("tensor", shape, Role.DATA, dtype)


def moved(mesh, result, *sources):
    """Each is a node and its layout. Gives the step and its cycles."""
    mesh.free, rng = firmware.first_free(mesh.target.arch), np.random.default_rng(0)
    values = {node: rounded(rng.normal(size=node.shape), node.dtype) for node, _ in sources}
    buffers = tuple(mesh.put(mesh.buffer(*each), values[each[0]]) for each in sources)
    step = Move(result=mesh.buffer(*result), sources=buffers, origin=Origin())
    cycles, _ = mesh.run(step, move.encode(step, mesh.target))
    np.testing.assert_array_equal(*mesh.held(step.result, *evaluate(result[:1], values)))
    for each in buffers:
        np.testing.assert_array_equal(*mesh.held(each, values[each.node]))
    return step, cycles


def usual_moves(batch, positions, width, dtype=DType.F32):
    """What transformers and CNNs do, each as the arguments of `moved`."""

    def case(*pairs):
        return [(node, laid(node, roles)) for node, roles in pairs]

    fused = tensor(batch, positions, 12 * width, dtype=dtype)
    heads = tensor(batch, positions, 4, width, dtype=dtype)
    halves = [BUILD.slice(heads, 3, start, width // 2) for start in (width // 2, 0)]
    shared = tensor(batch, positions, 2, 1, width, dtype=dtype)
    statistic = tensor(batch, 2, positions, 1, dtype=dtype)
    image, zero = tensor(batch, 5, width, width, dtype=dtype), tensor(dtype=dtype)
    padded = image
    for axis in 2, 3:
        border = BUILD.broadcast(zero, (*padded.shape[:axis], 1, *padded.shape[axis + 1 :]))
        padded = BUILD.concat([border, padded, border], axis)
    sample, channel, row, _ = row_major(image.shape)
    side = width - 2
    windows = BUILD.view(image, (batch, 5, 3, 3, side, side), (sample, channel, row, 1, row, 1))
    side = width // 2
    pools = BUILD.view(image, (batch, 5, 2, 2, side, side), (sample, channel, row, 1, 2 * row, 2))
    return {
        "query": case((BUILD.slice(fused, 2, 0, 4 * width), "spf"), (fused, "spf")),
        "rotation": case((BUILD.concat(halves, 3), "spff"), (heads, "spff")),
        "repeat": case(
            (BUILD.broadcast(shared, (batch, positions, 2, 4, width)), "spfff"), (shared, "spfff")
        ),
        "statistic": case(
            (BUILD.broadcast(statistic, (batch, 2, positions, width)), "sfpf"), (statistic, "sfp-")
        ),
        "shift": case((BUILD.slice(heads, 1, 1, positions - 1), "spff"), (heads, "spff")),
        "padding": case((padded, "sfpp"), (image, "sfpp"), (zero, "")),
        "windows": case((windows, "sfffpp"), (image, "sfpp")),
        "pools": case((pools, "sfffpp"), (image, "sfpp")),
        "flatten": case((image, "sfff"), (image, "sfpp")),
        "transpose": case((heads, "sfpp"), (heads, "spff")),
    }


def random_move(rng, batched):
    """If it is batched, the first axis stays as it is."""
    dtype = (DType.F32, DType.F16)[rng.integers(2)]

    def roles(node):
        letters = [rng.choice(list("fp" if batched else "fsp")) for _ in node.shape]
        letters = [
            "-" if size == 1 else each for each, size in zip(letters, node.shape, strict=True)
        ]
        return ["s", *letters[1:]] if batched else letters

    def source(shape):
        made = tensor(*shape, dtype=dtype)
        sources.append((made, laid(made, roles(made), batched)))
        return made

    sources = []
    node = source(rng.integers(1, 7, 3).tolist())
    for _ in range(rng.integers(4)):
        axis, shape = int(rng.integers(batched, 3)), list(node.shape)
        match rng.integers(5):
            case 0:
                node = BUILD.permute(node, [0, 2, 1] if batched else rng.permutation(3).tolist())
            case 1:
                node = BUILD.slice(node, axis, shape[axis] - 1, (shape[axis] + 1) // 2, -2)
            case 2:
                shape[axis] = 5
                node = BUILD.broadcast(BUILD.slice(node, axis, 0, 1), tuple(shape))
            case 3:
                shape[axis] = 2
                node = BUILD.concat([node, source(shape), node][: rng.integers(2, 4)], axis)
            case 4:
                node = BUILD.reshape(node, (shape[0], shape[2], shape[1]))
    if rng.integers(2):  # which often moves whole lines
        kept = ["s", "p", "f"]
        sources = [(each, laid(each, kept, batched)) for each, _ in sources]
        return (node, laid(node, kept, batched)), *sources
    return (node, laid(node, roles(node), batched)), *sources


MESHES = [
    (Target(WSE2, 4, 3), 0),
    (Target(WSE2, 1, 1), 0),
    (Target(WSE3, 3, 7, wafers=2), 1),
    (Target(WSE2, 5, 1, wafers=4), 2),
]


@pytest.mark.parametrize(("target", "wafer"), MESHES)
@pytest.mark.parametrize("seeds", [range(16), pytest.param(range(16, 200), marks=pytest.mark.slow)])
def test_random_views_and_layouts(target, wafer, seeds):
    with bench(target, wafer) as mesh:
        for seed in seeds:
            moved(mesh, *random_move(np.random.default_rng([seed, target.width]), seed % 2 == 1))


@pytest.mark.parametrize(("batch", "dtype"), [(9, DType.F32), (2, DType.F16)])
def test_the_usual_moves(batch, dtype):
    with bench(Target(WSE2, 7, 5)) as mesh:
        for case in usual_moves(batch, 5, 6, dtype).values():
            moved(mesh, *case)


@pytest.mark.parametrize("places", [500, 1600])
def test_a_multicast_may_be_larger_than_the_scratch_memory(places):
    lines = tensor(1, 1, 4 if places == 500 else 1, places)
    copies = BUILD.broadcast(lines, (1, 8, *lines.shape[2:]))
    with bench(Target(WSE2, 4, 1)) as mesh:
        moved(mesh, (copies, laid(copies, "sffp")), (lines, laid(lines, "s-pp")))
        moved(mesh, (copies, laid(copies, "sfpp")), (lines, laid(lines, "s-pp")))


@pytest.mark.parametrize(
    "options",
    [{"lockstep": True}, *({"backend": "model", "threads": None, "seed": n} for n in range(2))],
)
def test_any_schedule_will_do(options):
    node = tensor(1, 3, 7, dtype=DType.F16)
    copies = BUILD.broadcast(BUILD.slice(node, 1, 0, 1), (1, 9, 7))
    with bench(Target(WSE2, 3, 2), **options) as mesh:
        moved(mesh, (node, laid(node, "spf")), (node, laid(node, "sfp")))
        moved(mesh, (copies, laid(copies, "sfp")), (node, laid(node, "sfp")))


def test_cycles_and_their_estimates():
    with bench(Target(WSE2, 12, 2)) as mesh:
        idle, _ = mesh.obey([np.zeros(0, np.uint32)] * 12)
        found = {}
        for name, case in usual_moves(2, 32, 12).items():
            if name in ("query", "rotation", "repeat", "windows"):
                step, cycles = moved(mesh, *case)
                found[name] = cycles - idle
                estimate = move.cost(step, mesh.target).terms["move_cycles"]
                assert estimate == pytest.approx(found[name], rel=0.1)
    assert found == {"query": 1483, "rotation": 611, "repeat": 1567, "windows": 1275}


def test_a_wafer_of_lines_is_costed_without_listing_its_elements():
    """The middle third of the features spreads out, so one link carries a third of a half."""
    target, fused = Target(WSE2, 762, 1172), tensor(16, 2048, 3 * 4096)
    keys = BUILD.slice(fused, 2, 4096, 4096)
    source, result = (Buffer(each, laid(each, "spf")) for each in (fused, keys))
    terms = move.cost(Move(result=result, sources=(source,), origin=Origin()), target).terms
    busiest = 4096 / 3 * target.block(result.layout)[1]
    assert busiest < terms["move_cycles"] < 1.3 * busiest


def test_wafers_with_fewer_samples_get_the_same_commands():
    target = Target(WSE2, 3, 7, wafers=3)
    for result, *sources in usual_moves(5, 5, 6).values():
        buffers = tuple(Buffer(*each) for each in sources)
        step = Move(result=Buffer(*result), sources=buffers, origin=Origin())
        first, _, last = move.encode(step, target)([])
        assert first is last
