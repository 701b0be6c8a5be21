"""Why a worker halts."""

import enum

CAUSE_BITS = 5


class Fault(enum.IntEnum):
    """The first six are the core's own `Trap`. Each comment gives the fault's detail."""

    ILLEGAL_INSTRUCTION = 1  # 0
    BAD_FETCH = 2  # the address
    BAD_ADDRESS = 3  # the address
    MISALIGNED = 4  # the address
    BREAKPOINT = 5  # 0
    STACK_OVERFLOW = 6  # the stack pointer

    WRONG_CORE = 7  # 0
    BAD_BUFFER = 8  # rs1
    NO_ROOM = 9  # the buffer
    NO_DATA = 10  # the buffer
    BAD_COMMAND = 11  # its low word
    DST_RANGE = 12  # the tile
    BAD_LENGTH = 13  # the length
    BAD_TARGET = 14  # the target
    OUTSIDE_L1 = 15  # the first address
    BAD_REMOTE_ADDRESS = 16  # the remote address
    MISALIGNED_TRANSFER = 17  # the remote address
    WRONG_RECEIVERS = 18  # how many there really are
    READ_BEFORE_BARRIER = 19  # the first address of the access
    SOURCE_CHANGED = 20  # the first address of the write
    IN_FLIGHT = 21  # what is, as `Pending` bits

    # Only the instruction `fault` raises these.
    ASSERTION = 22  # 0
    POINTER_OVERRUN = 23  # the buffer
    NO_SUCH_BUFFER = 24  # the buffer
    BAD_FORMAT = 25  # the buffer
    NO_SUCH_ARGUMENT = 26  # its index
    NO_SUCH_SEMAPHORE = 27  # its number
