"""The lanes, and the choice among their results."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib.wiring import In, Out

from waferlab.firmware.floats import F16, F32
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.operations import OPERATION_BITS
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.floating import FusedMultiplyAdd
from waferlab.hdl.lib.floating.words import registered
from waferlab.hdl.lib.logic import named
from waferlab.hdl.riscv.ports import FmaPort
from waferlab.hdl.wse.tensor.lanes.curves import curve
from waferlab.hdl.wse.tensor.lanes.decoder import CURVES, Beat, Decoder, does, single_dest, uses_fma
from waferlab.hdl.wse.tensor.lanes.floats import float_lane
from waferlab.hdl.wse.tensor.lanes.integers import IntegerLanes, is_exact


class Lanes(Component):
    """`result` comes `FMA_LATENCY` cycles after `valid`; one beat a cycle, of any operations.

    Elements are packed from bit 0, each at its own size, and those past the operation's width
    mean nothing. `src0` and `src1` may come late in their cycle, and `result` comes late in its
    own. In the cycle between, `carry` goes into the first element of `addc16`, and `carries` come
    out of each. A scalar FPU borrows lane 0's multiply-adder in cycles in which no beat needs it.
    """

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        vector = 16 * arch.lanes
        super().__init__(
            {
                "valid": In(1),
                "operation": In(OPERATION_BITS),
                "bf16": In(1),
                "src0": In(vector),
                "src1": In(vector),
                "scalar": In(32),
                "carry": In(1),
                "carries": Out(arch.lanes),
                "result": Out(vector),
                "core": In(FmaPort()),
                "asleep": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        arch = self._arch
        now = Decoder(m, "now", arch, self.operation)
        beat = Beat(self.valid, now, self.bf16, self.src0, self.src1, self.scalar)
        later = Decoder(m, "later", arch, registered(m, "later_code", self.operation, self.valid))
        later_bf16 = registered(m, "later_bf16", self.bf16, self.valid)

        started = Signal()
        in_flight = Signal(2)
        asked = self.valid | self.core.valid if arch.scalar_fpu else self.valid
        m.d.sync += [started.eq(self.valid), in_flight.eq(Cat(asked, in_flight[0]))]

        units = [float_lane(m, beat, lane) for lane in range(now.width(uses_fma))]
        if arch.scalar_fpu:
            m.d.comb += self.core.ready.eq(~(self.valid & now.asks("uses_fma", uses_fma)))
            self._lend(m, units[0])
        m.submodules.integers = inside = Module()
        integers = IntegerLanes(inside, beat, self.carry, later, later_bf16)

        singles = [unit.result for unit in units if F32 in unit.formats["result"]]
        if now.width(does(*CURVES)):
            m.submodules.curves = inside = Module()
            is_curve = registered(m, "is_curve", later.asks("curve", does(*CURVES)), started)
            singles[0] = named(m, "first_single", Mux(is_curve, curve(inside, beat), singles[0]))

        single = registered(m, "is_single", later.asks("single_dest", single_dest), started)
        parts = []
        for lane in range(arch.lanes):
            exact = later.asks("exact", is_exact) | integers.saturated[lane]
            exact = registered(m, f"is_exact{lane}", exact, started)
            choices: list[tuple[Value, Value]] = [(exact, integers.result[lane])]
            if singles:
                choices.append((single, singles[lane // 2].word_select(lane % 2, 16)))
            part = units[lane].result[:16] if lane < len(units) else choices.pop()[1]
            for chosen, value in reversed(choices):
                part = Mux(chosen, value, part)
            parts.append(part)
        m.d.comb += [
            self.result.eq(Cat(parts)),
            self.carries.eq(integers.carries),
            self.asleep.eq(in_flight == 0),
        ]
        return m

    def _lend(self, m: Module, unit: FusedMultiplyAdd) -> None:
        core = self.core
        m.d.comb += core.result.eq(unit.result)
        with m.If(core.ready):
            m.d.comb += unit.valid.eq(core.valid)
            m.d.comb += [unit.scale.eq(0), unit.maximum.eq(0), unit.normalise.eq(0)]
            m.d.comb += [getattr(unit, name).eq(getattr(core, name)) for name in "abc"]
            for name, formats in unit.formats.items():
                half = formats.index(F16 if self._arch.f16 else F32)
                index = Mux(core.half, half, formats.index(F32))
                m.d.comb += getattr(unit, f"{name}_format").eq(index)
