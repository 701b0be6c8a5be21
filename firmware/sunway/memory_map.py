"""The addresses that every core sees. docs/sunway/memory.md says who may use which."""

WORD_BYTES = 32  # of every memory, bus and vector register
LINE_BYTES = 128  # of the MPE's cache

LDM_BASE = 0x10_0000  # each CPE's own
CODE_BASE = 0x100_0000
MAIN_BASE = 0x200_0000  # main memory ends at `memory_bytes`, and the DRAM uses the same addresses
MEMORY_BITS = 33
REMOTE_BASE = 4 << MEMORY_BITS  # where the MPE can store to the other core groups' main memories

PC_BITS = 25
ADDRESS_BITS = MEMORY_BITS + 3


def remote(group: int, address: int) -> int:
    return REMOTE_BASE | group << MEMORY_BITS | address
