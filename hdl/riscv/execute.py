"""The execute stage, where an instruction retires or faults."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.riscv.rv32 import BRANCH, RD, REGISTERS, RS1, Trap
from waferlab.hdl.lib.component import Component
from waferlab.hdl.riscv.alu import Alu
from waferlab.hdl.riscv.decoder import CONTROL, Unit, operand_value
from waferlab.hdl.riscv.fpu import Fpu
from waferlab.hdl.riscv.lanes import is_misaligned, to_lanes
from waferlab.hdl.riscv.muldiv import Divider, Multiplier
from waferlab.hdl.riscv.ports import ADDRESS_BITS, DataPort, ExtensionPort, FmaPort

FAULT = data.StructLayout({"valid": 1, "cause": 4, "pc": ADDRESS_BITS, "detail": 16})


class Execute(Component):
    """Carries out one decoded instruction, which is held steady until `retires`.

    With `valid` low it does nothing. `retires` and `fault` come late in the cycle; `jump` does
    not wait for any port.
    """

    def __init__(self) -> None:
        super().__init__(
            {
                "valid": In(1),
                "pc": In(ADDRESS_BITS),
                "next_pc": In(ADDRESS_BITS),
                "word": In(32),
                "past_end": In(1),
                "legal": In(1),
                "control": In(CONTROL),
                "a": In(32),  # rs1, the pc or zero
                "b": In(32),  # rs2 or the immediate
                "c": In(32),  # rs3, or what a store writes
                "code_end": In(ADDRESS_BITS),
                "stack_limit": In(ADDRESS_BITS),
                "data": Out(DataPort()),
                "fma": Out(FmaPort()),
                "extension": Out(ExtensionPort()),
                "jump": Out(1),
                "target": Out(ADDRESS_BITS),
                "target_allowed": Out(1),
                "retires": Out(1),
                "result": Out(32),  # for a load, its address
                "fault": Out(FAULT),
                "asleep": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        running = Signal()
        m.d.comb += running.eq(self.valid & ~self.past_end & self.legal & ~self.control.breakpoint)
        selected = {unit: Signal(name=f"on_{unit.name.lower()}") for unit in Unit}
        m.d.comb += [on.eq(running & (self.control.unit == unit)) for unit, on in selected.items()]

        alu = self._add_alu(m)
        waiting = self._add_arithmetic(m, alu, selected)
        self._add_jumps(m, alu, selected)
        misaligned, unmapped = self._add_access(m, alu.sum, selected[Unit.MEMORY])
        m.d.comb += [
            self.extension.valid.eq(selected[Unit.EXTENSION]),
            self.extension.instruction.eq(self.word),
            self.extension.rs1.eq(self.a),
            self.extension.rs2.eq(self.b),
        ]

        # In order of priority. The data port's error is left out, since it comes late: the cause
        # and the detail default to its own.
        address = alu.sum[:ADDRESS_BITS]
        traps = (
            (self.past_end, Trap.BAD_FETCH, self.pc),
            (~self.legal, Trap.ILLEGAL_INSTRUCTION, 0),
            (self.control.breakpoint, Trap.BREAKPOINT, 0),
            (self.jump & ~self.target_allowed, Trap.BAD_FETCH, self.target),
            (misaligned, Trap.MISALIGNED, address),
            (unmapped, Trap.BAD_ADDRESS, address),
            (self._overflows_stack(m, alu.sum), Trap.STACK_OVERFLOW, address),
        )
        trapped = Signal()
        m.d.comb += [self.fault.cause.eq(Trap.BAD_ADDRESS), self.fault.detail.eq(address)]
        for applies, cause, detail in reversed(traps):
            with m.If(applies):
                m.d.comb += [
                    trapped.eq(1),
                    self.fault.cause.eq(cause),
                    self.fault.detail.eq(detail),
                ]

        held_up = self.data.valid & (self.data.error | ~self.data.ready)
        refused = self.extension.valid & self.extension.refuse
        m.d.comb += [
            self.fault.valid.eq(self.valid & trapped | self.data.valid & self.data.error),
            self.fault.pc.eq(self.pc),
            self.retires.eq(self.valid & ~trapped & ~waiting & ~held_up & ~refused),
        ]
        return m

    @property
    def _funct3(self) -> Any:
        return self.word[12:15]

    def _add_alu(self, m: Module) -> Alu:
        m.submodules.alu = alu = Alu()
        m.d.comb += [
            alu.a.eq(self.a),
            alu.b.eq(self.b),
            alu.function.eq(self.control.function),
            alu.subtract.eq(self.control.subtract),
            alu.unsigned.eq(self.control.unsigned),
            alu.funct3.eq(self._funct3),
            alu.arithmetic.eq(self.word[30]),
        ]
        return alu

    def _add_arithmetic(self, m: Module, alu: Alu, selected: dict[Unit, Signal]) -> Value:
        """Drives `result`, and returns whether a unit needs more cycles."""
        m.submodules.multiplier = multiplier = Multiplier()
        m.submodules.divider = divider = Divider()
        m.submodules.fpu = fpu = Fpu()
        wiring.connect(m, fpu.fma, wiring.flipped(self.fma))
        for each in (multiplier, divider):
            m.d.comb += [each.operation.eq(self._funct3[:2]), each.a.eq(self.a), each.b.eq(self.b)]
        m.d.comb += [
            divider.valid.eq(selected[Unit.DIVIDER]),
            fpu.valid.eq(selected[Unit.FPU]),
            fpu.instruction.eq(self.word),
            fpu.rs1.eq(self.a),
            fpu.rs2.eq(self.b),
            fpu.rs3.eq(self.c),
            self.asleep.eq(~self.valid & fpu.asleep),
        ]

        result = alu.result
        for unit, value in (  # the later a value comes, the nearer it is to the output
            (Unit.JUMP, self.next_pc),
            (Unit.DIVIDER, divider.result),
            (Unit.MULTIPLIER, multiplier.result),
            (Unit.FPU, fpu.result),
        ):
            result = Mux(self.control.unit == unit, value, result)
        m.d.comb += self.result.eq(result)
        waiting: Value = divider.valid & ~divider.done | fpu.valid & ~fpu.done
        return waiting

    def _add_jumps(self, m: Module, alu: Alu, selected: dict[Unit, Signal]) -> None:
        holds = Mux(self._funct3[2], alu.less, self.a == self.b) ^ self._funct3[0]
        branch_target = Signal(signed(ADDRESS_BITS + 2))
        target = Signal(32)
        m.d.comb += [
            self.jump.eq(selected[Unit.JUMP] | selected[Unit.BRANCH] & holds),
            branch_target.eq(self.pc + operand_value(self.word, BRANCH)),
            target.eq(
                Mux(self.control.unit == Unit.JUMP, Cat(Const(0), alu.sum[1:]), branch_target)
            ),
            self.target.eq(target),
            self.target_allowed.eq(
                ~target[1] & ~target[ADDRESS_BITS:].any() & (self.target < self.code_end)
            ),
        ]

    def _add_access(self, m: Module, address: Value, selected: Value) -> tuple[Signal, Signal]:
        """Drives the data port, and returns the two reasons for making no request."""
        misaligned = Signal()
        unmapped = Signal()
        m.d.comb += [
            misaligned.eq(selected & is_misaligned(address, self._funct3)),
            unmapped.eq(selected & address[ADDRESS_BITS:].any()),
            self.data.valid.eq(selected & ~misaligned & ~unmapped),
            self.data.address.eq(address),
            self.data.size.eq(self._funct3[:2]),
            self.data.write.eq(self.control.store),
            self.data.write_data.eq(to_lanes(self.c, self._funct3)),
        ]
        return misaligned, unmapped

    def _overflows_stack(self, m: Module, total: Value) -> Signal:
        rd, rs1 = (operand_value(self.word, each) == REGISTERS["sp"] for each in (RD, RS1))
        small = ~total[ADDRESS_BITS:].any() & (total[:ADDRESS_BITS] < self.stack_limit)
        overflow = Signal()
        m.d.comb += overflow.eq(
            self.control.checks_stack & rd & rs1 & self.stack_limit.any() & (total[31] | small)
        )
        return overflow
