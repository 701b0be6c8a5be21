"""The execute stage, where an instruction retires or faults."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.hdl import Assert
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.riscv.config import CoreConfig
from waferlab.firmware.riscv.rv32 import BRANCH, RD, REGISTERS, RS1, Trap
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import any_of, is_below, named
from waferlab.hdl.riscv.alu import Alu, shifted
from waferlab.hdl.riscv.decoder import CONTROL, Unit, operand_value
from waferlab.hdl.riscv.fpu import Fpu
from waferlab.hdl.riscv.lanes import is_misaligned, to_lanes
from waferlab.hdl.riscv.muldiv import Divider, Multiplier
from waferlab.hdl.riscv.ports import DataPort, fault_layout, optional_ports


class Execute(Component):
    """Carries out one decoded instruction, which is held steady until `retires`.

    With `valid` low it does nothing. `retires` and `fault` come late in the cycle; `jump` does
    not wait for any port.
    """

    def __init__(self, config: CoreConfig) -> None:
        self._config = config
        bits = config.address_bits
        super().__init__(
            {
                "valid": In(1),
                "pc": In(bits),
                "next_pc": In(bits),
                "word": In(32),
                "past_end": In(1),
                "legal": In(1),
                "control": In(CONTROL),
                "a": In(32),  # rs1, the pc or zero
                "b": In(32),  # rs2 or the immediate, inverted for a subtraction
                "c": In(32),  # rs3, or what a store writes
                "code_end": In(bits),
                "stack_limit": In(bits),
                "data": Out(DataPort(bits)),
                **optional_ports(config),
                "jump": Out(1),
                "target": Out(bits),  # or, unless it jumps or branches, the ALU's sum
                "target_allowed": Out(1),
                "retires": Out(1),
                "result": Out(32),  # zero for a load
                "fault": Out(fault_layout(bits)),
                "asleep": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        running = Signal()
        m.d.comb += running.eq(self.valid & ~self.past_end & self.legal & ~self.control.breakpoint)
        fitted = {
            Unit.DIVIDER: self._config.divide,
            Unit.FPU: self._config.fpu,
            Unit.EXTENSION: self._config.extension is not None,
        }
        units = [unit for unit in Unit if fitted.get(unit, True)]
        selected = {unit: Signal(name=f"on_{unit.name.lower()}") for unit in units}
        m.d.comb += [on.eq(running & (self.control.unit == unit)) for unit, on in selected.items()]

        alu = self._add_alu(m)
        # The later a value comes, the nearer it is to the output.
        results = {Unit.JUMP: self.next_pc, Unit.MULTIPLIER: self._add_multiplier(m)}
        waiting: Value = Const(0)
        if Unit.DIVIDER in selected:
            divider = self._add_divider(m, selected[Unit.DIVIDER])
            results[Unit.DIVIDER], waiting = divider.result, divider.valid & ~divider.done
        asleep = ~self.valid
        if Unit.EXTENSION in selected:
            held_back, parked = self._add_extension(m, selected[Unit.EXTENSION], results)
            waiting, asleep = waiting | held_back, asleep | parked
        if Unit.FPU in selected:
            fpu = self._add_fpu(m, selected[Unit.FPU])
            results[Unit.FPU] = fpu.result
            waiting, asleep = waiting | fpu.valid & ~fpu.done, asleep & fpu.asleep
        terms = (Mux(self.control.unit == unit, value, 0) for unit, value in results.items())
        m.d.comb += [self.result.eq(any_of([alu.result, *terms])), self.asleep.eq(asleep)]

        self._add_jumps(m, alu, selected)
        misaligned, unmapped = self._add_access(m, alu.sum, selected[Unit.MEMORY])

        # In order of priority. The data port's error is left out, since it comes late: the cause
        # defaults to its own.
        traps = (
            (self.past_end, Trap.BAD_FETCH),
            (~self.legal, Trap.ILLEGAL_INSTRUCTION),
            (self.control.breakpoint, Trap.BREAKPOINT),
            (self.jump & ~self.target_allowed, Trap.BAD_FETCH),
            (misaligned, Trap.MISALIGNED),
            (unmapped, Trap.BAD_ADDRESS),
            (self._overflows_stack(m, alu.sum), Trap.STACK_OVERFLOW),
        )
        trapped = Signal()
        m.d.comb += self.fault.cause.eq(Trap.BAD_ADDRESS)
        for applies, cause in reversed(traps):
            with m.If(applies):
                m.d.comb += [trapped.eq(1), self.fault.cause.eq(cause)]
        detail = Mux(self.legal & ~self.control.breakpoint, self.target, 0)

        held_up = self.data.valid & (self.data.error | ~self.data.ready)
        m.d.comb += [
            self.fault.valid.eq(self.valid & trapped | self.data.valid & self.data.error),
            self.fault.pc.eq(self.pc),
            self.fault.detail.eq(Mux(self.past_end, self.pc, detail)),
            self.retires.eq(self.valid & ~trapped & ~waiting & ~held_up),
        ]
        m.d.sync += [
            Assert(~(self.retires & self.fault.valid), "an instruction both retires and faults"),
            Assert(~(trapped & self.data.valid), "an instruction at fault reaches memory"),
        ]
        return m

    @property
    def _funct3(self) -> Any:
        return self.word[12:15]

    def _too_high(self, address: Value) -> Value:
        return address[len(self.pc) :].any() if len(self.pc) < 32 else Const(0)

    def _add_alu(self, m: Module) -> Alu:
        m.submodules.alu = alu = Alu()
        m.d.comb += [alu.a.eq(self.a), alu.b.eq(self.b)]
        for name in ("sums", "compares", "logic", "subtract", "unsigned"):
            m.d.comb += getattr(alu, name).eq(self.control[name])
        return alu

    def _add_multiplier(self, m: Module) -> Value:
        """Returns the result of a multiplication or a shift."""
        right, arithmetic = self._funct3[2], self.word[30]
        if not self._config.multiply:
            return shifted(self.a, self.b[:5], right=right, arithmetic=arithmetic)
        m.submodules.multiplier = multiplier = Multiplier()
        m.d.comb += [
            multiplier.operation.eq(self._funct3[:2]),
            multiplier.shifts.eq(self.control.shifts),
            multiplier.right.eq(right),
            multiplier.arithmetic.eq(arithmetic),
            multiplier.a.eq(self.a),
            multiplier.b.eq(self.b),
        ]
        result: Value = multiplier.result
        return result

    def _add_divider(self, m: Module, selected: Value) -> Divider:
        m.submodules.divider = divider = Divider()
        m.d.comb += [
            divider.valid.eq(selected),
            divider.operation.eq(self._funct3[:2]),
            divider.a.eq(self.a),
            divider.b.eq(self.b),
        ]
        return divider

    def _add_fpu(self, m: Module, selected: Value) -> Fpu:
        m.submodules.fpu = fpu = Fpu(self._config)
        if self._config.shared_fma:
            wiring.connect(m, fpu.fma, wiring.flipped(self.fma))
        m.d.comb += [
            fpu.valid.eq(selected),
            fpu.instruction.eq(self.word),
            fpu.rs1.eq(self.a),
            fpu.rs2.eq(self.b),
            fpu.rs3.eq(self.c),
        ]
        return fpu

    def _add_extension(
        self, m: Module, selected: Value, results: dict[Unit, Value]
    ) -> tuple[Value, Value]:
        """Adds to `results`. Returns whether the instruction stays, and whether it waits."""
        port = self.extension
        m.d.comb += [
            port.valid.eq(selected),
            port.instruction.eq(self.word),
            port.rs1.eq(self.a),
            port.rs2.eq(self.b),
        ]
        if self._config.extension_returns:
            results[Unit.EXTENSION] = port.result
        waits = port.valid & ~port.ready if self._config.extension_waits else Const(0)
        return waits | port.valid & port.refuse, waits

    def _add_jumps(self, m: Module, alu: Alu, selected: dict[Unit, Signal]) -> None:
        holds = Mux(self._funct3[2], alu.less, alu.equal) ^ self._funct3[0]
        branch_target = Signal(signed(min(len(self.pc) + 2, 32)))
        branches = self.control.unit == Unit.BRANCH
        address = Cat(alu.sum[0] & (self.control.unit != Unit.JUMP), alu.sum[1:])
        too_high = Mux(branches, self._too_high(branch_target), self._too_high(alu.sum))
        in_code = named(m, "in_code", is_below(self.target, self.code_end))
        m.d.comb += [
            self.jump.eq(selected[Unit.JUMP] | selected[Unit.BRANCH] & holds),
            branch_target.eq(self.pc + operand_value(self.word, BRANCH)),
            self.target.eq(Mux(branches, branch_target, address)),
            self.target_allowed.eq(~self.target[1] & ~too_high & in_code),
        ]

    def _add_access(self, m: Module, address: Value, selected: Value) -> tuple[Signal, Signal]:
        """Drives the data port, and returns the two reasons for making no request."""
        misaligned = Signal()
        unmapped = Signal()
        m.d.comb += [
            misaligned.eq(selected & is_misaligned(address, self._funct3)),
            unmapped.eq(selected & self._too_high(address)),
            self.data.valid.eq(selected & ~misaligned & ~unmapped),
            self.data.address.eq(address),
            self.data.size.eq(self._funct3[:2]),
            self.data.write.eq(self.control.store),
            self.data.write_data.eq(to_lanes(self.c, self._funct3)),
        ]
        return misaligned, unmapped

    def _overflows_stack(self, m: Module, total: Value) -> Signal:
        rd, rs1 = (operand_value(self.word, each) == REGISTERS["sp"] for each in (RD, RS1))
        if len(self.pc) < 32:
            small = ~self._too_high(total) & is_below(total[: len(self.pc)], self.stack_limit)
            below = total[31] | small
        else:  # no address is negative, but a stack may still run down through zero
            below = (total - self.stack_limit)[31]
        overflow = Signal()
        m.d.comb += overflow.eq(
            self.control.checks_stack & rd & rs1 & self.stack_limit.any() & below
        )
        return overflow
