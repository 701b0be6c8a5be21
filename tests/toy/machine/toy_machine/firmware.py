"""The toy's preset, instructions, trace word and programs."""

from dataclasses import dataclass
from typing import ClassVar

from waferlab.firmware import kernel
from waferlab.firmware.errors import InputError
from waferlab.firmware.layout import Layout
from waferlab.firmware.presets import NAME, Preset, one_of
from waferlab.firmware.riscv.assembler import assemble
from waferlab.firmware.riscv.config import CoreConfig
from waferlab.firmware.riscv.isa import InstructionSet
from waferlab.firmware.riscv.rv32 import RD, RS1, encoding, plain

CUSTOM_0 = 0x0B
SEND, RECEIVE, STOP = range(3)
EXTENSION = [
    plain("send", encoding(CUSTOM_0, SEND), "send rs1 eastwards, when there is room", RS1),
    plain("receive", encoding(CUSTOM_0, RECEIVE), "wait for a word from the west", RD),
    plain("stop", encoding(CUSTOM_0, STOP), "end the program"),
]
CORE = CoreConfig(address_bits=32, extension=InstructionSet(EXTENSION))
TRACE = Layout(retire=Layout(valid=1, pc=32, instruction=32), asleep=1, faulted=1)


@dataclass(frozen=True, kw_only=True)
class Arch(Preset):
    rules: ClassVar = {"name": NAME, "ram_bytes": one_of(128, 256, 512, 1024)}

    name: str = "toy"
    ram_bytes: int = 256


def width_of(width, height):
    if height != 1:
        raise InputError(f"the toy is one row, so give --mesh {width}x1")
    return width


class Program:
    """Every core runs the same source, with its column in a0."""

    def __init__(self, job, source, **defines):
        self.arch, self.width = job.arch, width_of(job.width, job.height)
        limit = job.arch.ram_bytes
        self.image = assemble(source, CORE.instructions, defines=defines, memory_bytes=limit)

    def check(self):
        return []


class Kernel(kernel.Kernel):
    preset_type, program_type = Arch, Program
