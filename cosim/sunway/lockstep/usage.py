"""The registers and the pipe that an instruction uses, by which its issue is judged."""

from functools import lru_cache
from typing import Literal, NamedTuple

from waferlab.cosim.sunway.model import floating
from waferlab.cosim.sunway.model.hart import A0
from waferlab.cosim.sunway.model.integers import MULTIPLYING, PLAIN
from waferlab.firmware.riscv import rvv
from waferlab.firmware.riscv.rv32 import ABI_NAMES
from waferlab.firmware.riscv.rv64 import FLOAT_NAMES
from waferlab.firmware.sunway.cores import ISA, File

_FILES = {"r": File.INTEGER, "f": File.FLOAT, "v": File.VECTOR}
_OPERANDS = {file + role for file in _FILES for role in ("d", "s1", "s2", "s3")}
_ARITHMETIC = {*MULTIPLYING, *floating.DECODERS, *rvv.OPERATIONS}
_EITHER = {*PLAIN, *(each.name for each in rvv.CONFIGURATION)}


class Register(NamedTuple):
    file: int
    number: int

    def __str__(self) -> str:
        if self.file > File.VECTOR:
            return f"register {self.number} of a file {self.file}"
        return (ABI_NAMES[self.number], FLOAT_NAMES[self.number], f"v{self.number}")[self.file]


class Usage(NamedTuple):
    registers: frozenset[Register]  # that it reads or writes. x0 is none
    result: Register | None
    pipe: Literal["arithmetic", "memory"] | None


@lru_cache(maxsize=1 << 16)
def usage(name: str, word: int) -> Usage:
    fields = ISA[name].fields(word)
    named = {
        operand: Register(_FILES[operand[0]], number)
        for operand, number in fields.items()
        if operand in _OPERANDS and (number or operand[0] != "r")
    }
    if name == "ecall":
        named["rd"] = Register(File.INTEGER, A0)
    if not fields.get("vm", 1) or "merge" in name:
        named["mask"] = Register(File.VECTOR, 0)
    result = next((each for operand, each in named.items() if operand[1] == "d"), None)
    return Usage(
        frozenset(named.values()),
        result,
        "arithmetic" if name in _ARITHMETIC else None if name in _EITHER else "memory",
    )
