"""The registers and instructions that the MPE and the CPEs add to RISC-V."""

import enum
from collections.abc import Iterator
from typing import Any

from waferlab.firmware.riscv import rv64, rvv
from waferlab.firmware.riscv.isa import Instruction, InstructionSet
from waferlab.firmware.riscv.rv32 import RS1, RS2, encoding, plain
from waferlab.firmware.riscv.rvv import VD, VS2


class Role(enum.Enum):
    MPE = "MPE"
    CPE = "CPE"


class File(enum.IntEnum):
    """A register file."""

    INTEGER = 0
    FLOAT = 1
    VECTOR = 2


class Csr(enum.IntEnum):
    """Those from 0xC00 on can only be read."""

    FFLAGS = 0x001
    FRM = 0x002
    FCSR = 0x003
    STACK_LIMIT = 0x800
    CYCLE = 0xC00
    VL = 0xC20
    VTYPE = 0xC21
    VLENB = 0xC22
    ID = 0xCC0  # ROW * COLUMNS + COLUMN. All three are 0 on the MPE
    ROW = 0xCC1
    COLUMN = 0xCC2
    ROWS = 0xCC3
    COLUMNS = 0xCC4
    GROUP = 0xCC5
    RUNNING = 0xCC6  # on the MPE, a bit for each CPE that has been spawned and has not stopped


class Mode(enum.IntEnum):
    """Of a DMA."""

    PE = 0
    BROADCAST = 1
    ROW = 2


class Atomic(enum.IntEnum):
    """What the memory controller can do to a word or a doubleword. `sc` is a `COMPARE_AND_SWAP`."""

    ADD = 0
    SWAP = 1
    XOR = 2
    OR = 3
    AND = 4
    MIN = 5
    MAX = 6
    MINU = 7
    MAXU = 8
    COMPARE_AND_SWAP = 9


EVERYONE = 8  # as the target of a put

_CUSTOM_0, _CUSTOM_1, _CUSTOM_2 = 0x0B, 0x2B, 0x5B
_BOTH = RS1, RS2


def _accesses() -> Iterator[Instruction]:
    loads = {
        "vldd": "load 32 aligned bytes",
        "vlds": "load 16 aligned bytes, and clear the rest",
        "ldde": "load a doubleword into every element",
        "ldse": "load a word into every element",
        "vldr": "`vldd` from the LDM, and put the result to the whole row",
        "vldc": "`vldd` from the LDM, and put the result to the whole column",
        "ldder": "`ldde` from the LDM, and put the result to the whole row",
        "lddec": "`ldde` from the LDM, and put the result to the whole column",
    }
    for funct3, (name, summary) in enumerate(loads.items()):
        yield rv64.load(name, encoding(_CUSTOM_0, funct3), summary, VD)
    yield rv64.store("vstd", encoding(_CUSTOM_1, 0), "store 32 aligned bytes", VS2)
    yield rv64.store("vsts", encoding(_CUSTOM_1, 1), "store the low 16 bytes, aligned", VS2)


def _group(funct3: int, *rows: tuple[Any, ...]) -> list[Instruction]:
    return [
        plain(name, encoding(_CUSTOM_2, funct3, funct7), summary, *operands)
        for funct7, (name, summary, *operands) in enumerate(rows)
    ]


ACCESSES = list(_accesses())
MESSAGES = _group(
    0,
    ("putr", "send vs2 to the column rs1 of this row, or to all others if rs1 is 8", VS2, RS1),
    ("putc", "send vs2 to the row rs1 of this column, or to all others if rs1 is 8", VS2, RS1),
    ("getr", "vd = the oldest message from this row", VD),
    ("getc", "vd = the oldest message from this column", VD),
)
CONTROL = _group(
    1,
    ("stop", "end, once this core's stores, messages and transfers are on their way or done"),
    ("fault", "halt with the cause rs1 and the detail rs2", *_BOTH),
)
# The core hands these to its tile.
CPE_REQUESTS = _group(
    2,
    ("sync.row", "wait for the CPEs of this row whose columns are the bits of rs1", RS1),
    ("sync.column", "wait for the CPEs of this column whose rows are the bits of rs1", RS1),
    ("sync.array", "wait for the CPEs whose numbers are the bits of rs1", RS1),
    ("dma.size", "the next transfers have rs1 bytes, and the reply word at rs2", *_BOTH),
    ("dma.blocks", "they have blocks of rs1 bytes in main memory, with gaps of rs2", *_BOTH),
    ("dma.mode", "they have the mode rs1, and a broadcast goes to the rows in rs2", *_BOTH),
    ("dma.get", "start to copy from main memory at rs1 to the LDM at rs2", *_BOTH),
    ("dma.put", "start to copy to main memory at rs1 from the LDM at rs2", *_BOTH),
)
MPE_REQUESTS = _group(
    3,
    ("spawn.with", "the next CPEs start with rs1 in a0 and rs2 in a1", *_BOTH),
    ("spawn", "start the CPEs whose numbers are the bits of rs2, at the address rs1", *_BOTH),
    ("join", "wait until none of the CPEs whose numbers are the bits of rs1 is running", RS1),
)
FORWARDING = [each for each in ACCESSES if each.name in ("vldr", "vldc", "ldder", "lddec")]

OWN = [*ACCESSES, *MESSAGES, *CONTROL, *CPE_REQUESTS, *MPE_REQUESTS]
ISA = InstructionSet([*rv64.RV64, *rvv.RVV, *OWN])
# What the other kind of core alone has, and so is the fault WRONG_CORE.
FORBIDDEN = {Role.MPE: [*FORWARDING, *MESSAGES, *CPE_REQUESTS], Role.CPE: MPE_REQUESTS}
