"""What the host is doing, for the reports of progress."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Progress = Callable[[str], None]  # is told often what the host is doing, and how far it is


class Activity:
    def __init__(self, progress: Progress | None) -> None:
        self._progress, self._name = progress, "running"

    @contextmanager
    def named(self, name: str) -> Iterator[None]:
        before, self._name = self._name, name
        try:
            yield
        finally:
            self._name = before

    def show(self, news: str) -> None:
        if self._progress:
            self._progress(f"{self._name}: {news}")

    def show_share(self, done: int, total: int) -> None:
        self.show(f"{done:,} of {total:,} PEs")
