"""How the checks object."""

from enum import Enum
from typing import NamedTuple

from waferlab.cosim.run.failures import Mismatch
from waferlab.cosim.sunway.model.core import Core
from waferlab.firmware.riscv.disassembler import disassemble_word
from waferlab.firmware.sunway import floorplan
from waferlab.firmware.sunway.cores import ISA


class Origin(NamedTuple):
    """The instruction to look at."""

    core: Core
    pc: int


class Wrong(Exception):
    """A `Mismatch` that does not yet know its cycle. Its `origin` may be the next instruction."""

    def __init__(
        self, what: str, expected: object, actual: object, origin: Origin | None = None
    ) -> None:
        super().__init__(what)
        self.what, self.origin = what, origin
        self.expected, self.actual = _shown(expected), _shown(actual)


def expect(what: str, expected: object, actual: object, origin: Origin | None = None) -> None:
    if expected != actual:
        raise Wrong(what, expected, actual, origin)


def _shown(value: object) -> str:
    if isinstance(value, Enum):
        return value.name
    return f"{value:#_x}" if type(value) is int else str(value)


class SunwayMismatch(Mismatch):
    """`core` and `pc` are those of the instruction to look at. `pe` is its place in the waves."""

    def __init__(self, cycle: int, wrong: Wrong, origin: Origin) -> None:
        core, self.pc = origin
        plan = core.group.floorplan
        x = plan.width if core.number == floorplan.MPE else core.column
        pe = x, core.row + core.group.number * plan.height
        super().__init__(cycle, pe, wrong.what, wrong.expected, wrong.actual, (*pe, self.pc))
        self.core = floorplan.Core(core.group.number, core.number)
        self.instruction = disassemble_word(core.code.decoded[self.pc].word, self.pc, ISA)

    def __reduce__(self) -> tuple[object, ...]:
        return Mismatch.__new__, (type(self), *self.args), self.__dict__

    def __str__(self) -> str:
        group, number = self.core
        name = "the MPE" if number == floorplan.MPE else f"CPE {number}"
        source = f" ({self.source})" if self.source else ""
        return (
            f"lockstep mismatch in cycle {self.cycle} at {name} of group {group}: {self.what}\n"
            f"  expected {self.expected}\n"
            f"  actual   {self.actual}\n"
            f"  from `{self.instruction}` at pc {self.pc:#x}{source}"
        )
