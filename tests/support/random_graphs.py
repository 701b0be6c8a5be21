"""Seeded graphs of every kind of node, with no regard for what would suit a mesh."""

import math

import numpy as np

from waferlab.firmware.graph.builder import Builder
from waferlab.firmware.graph.nodes import DType, Function, Graph, Input, Origin, Reduction, Role
from waferlab.firmware.graph.reference import evaluate

_LARGEST = 1500  # elements


def random_graph(seed, length=14):
    """Gives the graph, and its inputs by name."""
    return _Maker(seed).graph(length)


def reference(graph, inputs):
    """The outputs and the gradients, by the reference."""
    known = {node: inputs[node.name] for node in graph.nodes() if isinstance(node, Input)}
    return tuple(
        dict(zip(nodes, evaluate(nodes.values(), known), strict=True))
        for nodes in (graph.outputs, graph.gradients)
    )


class _Maker:
    def __init__(self, seed):
        self.random, self.builder, self.inputs = np.random.default_rng(seed), Builder(), {}
        self.batch = self.pick([1, 2, 3, 4, 5, 6])
        self.nodes = [self.input((self.batch, *self.shape()), Role.DATA) for _ in range(2)]

    def graph(self, length):
        kinds = [self.unary, self.binary, self.binary, self.reshape, self.permute, self.slice]
        kinds += [self.window, self.repeat, self.concat, self.reduce, self.linear, self.linear]
        kinds += [self.product, self.normalise]
        for number in range(length):
            self.builder.origin = Origin(backward=2 * number > length, operation=f"step {number}")
            node = self.pick(kinds)(self.pick(self.nodes[-3:]))
            self.nodes += [node] * (node.size <= _LARGEST and 0 < len(node.shape) < 6)
        used = {operand for node in self.nodes for operand in node.operands}
        ends = [node for node in self.nodes if node not in used] + [self.pick(self.nodes)]
        outputs, gradients = {}, {}
        for number, node in enumerate(ends):
            self.pick([outputs, gradients])[f"end {number}"] = node
        return Graph(outputs, gradients), self.inputs

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def shape(self):
        return tuple(self.pick([1, 2, 3, 4, 6]) for _ in range(self.random.integers(1, 4)))

    def axis(self, node):
        return int(self.random.integers(len(node.shape)))

    def input(self, shape, role=Role.WEIGHT):
        name = f"input {len(self.inputs)}"
        self.inputs[name] = self.random.uniform(-1, 1, shape).astype(np.float32)
        return self.builder.input(name, shape, role)

    def other(self, shape):
        """An earlier node if one has so many elements, or else a broadcast of something new."""
        alike = [node for node in self.nodes if node.size == math.prod(shape)]
        if alike and self.random.random() < 0.7:
            return self.builder.reshape(self.pick(alike), shape)
        small = tuple(self.pick([1, size, size]) for size in shape)
        kind = self.random.integers(4)
        if kind == 0:
            made = self.builder.constant(self.random.uniform(-1, 1, self.pick([small, ()])))
        else:
            made = self.input(small, Role.DATA if small[0] == self.batch else Role.WEIGHT)
        return self.builder.broadcast(self.unary(made) if kind == 1 else made, shape)

    def unary(self, node):
        function = self.pick([Function.TANH, Function.NEG, Function.SIN, Function.CAST])
        return self.builder.map(function, node, dtype=DType.F32)

    def binary(self, node):
        operands = [node, self.other(node.shape)][:: self.pick([1, -1])]
        return self.builder.map(self.pick([Function.ADD, Function.MUL, Function.SUB]), *operands)

    def reshape(self, node):
        shape, left = [], node.size
        for _ in range(self.random.integers(1, 4)):
            shape.append(self.pick([n for n in range(1, left + 1) if left % n == 0]))
            left //= shape[-1]
        kept = (node.shape[0], node.size // node.shape[0])
        return self.builder.reshape(node, self.pick([(*shape, left), kept]))

    def permute(self, node):
        return self.builder.permute(node, self.random.permutation(len(node.shape)).tolist())

    def slice(self, node):
        axis, step = self.axis(node), self.pick([1, 1, 2, -1])
        start = int(self.random.integers(node.shape[axis]))
        count = len(range(start, node.shape[axis] if step > 0 else -1, step))
        return self.builder.slice(node, axis, start, count, step)

    def window(self, node):
        *high, last = node.shape
        width = int(self.random.integers(1, last + 1))
        shape = math.prod(high), last - width + 1, width
        return self.builder.view(node, shape, (last, 1, 1))

    def repeat(self, node):
        at, shape = self.axis(node) + self.pick([0, 1]), node.shape
        single = self.builder.reshape(node, (*shape[:at], 1, *shape[at:]))
        return self.builder.broadcast(single, (*shape[:at], self.pick([2, 3]), *shape[at:]))

    def concat(self, node):
        axis = self.axis(node)
        shape = [*node.shape]
        shape[axis] = self.pick([1, 2, shape[axis]])
        return self.builder.concat([node, self.other(tuple(shape))][:: self.pick([1, -1])], axis)

    def reduce(self, node):
        axes = {self.axis(node) for _ in range(self.random.integers(1, 4))}
        return self.builder.reduce(self.pick([*Reduction, Reduction.SUM]), node, axes)

    def normalise(self, node):
        return self.builder.map(Function.SUB, node, self.reduce(node))

    def linear(self, node):
        rows = self.builder.reshape(node, (node.size // node.shape[-1], node.shape[-1]))
        product = self.builder.matmul(rows, self.other((node.shape[-1], self.pick([1, 3, 4]))))
        return self.builder.reshape(product, (*node.shape[:-1], product.shape[1]))

    def product(self, node):
        shape = 1, 1, *node.shape
        stack = self.builder.reshape(node, (math.prod(shape[:-2]), *shape[-2:]))
        (groups, rows, columns), size = stack.shape, self.pick([1, 2, *shape[-2:]])
        other = self.other((groups, size, columns))
        operands = self.pick([[stack, other], [other, stack], [stack, stack]])
        if self.random.random() < 0.5:
            return self.builder.matmul(operands[0], self.builder.permute(operands[1], (0, 2, 1)))
        turned = self.builder.permute(stack, (0, 2, 1))
        return self.builder.matmul(turned, self.other((groups, rows, size)))
