"""Loads, stores and atomics, as they issue."""

import re
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib.wiring import In, Out

from waferlab.firmware.riscv import rv64, rvv
from waferlab.firmware.riscv.isa import Instruction
from waferlab.firmware.riscv.rv32 import IMM_I, IMM_S
from waferlab.firmware.sunway.arch import Arch
from waferlab.firmware.sunway.cores import FORWARDING, Atomic, File, Role
from waferlab.firmware.sunway.faults import Fault
from waferlab.firmware.sunway.memory_map import ADDRESS_BITS, LDM_BASE, WORD_BYTES
from waferlab.firmware.sunway.trace import WORD_BITS, Access, Wait
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import named, reading, select, thermometer
from waferlab.hdl.riscv.decoder import operand_value
from waferlab.hdl.sunway.core.decoder import (
    Field,
    Unit,
    decode,
    file_of,
    instructions_of,
    is_one_of,
    rd,
    rs2,
)
from waferlab.hdl.sunway.core.loads import LOAD, Form, rotated
from waferlab.hdl.sunway.core.messages import FORWARD
from waferlab.hdl.sunway.core.ports import IssuePort, ReadPort, refuse
from waferlab.hdl.sunway.ports import DataPort

_OWN_SIZES = {"vlds": 4, "vsts": 4, "ldse": 2, "ldde": 3, "ldder": 3, "lddec": 3}


