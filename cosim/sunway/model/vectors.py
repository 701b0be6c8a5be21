"""The vector instructions, but for loads and stores. A register is one number of 256 bits."""

from collections.abc import Callable, Sequence
from struct import Struct

from waferlab.cosim.riscv.operations import signed
from waferlab.cosim.sunway.model.elements import Element, element, is_multiply_add
from waferlab.cosim.sunway.model.floating import BOX, rounding, unboxed
from waferlab.cosim.sunway.model.hart import MASK, SINK, Action, Decoders, Faulting, Hart
from waferlab.firmware.riscv import rvv
from waferlab.firmware.riscv.rvv import Family
from waferlab.firmware.sunway.faults import Fault
from waferlab.firmware.sunway.memory_map import WORD_BYTES
from waferlab.firmware.sunway.trace import WORD_BITS

_FORMATS = {8: Struct("<32B"), 16: Struct("<16H"), 32: Struct("<8I"), 64: Struct("<4Q")}
_FRACTIONS = {0: 1, 7: 2, 6: 4, 5: 8}  # of a register that a type uses, by the field `vlmul`
_MASK_LOGIC: dict[str, Callable[[int, int], int]] = {
    "vmandn": lambda a, b: a & ~b,
    "vmand": lambda a, b: a & b,
    "vmor": lambda a, b: a | b,
    "vmxor": lambda a, b: a ^ b,
    "vmorn": lambda a, b: a | ~b,
    "vmnand": lambda a, b: ~(a & b),
    "vmnor": lambda a, b: ~(a | b),
    "vmxnor": lambda a, b: ~(a ^ b),
}


def active(hart: Hart, vm: int, widest: int) -> Sequence[int]:
    """The elements that an instruction works on, if they fit."""
    if hart.vl * widest > WORD_BITS:
        raise Faulting(Fault.ILLEGAL_INSTRUCTION)
    return range(hart.vl) if vm else [i for i in range(hart.vl) if hart.v[0] >> i & 1]


def _split(register: int, width: int) -> tuple[int, ...]:
    return _FORMATS[width].unpack(register.to_bytes(WORD_BYTES, "little"))


def _replaced(register: int, width: int, results: dict[int, int]) -> int:
    most = (1 << width) - 1
    for index, result in results.items():
        at = index * width
        register ^= ((register >> at ^ result) & most) << at
    return register


