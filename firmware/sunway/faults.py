"""Why a core halts."""

import enum

CAUSE_BITS = 5


class Fault(enum.IntEnum):
    """Each comment gives the fault's detail, which has 64 bits."""

    ILLEGAL_INSTRUCTION = 1  # 0
    BAD_FETCH = 2  # the address
    BAD_ADDRESS = 3  # the address
    MISALIGNED = 4  # the address
    BREAKPOINT = 5  # 0
    STACK_OVERFLOW = 6  # the stack pointer
    WRONG_CORE = 7  # 0
    BAD_TARGET = 8  # rs1 of the put
    BAD_SPAWN = 9  # the CPEs that are absent or still running

    BAD_DMA_MODE = 10  # the mode
    MISALIGNED_DMA = 11  # the value that is no multiple of 4
    BAD_DMA_LDM = 12  # the LDM address
    BAD_DMA_MEMORY = 13  # the address in main memory
    BAD_REPLY = 14  # the reply word's address
    DMA_IN_FLIGHT = 15  # the address of the access

    # Only the instruction `fault` raises these.
    LDM_FULL = 16  # the bytes asked for
    BAD_LDM_FREE = 17  # the address
    NOT_INITIALISED = 18  # 0
    UNSUPPORTED = 19  # the address of a string that says what
