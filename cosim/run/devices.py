"""How a device ends its `with` block."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import ExitStack
from types import TracebackType
from typing import Protocol


class Saving(Protocol):
    def save(self, failure: str) -> None: ...


class ClosingDevice(ABC):
    """It is open while it has `_resources`. Its event counts can still be read afterwards."""

    def __init__(self, events: Iterable[str]) -> None:
        self._resources: ExitStack | None = None
        self._recorder: Saving | None = None
        self._failure: BaseException | None = None
        self._last_events: dict[str, int | None] = dict.fromkeys(events)

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.close()

    def close(self) -> None:
        """Give up the chips and save the recordings, as the end of a `with` block does."""
        if not self._resources:
            return
        try:
            with self._resources:
                if not self._failure:
                    self._last_events = self._events()
        finally:
            self._resources = None
            if self._recorder:
                self._recorder.save(str(self._failure or ""))

    def event_totals(self) -> dict[str, int | None]:
        """Each event count, summed over the chips, or None where the back end lacks it."""
        return self._events() if self._resources else self._last_events

    @abstractmethod
    def _events(self) -> dict[str, int | None]:
        """Those counts, while it is open."""
