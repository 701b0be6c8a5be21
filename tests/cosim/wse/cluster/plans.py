"""Small plans, written out step by step."""

import numpy as np

from tests.support.streaming import matrix
from waferlab.cosim.wse.cluster.cluster import Cluster
from waferlab.cosim.wse.cluster.settings import ClusterSettings
from waferlab.cosim.wse.options import DeviceOptions
from waferlab.firmware.graph.builder import Builder
from waferlab.firmware.graph.nodes import DType, Origin, Role, mask_name
from waferlab.firmware.wse.arch import WSE2
from waferlab.firmware.wse.streaming import firmware
from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.plan import Buffer, Gradient, Load, Plan, Store, Stream

NODES = Builder()
SHAPE = 6, 10, 12  # features, samples, positions


def cluster(wafers=1, options=(), **settings):
    chosen = {"max_cycles": None} | dict(options)
    if "backend" not in chosen:
        chosen.setdefault("threads", 1)
    return Cluster(ClusterSettings(wafers, **settings), DeviceOptions(**chosen))


def buffer(node, slot, batched=True):
    return Buffer(node, matrix(*node.shape, batched), firmware.first_free(WSE2) + 6144 * slot)


def echo(wafers=1, mesh=(3, 2), shape=SHAPE, batched=True):
    """x goes to the wafers and back, twice."""
    x = NODES.input("x", shape, Role.DATA)
    once, twice = (NODES.input(name, shape, Role.RESULT) for name in ("once", "twice"))
    steps = []
    for slot, (node, sent) in enumerate([(x, once), (once, twice)]):
        held, origin = buffer(node, slot, batched), Origin(sent.name, False, "echo", "echo.py:7")
        steps += [Load(origin=origin, result=held), Store(origin=origin, source=held, sent=sent)]
    return Plan(Target(WSE2, *mesh, wafers), tuple(steps), {"y": twice}, {}, DType.F16, 0)


def layers(wafers=1, mesh=(3, 2), shape=SHAPE):
    """h = a x and y = b h. The gradients are y h' for b, and then h x' for a."""
    square = 1, shape[0], shape[0]
    x, h, y = (buffer(NODES.input(n, shape, Role.DATA), at) for at, n in enumerate("xhy"))
    steps, gradients = [Load(origin=Origin(), result=x)], {}
    for name, source, result in (("a", x, h), ("b", h, y)):
        weights = NODES.input(name, square, Role.WEIGHT)
        steps.append(Stream(origin=Origin(name), weights=weights, source=source, result=result))
    for name, right, left in (("b", h, y), ("a", x, h)):
        sent = NODES.input(f"d{name}", square, Role.RESULT)
        mask = NODES.input(mask_name(name), square, Role.MASK, DType.BOOL)
        origin, gradients[name] = Origin(name, backward=True), (sent,)
        steps.append(Gradient(origin=origin, left=left, right=right, sent=sent, mask=mask))
    return Plan(Target(WSE2, *mesh, wafers), tuple(steps), {}, gradients, DType.F16, 0)


def inputs(shape=SHAPE, seed=0):
    """Small whole numbers, so that sums are exact in any order."""
    draw, square = np.random.default_rng(seed).choice, (1, shape[0], shape[0])
    sizes = {"x": shape, "a": square, "b": square}
    return {name: draw(np.float32([-2, -1, 1, 2]), size) for name, size in sizes.items()}


def gradients(given):
    x = given["x"].reshape(len(given["x"]), -1)
    h = given["a"][0] @ x
    return {"a": (h @ x.T)[None], "b": (given["b"][0] @ h @ h.T)[None]}


def ran(plan, given=None, options=(), **settings):
    """The results and the history of one run."""
    with cluster(plan.target.wafers, options, **settings) as machine:
        return machine.run(machine.compile(plan), given or inputs()), machine.history
