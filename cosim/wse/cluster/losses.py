"""The plot of a run's losses, whose size does not grow with the number of steps."""

import base64
import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from waferlab.cosim.wse.cluster.history import Record
from waferlab.firmware.grid import Indices

MOST_POINTS = 400
_LOGARITHMIC_FROM = 30  # the ratio of the highest loss to the lowest


class Curve(NamedTuple):
    name: str
    steps: Indices
    losses: NDArray[np.float64]

    @property
    def lost(self) -> Indices:
        """The steps whose loss is NaN or infinite."""
        return self.steps[~np.isfinite(self.losses)]


class Points(NamedTuple):
    """Each stands for a range of steps."""

    steps: NDArray[np.float64]
    means: NDArray[np.float64]
    lowest: NDArray[np.float64]
    highest: NDArray[np.float64]


def curves(records: Sequence[Record]) -> list[Curve]:
    """An evaluation is put at the training step before it, unless the run has none."""
    training = np.array([each.training for each in records])
    steps = np.cumsum(training | ~training.any())
    noted = np.array([each.loss is not None for each in records])
    losses = np.array([each.loss for each in records], float)
    kinds = {"training": noted & training, "evaluation": noted & ~training}
    return [Curve(name, steps[own], losses[own]) for name, own in kinds.items() if own.any()]


def points(curve: Curve) -> Points:
    finite = np.isfinite(curve.losses)
    steps, losses = curve.steps[finite], curve.losses[finite]
    starts = _ranges(steps)
    counts = np.diff(starts, append=len(steps))
    return Points(
        np.add.reduceat(steps, starts) / counts,
        np.add.reduceat(losses, starts) / counts,
        np.minimum.reduceat(losses, starts),
        np.maximum.reduceat(losses, starts),
    )


def plot(curves: Sequence[Curve]) -> str:
    """An SVG file, in base 64."""
    figure, file = Figure((10, 3.2), layout="constrained"), io.BytesIO()
    axes = figure.subplots()
    for curve in curves:
        _draw(axes, curve)
    lost = np.sort(np.concatenate([each.lost for each in curves]))
    if len(lost := lost[_ranges(lost)]):
        top = axes.get_xaxis_transform()
        axes.plot(lost, [0.96] * len(lost), "C3x", transform=top, label="NaN or infinite")
    losses = np.concatenate([each.losses[np.isfinite(each.losses)] for each in curves])
    if len(losses) and 0 < losses.min() < losses.max() / _LOGARITHMIC_FROM:
        axes.set_yscale("log")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.set(xlabel="step", ylabel="loss")
    axes.grid(color="0.92")
    figure.legend(loc="outside upper right", ncols=3, frameon=False)
    figure.savefig(file, format="svg", metadata={"Date": None})
    return base64.b64encode(file.getvalue()).decode()


def _draw(axes: Axes, curve: Curve) -> None:
    steps, means, lowest, highest = points(curve)
    marker = "o" if len(steps) < 50 else ""
    (line,) = axes.plot(steps, means, marker=marker, markersize=3, label=curve.name)
    axes.fill_between(steps, lowest, highest, color=line.get_color(), alpha=0.2, linewidth=0)


def _ranges(steps: Indices) -> Indices:
    """Where in those rising steps each of at most MOST_POINTS equal ranges begins."""
    width = steps.max(initial=0) // MOST_POINTS + 1
    return np.unique(steps // width, return_index=True)[1]
