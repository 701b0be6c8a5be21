"""What a cluster's runs took. It grows by one small record for each."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple


@dataclass(frozen=True)
class Tally:
    """Cycles, as means over the first row of every wafer. On the model they are 0."""

    compute: float = 0
    streaming: float = 0  # reading packets of the stream, or waiting for one
    waiting: float = 0  # for anything else: other PEs, or room on the link
    products: float = 0  # the part of all three in which matrix products were under way
    multiply_adds: float = 0  # of all PEs of all wafers
    peak: float = 0  # the multiply-adds that those PEs could have done

    @property
    def cycles(self) -> float:
        return self.compute + self.streaming + self.waiting

    @property
    def utilisation(self) -> float | None:
        return self.multiply_adds / self.peak if self.peak else None

    def __add__(self, other: "Tally") -> "Tally":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Tally(*(one + another for one, another in pairs))


class Pass(NamedTuple):
    layer: str  # the module's dotted name, or empty outside any
    backward: bool


class Record(NamedTuple):
    cycles: int | None  # None on the model
    training: bool  # whether it gave gradients
    loss: float | None = None


class Measured(NamedTuple):
    """One run."""

    record: Record
    mesh: tuple[int, int]
    bytes_used: int
    passes: list[Pass]  # for each step of the plan
    tallies: list[Tally]  # likewise
    step_cycles: list[int]  # likewise
    events: Counter[str]  # of all PEs
    checked: int  # values, in lockstep


@dataclass
class History:
    steps: list[Record] = field(default_factory=list)  # one for each run
    layers: dict[Pass, Tally] = field(default_factory=dict)  # over all runs, in order of first use
    latest: list[Tally] = field(default_factory=list)  # for each step of the last run's plan
    # Likewise, but without the wait for a step's first words, and until its slowest column is done.
    step_cycles: list[int] = field(default_factory=list)
    meshes: list[tuple[int, int]] = field(default_factory=list)  # in order of first use
    bytes_used: int = 0  # of a PE's SRAM, by the plan that used most
    events: Counter[str] = field(default_factory=Counter)
    checked: int = 0

    @property
    def total(self) -> Tally:
        return sum(self.layers.values(), Tally())

    def add(self, run: Measured) -> None:
        self.steps.append(run.record)
        self.latest, self.step_cycles = run.tallies, run.step_cycles
        for each, tally in zip(run.passes, run.tallies, strict=True):
            self.layers[each] = self.layers.get(each, Tally()) + tally
        if run.mesh not in self.meshes:
            self.meshes.append(run.mesh)
        self.bytes_used = max(self.bytes_used, run.bytes_used)
        self.events.update(run.events)
        self.checked += run.checked
