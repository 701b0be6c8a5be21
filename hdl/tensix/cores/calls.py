"""How a core hands an instruction of the extension to its units, and how they answer."""

from typing import Any

from amaranth import Module, Value
from amaranth.lib import data

from waferlab.firmware.tensix.cores import INSTRUCTIONS, PC_BITS
from waferlab.firmware.tensix.faults import CAUSE_BITS
from waferlab.hdl.lib.logic import named

_FUNCT3, _FUNCT7 = slice(12, 15), slice(25, 32)


def flag(name: str) -> str:
    return name.replace(".", "_")


# The instruction in execute. It has a flag for each, such as `cb_push`, and one for each family.
_FAMILIES = dict.fromkeys(each.name.split(".")[0] for each in INSTRUCTIONS if "." in each.name)
CALL = data.StructLayout(
    {"rs1": 32, "rs2": 32, "pc": PC_BITS}
    | {flag(name): 1 for name in (*_FAMILIES, *(each.name for each in INSTRUCTIONS))}
)
# All zeros from a unit that has not been called, so that a core can OR its units' answers.
ANSWER = data.StructLayout(
    {
        "result": 32,
        "detail": 32,
        "other_pc": PC_BITS,
        "cause": CAUSE_BITS,
        "faults": 1,
        "waits": 1,
    }
)


def decode(m: Module, call: Any, port: Any, pc: Value) -> None:
    """`port` is a core's `ExtensionPort`, which offers only legal instructions."""
    m.d.comb += [call.rs1.eq(port.rs1), call.rs2.eq(port.rs2), call.pc.eq(pc)]
    groups: dict[int, Value] = {}
    for each in INSTRUCTIONS:
        funct3, funct7 = (_field(each.match, bits) for bits in (_FUNCT3, _FUNCT7))
        if funct3 not in groups:
            is_it = port.valid & (port.instruction[_FUNCT3] == funct3)
            groups[funct3] = named(m, f"group{funct3}", is_it)
            if (family := each.name.split(".")[0]) in _FAMILIES:
                m.d.comb += call[family].eq(groups[funct3])
        m.d.comb += call[flag(each.name)].eq(groups[funct3] & (port.instruction[_FUNCT7] == funct7))


def refuse(answer: Any, cause: Any, detail: Any = 0, other_pc: Any = 0) -> list[Any]:
    """The statements that make an instruction fault."""
    fields = {"faults": 1, "cause": cause, "detail": detail, "other_pc": other_pc}
    return [answer[name].eq(value) for name, value in fields.items()]


def _field(word: int, bits: slice) -> int:
    return int(word % (1 << bits.stop) >> bits.start)
