"""A `Backend` on a board."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path

import numpy as np

from waferlab.cosim.run.messages import warn
from waferlab.cosim.wse.backend import Bytes, Edge, Status, Until, Words
from waferlab.cosim.wse.backends.serial import analyser
from waferlab.cosim.wse.backends.serial.choices import Choices
from waferlab.cosim.wse.backends.serial.line import Line, Reply
from waferlab.firmware.errors import InputError, RunError
from waferlab.firmware.grid import Mask
from waferlab.firmware.wse.analyser import Plan
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.bridge import MOST_SENT, Identity
from waferlab.firmware.wse.fabric import edge_links
from waferlab.firmware.wse.program import Program

Stream = tuple[Edge, int]  # and its color

_NOTHING = np.zeros(0, np.uint32)


@contextmanager
def open_serial(
    program: Program, *, port: str, waves: Path | None = None, pes: Mask | None = None
) -> Iterator["SerialBackend"]:
    """Reset the board's mesh, unless it is not the one that is wanted."""
    arch, width, height = program.arch, program.width, program.height
    with closing(Line(port)) as line:
        found, wanted = line.identify()[0], Identity.of(arch, width, height)
        if (found.width, found.height, found.fingerprint) != (width, height, wanted.fingerprint):
            differs = found.name == arch.name and found.fingerprint != wanted.fingerprint
            raise InputError(
                f"the board has {found.width} x {found.height} PEs of {found.name!r}, but the "
                f"program is for {width} x {height} of {'another ' * differs}{arch.name!r}"
            )
        if waves:
            analyser.require_analyser(found)
        backend = SerialBackend(line, arch, width, height)
        with _recorded(line, program, waves.absolute(), pes) if waves else nullcontext():
            yield backend


@contextmanager
def _recorded(line: Line, program: Program, path: Path, pes: Mask | None) -> Iterator[None]:
    """An analyser that the user has armed keeps its settings. A failed run has waves too."""
    from waferlab.cosim.wse.backends.serial.waves import save_capture  # slow to import

    plan = Plan(program.arch, program.width, program.height)
    if not analyser.state_of(line).armed:
        analyser.arm(line, plan, Choices().settings(plan, pes))
    try:
        yield
    except BaseException:
        with suppress(RunError, InputError):  # the board may be what has failed
            save_capture(analyser.Capture(line, plan), path, program, pes, warn)
        raise
    save_capture(analyser.Capture(line, plan), path, program, pes, warn)


class SerialBackend:
    """The mesh runs on between calls, so `run` may take more cycles than it was asked to."""

    timed = True

    def __init__(self, line: Line, arch: Arch, width: int, height: int) -> None:
        self.line, self._colors = line, arch.colors
        self._edges = [Edge(*each) for each in edge_links(width, height)]
        self._unsent: dict[Stream, Words] = {}
        self._portions: dict[Stream, int] = {}  # for those that were last refused in part
        self._received: dict[Stream, list[Words]] = defaultdict(list)
        self._held = False
        self._last = line.ask(reset=1, identify=1)

    async def send(self, edge: Edge, color: int, words: Words) -> None:
        if edge not in self._edges:
            raise InputError(f"PE ({edge.x}, {edge.y}) has no edge to the {edge.side.name.lower()}")
        if not 0 <= color < self._colors:
            raise InputError(f"color must be 0 to {self._colors - 1}, not {color}")
        if len(words):
            self._unsent[edge, color] = np.r_[self._unsent.get((edge, color), _NOTHING), words]

    async def take(self) -> dict[Stream, Words]:
        taken = {stream: np.concatenate(parts) for stream, parts in self._received.items()}
        self._received.clear()
        return taken

    async def hold(self, held: bool) -> None:
        self._held = held

    async def run(self, cycles: int, until: Until) -> Status:
        end, received, quiet_rounds = self._last.cycles + cycles, 0, 0
        while True:
            replies = [self._exchange(each) for each in [*self._unsent]] or [self._exchange(None)]
            taken = sum(each.header.taken for each in replies)
            arrived, flags = sum(len(each.words) for each in replies), self._last.header
            received += arrived
            # Room may have been made just after a stream was refused, so that is tried again.
            is_quiet = not taken and not arrived and all(each.header.asleep for each in replies)
            quiet_rounds = quiet_rounds + 1 if is_quiet else 0
            asleep = quiet_rounds > 1 if self._unsent else bool(flags.asleep)
            unsent = sum(map(len, self._unsent.values()))
            # Beside the line, any budget of cycles is short. So a transfer under way goes on.
            is_moving = taken or (arrived and until.received is not None)
            if asleep or until.met(flags.busy, flags.halted, unsent, received):
                break
            if self._last.cycles >= end and not is_moving:
                break
        _, cycle, busy_cycles, _ = self._last
        return Status(cycle, asleep, bool(flags.busy), bool(flags.halted), unsent, busy_cycles, 0)

    def _exchange(self, stream: Stream | None) -> Reply:
        words = (
            self._unsent[stream][: self._portions.get(stream, MOST_SENT)] if stream else _NOTHING
        )
        place = {"edge": self._edges.index(stream[0]), "color": stream[1]} if stream else {}
        self._last = reply = self.line.ask(words, hold=self._held, **place)
        if reply.header.restarted:
            raise RunError("the board was reset or lost power during the run")
        if stream:
            taken = reply.header.taken
            self._portions[stream] = (
                min(4 * taken + 4, MOST_SENT) if taken < len(words) else MOST_SENT
            )
            self._unsent[stream] = self._unsent[stream][taken:]
            if not len(self._unsent[stream]):
                del self._unsent[stream]
        if len(reply.words):
            self._received[self._edges[reply.header.edge], reply.header.color].append(reply.words)
        return reply

    async def poke(self, x: int, y: int, address: int, data: Bytes) -> None:
        raise InputError("a board has no backdoor")

    async def peek(self, x: int, y: int, address: int, shape: tuple[int, int, int]) -> Bytes:
        raise InputError("a board has no backdoor")
