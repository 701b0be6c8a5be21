"""What a program and the host agree on, beyond Linux's system calls for riscv64."""

import enum

NOTE_OWNER = "waferlab"  # of the ELF note that holds an executable's version, in four bytes
FORMAT_VERSION = 1
MAX_RANKS = 256


class Call(enum.IntEnum):
    """Our own system calls. Each comment gives the arguments."""

    VPRINTF = 0x5700  # a file descriptor, a format, a va_list
    ASSERT = 0x5701  # the text that was false, the file, the line, the function
    MPI_DELIVER = 0x5710  # a rank on another chip, an array of (to, from, bytes), its length
    MPI_MISUSE = 0x5711  # a format, a va_list
    MPI_ABORT = 0x5712  # the exit status
