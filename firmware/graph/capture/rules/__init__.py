"""The rules that turn aten operations into nodes. Importing a module registers its rules."""

from waferlab.firmware.graph.capture.rules import (
    attention,
    convolution,
    elementwise,
    indexing,
    losses,
    making,
    normalisation,
    pooling,
    products,
    random,
    reductions,
    resizing,
    shaping,
)
from waferlab.firmware.graph.capture.rules.registry import RULES

__all__ = [
    "RULES",
    "attention",
    "convolution",
    "elementwise",
    "indexing",
    "losses",
    "making",
    "normalisation",
    "pooling",
    "products",
    "random",
    "reductions",
    "resizing",
    "shaping",
]