def _size(instruction: Instruction) -> int:
    """It is aligned to 1 << size bytes, which is all that it moves unless it is RVV's."""
    if instruction in rvv.MEMORY:
        bits = re.search(r"e(\d+)", instruction.name)
        return (int(bits[1]) // 8).bit_length() - 1 if bits else 0
    if instruction in rv64.RV64:
        return instruction.match >> 12 & 3
    return _OWN_SIZES.get(instruction.name, 5)


def _form(instruction: Instruction) -> Form | None:
    name, file = instruction.name, file_of(instruction, "d")
    if file is File.VECTOR:
        own = Form.ALIGNED if name.startswith("v") else Form.REPEATED
        return Form.ELEMENTS if instruction in rvv.MEMORY else own
    special = {"lr": Form.RESERVED, "sc": Form.OUTCOME, "flw": Form.BOXED}
    plain = Form.UNSIGNED if name.endswith("u") else Form.SIGNED
    return None if file is None else special.get(name.split(".")[0], plain)


def _atomic(instruction: Instruction) -> Atomic | None:
    stem = instruction.name.split(".")[0]
    if stem.startswith("amo"):
        return Atomic[stem.removeprefix("amo").upper()]
    return Atomic.COMPARE_AND_SWAP if stem == "sc" else None


_FIELDS: dict[str, Field] = {
    "size": _size,
    "form": _form,
    "file": lambda each: file_of(each, "d"),
    "operation": _atomic,
    "stores": lambda each: file_of(each, "d") is None,
    "atomic": lambda each: _atomic(each) is not None,
    "reserves": is_one_of("lr.w lr.d"),
    "conditional": is_one_of("sc.w sc.d"),
    "offset": lambda each: "imm" in each.syntax,
    "elements": rvv.MEMORY.__contains__,
    "counted": lambda each: rvv.VM in each.operands,  # it goes by vl, and not by whole registers
    "stores_float": lambda each: file_of(each, "s2") is File.FLOAT,
    "stores_vector": lambda each: File.VECTOR in (file_of(each, "s2"), file_of(each, "s3")),
    "forwards": FORWARDING.__contains__,
    "column": is_one_of("vldc lddec"),
}


class Accesses(Component):
    """Offers an instruction's access in the cycle in which it would retire.

    An instruction of RVV may touch two words. It then takes two cycles, and must lead its pair.
    """

    def __init__(self, arch: Arch, role: Role) -> None:
        super().__init__(
            {
                "issue": In(IssuePort()),
                "leads": In(1),
                "vl": In(6),
                "mask": In(32),
                "wants_float": Out(1),
                "float": In(64),  # fs2
                "source": Out(ReadPort()),
                "data": Out(DataPort()),
                "load": Out(LOAD),
                "pending": In(1),  # an earlier load has yet to be written
                "reserved": In(64),
                "room": In(2),  # in the row's and the column's send queues
                "forward": Out(FORWARD),
                "wait": Out(3),
            }
        )
        self._arch, self._role = arch, role

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        issue, word, port = self.issue, self.issue.word, self.data
        it = decode(m, word, instructions_of(Unit.ACCESSES), **_FIELDS)
        offset = Mux(it.stores, operand_value(word, IMM_S), operand_value(word, IMM_I))
        address = named(m, "address", (issue.rs1 + Mux(it.offset, offset, 0))[:64])

        resumed = Signal()  # the first of two words is done
        first_byte, more, empty, too_long = self._find_bytes(m, it, address, resumed)
        fails = self._follow_reservation(m, it, address)
        misaligned = (address[:5] & thermometer(it.size, 5)).any() & ~empty
        ldm_bits = self._arch.ldm_bytes.bit_length() - 1
        forwards = it.forwards if self._role is Role.CPE else Const(0)
        not_ldm = forwards & (address[ldm_bits:] != LDM_BASE >> ldm_bits)

        m.d.comb += self.wait.eq(Wait.MEMORY)
        with m.If(too_long):
            m.d.comb += refuse(issue.refusal, Fault.ILLEGAL_INSTRUCTION)
        with m.Elif(misaligned):
            m.d.comb += refuse(issue.refusal, Fault.MISALIGNED, address)
        with m.Elif(empty | fails):
            m.d.comb += issue.ready.eq(1)
        with m.Elif(first_byte[ADDRESS_BITS:].any() | not_ldm):
            m.d.comb += refuse(issue.refusal, Fault.BAD_ADDRESS, first_byte)
        with m.Elif(forwards & ~Mux(it.column, self.room[1], self.room[0])):
            m.d.comb += self.wait.eq(Wait.PUT)
        with m.Elif(~(more & ~self.leads) & ~(it.conditional & self.pending)):
            m.d.comb += [
                port.valid.eq(issue.valid),
                issue.ready.eq(port.ready & ~more),
                issue.refusal.eq(port.refusal),
            ]
        taken = named(m, "taken", port.valid & port.ready)
        with m.If(taken):
            m.d.sync += resumed.eq(more)

        kind = Mux(it.stores, Access.STORE, Mux(it.atomic, Access.ATOMIC, Access.LOAD))
        load = self.load
        m.d.comb += [
            port.kind.eq(kind),
            port.atomic.eq(it.operation),
            port.address.eq(first_byte),
            load.valid.eq((taken | issue.valid & issue.ready) & ~it.stores),
            load.asked.eq(taken),
            load.last.eq(~more),
            load.resumed.eq(resumed),
            load.form.eq(it.form),
            load.size.eq(it.size),
            load.file.eq(it.file),
            load.register.eq(rd(word)),
            load.offset.eq(address),
            load.bytes.eq(port.bytes),
            self.forward.valid.eq(taken & forwards),
            self.forward.column.eq(it.column),
        ]
        self._place_data(m, it, address[:5])
        return m

    def _find_bytes(self, m: Module, it: Any, address: Value, resumed: Value) -> list[Signal]:
        """Sets the port's `bytes`, and gives the address of the first. Flags follow: another word
        is to come; no element is active; the elements do not fit in a register."""
        first_byte, more, empty, too_long = Signal(64), Signal(), Signal(), Signal()
        masked = named(m, "masked", it.counted & ~self.issue.word[25])
        length = Signal(9)
        with m.If(it.counted):
            m.d.comb += length.eq(select(it.size[:2], [self.vl.shift_left(n) for n in range(4)]))
        with m.Else():
            m.d.comb += length.eq(Mux(it.elements, WORD_BYTES, Const(1) << it.size))
        masks = [Cat(bit.replicate(1 << n) for bit in self.mask)[:WORD_BYTES] for n in range(4)]
        all_of = named(m, "all_of", thermometer(length, WORD_BYTES))
        active = named(m, "active", Mux(masked, all_of & select(it.size[:2], masks), all_of))
        spread = named(m, "spread", active << address[:5])
        low, high = spread[:WORD_BYTES], spread[WORD_BYTES:]

        m.d.comb += [first_byte.eq(address), self.data.bytes.eq(low)]
        with m.If(it.elements):
            m.d.comb += [too_long.eq(length > WORD_BYTES), empty.eq(~active.any())]
            with m.If(masked | high.any()):
                later = named(m, "later", resumed | ~low.any())
                chosen = named(m, "chosen", Mux(later, high, low))
                skipped = reading(named(m, "skipped", (~chosen & chosen - 1)[: WORD_BYTES - 1]))
                m.d.comb += [
                    more.eq(~later & high.any()),
                    self.data.bytes.eq(chosen),
                    first_byte.eq(Cat(skipped, address[5:] + later)),
                ]
        return [first_byte, more, empty, too_long]

    def _follow_reservation(self, m: Module, it: Any, address: Value) -> Value:
        """Whether the instruction is an `sc` that fails at once."""
        held, place, wide = Signal(), Signal(ADDRESS_BITS), Signal()
        with m.If(self.issue.valid & self.issue.ready):
            with m.If(it.reserves):
                m.d.sync += [held.eq(1), place.eq(address), wide.eq(it.size[0])]
            with m.If(it.conditional):
                m.d.sync += held.eq(0)
        agrees = held & (place == address) & (wide == it.size[0])
        return named(m, "fails", it.conditional & ~agrees)

    def _place_data(self, m: Module, it: Any, offset: Value) -> None:
        """An aligned value is repeated all over the word, so that it needs no shift."""
        word, stored, vector = self.issue.word, self.data.data, self.source.value
        m.d.comb += [
            self.wants_float.eq(it.stores_float),
            self.source.wanted.eq(it.stores_vector),
            self.source.register.eq(Mux(it.elements, rd(word), rs2(word))),
        ]
        with m.If(it.stores_vector):
            with m.If(it.elements):
                m.d.comb += stored.eq(rotated(m, "placed", vector, offset, -8))
            with m.Else():
                half = vector[: WORD_BITS // 2]
                m.d.comb += stored.eq(Mux(it.size[0], vector, half.replicate(2)))
        with m.Elif(it.stores):
            value = named(m, "value", self.issue.rs2 | self.float)
            repeats = [value[: 8 << size].replicate(8 >> size) for size in range(4)]
            m.d.comb += stored.eq(named(m, "repeated", select(it.size[:2], repeats)).replicate(4))
        with m.Elif(it.atomic):
            m.d.comb += stored.eq(Cat(self.issue.rs2, self.reserved))
