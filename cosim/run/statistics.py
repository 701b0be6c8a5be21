"""The file of figures that a host script's run leaves, and that `waferlab extrapolate` reads."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from waferlab.cosim.run.options import STATISTICS_VARIABLE
from waferlab.firmware.files import write_atomically
from waferlab.firmware.outputs import check_outputs


def is_statistics(data: bytes) -> bool:
    return b'"cycle_count"' in data and b'"launch_cycles"' in data


class StatisticsFile:
    """The one that the variable names, if any. A name that will not do is refused at once."""

    def __init__(self) -> None:
        wanted = os.environ.get(STATISTICS_VARIABLE)
        self.path = Path(wanted).absolute() if wanted else None
        check_outputs([self.path], recognised=is_statistics)

    def save(self, launches: Sequence[int | None], **figures: object) -> None:
        """`launches` has the cycles of each, which are None on a model."""
        if not self.path:
            return
        cycles = None if None in launches else sum(filter(None, launches))
        figures = {"cycle_count": cycles, "launch_cycles": cycles, "launches": launches, **figures}
        check_outputs([self.path], recognised=is_statistics)  # again, since a run can be long
        write_atomically(self.path, json.dumps(figures, indent=2).encode() + b"\n")
