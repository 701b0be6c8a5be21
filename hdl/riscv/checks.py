"""The core's rules that span more than one cycle."""

from typing import Any

from amaranth import Cat, Module, Signal, Value
from amaranth.hdl import Assert, Format

from waferlab.hdl.lib.checker import Checker
from waferlab.hdl.riscv.execute import Execute


class ExecuteChecker(Checker):
    """`halts` is a fault or a refusal, and `occupied` says that execute holds an instruction."""

    def __init__(self, execute: Execute, *, occupied: Value, halts: Value, stall: Value) -> None:
        self._execute, self._occupied, self._halts, self._stall = execute, occupied, halts, stall

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        execute = self._execute
        # The divider, the FPU and the extension all count on these being held.
        inputs = Cat(execute.pc, execute.word, execute.a, execute.b, execute.c)
        before, stayed, halted = Signal(len(inputs)), Signal(), Signal()
        m.d.sync += [
            before.eq(inputs),
            stayed.eq(self._occupied & ~execute.retires),
            halted.eq(halted | self._halts),
            Assert(
                ~stayed | self._occupied & (inputs == before),
                "an instruction changes or leaves before it retires",
            ),
            Assert(
                ~halted | self._stall,
                Format("stall is low after the fault or refusal at 0x{:x}", execute.pc),
            ),
        ]
        return m
