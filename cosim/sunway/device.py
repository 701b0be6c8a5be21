"""A Sunway machine with a program loaded, to talk to from ordinary, blocking Python."""

import resource
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Self

from waferlab.cosim.run.devices import ClosingDevice
from waferlab.cosim.run.keywords import takes_options
from waferlab.cosim.sunway.backend import EVENTS, Backend
from waferlab.cosim.sunway.backends.opening import open_backend
from waferlab.cosim.sunway.host.fence import Fence
from waferlab.cosim.sunway.host.loading import lay_out, load, read_executable
from waferlab.cosim.sunway.host.process import Process
from waferlab.cosim.sunway.host.running import Run
from waferlab.cosim.sunway.job import Job
from waferlab.cosim.sunway.launched import Launched, Rank
from waferlab.cosim.sunway.options import Options
from waferlab.firmware.diagnostics import suggestion
from waferlab.firmware.errors import InputError, RunError
from waferlab.firmware.sunway.memory_map import MAIN_BASE
from waferlab.firmware.sunway.program import Program

if TYPE_CHECKING:
    from waferlab.cosim.sunway.record.recorder import Recorder


class Device(ClosingDevice):
    """One run of a program, from the start of a `with` block to its end.

    A `Program` is built first, and has a rank on each group of its floor plan. The keyword
    arguments are the options of a run, which the manual lists on a page of that name.
    """

    _recorder: "Recorder | None"  # of the first chip

    @takes_options(Options)
    def __init__(self, program: Program | Job, options: Options) -> None:
        super().__init__(EVENTS)
        self.job = program if isinstance(program, Job) else _built(program)
        self.floorplan, self._options = self.job.floorplan, options
        self.backend, self.lockstep = options.backend_name, options.in_lockstep
        self.warnings: list[str] = []
        self.executable = read_executable(self.job.executable, self.floorplan.arch)
        self._layout, self._fence = lay_out(self.job, self.executable), Fence(options.writable)
        self._chips: list[Backend] = []
        self._processes: list[Process] = []
        self._stack_pointers: list[int] = []
        self._run: Run | None = None
        self._cycles: int | None = None

    def __enter__(self) -> Self:
        if self._chips:
            raise InputError("a device can be opened only once")
        if self._options.recordings:
            from waferlab.cosim.sunway.record.recorder import Recorder  # slow to import

            self._recorder = Recorder(self.job.chips[0], self._options, self.job.ranks)
        if len(self.job.chips) > 1:
            _allow_more_files()
        with ExitStack() as resources:
            for number, plan in enumerate(self.job.chips):
                observers = [self._recorder] if self._recorder and not number else []
                chip = resources.enter_context(open_backend(plan, self._options, observers))
                self._chips.append(chip)
                for group in range(plan.groups):
                    self._load(Rank(len(self._processes), chip, plan, group), resources)
            self._cycles = 0 if self._chips[0].timed else None
            self._resources = resources.pop_all()
        return self

    def _load(self, rank: Rank, resources: ExitStack) -> None:
        process = Process(self.job, rank, self._layout, self._fence, self._options.seed)
        resources.callback(process.close)
        self._processes.append(process)
        seed = process.random.randbytes(16)
        self._stack_pointers.append(load(self.job, self.executable, self._layout, rank, seed))

    @property
    def ranks(self) -> Sequence[Rank]:
        if not self._resources:
            raise InputError("the device is not open: use it inside `with Device(...) as device:`")
        return [process.rank for process in self._processes]

    @property
    def chip(self) -> Backend:
        """The first one."""
        return self.ranks[0].backend

    @property
    def cycles(self) -> int | None:
        """The cycles of the launch, or None on the model."""
        return self._cycles

    @property
    def checked(self) -> int:
        """The values compared in lockstep so far."""
        checkers = (getattr(chip, "checker", None) for chip in self._chips)
        return sum(int(checker.checked) for checker in checkers if checker)

    def _events(self) -> dict[str, int | None]:
        counts = [chip.events() for chip in self._chips]
        return {
            name: None if first is None else sum(each[name] or 0 for each in counts)
            for name, first in counts[0].items()
        }

    def write(self, symbol: str, data: bytes, rank: int | None = None) -> None:
        """Fill the start of a global variable, by default in every rank. It takes no cycles."""
        address, _ = self._variable(symbol, len(data))
        for each in self.ranks if rank is None else [self._rank(rank)]:
            each.space().write(address, data)

    def read(self, symbol: str, size: int | None = None, rank: int = 0) -> bytes:
        """The first `size` bytes of a global variable, or all of it."""
        return self._rank(rank).space().read(*self._variable(symbol, size))

    def launch(self) -> int | None:
        """Run `main` to its exit with status 0, and return the cycles, or None on the model."""
        if status := self.run():
            self._failure = RunError(f"the program exited with status {status}")
            raise self._failure
        return self.cycles

    def run(self) -> int:
        """Like `launch`, but it returns the exit status, whatever that is."""
        launched = Launched(self.job, self.executable, self.ranks)
        if self._run:
            raise InputError("a program runs only once: open a new device for the next run")
        self._run = Run(launched, self._processes, self._options.max_cycles)
        if self._recorder:
            self._recorder.launching(launched)
        for stream in (sys.stdout, sys.stderr):  # the program writes past Python's buffers
            stream.flush()
        try:
            for rank, sp in zip(launched.ranks, self._stack_pointers, strict=True):
                rank.backend.start(rank.group, self.executable.entry, sp, self._layout.mpe_stack[0])
            return self._run.complete()
        except BaseException as error:
            self._failure = error
            raise
        finally:
            self._cycles = self._run.cycles

    def _rank(self, number: int) -> Rank:
        if not 0 <= number < self.job.ranks:
            raise InputError(f"the ranks are 0 to {self.job.ranks - 1}, not {number}")
        return self.ranks[number]

    def _variable(self, name: str, size: int | None) -> tuple[int, int]:
        symbols = self.executable.symbols
        if not (symbol := symbols.get(name)):
            raise InputError(f"the program uses no variable {name}{suggestion(name, symbols)}")
        if symbol.address < MAIN_BASE:
            raise InputError(f"{name} is not a variable in main memory")
        if size is not None and not 0 <= size <= symbol.size:
            raise InputError(f"{name} has {symbol.size:,} bytes, not {size:,}")
        return symbol.address, symbol.size if size is None else size


def _built(program: Program) -> Job:
    from waferlab.cosim.sunway.toolchain.building import build  # `bsub` needs no compiler

    return Job(build(program), program.floorplan, program.floorplan.groups)


def _allow_more_files() -> None:
    """Every rank has streams of its own, and the usual limit is only 1,024."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
