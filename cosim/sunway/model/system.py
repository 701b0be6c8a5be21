"""Control registers, calls, messages and requests."""

from waferlab.cosim.sunway.model.hart import (
    A0,
    COLUMN,
    MASK,
    ROW,
    SINK,
    Action,
    Decoders,
    Faulting,
    Hart,
    faulting,
)
from waferlab.firmware.sunway.cores import CPE_REQUESTS, MPE_REQUESTS, Csr
from waferlab.firmware.sunway.faults import CAUSE_BITS, Fault
from waferlab.firmware.sunway.memory_map import WORD_BYTES

_REGISTERS = {int(each): each for each in Csr}
_CAUSES = {int(each): each for each in Fault}


def _read(hart: Hart, register: Csr) -> int:
    own = {
        Csr.FFLAGS: hart.fflags,
        Csr.FRM: hart.frm,
        Csr.FCSR: hart.frm << 5 | hart.fflags,
        Csr.STACK_LIMIT: hart.stack_limit,
        Csr.VL: hart.vl,
        Csr.VTYPE: hart.vtype,
        Csr.VLENB: WORD_BYTES,
    }
    return own[register] if register in own else hart.sense(register)


def _write(hart: Hart, register: Csr, value: int) -> None:
    match register:
        case Csr.FFLAGS:
            hart.fflags = value & 31
        case Csr.FRM:
            hart.frm = value & 7
        case Csr.FCSR:
            hart.fflags, hart.frm = value & 31, value >> 5 & 7
        case Csr.STACK_LIMIT:
            hart.stack_limit = value


def _control(name: str, rd: int, csr: int, rs1: int = 0, imm: int = 0) -> Action:
    effect = name[4]
    writes = effect == "w" or rs1 or imm
    if csr not in _REGISTERS or (writes and csr >= Csr.CYCLE):
        return faulting(Fault.ILLEGAL_INSTRUCTION)
    register = _REGISTERS[csr]

    def act(hart: Hart, x: list[int], pc: int) -> int:
        old, operand = _read(hart, register), x[rs1] | imm
        if writes:
            _write(hart, register, {"w": operand, "s": old | operand, "c": old & ~operand}[effect])
        x[rd or SINK] = old
        return pc + 4

    return act


def _call(hart: Hart, x: list[int], pc: int) -> int:
    x[A0] = hart.call() & MASK
    return pc + 4


def _stop(hart: Hart, x: list[int], pc: int) -> int:
    hart.stop()
    return pc


def _fault(_: str, rs1: int, rs2: int) -> Action:
    def act(hart: Hart, x: list[int], pc: int) -> int:
        if cause := _CAUSES.get(x[rs1] % (1 << CAUSE_BITS)):
            raise Faulting(cause, x[rs2])
        raise Faulting(Fault.ILLEGAL_INSTRUCTION)

    return act


def _message(name: str, vd: int | None = None, vs2: int = 0, rs1: int = 0) -> Action:
    bus = ROW if name.endswith("r") else COLUMN

    def act(hart: Hart, x: list[int], pc: int) -> int:
        if vd is None:
            hart.put(bus, x[rs1], hart.v[vs2])
        else:
            hart.v[vd] = hart.get(bus)
        return pc + 4

    return act


def _request(name: str, rs1: int, rs2: int = 0) -> Action:
    def act(hart: Hart, x: list[int], pc: int) -> int:
        hart.request(name, pc, x[rs1], x[rs2])
        return pc + 4

    return act


DECODERS: Decoders = {
    **{f"csrr{effect}{form}": _control for effect in "wsc" for form in ("", "i")},
    "fence": lambda _, **fields: lambda hart, x, pc: pc + 4,
    "ecall": lambda _: _call,
    "ebreak": lambda _: faulting(Fault.BREAKPOINT),
    "stop": lambda _: _stop,
    "fault": _fault,
    **dict.fromkeys(("putr", "putc", "getr", "getc"), _message),
    **{each.name: _request for each in (*CPE_REQUESTS, *MPE_REQUESTS)},
}
