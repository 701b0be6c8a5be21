"""The part of the vector extension that clang emits for types that fit in one register."""

import enum
from collections.abc import Iterator
from dataclasses import dataclass, replace

from waferlab.firmware.riscv.isa import Instruction, Kind, Operand
from waferlab.firmware.riscv.rv32 import RD, RS1, RS2, encoding, plain
from waferlab.firmware.riscv.rv64 import FD, FS1, UIMM

_VECTORS = {f"v{number}": number for number in range(32)}
VD, VS3, VS1, VS2 = (
    Operand(name, Kind.NAME, like.pieces, _VECTORS)
    for name, like in (("vd", RD), ("vs3", RD), ("vs1", RS1), ("vs2", RS2))
)
VM = Operand("vm", Kind.NAME, ((25, 1, 0),), {"v0.t": 0, "": 1}, default=1)
SIMM = Operand("imm", Kind.SIGNED, ((15, 5, 0),))
_UNMASKED = VM.insert(1)
_OPCODE = 0x57


class Family(enum.Enum):
    """What an instruction makes of its elements, and in what words the manual says so."""

    INTEGER = "integer arithmetic on each element"
    FLOAT = "floating-point arithmetic on each element"
    CONVERT = "convert each element"
    COMPARE = "compare each element, into a mask"
    MASK = "work on masks"
    REDUCE = "combine the elements into the first"
    MOVE = "move elements"


@dataclass(frozen=True)
class Operation:
    """One that the arithmetic unit carries out. Widths are in elements of the current type."""

    instruction: Instruction
    family: Family
    name: str  # the mnemonic, without the suffix that tells its operands
    floating: bool  # its scalar operand or result is a float, or some of its elements are
    result_width: float = 1
    source_width: float = 1  # of vs2


# For each unit: funct3 and the operand, by the last letter of the mnemonic.
_I = {"v": (0, VS1), "x": (4, RS1), "i": (3, SIMM)}
_M = {"v": (2, VS1), "x": (6, RS1)}
_F = {"v": (1, VS1), "f": (5, FS1)}
_Unit = dict[str, tuple[int, Operand]]

