"""Timed launches, their checks, and the figures that follow from them."""

from collections.abc import Callable, Mapping
from operator import attrgetter
from typing import Any, NamedTuple

from waferlab.cosim.machine import Size
from waferlab.cosim.rtl import announced
from waferlab.firmware.errors import RunError
from waferlab.firmware.kernel import Arrays, Expected
from waferlab.tools import jobs


class Launch(NamedTuple):
    cycles: int
    busy_tile_cycles: int
    seconds: float
    counts: Mapping[str, int] = {}  # whatever else the machine's figures need

    @property
    def rate(self) -> float:
        return self.busy_tile_cycles / self.seconds


class Case(NamedTuple):
    mesh: Size
    threads: int
    settings: Mapping[str, int]  # those that decide its length
    run: Callable[[], Launch]


class Headline(NamedTuple):
    """A figure of the best launch of each of some `cases`."""

    cases: tuple[str, ...]
    figure: Callable[..., float]
    style: str  # in the table


def ratio(ours: str, other: str, style: str = ".2f") -> Headline:
    """The first case's rate over the second's."""
    return Headline((ours, other), lambda first, second: first.rate / second.rate, style)


def rate(case: str) -> Headline:
    return Headline((case,), attrgetter("rate"), ",.0f")


class Suite(NamedTuple):
    kernel: str
    cases: Mapping[str, Case]
    headlines: Mapping[str, Headline]
    columns: Mapping[str, Callable[[Launch], float]] = {}  # more rates, given for every case

    def measure(self, repeats: int) -> dict[str, Any]:
        """Cases take turns, so that a noisy spell falls on them all, and each keeps its best."""
        launches: dict[str, list[Launch]] = {name: [] for name in self.cases}
        for repeat in range(1, repeats + 1):
            with announced(f"round {repeat} of {repeats}"):
                for name, case in self.cases.items():
                    launches[name].append(case.run())
        best = {name: max(each, key=attrgetter("rate")) for name, each in launches.items()}
        return {
            **{
                name: figure(*map(best.get, cases)) if best.keys() >= {*cases} else None
                for name, (cases, figure, _) in self.headlines.items()
            },
            "cases": {
                name: {
                    "mesh": "{}x{}".format(*case.mesh),
                    "threads": case.threads,
                    **case.settings,
                    "cycles": best[name].cycles,
                    "busy_tile_cycles": best[name].busy_tile_cycles,
                    "seconds": [launch.seconds for launch in launches[name]],
                    "busy_tile_cycles_per_second": best[name].rate,
                    **{column: figure(best[name]) for column, figure in self.columns.items()},
                }
                for name, case in self.cases.items()
            },
        }


def check_answer(results: Arrays, expected: Mapping[str, Expected]) -> None:
    for name, each in expected.items():
        if problem := jobs.compare(name, results[name], each).problem:
            raise RunError(problem)


def agreed(name: str, tiled: Launch, cycles: int, seconds: float, *, same_answer: bool) -> Launch:
    """A baseline's launch, unless it differs from the tiled engine's of the same program."""
    if cycles != tiled.cycles:
        raise RunError(
            f"the launch took {cycles:,} cycles on {name}, but {tiled.cycles:,} on the tiled engine"
        )
    if not same_answer:
        raise RunError(f"{name} and the tiled engine gave the host different answers")
    return tiled._replace(seconds=seconds)
