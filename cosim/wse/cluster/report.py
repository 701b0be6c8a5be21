"""A page that shows a cluster's losses, and where its time went."""

from pathlib import Path
from typing import NamedTuple

from waferlab.cosim.record.page import fill
from waferlab.cosim.wse.cluster.history import History, Pass, Tally
from waferlab.cosim.wse.cluster.losses import curves, plot
from waferlab.cosim.wse.cluster.settings import ClusterSettings
from waferlab.firmware.outputs import save_output


class _Layer(NamedTuple):
    name: str
    passes: dict[str, Tally]


def save_report(
    path: Path, history: History, settings: ClusterSettings, failure: BaseException | None = None
) -> None:
    cycles, losses = sum(each.cycles or 0 for each in history.steps), curves(history.steps)
    training = [each.cycles or 0 for each in history.steps if each.training]
    page = fill(
        Path(__file__),
        failure=failure and (str(failure) or type(failure).__name__),
        history=history,
        settings=settings,
        total=history.total,
        cycles=cycles,
        training_steps=len(training),
        step_cycles=sum(training) / max(len(training), 1),
        curves=losses,
        plot=losses and plot(losses),
        layers=_layers(history),
        longest=max((each.cycles for each in history.layers.values()), default=0),
    )
    save_output(path, page)


def _layers(history: History) -> list[_Layer]:
    return [
        _Layer(
            name,
            {
                label: tally
                for label, backward in (("forward", False), ("backward", True))
                if (tally := history.layers.get(Pass(name, backward)))
            },
        )
        for name in dict.fromkeys(each.layer for each in history.layers)
    ]
