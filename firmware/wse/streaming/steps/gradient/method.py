"""What dense and sparse gradients share."""

import numpy as np

from waferlab.firmware.grid import Indices
from waferlab.firmware.wse.streaming.commands import Walk
from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.plan import Gradient
from waferlab.firmware.wse.streaming.steps.products import outer
from waferlab.firmware.wse.streaming.steps.products.along_y import sum_north
from waferlab.firmware.wse.streaming.steps.products.cutting import Matrix, schedule
from waferlab.firmware.wse.streaming.steps.products.multiplier import (
    Multiplier,
)
from waferlab.firmware.wse.streaming.steps.products.stopwatch import (
    Counts,
)
from waferlab.firmware.wse.streaming.steps.tally import HOP


class Method:
    """What the two ways share. The operand that moves is `right` if `swap`, or else `left`."""

    def __init__(self, step: Gradient, target: Target, swap: bool) -> None:
        self.target, self.swap, self.shape = target, swap, step.sent.shape
        matrices = [Matrix(each, target, self.shape[0]) for each in step.reads]
        self.moving, self.still = matrices[:: -1 if swap else 1]
        self.order = schedule(self.shape[0], *matrices)
        self.kinds = [
            (self.still.most_held(self.still.group(group)), len(columns))
            for group, columns in self.order
        ]

    def places(self, group: int, moving: Indices, still: Indices) -> Indices:
        """In `sent`, of the products of those features."""
        m, n = moving - group * self.moving.each, still - group * self.still.each
        m, n = (n, m) if self.swap else (m, n)
        return np.ravel((group * self.shape[1] + m) * self.shape[2] + n)

    def send(self, column: Multiplier, tile: Walk) -> None:
        sum_north(column, outer.outgoing(column, tile), self.target.height)

    @property
    def wave(self) -> Counts:
        """Sums go north and packets south, so each packet must wait for the sums of the last."""
        return Counts(waiting=(HOP + 1) * (self.target.height - 1))
