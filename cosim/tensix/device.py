"""A Tensix chip to talk to from ordinary, blocking Python."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, Self

from waferlab.cosim.run import messages
from waferlab.cosim.run.devices import ClosingDevice
from waferlab.cosim.run.keywords import takes_options
from waferlab.cosim.tensix.backend import EVENTS, Backend, Memory
from waferlab.cosim.tensix.backends.opening import open_backend
from waferlab.cosim.tensix.host.building import build_program
from waferlab.cosim.tensix.host.idle_calls import idle_calls
from waferlab.cosim.tensix.host.loading import load
from waferlab.cosim.tensix.host.running import Run
from waferlab.cosim.tensix.launched import Launched
from waferlab.cosim.tensix.options import Options
from waferlab.firmware.errors import InputError, RunError
from waferlab.firmware.grid import PE
from waferlab.firmware.tensix.buffers import Allocator, Buffer
from waferlab.firmware.tensix.cores import Core
from waferlab.firmware.tensix.floorplan import Floorplan
from waferlab.firmware.tensix.memory_map import RESERVED_BYTES
from waferlab.firmware.tensix.program import Program

if TYPE_CHECKING:
    from waferlab.cosim.tensix.record.recorder import Recorder


class Device(ClosingDevice):
    """A chip, from the start of a `with` block to its end. Memories last from launch to launch.

    `allocator` gives out buffers in its DRAM and its L1. The keyword arguments are the options of
    a run, which the manual lists on a page of that name.
    """

    _recorder: "Recorder | None"

    @takes_options(Options)
    def __init__(self, floorplan: Floorplan, options: Options) -> None:
        super().__init__(EVENTS)
        self.floorplan, self._options = floorplan, options
        self.backend, self.lockstep = options.backend_name, options.in_lockstep
        self.allocator = Allocator(floorplan, l1_start=RESERVED_BYTES)
        self.warnings: list[str] = []
        self._chip: Backend | None = None
        self._loaded: tuple[Launched, dict[PE, list[Core]]] | None = None
        self._cycles = 0

    def __enter__(self) -> Self:
        if self._chip:
            raise InputError("a device can be opened only once")
        if self._options.recordings:
            from waferlab.cosim.tensix.record.recorder import Recorder  # slow to import

            self._recorder = Recorder(self.floorplan, self._options)
        resources, observers = ExitStack(), [self._recorder] if self._recorder else []
        self._chip = resources.enter_context(open_backend(self.floorplan, self._options, observers))
        self._resources = resources
        return self

    @property
    def chip(self) -> Backend:
        if not (self._chip and self._resources):
            raise InputError("the device is not open: use it inside `with Device(...) as device:`")
        return self._chip

    @property
    def cycles(self) -> int | None:
        """The cycles of every launch so far, or None on the model."""
        return self._cycles if self._chip and self._chip.timed else None

    @property
    def checked(self) -> int:
        """The values compared in lockstep so far."""
        checker = getattr(self._chip, "checker", None)
        return int(checker.checked) if checker else 0

    def _events(self) -> dict[str, int | None]:
        return self.chip.events()

    def poke(self, memories: Sequence[Memory], address: int, data: bytes) -> None:
        """Write the same bytes to each memory. Like every copy, it takes no cycles."""
        for memory in memories:
            self._check_access(memory, address, len(data))
        self.chip.poke(memories, address, data)

    def peek(self, memory: Memory, address: int, size: int) -> bytes:
        self._check_access(memory, address, size)
        return self.chip.peek(memory, address, size)

    def write(self, buffer: Buffer, data: bytes) -> None:
        """Fill a buffer with its pages, which `data` holds one after another."""
        for bank, image in buffer.scatter(data).items():
            self.poke([Memory(buffer.kind, bank)], buffer.address, image)

    def read(self, buffer: Buffer) -> bytes:
        return buffer.gather(lambda bank, at, size: self.peek(Memory(buffer.kind, bank), at, size))

    def launch(self, program: Program, l1_end: int | None = None) -> int | None:
        """Compile a program, run it to its end, and return its cycles, or None on the model.

        Its circular buffers must end by `l1_end`, and below all that `allocator` has put in L1.
        """
        self._check_ready()
        if (theirs := program.floorplan) != (ours := self.floorplan):
            raise InputError(
                f"the program is for {theirs.width} x {theirs.height} workers of {theirs.arch.name}"
                f", and the device has {ours.width} x {ours.height} of {ours.arch.name}"
            )
        self._warn(program.check())
        lowest = self.allocator.l1_end
        l1_end = lowest if l1_end is None else min(lowest, l1_end)
        addresses = program.buffer_addresses(l1_end)
        binaries = build_program(program, l1_end)
        self._warn(suspects := idle_calls(binaries))
        launched = replace(load(self.chip, program, binaries, addresses), suspects=suspects)
        self._loaded = launched, {pe: list(cores) for pe, cores in launched.executables.items()}
        return self.run_loaded()

    def load_images(self, images: Mapping[PE, Mapping[Core, bytes]]) -> None:
        """Give those cores bare machine code, which `run_loaded` starts at address 0."""
        for pe, cores in images.items():
            for core, code in cores.items():
                self.poke([Memory("code", pe, core)], 0, code)
        plan = self.floorplan
        launched = Launched(Program(plan.arch, plan.width, plan.height))
        self._loaded = launched, {pe: list(cores) for pe, cores in images.items() if cores}

    def run_loaded(self) -> int | None:
        """Start the cores that were loaded, and return as `launch` does."""
        self._check_ready()
        if not self._loaded:
            raise InputError("nothing is loaded: call load_images first")
        (launched, cores), self._loaded = self._loaded, None
        run = Run(self.chip, launched, self._options.max_cycles)
        if not cores:
            return run.cycles
        if self._recorder:
            self._recorder.launching(launched)
        try:
            self.chip.start(cores)
            run.complete()
        except BaseException as error:
            self._failure = error
            raise
        finally:
            self._cycles += run.elapsed
        return run.cycles

    def _check_ready(self) -> None:
        if self._failure:
            raise RunError("an earlier launch did not finish, so open a new device for the next")

    def _check_access(self, memory: Memory, address: int, size: int) -> None:
        arch, (kind, owner, core) = self.floorplan.arch, memory
        sizes = {"l1": arch.l1_bytes, "code": arch.code_bytes, "ram": arch.ram_bytes}
        owners = range(arch.banks) if kind == "dram" else self.floorplan.workers
        if owner not in owners or (core is None) == (kind in ("code", "ram")):
            raise InputError(f"this chip has no {memory}")
        if address < 0 or size < 0 or address + size > sizes.get(kind, arch.dram_bytes):
            raise InputError(f"{size:,} bytes from {address:#x} do not lie within the {kind}")

    def _warn(self, warnings: Sequence[str]) -> None:
        for warning in warnings:
            if warning not in self.warnings:
                self.warnings.append(warning)
                messages.warn(warning)
