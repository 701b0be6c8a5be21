"""A host's whole conversation with a mesh, for a baseline to replay.

A script is a list of phases. In each, a driver sets `hold`, feeds the west end of every row, and
waits for the mesh to sleep. A phase that lets a busy mesh go is a launch, and the last is timed.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from waferlab.cosim.wse.backend import Backend, Edge, Status, Until, Words
from waferlab.cosim.wse.bench.sender import pack_wavelets
from waferlab.firmware.errors import InputError
from waferlab.firmware.wse.fabric import WEST
from waferlab.firmware.wse.program import Program

# Also named in flat_driver.cpp.
SCRIPT_FILE = "script.txt"
OUTCOME_FILE = "outcome.txt"


class Phase(NamedTuple):
    hold: bool
    wavelets: list[list[int]]  # by row


@dataclass
class Script:
    """On disk it is whole numbers alone, in this order. A count precedes phases and wavelets."""

    width: int
    height: int
    color: int  # the one that carries commands
    colors: int
    cycle_limit: int  # for all phases together, so that a replay which goes astray still ends
    phases: list[Phase]

    def save(self, folder: Path) -> None:
        numbers = [self.width, self.height, self.color, self.colors, self.cycle_limit]
        numbers.append(len(self.phases))
        for hold, rows in self.phases:
            numbers.append(int(hold))
            for row in rows:
                numbers += [len(row), *row]
        (folder / SCRIPT_FILE).write_text(" ".join(map(str, numbers)))

    @classmethod
    def load(cls, folder: Path) -> "Script":
        take = map(int, (folder / SCRIPT_FILE).read_text().split()).__next__
        width, height = take(), take()

        def phase() -> Phase:
            return Phase(bool(take()), [[take() for _ in range(take())] for _ in range(height)])

        return cls(width, height, take(), take(), take(), [phase() for _ in range(take())])


class Outcome(NamedTuple):
    """What a driver reports: a line for the launch, then a line of wavelets for each row."""

    cycles: int
    seconds: float
    replies: list[list[int]]

    def save(self, folder: Path) -> None:
        lines: list[list[Any]] = [[self.cycles, self.seconds], *self.replies]
        text = "".join(f"{' '.join(map(str, line))}\n" for line in lines)
        (folder / OUTCOME_FILE).write_text(text)

    @classmethod
    def load(cls, folder: Path) -> "Outcome":
        (cycles, seconds), *rows = map(str.split, (folder / OUTCOME_FILE).read_text().splitlines())
        return cls(int(cycles), float(seconds), [list(map(int, row)) for row in rows])


class Recorder:
    """Stands between a `Host` that has no back door and its back end, and writes the script."""

    timed = True

    def __init__(self, program: Program, backend: Backend) -> None:
        self._arch, self._backend = program.arch, backend
        colors = self._arch.command_color, self._arch.colors
        self.script = Script(program.width, program.height, *colors, cycle_limit=0, phases=[])
        self.replies: list[list[int]] = [[] for _ in range(program.height)]
        self._begin_phase(hold=False)

    async def send(self, edge: Edge, color: int, words: Words) -> None:
        wavelets = self._wavelets(edge, color, words, self._arch.command_color)
        self.script.phases[-1].wavelets[edge.y].extend(wavelets)
        await self._backend.send(edge, color, words)

    async def take(self) -> dict[tuple[Edge, int], Words]:
        taken = await self._backend.take()
        for (edge, color), words in taken.items():
            self.replies[edge.y] += self._wavelets(edge, color, words, self._arch.reply_color)
        return taken

    async def hold(self, held: bool) -> None:
        self._begin_phase(hold=held)
        await self._backend.hold(held)

    async def run(self, cycles: int, until: Until) -> Status:
        status = await self._backend.run(cycles, until)
        if status.asleep:
            self._begin_phase(hold=self.script.phases[-1].hold)
        # A driver takes a few cycles more than the host did to see that a phase is over.
        self.script.cycle_limit = 2 * status.cycle + 10 * len(self.script.phases) + 100
        return status

    def _begin_phase(self, *, hold: bool) -> None:
        self.script.phases.append(Phase(hold, [[] for _ in self.replies]))

    def _wavelets(self, edge: Edge, color: int, words: Words, host_color: int) -> list[int]:
        if edge.side != WEST or color != host_color:
            raise InputError("a baseline can replay copies and launches, but no streams")
        return pack_wavelets(self._arch.colors, color, words.tolist())
