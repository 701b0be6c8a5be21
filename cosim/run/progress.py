"""Telling the user that a long run is alive."""

import sys
import time

FIRST_SECONDS, LONGEST_GAP = 3.0, 30.0


class ProgressLines:
    """Prints a line on standard error now and then, more rarely as a run goes on."""

    def __init__(self) -> None:
        self._start = time.monotonic()
        self._due = FIRST_SECONDS

    def __call__(self, news: str) -> None:
        seconds = time.monotonic() - self._start
        if seconds >= self._due:
            self._due = seconds + min(max(FIRST_SECONDS, seconds / 2), LONGEST_GAP)
            print(f"{news} ({seconds:.0f} s)", file=sys.stderr)
