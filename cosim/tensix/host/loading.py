"""Writing what a launch needs into the workers' memories."""

import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from waferlab.cosim.tensix.backend import Backend, Memory
from waferlab.cosim.tensix.host.building import Binary
from waferlab.cosim.tensix.launched import Launched
from waferlab.firmware.grid import PE
from waferlab.firmware.riscv.elf import Executable
from waferlab.firmware.tensix import memory_map
from waferlab.firmware.tensix.buffers import divide_up
from waferlab.firmware.tensix.cores import BUFFERS, HANDLE, RAM_BASE, Core
from waferlab.firmware.tensix.memory_map import BufferEntry, Facts, Ram
from waferlab.firmware.tensix.program import Program
from waferlab.firmware.tensix.sources import word

Write = tuple[Memory, int, bytes]


class _Ring(NamedTuple):
    """A circular buffer on one worker."""

    addresses: range
    page_bytes: int


def load(
    backend: Backend, program: Program, binaries: Sequence[Binary], addresses: Sequence[int]
) -> Launched:
    """`addresses` are those of the program's buffers."""
    rings: dict[PE, dict[int, _Ring]] = defaultdict(dict)
    for buffer, address in zip(program.buffers, addresses, strict=True):
        for pe in buffer.workers:
            for number, page in buffer.formats.items():
                rings[pe][int(number)] = _Ring(
                    range(address, address + buffer.size), page.page_bytes
                )

    executables: dict[PE, dict[Core, Executable]] = defaultdict(dict)
    writes = list(_semaphores(program))
    for binary in binaries:
        writes += [*_executable(program, binary), *_arguments(binary)]
        writes += _facts_and_tables(program, binary, rings)
        for pe in binary.workers:
            executables[pe][binary.core] = binary.executable
    _poke(backend, writes)
    return Launched(
        program,
        executables=dict(executables),
        semaphores={s.number: memory_map.semaphore_address(s.number) for s in program.semaphores},
        buffers={pe: {n: ring.addresses for n, ring in own.items()} for pe, own in rings.items()},
    )


def _poke(backend: Backend, writes: Iterable[Write]) -> None:
    """Most workers get the same bytes."""
    groups = defaultdict(list)
    for memory, address, data in writes:
        if data:
            groups[memory.kind, address, data].append(memory)
    for (_, address, data), memories in groups.items():
        backend.poke(memories, address, data)


def _words(values: Iterable[int]) -> bytes:
    words = list(map(word, values))
    return struct.pack(f"<{len(words)}I", *words)


def _semaphores(program: Program) -> Iterator[Write]:
    """With the zeros below them and the mailbox above, which are cleared too."""
    first = memory_map.ZEROS.start
    images = {pe: bytearray(memory_map.MAILBOX.stop - first) for pe in program.floorplan.workers}
    for semaphore in program.semaphores:
        offset = memory_map.semaphore_address(semaphore.number) - first
        for pe in semaphore.workers:
            images[pe][offset : offset + 4] = _words([semaphore.initial])
    return ((Memory("l1", pe), first, bytes(image)) for pe, image in images.items())


def _executable(program: Program, binary: Binary) -> Iterator[Write]:
    executable, start = binary.executable, Ram.of(program.arch).data.start
    code = executable.contents(range(executable.code_end))
    data = executable.contents(range(start, max(start, executable.segments[-1].end)))
    for pe in binary.workers:
        yield Memory("code", pe, binary.core), 0, code
        yield Memory("ram", pe, binary.core), start - RAM_BASE, data


def _arguments(binary: Binary) -> Iterator[Write]:
    kernel, core = binary.kernel, binary.core
    if core is kernel.cores[0]:
        common = _words(kernel.common_args)
        for pe in binary.workers:
            own = _words(kernel.runtime_args.get(pe, ()))
            yield Memory("l1", pe), memory_map.argument_address(core), own
            yield Memory("l1", pe), memory_map.common_argument_address(core), common


def _facts_and_tables(
    program: Program, binary: Binary, rings: Mapping[PE, Mapping[int, _Ring]]
) -> Iterator[Write]:
    kernel, core, ram = binary.kernel, binary.core, Ram.of(program.arch)
    corner = [min(pe[axis] for pe in kernel.workers) for axis in (0, 1)]
    tables: dict[frozenset[tuple[int, _Ring]], bytes] = {}
    for pe in binary.workers:
        x, y = program.floorplan.virtual(pe)
        counts = len(kernel.runtime_args.get(pe, ())), len(kernel.common_args)
        facts = Facts(x | x << 8, y | y << 8, *pe, corner[0], corner[1], *counts)
        own = rings.get(pe, {})
        if (key := frozenset(own.items())) not in tables:
            tables[key] = b"".join(_words(_entry(n, own.get(n), core)) for n in range(BUFFERS))
        yield Memory("ram", pe, core), ram.facts - RAM_BASE, _words(facts) + tables[key]


def _entry(number: int, ring: _Ring | None, core: Core) -> BufferEntry:
    unit = memory_map.pointer_unit(core)
    if ring is None:
        nowhere = (memory_map.NO_BUFFER_BASE + number * memory_map.NO_BUFFER_BYTES) // unit
        return BufferEntry(0, nowhere, 0, 0, nowhere, nowhere, 0, 0)
    # A page of no whole number of units is rounded up, so that the pointer still wraps in time.
    start, page = ring.addresses.start // unit, divide_up(ring.page_bytes, unit)
    pages = len(ring.addresses) // ring.page_bytes
    size = pages * page
    handle = HANDLE.pack(buffer=number, capacity=pages)
    return BufferEntry(size, start + size, page, pages, start, start, handle, 0)