# Each entry is the name, funct6 and the suffixes.
_BINARY: list[tuple[Family, _Unit, str]] = [
    (
        Family.INTEGER,
        _I,
        """vadd 0 vv vx vi, vsub 2 vv vx, vrsub 3 vx vi, vminu 4 vv vx, vmin 5 vv vx, vmaxu 6 vv vx,
        vmax 7 vv vx, vand 9 vv vx vi, vor 10 vv vx vi, vxor 11 vv vx vi, vsaddu 32 vv vx vi,
        vsadd 33 vv vx vi, vssubu 34 vv vx, vssub 35 vv vx, vsll 37 vv vx vi, vsrl 40 vv vx vi,
        vsra 41 vv vx vi, vnsrl 44 wv wx wi, vnsra 45 wv wx wi""",
    ),
    (
        Family.INTEGER,
        _M,
        """vdivu 32 vv vx, vdiv 33 vv vx, vremu 34 vv vx, vrem 35 vv vx, vmulhu 36 vv vx,
        vmul 37 vv vx, vmulhsu 38 vv vx, vmulh 39 vv vx, vmadd 41 vv vx, vnmsub 43 vv vx,
        vmacc 45 vv vx, vnmsac 47 vv vx, vwaddu 48 vv vx, vwadd 49 vv vx, vwsubu 50 vv vx,
        vwsub 51 vv vx, vwaddu 52 wv wx, vwadd 53 wv wx, vwsubu 54 wv wx, vwsub 55 wv wx,
        vwmulu 56 vv vx, vwmulsu 58 vv vx, vwmul 59 vv vx, vwmaccu 60 vv vx, vwmacc 61 vv vx,
        vwmaccus 62 vx, vwmaccsu 63 vv vx""",
    ),
    (
        Family.FLOAT,
        _F,
        """vfadd 0 vv vf, vfsub 2 vv vf, vfmin 4 vv vf, vfmax 6 vv vf, vfsgnj 8 vv vf,
        vfsgnjn 9 vv vf, vfsgnjx 10 vv vf, vfdiv 32 vv vf, vfrdiv 33 vf, vfmul 36 vv vf,
        vfrsub 39 vf, vfmadd 40 vv vf, vfnmadd 41 vv vf, vfmsub 42 vv vf, vfnmsub 43 vv vf,
        vfmacc 44 vv vf, vfnmacc 45 vv vf, vfmsac 46 vv vf, vfnmsac 47 vv vf, vfwadd 48 vv vf,
        vfwsub 50 vv vf, vfwadd 52 wv wf, vfwsub 54 wv wf, vfwmul 56 vv vf, vfwmacc 60 vv vf,
        vfwnmacc 61 vv vf, vfwmsac 62 vv vf, vfwnmsac 63 vv vf""",
    ),
    (
        Family.COMPARE,
        _I,
        """vmseq 24 vv vx vi, vmsne 25 vv vx vi, vmsltu 26 vv vx, vmslt 27 vv vx,
        vmsleu 28 vv vx vi, vmsle 29 vv vx vi, vmsgtu 30 vx vi, vmsgt 31 vx vi""",
    ),
    (
        Family.COMPARE,
        _F,
        "vmfeq 24 vv vf, vmfle 25 vv vf, vmflt 27 vv vf, vmfne 28 vv vf, vmfgt 29 vf, vmfge 31 vf",
    ),
    (
        Family.MASK,
        _M,
        """vmandn 24 mm, vmand 25 mm, vmor 26 mm, vmxor 27 mm, vmorn 28 mm, vmnand 29 mm,
        vmnor 30 mm, vmxnor 31 mm""",
    ),
    (
        Family.REDUCE,
        _M,
        """vredsum 0 vs, vredand 1 vs, vredor 2 vs, vredxor 3 vs, vredminu 4 vs, vredmin 5 vs,
        vredmaxu 6 vs, vredmax 7 vs""",
    ),
    (Family.REDUCE, _F, "vfredusum 1 vs, vfredosum 3 vs, vfredmin 5 vs, vfredmax 7 vs"),
    (
        Family.MOVE,
        _I,
        "vrgather 12 vv vx vi, vslideup 14 vx vi, vslidedown 15 vx vi, vmerge 23 vvm vxm vim",
    ),
    (Family.MOVE, _M, "vslide1up 14 vx, vslide1down 15 vx"),
    (Family.MOVE, _F, "vfslide1up 14 vf, vfslide1down 15 vf, vfmerge 23 vfm"),
]
_UNSIGNED_IMMEDIATE = "vsll", "vsrl", "vsra", "vnsrl", "vnsra", "vrgather", "vslide"
_ACCUMULATING = "macc", "msac", "madd", "msub"  # these name their first operand before vs2


def _match(funct6: int, funct3: int, vs1: int = 0) -> int:
    return encoding(_OPCODE, funct3, funct6 << 1) | vs1 << 15


def _binary(family: Family, unit: _Unit, name: str, funct6: int, suffix: str) -> Operation:
    funct3, first = unit.get(suffix[1], unit["v"])
    if first is SIMM and name.startswith(_UNSIGNED_IMMEDIATE):
        first = UIMM
    sources = (first, VS2) if any(each in name for each in _ACCUMULATING) else (VS2, first)
    mnemonic, match = f"{name}.{suffix}", _match(funct6, funct3)
    if family is Family.MASK:
        instruction = plain(mnemonic, match | _UNMASKED, family.value, VD, *sources)
    elif suffix.endswith("m"):
        instruction = plain(mnemonic, match, family.value, VD, *sources)
        instruction = replace(instruction, syntax=f"{instruction.syntax}, v0")
    else:
        instruction = plain(mnemonic, match, family.value, VD, *sources, VM)
    widens = name.startswith(("vw", "vfw"))
    return Operation(instruction, family, name, unit is _F, 1 + widens, 1 + (suffix[0] == "w"))


