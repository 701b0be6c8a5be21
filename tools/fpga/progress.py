"""Telling the user how far Yosys and nextpnr have got, from their logs."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event, Thread

from waferlab.cosim.rtl.commands import progress

_SECONDS = 20  # between two lines


@contextmanager
def following(log: Path, news: Callable[[str], str]) -> Iterator[None]:
    """Now and then, show what `news` makes of the log so far."""

    def follow() -> None:
        while not stop.wait(_SECONDS):
            minutes, seconds = divmod(round(time.monotonic() - start), 60)
            text = log.read_text(errors="replace") if log.exists() else ""
            progress(f"  {minutes}:{seconds:02} {news(text)}")

    start, stop = time.monotonic(), Event()
    follower = Thread(target=follow, daemon=True)
    follower.start()
    try:
        yield
    finally:
        stop.set()
        follower.join()


def of_yosys(log: str) -> str:
    for step, sign in (
        ("mapping logic to LUTs, step 3 of 3", "Executing ABC9 pass"),
        ("mapping memories and arithmetic, step 2 of 3", "Executing MEMORY pass"),
    ):
        if sign in log:
            return step
    return "simplifying the logic, step 1 of 3"


def of_nextpnr(log: str) -> str:
    if arcs := re.search(r"Routing (\d+) arcs", log):
        total = int(arcs[1])
        rows = re.findall(r"(?m)^Info: +\d+ \|[^|]*\|[^|]*\| +(\d+)\|", log)
        left = int(rows[-1]) if rows else total
        return f"routing: {1 - left / total:.0%} done, {left:,} of {total:,} connections left"
    if rounds := re.findall(r"at iteration #(\d+): temp", log):
        return f"refining the placement: round {rounds[-1]}"
    if overlaps := re.findall(r"overlap: COMB=(\d+)", log):
        return f"placing: {overlaps[-1]}% of the LUTs still overlap"
    return "placing" if "analytic placement" in log else "packing the cells"
