"""A bar on standard error, with the steps, the loss and the simulated time."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from waferlab.cosim.run.progress import ProgressLines

Show = Callable[[int, float | None, float | None], None]  # (steps done, loss, simulated seconds)


def _figures(loss: float | None, seconds: float | None) -> list[str]:
    figures = [] if loss is None else [f"loss {loss:.4f}"]
    return figures if seconds is None else [*figures, f"{seconds * 1e3:,.3f} ms simulated"]


@cache
def _bars() -> Progress:
    """One display, since an evaluation may run inside a training loop."""
    return Progress(
        TextColumn("step"),
        MofNCompleteColumn(),
        BarColumn(),
        TextColumn("{task.description}"),
        TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        # What a script prints goes above the bar, unless it is meant for a file or a pipe.
        redirect_stdout=sys.stdout.isatty(),
    )


# A loop of short executors, one for each epoch, is as long a wait as one long executor.
_lines = cache(ProgressLines)


@contextmanager
def progress(steps: int) -> Iterator[Show]:
    """Where there is no terminal, it prints a line now and then."""
    if not sys.stderr.isatty():
        lines = _lines()
        yield lambda done, *news: lines(", ".join([f"step {done} of {steps}", *_figures(*news)]))
        return
    bars = _bars()
    bar = bars.add_task("", total=steps)
    bars.start()
    try:
        yield lambda done, *news: bars.update(
            bar, completed=done, description=", ".join(_figures(*news))
        )
    finally:
        bars.remove_task(bar)
        if not bars.tasks:
            bars.stop()


def stop_bars() -> None:
    """Give the terminal back, even if a failure's traceback keeps an executor alive."""
    if _bars().tasks:
        _bars().stop()