def _unary() -> Iterator[Operation]:
    def one(name: str, family: Family, match: int, result: float, source: float) -> Operation:
        instruction = plain(name, match, family.value, VD, VS2, VM)
        stem = name.rpartition(".")[0]
        return Operation(instruction, family, stem, name.startswith("vf"), result, source)

    yield one("vfsqrt.v", Family.FLOAT, _match(19, 1), 1, 1)
    for code, part in ((2, 8), (4, 4), (6, 2)):
        for signed, name in enumerate(("vzext", "vsext")):
            yield one(f"{name}.vf{part}", Family.CONVERT, _match(18, 2, code + signed), 1, 1 / part)
    kinds = {0: "xu.f", 1: "x.f", 2: "f.xu", 3: "f.x", 4: "f.f", 6: "rtz.xu.f", 7: "rtz.x.f"}
    shapes = ("vfcvt.{}.v", 1, 1), ("vfwcvt.{}.v", 2, 1), ("vfncvt.{}.w", 1, 2)
    for group, (name, result, source) in enumerate(shapes):
        for code, kind in kinds.items():
            if group or kind != "f.f":
                match = _match(18, 1, 8 * group + code)
                yield one(name.format(kind), Family.CONVERT, match, result, source)


def _moves() -> Iterator[Operation]:
    rows = [
        ("vmv.v.v", _match(23, 0), "copy vs1", VD, VS1),
        ("vmv.v.x", _match(23, 4), "rs1 in each element", VD, RS1),
        ("vmv.v.i", _match(23, 3), "imm in each element", VD, SIMM),
        ("vfmv.v.f", _match(23, 5), "fs1 in each element", VD, FS1),
        ("vmv.x.s", _match(16, 2), "rd = the first element", RD, VS2),
        ("vfmv.f.s", _match(16, 1), "fd = the first element", FD, VS2),
        ("vmv.s.x", _match(16, 6), "the first element = rs1", VD, RS1),
        ("vfmv.s.f", _match(16, 5), "the first element = fs1", VD, FS1),
        ("vmv1r.v", _match(39, 3), "copy a whole register", VD, VS2),
    ]
    for name, match, summary, *operands in rows:
        instruction = plain(name, match | _UNMASKED, summary, *operands)
        yield Operation(instruction, Family.MOVE, name, name.startswith("vf"))
    numbers = plain("vid.v", _match(20, 2, 17), "each element = its index", VD, VM)
    yield Operation(numbers, Family.INTEGER, "vid", False)
    count = plain("vcpop.m", _match(16, 2, 16), "rd = the ones in a mask", RD, VS2, VM)
    yield Operation(count, Family.MASK, "vcpop", False)


def _operations() -> Iterator[Operation]:
    for family, unit, table in _BINARY:
        for name, funct6, *suffixes in map(str.split, table.split(",")):
            yield from (_binary(family, unit, name, int(funct6), each) for each in suffixes)
    yield from _unary()
    yield from _moves()


def _memory() -> Iterator[Instruction]:
    whole = _UNMASKED | 8 << 20
    for bits, funct3 in ((8, 0), (16, 5), (32, 6), (64, 7)):
        load, store, what = encoding(0x07, funct3), encoding(0x27, funct3), f"{bits}-bit elements"
        yield Instruction(f"vle{bits}.v", "vd, (rs1), vm", (VD, RS1, VM), load, f"load {what}")
        yield Instruction(f"vse{bits}.v", "vs3, (rs1), vm", (VS3, RS1, VM), store, f"store {what}")
        summary = f"load a whole register of {what}"
        yield Instruction(f"vl1re{bits}.v", "vd, (rs1)", (VD, RS1), load | whole, summary)
    yield Instruction("vs1r.v", "vs3, (rs1)", (VS3, RS1), 0x27 | whole, "store a whole register")


def _configuration() -> Iterator[Instruction]:
    summary = "set the element type, and rd = vl = {} or as many elements as fit"
    long, short = (Operand("vtype", Kind.UNSIGNED, ((20, bits, 0),)) for bits in (11, 10))
    match = encoding(_OPCODE, 7)
    yield plain("vsetvli", match, summary.format("rs1"), RD, RS1, long)
    yield plain("vsetivli", match | 3 << 30, summary.format("imm"), RD, UIMM, short)


OPERATIONS = {each.instruction.name: each for each in _operations()}
MEMORY = list(_memory())
CONFIGURATION = list(_configuration())
RVV = [*CONFIGURATION, *MEMORY, *(each.instruction for each in OPERATIONS.values())]
