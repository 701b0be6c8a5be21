"""The runs of the RTL that the timing is fitted to, and the larger run that tests it."""

from dataclasses import replace
from typing import NamedTuple

import click

from waferlab.cosim.wse.cluster.settings import ClusterSettings
from waferlab.firmware.wse.streaming.layout import Target
from waferlab.tools.wse.training.timing import Sample, Timing, fitted
from waferlab.tools.wse.training.workload import Planned, Workload


class Trial(NamedTuple):
    """A small model of the user's family, with a few features on each PE as on a whole wafer."""

    width: int
    height: int
    samples: int
    sequence: int
    heads: int
    head_size: int
    wafers: int = 1
    layers: int = 1

    def planned(self, like: Workload, settings: ClusterSettings) -> Planned:
        hidden, groups = self.heads * self.head_size, like.shape.heads > like.shape.kv_heads
        shape = replace(
            like.shape,
            layers=self.layers,
            hidden=hidden,
            heads=self.heads,
            kv_heads=max(1, self.heads // (1 + groups)),
            head_size=self.head_size,
            inner=3 * hidden,
            vocabulary=2 * hidden + 1,
        )
        workload = replace(like, shape=shape, sequence=self.sequence, samples=self.samples)
        return Planned(workload, Target(settings.arch, self.width, self.height, self.wafers))


FITTED = (
    Trial(4, 4, samples=2, sequence=16, heads=2, head_size=12),
    Trial(4, 4, samples=8, sequence=12, heads=2, head_size=8),
    Trial(7, 2, samples=1, sequence=24, heads=2, head_size=16),
    Trial(12, 1, samples=1, sequence=16, heads=4, head_size=12),
    Trial(2, 8, samples=1, sequence=48, heads=1, head_size=12, wafers=2),
)
HELD_OUT = Trial(12, 8, samples=2, sequence=32, heads=4, head_size=12, wafers=3)


class Check(NamedTuple):
    trial: Trial
    cycles: int  # on the RTL
    predicted: float

    @property
    def error(self) -> float:
        return self.predicted / self.cycles - 1


def calibrate(like: Workload, settings: ClusterSettings) -> Timing:
    """The links are the default ones, which keep up with these meshes."""
    samples: list[Sample] = []
    for number, trial in enumerate(FITTED, 1):
        planned = trial.planned(like, settings)
        cycles = planned.run(ClusterSettings(trial.wafers, settings.arch)).step_cycles
        samples += (Sample(*each, sum(cycles)) for each in zip(planned.costs, cycles, strict=True))
        _tell(f"run {number} of {len(FITTED)}", trial, sum(cycles))
    return fitted(samples)


def check(timing: Timing, like: Workload, settings: ClusterSettings, trial: Trial) -> Check:
    """Of a whole step, with the timed MemoryX and SwarmX."""
    planned, own = trial.planned(like, settings), replace(settings, wafers=trial.wafers)
    cycles = planned.run(own).steps[-1].cycles
    assert cycles
    _tell("the test", trial, cycles)
    return Check(trial, cycles, planned.forecast(timing, own).alone.cycles)


def _tell(title: str, trial: Trial, cycles: int) -> None:
    size = f"{trial.wafers} x {trial.width}x{trial.height}"
    click.echo(f"{title}: {size} PEs, {cycles:,} cycles", err=True)
