"""What one launch runs: kernels, circular buffers and semaphores, each on some workers."""

import enum
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from pathlib import Path

from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import PE
from waferlab.firmware.tensix.arch import Arch
from waferlab.firmware.tensix.cores import BUFFERS, COMPUTE_CORES, HANDLE, WORD_BYTES, Core
from waferlab.firmware.tensix.floorplan import NOCS, Floorplan
from waferlab.firmware.tensix.formats import DataFormat
from waferlab.firmware.tensix.memory_map import (
    BUFFER_ALIGNMENT,
    MAX_ARGUMENTS,
    RESERVED_BYTES,
    SEMAPHORES,
)


class Role(enum.Enum):
    READER = enum.auto()
    WRITER = enum.auto()
    COMPUTE = enum.auto()  # is compiled once for each of the three compute cores


@dataclass(frozen=True)
class Source:
    """A kernel's file. If there is `text`, it is the source, and `path` only names it."""

    path: Path
    text: str | None = None


@dataclass(frozen=True, kw_only=True)
class ComputeConfig:
    phases: int = 4  # of the multipliers: 1 is LoFi, and 4 is HiFi4
    fp32_dst: bool = False
    whole_dst: bool = False
    approximate: bool = False
    exact_buffers: frozenset[int] = frozenset()  # whose FP32 tiles reach Dst with all their bits


@dataclass(frozen=True, kw_only=True)
class KernelSpec:
    source: Source
    role: Role
    workers: Sequence[PE]
    compile_args: Sequence[int] = ()
    named_args: Mapping[str, int] = field(default_factory=dict)
    defines: Mapping[str, str] = field(default_factory=dict)
    include_paths: Sequence[Path] = ()
    runtime_args: Mapping[PE, Sequence[int]] = field(default_factory=dict)
    common_args: Sequence[int] = ()
    noc: int | None = None  # by default a reader has NoC 0, and a writer NoC 1
    compute: ComputeConfig = ComputeConfig()

    @property
    def cores(self) -> tuple[Core, ...]:
        return COMPUTE_CORES if self.role is Role.COMPUTE else (Core[self.role.name],)

    @property
    def chosen_noc(self) -> int:
        return int(self.role is Role.WRITER if self.noc is None else self.noc)

    def __str__(self) -> str:
        return f"the {self.role.name.lower()} kernel {self.source.path.name}"

    def check(self) -> None:
        if self.noc not in (None, *range(NOCS)):
            raise InputError(f"{self} names NoC {self.noc}, and the NoCs are 0 and 1")
        if self.compute.phases not in range(1, 5):
            raise InputError(f"{self} has {self.compute.phases} phases, and may have 1 to 4")
        for number in self.compute.exact_buffers:
            _check_number(f"{self} names the circular buffer", number, BUFFERS)
        for name in self.defines:
            if not re.fullmatch(r"[A-Za-z_]\w*(\([\w, .]*\))?", name, re.ASCII):
                raise InputError(f"{self} defines {name!r}, which is no name for a macro")
        _check_words(f"a compile-time argument of {self}", self.compile_args)
        _check_words(f"a named argument of {self}", self.named_args.values())
        lists = {f"runtime argument on worker {pe}": v for pe, v in self.runtime_args.items()}
        for what, values in (lists | {"common argument": self.common_args}).items():
            if len(values) > MAX_ARGUMENTS:
                raise InputError(
                    f"{self} has {len(values):,} {what.replace('argument', 'arguments')}, "
                    f"and may have {MAX_ARGUMENTS:,}"
                )
            _check_words(f"a {what} of {self}", values)


@dataclass(frozen=True)
class PageFormat:
    format: DataFormat
    page_bytes: int


@dataclass(frozen=True, kw_only=True)
class CircularBuffer:
    """`size` bytes of each worker's L1, which all the numbers in `formats` share."""

    workers: Sequence[PE]
    size: int
    formats: Mapping[int, PageFormat]
    address: int | None = None  # of a tensor's shard. By default the launch finds it a place

    def __str__(self) -> str:
        return f"circular buffer {' and '.join(str(int(each)) for each in self.formats)}"

    def is_uneven(self, number: int) -> bool:
        """Whether some of its pages start inside a word of L1, where no compute core can point."""
        page_bytes = self.formats[number].page_bytes
        return page_bytes < self.size and page_bytes % WORD_BYTES != 0

    def check(self) -> None:
        if not self.formats:
            raise InputError("a circular buffer has no number: give it a format")
        for number, page in self.formats.items():
            _check_number("there is a circular buffer", number, BUFFERS)
            if self.size <= 0 or page.page_bytes <= 0 or self.size % page.page_bytes:
                raise InputError(
                    f"{self} has {self.size:,} bytes, "
                    f"which is no whole number of its pages of {page.page_bytes:,}"
                )
            if self.size // page.page_bytes >= (most := 1 << HANDLE.widths["capacity"]):
                raise InputError(f"{self} has too many pages: it may have {most - 1:,}")
        if self.address is not None and self.address % WORD_BYTES:
            raise InputError(f"{self} is at {self.address:#x}, no multiple of {WORD_BYTES}")


