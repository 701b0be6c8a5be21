import re
from pathlib import Path

import pytest

from waferlab.firmware.errors import InputError
from waferlab.firmware.tensix.arch import SMALL
from waferlab.firmware.tensix.formats import DataFormat
from waferlab.firmware.tensix.memory_map import RESERVED_BYTES
from waferlab.firmware.tensix.program import (
    CircularBuffer,
    ComputeConfig,
    KernelSpec,
    PageFormat,
    Program,
    Role,
    Semaphore,
    Source,
)

LEFT, RIGHT = (0, 0), (1, 0)


def kernel(name="a.cpp", workers=(LEFT,), **fields):
    return KernelSpec(source=Source(Path(name)), role=Role.READER, workers=workers, **fields)


def buffer(number=0, size=64, page_bytes=16, workers=(LEFT,), address=None):
    formats = {number: PageFormat(DataFormat.UInt32, page_bytes)}
    return CircularBuffer(workers=workers, size=size, formats=formats, address=address)


def program(*parts):
    kinds = KernelSpec, CircularBuffer, Semaphore
    return Program(SMALL, 2, 1, *([p for p in parts if isinstance(p, kind)] for kind in kinds))


def test_a_buffer_has_one_aligned_address_on_all_its_workers():
    placed = program(
        buffer(0, 48),
        buffer(1, 256, workers=[RIGHT]),
        buffer(2, address=0x1_0000),
        buffer(3),
        buffer(4, workers=[LEFT, RIGHT]),
    )
    offsets = [address - RESERVED_BYTES for address in placed.buffer_addresses()]
    assert offsets == [0, 0, 0x1_0000 - RESERVED_BYTES, 64, 256]
    assert placed.check() == []


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ([kernel(), kernel("b.cpp")], "(0, 0) has both the reader kernel a.cpp and the reader"),
        ([kernel(workers=[(2, 0)])], "a.cpp is on worker (2, 0), outside the 2 x 1 mesh"),
        ([kernel(noc=2)], "names NoC 2"),
        ([kernel(compute=ComputeConfig(phases=0))], "has 0 phases"),
        ([kernel(defines={"A B": "1"})], "defines 'A B', which is no name"),
        ([kernel(compile_args=[1 << 32])], "is 4294967296, which is no integer of 32 bits"),
        (
            [kernel(runtime_args={LEFT: [0.5]})],
            "on worker (0, 0) of the reader kernel a.cpp is 0.5",
        ),
        ([kernel(runtime_args={LEFT: [0] * 1025})], "1,025 runtime arguments on worker (0, 0)"),
        ([kernel(common_args=[0] * 1025)], "1,025 common arguments, and may have 1,024"),
        ([buffer(32)], "circular buffer 32, and the numbers go from 0 to 31"),
        ([buffer(), buffer()], "worker (0, 0) has circular buffer 0 twice"),
        ([buffer(size=72)], "72 bytes, which is no whole number of its pages of 16"),
        ([buffer(page_bytes=0)], "no whole number of its pages of 0"),
        ([buffer(size=1 << 16, page_bytes=1)], "too many pages"),
        ([buffer(size=SMALL.l1_bytes)], "circular buffer 0 does not fit"),
        ([buffer(address=64)], "circular buffer 0 does not fit"),
        ([buffer(address=0x1_0004)], "no multiple of 16"),
        ([buffer(address=RESERVED_BYTES + 32), buffer(1)], "the other buffers of worker (0, 0)"),
        ([Semaphore(number=16, workers=[LEFT])], "semaphore 16, and the numbers go from 0 to 15"),
        ([Semaphore(number=1, workers=[LEFT])] * 2, "has semaphore 1 twice"),
    ],
)
def test_what_cannot_be_launched(parts, message):
    with pytest.raises(InputError, match=re.escape(message)):
        program(*parts).check()


def test_arguments_for_another_worker_are_a_warning():
    assert program(kernel(runtime_args={RIGHT: [1]})).check() == [
        "the reader kernel a.cpp has runtime arguments for worker (1, 0), on which it does not run"
    ]