class _Instruction:
    """One of `rvv.OPERATIONS`, with its fields. It is an `Action`."""

    def __init__(self, name: str, **fields: int) -> None:
        self._operation = operation = rvv.OPERATIONS[name]
        self._name, self._fields = operation.name, fields
        self._vd, self._vs2, self._vm = (
            fields.get("vd", 0),
            fields.get("vs2", 0),
            fields.get("vm", 1),
        )
        self._counts = is_multiply_add(operation)
        self._elements: dict[int, Element] = {}
        self._widths = {
            sew: (int(sew * operation.source_width), int(sew * operation.result_width))
            for sew in _FORMATS
            if all(
                sew * factor in (BOX if operation.floating else _FORMATS)
                for factor in (1, operation.source_width, operation.result_width)
            )
        }
        ways = {Family.MASK: self._on_masks, Family.REDUCE: self._reduce, Family.MOVE: self._move}
        self._carry_out = ways.get(operation.family, self._on_each)

    def __call__(self, hart: Hart, x: list[int], pc: int) -> int:
        if hart.sew not in self._widths:
            raise Faulting(Fault.ILLEGAL_INSTRUCTION)
        if self._operation.floating:
            rounding(hart)
        indices = active(hart, self._vm, max(self._widths[hart.sew]))
        self._carry_out(hart, indices)
        hart.multiply_adds += self._counts * len(indices)
        return pc + 4

    def _scalar(self, hart: Hart) -> int:
        fields = self._fields
        if "fs1" in fields:
            return unboxed(hart.f[fields["fs1"]], hart.sew)
        return hart.x[fields["rs1"]] if "rs1" in fields else fields.get("imm", 0)

    def _firsts(self, hart: Hart) -> Sequence[int]:
        """The elements of vs1, or copies of the scalar."""
        if "vs1" in self._fields:
            return _split(hart.v[self._fields["vs1"]], hart.sew)
        return [self._scalar(hart) % (1 << hart.sew)] * WORD_BYTES

    def _element(self, sew: int) -> Element:
        if sew not in self._elements:
            self._elements[sew] = element(self._operation, sew)
        return self._elements[sew]

    def _on_each(self, hart: Hart, indices: Sequence[int]) -> None:
        source, width = self._widths[hart.sew]
        v, vd = hart.v, self._vd
        if self._name == "vid":
            results = {i: i for i in indices}
        else:
            a, b, d = _split(v[self._vs2], source), self._firsts(hart), _split(v[vd], width)
            function = self._element(hart.sew)
            results = {i: function(hart, a[i], b[i], d[i]) for i in indices}
        v[vd] = _replaced(v[vd], 1 if self._operation.family is Family.COMPARE else width, results)

    def _on_masks(self, hart: Hart, indices: Sequence[int]) -> None:
        v, chosen = hart.v, sum(1 << i for i in indices)
        if self._name == "vcpop":
            hart.x[self._fields["rd"] or SINK] = (v[self._vs2] & chosen).bit_count()
        else:
            result = _MASK_LOGIC[self._name](v[self._vs2], v[self._fields["vs1"]])
            v[self._vd] = v[self._vd] & ~chosen | result & chosen

    def _reduce(self, hart: Hart, indices: Sequence[int]) -> None:
        v, sew, function = hart.v, hart.sew, self._element(hart.sew)
        total, elements = self._firsts(hart)[0], _split(v[self._vs2], sew)
        for i in indices:
            total = function(hart, total, elements[i], 0)
        if hart.vl:
            v[self._vd] = _replaced(v[self._vd], sew, {0: total})

    def _move(self, hart: Hart, indices: Sequence[int]) -> None:
        v, sew, fields = hart.v, hart.sew, self._fields
        if "rd" in fields:
            hart.x[fields["rd"] or SINK] = signed(v[self._vs2], sew) & MASK
        elif "fd" in fields:
            hart.f[fields["fd"]] = v[self._vs2] & MASK | BOX[sew]
        elif self._name == "vmv1r.v":
            v[self._vd] = v[self._vs2]
        else:
            v[self._vd] = _replaced(v[self._vd], sew, self._moved(hart, indices))

    def _moved(self, hart: Hart, indices: Sequence[int]) -> dict[int, int]:
        a, b = _split(hart.v[self._vs2], hart.sew), self._firsts(hart)
        scalar, last = self._scalar(hart), hart.vl - 1

        def gathered(index: int) -> int:
            return a[index] if index < hart.vlmax else 0

        match self._name.removeprefix("v").removeprefix("f"):
            case "rgather":
                return {i: gathered(b[i] if "vs1" in self._fields else scalar) for i in indices}
            case "slideup":
                return {i: a[i - scalar] for i in indices if i >= scalar}
            case "slidedown":
                return {i: gathered(i + scalar) for i in indices}
            case "slide1up":
                return {i: a[i - 1] if i else scalar for i in indices}
            case "slide1down":
                return {i: a[i + 1] if i < last else scalar for i in indices}
            case "merge":
                return {i: b[i] if hart.v[0] >> i & 1 else a[i] for i in indices}
            case "mv.s.x" | "mv.s.f":
                return dict.fromkeys(indices[:1], scalar)
        return {i: b[i] for i in indices}


def _configuration(_: str, rd: int, vtype: int, rs1: int = 0, imm: int | None = None) -> Action:
    sew, fraction = 8 << (vtype >> 3 & 7), _FRACTIONS.get(vtype & 7)
    vlmax = WORD_BITS // fraction // sew if fraction and sew in _FORMATS and vtype < 256 else 0

    def act(hart: Hart, x: list[int], pc: int) -> int:
        if not vlmax:
            raise Faulting(Fault.ILLEGAL_INSTRUCTION)
        wanted = imm if imm is not None else x[rs1] if rs1 else vlmax if rd else hart.vl
        hart.vtype, hart.sew, hart.vlmax = vtype, sew, vlmax
        x[rd or SINK] = hart.vl = min(wanted, vlmax)
        return pc + 4

    return act


DECODERS: Decoders = {
    **dict.fromkeys(rvv.OPERATIONS, _Instruction),
    **dict.fromkeys((each.name for each in rvv.CONFIGURATION), _configuration),
}
