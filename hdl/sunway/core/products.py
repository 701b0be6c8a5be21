"""Integer multiplication and division."""

from typing import Any

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from waferlab.firmware.sunway.arch import Arch
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.delays import delayed
from waferlab.hdl.lib.logic import named
from waferlab.hdl.riscv.muldiv import Divider
from waferlab.hdl.sunway.core.alu import extended
from waferlab.hdl.sunway.core.decoder import funct3, rd
from waferlab.hdl.sunway.core.ports import IssuePort

# `file` is always that of the integers.
PRODUCT = data.StructLayout({"valid": 1, "file": 2, "register": 5, "value": 64})


class Products(Component):
    """A product's `result` comes `multiply_cycles - 1` cycles after it issued, and a quotient's 65
    cycles later than that. A division holds up the next instruction of this unit."""

    def __init__(self, arch: Arch) -> None:
        super().__init__({"issue": In(IssuePort()), "result": Out(PRODUCT), "idle": Out(1)})
        self._arch = arch

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        issue = self.issue
        busy, narrow, divides = Signal(), Signal(), Signal()
        operation, register = Signal(2), Signal(5)
        a, b = Signal(64), Signal(64)

        m.submodules.divider = divider = Divider(width=64)
        m.d.comb += [
            divider.valid.eq(busy & divides),
            divider.operation.eq(operation),
            divider.a.eq(a),
            divider.b.eq(b),
            issue.ready.eq(~divider.valid),
        ]

        done: Any = Signal(PRODUCT)
        value = named(m, "value", Mux(divides, divider.result, _product(m, a, b, operation)))
        with m.If(busy & (~divides | divider.done)):
            m.d.comb += [
                done.valid.eq(1),
                done.register.eq(register),
                done.value.eq(Mux(narrow, extended(value[:32], 1), value)),
            ]
        result, delaying = delayed(m, "products", done.as_value(), self._arch.multiply_cycles - 2)
        m.d.comb += [self.result.eq(result), self.idle.eq(~busy & ~delaying)]

        with m.If(issue.valid & issue.ready):
            kind, on_words = funct3(issue.word), issue.word[3]
            m.d.sync += [
                busy.eq(1),
                narrow.eq(on_words),
                divides.eq(kind[2]),
                operation.eq(kind[:2]),
                register.eq(rd(issue.word)),
                a.eq(Mux(on_words, extended(issue.rs1[:32], ~kind[0]), issue.rs1)),
                b.eq(Mux(on_words, extended(issue.rs2[:32], ~kind[0]), issue.rs2)),
            ]
        with m.Elif(done.valid):
            m.d.sync += busy.eq(0)
        return m


def _product(m: Module, a: Value, b: Value, operation: Value) -> Value:
    """mul, mulh, mulhsu or mulhu. A negative factor is 2 ** 64 less than it is when unsigned."""
    whole = named(m, "whole", a * b)
    high = whole[64:] - Mux(a[63] & (operation != 3), b, 0) - Mux(b[63] & ~operation[1], a, 0)
    return Mux(operation.any(), high[:64], whole[:64])
