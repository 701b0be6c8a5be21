"""Loads, stores and atomics. None changes a register until all its accesses are made."""

from collections.abc import Iterator
from struct import Struct

from waferlab.cosim.riscv.operations import signed
from waferlab.cosim.sunway.model.floating import BOX
from waferlab.cosim.sunway.model.hart import (
    COLUMN,
    GRANULE_BITS,
    MASK,
    ROW,
    SINK,
    Action,
    Decoders,
    Faulting,
    Hart,
    Update,
)
from waferlab.cosim.sunway.model.memory import IN_PAGE, WHOLE_WORD, merged
from waferlab.cosim.sunway.model.vectors import active
from waferlab.firmware.riscv import rv64, rvv
from waferlab.firmware.sunway.cores import Atomic
from waferlab.firmware.sunway.faults import Fault
from waferlab.firmware.sunway.memory_map import WORD_BYTES
from waferlab.firmware.sunway.trace import WORD_BITS

INTEGER_LOADS = ("lb", "lh", "lw", "ld", "lbu", "lhu", "lwu")
_SIZES = {"b": 1, "h": 2, "w": 4, "d": 8}
_CODES = {1: "<B", 2: "<H", 4: "<I", 8: "<Q"}
_ONES = (1 << WORD_BITS) - 1
# The machine's own loads: the bytes, whether they fill each element, and the bus to put them to.
_OWN_LOADS = {
    "vldd": (32, False, None),
    "vlds": (16, False, None),
    "ldde": (8, True, None),
    "ldse": (4, True, None),
    "vldr": (32, False, ROW),
    "vldc": (32, False, COLUMN),
    "ldder": (8, True, ROW),
    "lddec": (8, True, COLUMN),
}


def _aligned(address: int, size: int) -> int:
    if address % size:
        raise Faulting(Fault.MISALIGNED, address)
    return address & MASK


def _part(word: int, address: int, size: int) -> int:
    return word >> 8 * (address % WORD_BYTES) & (1 << 8 * size) - 1


def _read(hart: Hart, address: int, size: int) -> int:
    word = hart.read(_aligned(address, size), (1 << size) - 1 << address % WORD_BYTES)
    return _part(word, address, size)


def _write(hart: Hart, address: int, size: int, value: int) -> None:
    lane = address % WORD_BYTES
    hart.write(_aligned(address, size), (1 << size) - 1 << lane, value << 8 * lane & _ONES)


def _load(name: str, imm: int, rs1: int, rd: int = 0, fd: int | None = None) -> Action:
    size = _SIZES[name.removeprefix("f")[1]]
    unpack, low, rd = Struct(_CODES[size]).unpack_from, size - 1, rd or SINK
    top = 1 << 8 * size - 1 if name in ("lb", "lh", "lw") else 0
    box = BOX.get(8 * size, 0)

    def act(hart: Hart, x: list[int], pc: int) -> int:
        address = x[rs1] + imm
        page = hart.readable.get(address >> GRANULE_BITS)
        if page is None or address & low:
            value = _read(hart, address, size)
        else:
            (value,) = unpack(page, address & IN_PAGE)
        if fd is not None:
            hart.f[fd] = value | box
        else:
            x[rd] = value - 2 * top & MASK if value & top else value
        return pc + 4

    return act


def _store(name: str, imm: int, rs1: int, rs2: int = 0, fs2: int | None = None) -> Action:
    size = _SIZES[name[-1]]
    pack, low, most = Struct(_CODES[size]).pack_into, size - 1, (1 << 8 * size) - 1

    def act(hart: Hart, x: list[int], pc: int) -> int:
        address, value = x[rs1] + imm, (x[rs2] if fs2 is None else hart.f[fs2]) & most
        page = hart.writable.get(address >> GRANULE_BITS)
        if page is None or address & low:
            _write(hart, address, size, value)
        else:
            pack(page, address & IN_PAGE, value)
        return pc + 4

    return act


def _atomic(name: str, rd: int, rs1: int, order: int, rs2: int = 0) -> Action:
    stem, size = name[:-2], _SIZES[name[-1]]

    def act(hart: Hart, x: list[int], pc: int) -> int:
        address, operand = _aligned(x[rs1], size), x[rs2] % (1 << 8 * size)
        if stem == "lr":
            result = _read(hart, address, size)
            hart.reservation = address, size, result
        elif stem == "sc":
            result, held = 1, hart.reservation
            if held and held[:2] == (address, size):
                word = hart.update(address, Update(Atomic.COMPARE_AND_SWAP, size, operand, held[2]))
                result = _part(word, address, size) != held[2]
            hart.reservation = None
        else:
            word = hart.update(address, Update(Atomic[stem[3:].upper()], size, operand))
            result = _part(word, address, size)
        x[rd or SINK] = signed(result, 8 * size) & MASK
        return pc + 4

    return act


def _own_load(name: str, vd: int, imm: int, rs1: int) -> Action:
    size, repeats, bus = _OWN_LOADS[name]
    copies = _ONES // ((1 << 8 * size) - 1) if repeats else 1

    def act(hart: Hart, x: list[int], pc: int) -> int:
        address = _aligned(x[rs1] + imm, size)
        if bus is None:
            hart.v[vd] = _read(hart, address, size) * copies
        else:
            hart.v[vd] = hart.forward(bus, address, lambda: _read(hart, address, size) * copies)
        return pc + 4

    return act


def _own_store(name: str, vs2: int, imm: int, rs1: int) -> Action:
    def act(hart: Hart, x: list[int], pc: int) -> int:
        _write(hart, x[rs1] + imm, 32 if name == "vstd" else 16, hart.v[vs2])
        return pc + 4

    return act


def _words(address: int, chosen: int) -> Iterator[tuple[int, int, int]]:
    """Each word that has chosen bytes: the first of them, their lanes, and which word it is."""
    for index in range(2):
        if lanes := chosen << address % WORD_BYTES >> index * WORD_BYTES & WHOLE_WORD:
            base = (address & -WORD_BYTES) + index * WORD_BYTES
            yield base + (lanes & -lanes).bit_length() - 1 & MASK, lanes, index


def _vector(name: str, rs1: int, vd: int = 0, vs3: int | None = None, vm: int = -1) -> Action:
    """An instruction with no `vm` moves a whole register."""
    size = int(name[:-2].partition("e")[2] or 8) // 8

    def act(hart: Hart, x: list[int], pc: int) -> int:
        chosen = WHOLE_WORD
        if vm >= 0:
            chosen = sum((1 << size) - 1 << i * size for i in active(hart, vm, 8 * size))
        address = _aligned(x[rs1], size if chosen else 1)
        shift, both = 8 * (address % WORD_BYTES), 0
        for first, lanes, index in _words(address, chosen):
            if vs3 is None:
                both |= hart.read(first, lanes) << index * WORD_BITS
            else:
                hart.write(first, lanes, hart.v[vs3] << shift >> index * WORD_BITS & _ONES)
        if vs3 is None:
            hart.v[vd] = merged(hart.v[vd], chosen, both >> shift)
        return pc + 4

    return act


DECODERS: Decoders = {
    **dict.fromkeys((*INTEGER_LOADS, "flw", "fld"), _load),
    **dict.fromkeys(("sb", "sh", "sw", "sd", "fsw", "fsd"), _store),
    **dict.fromkeys((each.name for each in rv64.ATOMIC), _atomic),
    **dict.fromkeys(_OWN_LOADS, _own_load),
    **dict.fromkeys(("vstd", "vsts"), _own_store),
    **dict.fromkeys((each.name for each in rvv.MEMORY), _vector),
}
