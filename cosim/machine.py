"""What the tools may ask of a machine. docs/how-to/adding-a-machine.md shows how to write one."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Protocol, TypeVar

from waferlab.cosim.record.transactions import Network
from waferlab.cosim.run.fuzzing import Fuzzer
from waferlab.cosim.run.limits import MAX_CYCLES
from waferlab.firmware.errors import InputError
from waferlab.firmware.presets import Preset

if TYPE_CHECKING:  # the model needs no Amaranth
    from waferlab.hdl.boards.platforms import Resources
    from waferlab.hdl.lib.component import Component

Arch = TypeVar("Arch", bound=Preset)
Size = tuple[int, int]  # a mesh's width and height


class Device(AbstractContextManager[Any], Protocol):
    """A mesh that has a program loaded inside a `with` block. Its kernels may ask more of it."""

    backend: str
    lockstep: bool
    warnings: list[str]

    @property
    def cycles(self) -> int | None:
        """The cycles of every launch so far, or None on a model."""

    @property
    def checked(self) -> int:
        """The values compared in lockstep so far."""

    def event_totals(self) -> dict[str, int | None]:
        """Each event count, summed over the PEs, or None where the back end lacks it."""


class System(Protocol):
    """A real product, as published: `wafers` meshes, each of `fabric` tiles like `arch`."""

    @property
    def arch(self) -> Preset: ...
    @property
    def fabric(self) -> Size: ...
    @property
    def clock_ghz(self) -> float | None: ...
    @property
    def wafers(self) -> int: ...


class Widths(NamedTuple):
    """What turns the event counts `multiply_adds`, `sram_accesses` and `hops` into rates."""

    multiply_adds_per_cycle: int
    bytes_per_access: int
    bytes_per_hop: int


class Bridge(NamedTuple):
    """The logic that joins a mesh to a serial line. It takes `resources`, and `per_pe` for each."""

    resources: "Resources"
    per_pe: "Resources"
    most_pes: int


class Machine(ABC, Generic[Arch]):
    """A kind of processor. The preset picks it, and a tool never asks which one it has.

    A machine must run kernels and give its RTL. The other parts are optional: a tool that needs
    one which is missing says so.
    """

    name: str
    presets: Sequence[Arch]  # the first is the default
    kernels: Path  # the folder of its built-in kernels
    network: Network  # reads its waves
    systems: Mapping[str, System] = {}
    mesh_noun = "wafer"  # what a system has several of
    export_page: Path | None = None  # a template that extends tools/fpga/ports.md
    max_cycles: int | None = MAX_CYCLES  # the limit of `waferlab run`, unless the user sets one
    split_blocks: tuple[str, ...] = ()  # those of the tile whose own blocks `area` lists
    fits_fpga = True  # without that, `area` and `fpga` refuse it before they build anything

    @abstractmethod
    def device(self, program: Any, **options: Any) -> Device:
        """`program` is what a kernel built, and `options` are fields of `RunOptions`."""

    @abstractmethod
    def tile(self, arch: Arch) -> "Component":
        """One tile's logic."""

    @abstractmethod
    def mesh(self, arch: Arch, size: Size) -> "Component":
        """The synthesisable design. For `area` and `fpga`, it is made of one `Block`, `pe`."""

    def system_like(self, arch: Arch) -> System | None:
        """The system whose clock suits that tile."""
        return None

    def largest_mesh(self, arch: Arch) -> Size | None:
        """If the preset has a floor plan that limits it."""
        return None

    def widths(self, arch: Arch) -> Widths | None:
        return None

    def board(self, arch: Arch, size: Size, *, analyser: bool = True) -> "Component":
        """The mesh behind its bridge, with the ports `rx`, `tx` and `leds`."""
        raise self._lacks("serial bridge")

    def bridge(self, *, analyser: bool = True) -> Bridge:
        raise self._lacks("serial bridge")

    def fuzzer(self, arch: Arch, size: Size, *, back_to_back: bool) -> Fuzzer:
        raise self._lacks("random programs")

    def random_preset(self, number: int) -> Arch:
        raise self._lacks("random tiles")

    def reference_page(self) -> str:
        """The manual's page of its instructions and registers."""
        raise self._lacks("reference page")

    def _lacks(self, what: str) -> InputError:
        return InputError(f"the {self.name} machine has no {what}")
