"""What crosses a mesh's north edge for one step, and what the step is expected to cost."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from waferlab.firmware.graph.nodes import Array
from waferlab.firmware.grid import Indices

Words = NDArray[np.uint32]


class Traffic(NamedTuple):
    """One wafer's, for each column."""

    words: Sequence[Words]
    # For each f32 that comes back, its element of the step's `sent`, or HOLE. Empty if none does.
    places: Sequence[Indices] = ()


# Takes the values of the step's `streamed`, and gives each wafer's traffic. A column's words are
# one object for all wafers if they are alike, and SwarmX then broadcasts them. The places of a
# `summed` step are always alike.
Encoded = Callable[[Sequence[Array]], Sequence[Traffic]]


class Cost(NamedTuple):
    """A step's counts, which follow from its shapes alone."""

    terms: Mapping[str, float]  # the parts of its cycles, roughly, which runs of the RTL correct
    broadcast: float  # words that all wafers get alike, over all columns
    own: float = 0  # words that are one wafer's own
    replies: float = 0  # words from one wafer
    multiply_adds: float = 0  # that the formula has, on one wafer
