"""The things that a host may wait for."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from waferlab.cosim.wse.backend import Until
from waferlab.cosim.wse.diagnose import Stream
from waferlab.cosim.wse.link.link import HostLink
from waferlab.firmware.grid import Indices, Mask, describe
from waferlab.firmware.wse.labels import BARRIER, EXPORT


@dataclass
class Goal(ABC):
    link: HostLink

    @abstractmethod
    def pending(self) -> Until | None:
        """When the back end should next stop, or None once the goal is met."""

    @abstractmethod
    def in_words(self) -> str:
        """What follows "the host waits for"."""

    def stream(self) -> Stream | None:
        """The wavelets that are overdue, from which a stall report may start."""
        return None


@dataclass
class Finished(Goal):
    function: str

    def pending(self) -> Until | None:
        return Until(finished=True) if self.link.status.busy else None

    def in_words(self) -> str:
        if self.function == BARRIER:
            return "each PE to end the task that it is running"
        done = "unblock_cmd_stream" if self.function.startswith(EXPORT) else "host.done"
        return f"{self.function.removeprefix(EXPORT)} to call {done}"


class Sent(Goal):
    def pending(self) -> Until | None:
        return Until(sent=True) if self.link.unsent else None

    def in_words(self) -> str:
        return "the mesh to take what was sent"


class Asleep(Goal):
    def pending(self) -> Until | None:
        return None if self.link.quiescent else Until()

    def in_words(self) -> str:
        return "the mesh to fall asleep"


@dataclass
class Received(Goal):
    color: int
    senders: Mask
    count: int  # wavelets from each

    def pending(self) -> Until | None:
        return Until(received=left) if (left := int(self._missing().sum())) else None

    def in_words(self) -> str:
        missing = self._missing()
        return f"{missing.sum():,} more on color {self.color} from {describe(missing > 0)}"

    def stream(self) -> Stream | None:
        return self.color, self._missing() > 0

    def _missing(self) -> Indices:
        return (self.link.inbox.missing(self.color, self.senders, 2 * self.count) + 1) // 2
