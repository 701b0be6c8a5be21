"""The log and the statistics that a run leaves in the current folder."""

from collections.abc import Callable
from pathlib import Path

from waferlab.cosim.run.messages import warn
from waferlab.cosim.run.mpi import world
from waferlab.cosim.run.statistics import is_statistics
from waferlab.firmware.csl.formats import as_json
from waferlab.firmware.files import write_atomically
from waferlab.firmware.outputs import Recogniser, check_outputs, free_name


def _is_log(data: bytes) -> bool:
    starts = (line.partition(b" ")[0] for line in data.removesuffix(b"\n").split(b"\n"))
    return all(each[:1] == b"@" and each[1:].isdigit() for each in starts)


def _free(name: str, recognised: Recogniser) -> Path:
    if (path := free_name(Path(name), recognised)).name != name:
        warn(f"{name} is not waferlab's, so this run writes {path}")
    return path.absolute()


class RunFiles:
    """Making one removes the last run's statistics, so that a failed run leaves none of another."""

    def __init__(self, wanted: str | None) -> None:
        self._wanted = Path(wanted).absolute() if wanted else None
        check_outputs([self._wanted], recognised=is_statistics)
        self.log = _free("sim.log", _is_log)
        self._statistics = _free("sim_stats.json", is_statistics)
        if world.first:
            self._statistics.unlink(missing_ok=True)

    def save(self, figures: dict[str, object], events: Callable[[], dict[str, int]]) -> None:
        files = {self._statistics: figures}
        if self._wanted:
            files[self._wanted] = figures | {"events": events()}
        for path, contents in files.items() if world.first else ():
            check_outputs([path], recognised=is_statistics)  # again, since a run can be long
            write_atomically(path, as_json(contents))
