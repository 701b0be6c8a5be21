"""Where a launch puts things, in each worker's L1 and in each core's RAM."""

from typing import NamedTuple

from waferlab.firmware.tensix.arch import Arch
from waferlab.firmware.tensix.cores import BUFFERS, RAM_BASE, WORD_BYTES, Core

SEMAPHORES = 16
MAX_ARGUMENTS = 1024  # of a kernel on one worker. It may have as many common ones
BUFFER_ALIGNMENT = 32

ZEROS = range(0x400, 0x600)  # which kernels copy to clear memory
SEMAPHORE_BASE = ZEROS.stop
MAILBOX = range(0x700, 0x800)  # in which the unpack core passes values to the other two
ARGUMENT_BASE = 0x2000
RESERVED_BYTES = ARGUMENT_BASE + 3 * 2 * 4 * MAX_ARGUMENTS  # buffers and tensors lie above

# Working kernels take the addresses of buffers and semaphores that do not exist, and never use
# them. They get these, which lie outside L1, so that only a use is a fault.
NO_BUFFER_BASE, NO_BUFFER_BYTES = 0x0C00_0000, 0x1_0000
NO_SEMAPHORE_BASE = 0x0D00_0000


def semaphore_address(number: int) -> int:
    return SEMAPHORE_BASE + WORD_BYTES * number


def argument_address(core: Core) -> int:
    """The three compute cores share their arguments."""
    return ARGUMENT_BASE + min(core, Core.UNPACK) * 2 * 4 * MAX_ARGUMENTS


def common_argument_address(core: Core) -> int:
    return argument_address(core) + 4 * MAX_ARGUMENTS


def pointer_unit(core: Core) -> int:
    """As on silicon, a compute core's table counts words of L1, and a data core's counts bytes."""
    return WORD_BYTES if core >= Core.UNPACK else 1


class Facts(NamedTuple):
    """What the host tells a core in each launch. Each is a word, and a symbol of the kernel's."""

    my_x: int  # a byte for each NoC
    my_y: int
    waferlab_column: int
    waferlab_row: int
    waferlab_first_column: int  # of the kernel's workers
    waferlab_first_row: int
    waferlab_argument_count: int
    waferlab_common_count: int


class BufferEntry(NamedTuple):
    """A core's view of a circular buffer: Metalium's `LocalCBInterface`."""

    fifo_size: int
    fifo_limit: int
    fifo_page_size: int
    fifo_num_pages: int
    fifo_rd_ptr: int
    fifo_wr_ptr: int
    handle: int  # for the `cb.` instructions, or zero if the worker has no such buffer
    fifo_wr_tile_ptr: int  # how far the packer has got since the last push


class Ram(NamedTuple):
    """The stack lies below `facts`, and the kernel's variables and constants in `data`."""

    facts: int
    buffers: int
    data: range
    print_records: int  # that the log of printed values holds

    @classmethod
    def of(cls, arch: Arch) -> "Ram":
        facts = RAM_BASE + arch.ram_bytes * 3 // 8
        buffers = facts + 4 * len(Facts._fields)
        data = buffers + BUFFERS * 4 * len(BufferEntry._fields)
        return cls(facts, buffers, range(data, RAM_BASE + arch.ram_bytes), arch.ram_bytes // 64)
