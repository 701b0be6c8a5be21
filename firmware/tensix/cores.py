"""A worker's five cores: their addresses, and the instructions that they add to RV32IM."""

import enum

from waferlab.firmware.layout import Layout
from waferlab.firmware.riscv.config import CoreConfig
from waferlab.firmware.riscv.isa import Instruction, InstructionSet, Operand
from waferlab.firmware.riscv.rv32 import RD, RS1, RS2, encoding, plain


class Core(enum.IntEnum):
    WRITER = 0  # silicon's BRISC, or RISCV_0
    READER = 1  # NCRISC, or RISCV_1
    UNPACK = 2
    MATH = 3
    PACK = 4


DATA_CORES = (Core.WRITER, Core.READER)
COMPUTE_CORES = (Core.UNPACK, Core.MATH, Core.PACK)

RAM_BASE = 0xFFB0_0000  # L1 starts at 0, and so does the code, which only fetches can reach
PC_BITS = 20
WORD_BYTES = 16  # of L1
BUFFERS = 32

HANDLE = Layout(buffer=16, capacity=16)  # the rs1 of a `cb.` instruction


class Pending(enum.IntFlag):
    """What a barrier on NoC 0 can wait for. Those of NoC 1 are `PENDING_BITS` higher."""

    READS = 1  # that have not landed
    UNSENT = 2  # writes whose source has not all been read
    ACKS = 4  # of writes
    ATOMICS = 8  # acknowledgements of increments


PENDING_BITS = len(Pending)

_CUSTOM_0 = 0x0B
_BOTH = RS1, RS2
_GROUPS: list[list[tuple[str, tuple[Operand, ...], str]]] = [
    [
        ("stop", (), "end the kernel"),
        ("fault", _BOTH, "halt the worker with the cause rs1 and the detail rs2"),
        ("host", (), "wait until the host resumes this core"),
        ("cycle", (RD,), "rd = the cycles since the launch began"),
    ],
    [
        ("wait.eq", _BOTH, "wait until the L1 word at rs1 equals rs2"),
        ("wait.ge", _BOTH, "wait until the L1 word at rs1 is at least rs2, unsigned"),
    ],
    [
        ("cb.reserve", _BOTH, "wait until the buffer rs1 has room for rs2 pages"),
        ("cb.push", _BOTH, "give rs2 pages to the consumer of the buffer rs1"),
        ("cb.wait", _BOTH, "wait until the buffer rs1 holds rs2 pages"),
        ("cb.pop", _BOTH, "give rs2 pages back to the producer of the buffer rs1"),
        ("cb.fits", (RD, *_BOTH), "rd = whether `cb.reserve` would go on at once"),
        ("cb.holds", (RD, *_BOTH), "rd = whether `cb.wait` would go on at once"),
    ],
    [
        ("noc.remote", _BOTH, "aim the next transfers at the address rs1 of the target rs2"),
        ("noc.read", _BOTH, "start to copy rs2 bytes from there to the L1 address rs1"),
        ("noc.write", _BOTH, "start to copy rs2 bytes from the L1 address rs1 to there"),
        ("noc.put", _BOTH, "start to write the word rs1 there"),
        ("noc.add", _BOTH, "start to add rs1 to the word there"),
        ("noc.barrier", (RS1,), "wait until none of what rs1 names is pending"),
        ("noc.done", (RD, RS1), "rd = whether `noc.barrier` would go on at once"),
        ("noc.check", _BOTH, "fault if the rs2 bytes from rs1 still await a read barrier"),
    ],
    [
        ("issue", _BOTH, "queue the command whose low word is rs1 and whose high word is rs2"),
        ("drain", (), "wait until this core's commands have all finished"),
    ],
]

INSTRUCTIONS: list[Instruction] = [
    plain(name, encoding(_CUSTOM_0, funct3, funct7), summary, *operands)
    for funct3, group in enumerate(_GROUPS)
    for funct7, (name, operands, summary) in enumerate(group)
]
CORE = CoreConfig(address_bits=32, extension=InstructionSet(INSTRUCTIONS))
