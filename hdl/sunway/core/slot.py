"""One of the two places in which an instruction waits to issue."""

from typing import Any

from amaranth import Module, Mux
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from waferlab.firmware.riscv import rv64, rvv
from waferlab.firmware.riscv.isa import Instruction
from waferlab.firmware.sunway.cores import FORBIDDEN, ISA, File, Role
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import named, one_hot
from waferlab.hdl.sunway.core.decoder import UNITS, Field, Unit, decode, file_of, rd, rs1, rs2, rs3

_LATE = Unit.PRODUCTS, Unit.ARITHMETIC, Unit.ACCESSES
_TYPED = {*rvv.RVV}


def _only_waits(instruction: Instruction) -> bool:
    """Whether a loop that parks may have it. Of the control registers, only one may be read."""
    unit = UNITS[instruction]
    if unit is Unit.ACCESSES:
        return instruction in rv64.INTEGER and file_of(instruction, "d") is not None
    return unit in (Unit.ALU, Unit.BRANCHES) or instruction.name.startswith(("fence", "csr"))


def _has(role: str, file: File) -> Field:
    return lambda each: file_of(each, role) is file


def _goes_to(unit: Unit) -> Field:
    return lambda each: UNITS[each] is unit


_FIELDS: dict[str, Field] = {
    **{unit.name.lower(): _goes_to(unit) for unit in Unit},
    **{
        f"{letter}{role}": _has(role, file)
        for role in ("d", "s1", "s2", "s3")
        for letter, file in zip("rfv", File, strict=True)
    },
    "late": lambda each: UNITS[each] in _LATE,  # its result is not known at issue
    "typed": _TYPED.__contains__,  # it uses or sets the vector type
    "only_waits": _only_waits,
}
DECODED = data.StructLayout(dict.fromkeys(_FIELDS, 1))


class Slot(Component):
    """Combinational. Unless the word is `usable`, the outputs after `legal` mean nothing.

    `reads` and `writes` have a bit for each register, in a mask for each `File`.
    """

    def __init__(self, role: Role) -> None:
        super().__init__(
            {
                "word": In(32),
                "usable": Out(1),  # on this kind of core
                "legal": Out(1),
                "decoded": Out(DECODED),
                "reads": Out(32).array(len(File)),
                "writes": Out(32).array(len(File)),
            }
        )
        self._usable = {*ISA} - {*FORBIDDEN[role]}

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        word, it = self.word, self.decoded
        found = decode(m, word, ISA, legal=bool, usable=self._usable.__contains__, **_FIELDS)
        m.d.comb += [it[name].eq(getattr(found, name)) for name in _FIELDS]
        m.d.comb += [self.legal.eq(found.legal), self.usable.eq(found.usable)]

        result, first, second, third = (
            named(m, f"{field.__name__}_bit", one_hot(field(word), 32))
            for field in (rd, rs1, rs2, rs3)
        )
        # vs3 is in the place of vd. `vsetvli` alone has a clear bit 25 that does not mean a mask.
        masked = it.typed & ~it.vector_type & ~word[25]
        further = 0, Mux(it.fs3, third, 0), Mux(it.vs3, result, 0) | masked
        for file, letter in zip(File, "rfv", strict=True):
            sources = Mux(it[f"{letter}s1"], first, 0) | Mux(it[f"{letter}s2"], second, 0)
            written = result & ~1 if file is File.INTEGER else result
            m.d.comb += [
                self.reads[file].eq(sources | further[file]),
                self.writes[file].eq(Mux(it[f"{letter}d"], written, 0)),
            ]
        return m
