"""Traces a case of PyTorch, runs its graph, and compares the results with eager PyTorch's."""

import copy
import random
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import nn
from torch.utils._pytree import tree_leaves

from waferlab.firmware.graph.capture.tracer import capture
from waferlab.firmware.graph.nodes import Graph, Input
from waferlab.firmware.graph.reference import evaluate


class Draw(random.Random):
    """Ragged sizes, and tensors."""

    def sizes(self, count, low=2, high=7):
        return [self.randint(low, high) for _ in range(count)]

    def floats(self, *shape):
        """Their gradient is compared too."""
        return torch.randn(shape).requires_grad_()

    def fixed(self, *shape):
        return torch.randn(shape)

    def ids(self, count, *shape):
        return torch.randint(count, shape)


Case = Callable[[Draw], tuple]  # gives a module or a function, and then its arguments


class Captured(NamedTuple):
    graph: Graph
    inputs: dict
    outputs: dict
    gradients: dict


class Function(nn.Module):
    """A function, and the modules and weights that it is given after its arguments."""

    def __init__(self, function, **parts):
        super().__init__()
        self.function, self.names = function, list(parts)
        for name, part in parts.items():
            setattr(self, name, part if isinstance(part, nn.Module) else nn.Parameter(part))

    def forward(self, *arguments):
        return self.function(*arguments, **{name: getattr(self, name) for name in self.names})


def on_reference(graph, inputs):
    known = {node: inputs[node.name] for node in graph.nodes() if isinstance(node, Input)}
    values = iter(evaluate([*graph.outputs.values(), *graph.gradients.values()], known))
    return [{name: next(values) for name in part} for part in (graph.outputs, graph.gradients)]


def run(trace, *arguments, seed=0, machine=on_reference):
    return trace.replay(*machine(trace.graph, trace.inputs(arguments, {}, seed)))


def _prepared(case, seed, half):
    """The module, a step of it, and the step's arguments. The last weigh the results' gradients."""
    torch.manual_seed(seed)
    module, *arguments = case(Draw(seed))
    module = module if isinstance(module, nn.Module) else Function(module)

    def forward(module, arguments):
        with torch.autocast("cpu", half, enabled=half is not None):
            return [each for each in tree_leaves(module(*arguments)) if each is not None]

    def step(module, arguments, weights):
        results = forward(module, arguments)
        ends = [each for each in results if each.requires_grad]
        if ends:
            torch.autograd.backward(ends, weights)
        return results, [each.grad for each in arguments if each.requires_grad]

    ends = [each for each in forward(copy.deepcopy(module), arguments) if each.requires_grad]
    return module, step, arguments, [torch.randn_like(x) if x.dim() else None for x in ends]


def captured(case, seed=0, half=None):
    module, step, *given = _prepared(case, seed, half)
    trace = capture(lambda *given: step(module, *given), given, models=[module])
    inputs = trace.inputs(given, {})
    return Captured(trace.graph, inputs, *on_reference(trace.graph, inputs))


def compare(case, seed=0, half=None, machine=on_reference, tolerance=2e-5):
    """Results, gradients and buffers must agree, to that share of each one's largest element."""
    module, step, *given = _prepared(case, seed, half)
    twin, same = copy.deepcopy((module, given))
    trace = capture(lambda *given: step(module, *given), given, models=[module])
    found = run(trace, *given, machine=machine)
    expected = step(twin, *same)

    def everything(module, results):
        gradients = {name: each.grad for name, each in module.named_parameters()}
        return {
            **dict(enumerate(tree_leaves(results))),
            **gradients,
            **dict(module.named_buffers()),
        }

    found, expected = everything(module, found), everything(twin, expected)
    assert found.keys() == expected.keys()
    for name, value in expected.items():
        if value is None or not value.is_floating_point():
            torch.testing.assert_close(
                found[name], value, msg=lambda text, name=name: f"{name}: {text}"
            )
            continue
        # Some gradients, such as that of a bias before a normalisation, are only rounding errors
        scale = max(value.detach().nan_to_num(0, 0, 0).abs().max().item(), 0.25)
        torch.testing.assert_close(
            found[name],
            value,
            rtol=0,
            atol=tolerance * scale,
            msg=lambda text, name=name: f"{name}: {text}",
        )