@dataclass(frozen=True, kw_only=True)
class Semaphore:
    number: int
    workers: Sequence[PE]
    initial: int = 0


@dataclass
class Program:
    arch: Arch
    width: int
    height: int
    kernels: list[KernelSpec] = field(default_factory=list)
    buffers: list[CircularBuffer] = field(default_factory=list)
    semaphores: list[Semaphore] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.floorplan = Floorplan(self.arch, self.width, self.height)

    def check(self) -> list[str]:
        """Raise InputError for what cannot be launched, and return warnings."""
        for kernel in self.kernels:
            kernel.check()
        for buffer in self.buffers:
            buffer.check()
        for each in self.semaphores:
            _check_number("there is a semaphore", each.number, SEMAPHORES)
            _check_words(f"the first value of semaphore {each.number}", [each.initial])
        self._check_claims(
            (f"{each.role.name.lower()} kernel", str(each), each.workers) for each in self.kernels
        )
        names = [
            *((f"circular buffer {int(n)}", b.workers) for b in self.buffers for n in b.formats),
            *((f"semaphore {each.number}", each.workers) for each in self.semaphores),
        ]
        self._check_claims((name, name, workers) for name, workers in names)
        self.buffer_addresses()
        return [
            f"{kernel} has runtime arguments for worker {min(idle)}, on which it does not run"
            for kernel in self.kernels
            if (idle := {pe for pe, v in kernel.runtime_args.items() if len(v)} - {*kernel.workers})
        ]

    def buffer_addresses(self, l1_end: int | None = None) -> list[int]:
        """As in Metalium, a buffer has one address: the lowest that is free on all its workers.

        Tensors lie at `l1_end` and above.
        """
        addresses, l1_bytes = [], self.arch.l1_bytes
        free = dict.fromkeys(self.floorplan.workers, RESERVED_BYTES)
        for buffer in self.buffers:
            if (address := buffer.address) is None:
                lowest = max((free[pe] for pe in buffer.workers), default=RESERVED_BYTES)
                address = lowest + -lowest % BUFFER_ALIGNMENT
                free |= dict.fromkeys(buffer.workers, address + buffer.size)
            end = address + buffer.size
            if address < RESERVED_BYTES or end > l1_bytes:
                raise InputError(
                    f"{buffer} does not fit: it would take the bytes from {address:,} to {end:,}, "
                    f"and L1 has room from {RESERVED_BYTES:,} to {l1_bytes:,}"
                )
            if buffer.address is None and l1_end is not None and end > l1_end:
                raise InputError(
                    f"{buffer} would end at byte {end:,} of L1, and clash with the tensors there, "
                    f"which begin at {l1_end:,}: use smaller buffers, or move a tensor to DRAM"
                )
            addresses.append(address)
        for buffer in self.buffers:
            for pe in buffer.workers:
                if buffer.address is not None and buffer.address < free[pe]:
                    raise InputError(
                        f"{buffer} is at byte {buffer.address:,} of L1, and the other buffers of "
                        f"worker {pe} reach up to {free[pe]:,}"
                    )
        return addresses

    def _check_claims(self, claims: Iterable[tuple[str, str, Sequence[PE]]]) -> None:
        """Each is what a worker may have only one of, its name, and the workers that have it."""
        owners: dict[tuple[str, PE], str] = {}
        for what, name, workers in claims:
            for pe in dict.fromkeys(workers):
                if pe not in self.floorplan.workers:
                    raise InputError(
                        f"{name} is on worker {pe}, outside the {self.width} x {self.height} mesh"
                    )
                if other := owners.get((what, pe)):
                    both = f"{name} twice" if other == name else f"both {other} and {name}"
                    raise InputError(f"worker {pe} has {both}")
                owners[what, pe] = name


def _check_number(subject: str, number: int, count: int) -> None:
    if number not in range(count):
        raise InputError(f"{subject} {number}, and the numbers go from 0 to {count - 1}")


def _check_words(subject: str, values: Iterable[int]) -> None:
    for value in values:
        if not (isinstance(value, Integral) and -(1 << 31) <= int(value) < 1 << 32):
            raise InputError(f"{subject} is {value!r}, which is no integer of 32 bits")
