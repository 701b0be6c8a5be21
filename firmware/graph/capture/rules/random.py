"""Dropout and random tensors, as hashes of the step's seed and of each element's index."""

import math

import torch

from waferlab.firmware.graph.capture.rules.registry import Call, rule
from waferlab.firmware.graph.nodes import MAX_INT, Function
from waferlab.firmware.graph.terms import Operand, Term


def _draw(call: Call) -> Term:
    """Integers from 0 below MAX_INT, in the result's shape."""
    # A checkpoint rewinds torch's generator to repeat a forward pass, and so gets the same number
    site = int(torch.randint(MAX_INT, ()))
    *leading, last = call.shape or (1,)
    rows = call.seed.arange(math.prod(leading)).reshape(*leading, 1)
    key = call.seed.apply(Function.HASH, site).apply(Function.HASH, rows)
    return key.apply(Function.HASH, call.seed.arange(last))


def _uniform(call: Call) -> Term:
    return _draw(call) * (1 / MAX_INT)


def _normal(call: Call) -> Term:
    """By the method of Box and Muller."""
    radius = ((1 - _uniform(call)).log() * -2).apply(Function.SQRT)
    return radius * (_draw(call) * (2 * math.pi / MAX_INT)).apply(Function.COS)


@rule("bernoulli")
def _bernoulli(call: Call, x: Term, p: "Operand | None" = None) -> Term:
    return _draw(call) < (x if p is None else p) * float(MAX_INT)


@rule("rand", "rand_like")
def _rand(call: Call, *_: object) -> Term:
    return _uniform(call)


@rule("uniform")
def _between(call: Call, _: Term, low: float = 0, high: float = 1) -> Term:
    return _uniform(call) * (high - low) + low


@rule("randint")
def _randint(call: Call, *arguments: int) -> Term:
    low, high = (0, *arguments[:-1])[-2:]
    return (_uniform(call) * (high - low)).floored() + low


@rule("normal")
def _shifted(call: Call, *arguments: "Operand | list[int]") -> Term:
    """The mean and the deviation are the last two arguments, but for a size."""
    mean, deviation = [each for each in arguments if not isinstance(each, list)][-2:]
    return _normal(call) * deviation + mean


@rule("randn", "randn_like")
def _randn(call: Call, *_: object) -> Term:
    return _normal(call)
