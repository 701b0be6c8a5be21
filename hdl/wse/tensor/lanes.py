"""The FMAC lanes."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from waferlab.firmware.floats import F16, F32
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.instructions import Function
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.floating import FMA_LATENCY, FusedMultiplyAdd
from waferlab.hdl.lib.logic import any_of, named
from waferlab.hdl.riscv.ports import FmaPort


class Lanes(Component):
    """Computes a beat in `FMA_LATENCY` cycles. Every function but a move is a multiply-add.

    All lanes do f16, the lower half also add f32, and lane 0 alone multiplies f32. The core
    borrows lane 0 in cycles that have no beat.
    """

    def __init__(self, arch: Arch) -> None:
        self._lanes = arch.lanes
        vector = 16 * arch.lanes
        super().__init__(
            {
                "valid": In(1),
                "function": In(3),
                "single": In(1),
                "src0": In(vector),
                "src1": In(vector),
                "scalar": In(32),
                "result": Out(vector),
                "core": In(FmaPort()),
                "asleep": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        moves = named(m, "moves", self.function == Function.MOVE)
        computes = named(m, "computes", self.valid & ~moves)
        results = [self._lane(m, lane, computes) for lane in range(self._lanes)]

        valid, is_move, single, moved = self.valid, moves, self.single, self.src1
        in_flight = []
        for stage in range(1, FMA_LATENCY + 1):
            earlier = Cat(is_move, single, moved)
            is_move, single = Signal(name=f"is_move{stage}"), Signal(name=f"single{stage}")
            moved = Signal.like(moved, name=f"moved{stage}")
            with m.If(valid):
                m.d.sync += Cat(is_move, single, moved).eq(earlier)
            in_flight.append(Signal(name=f"valid{stage}"))
            m.d.sync += in_flight[-1].eq(valid | (self.core.valid if stage == 1 else 0))
            valid = in_flight[-1]

        singles = Cat(results[: self._lanes // 2])
        halves = Cat(result[:16] for result in results)
        m.d.comb += [
            self.result.eq(Mux(is_move, moved, Mux(single, singles, halves))),
            self.core.ready.eq(~computes),
            self.core.result.eq(results[0]),
            self.asleep.eq(~any_of(in_flight)),
        ]
        return m

    def _lane(self, m: Module, lane: int, computes: Signal) -> Any:
        formats = (F16, F32) if lane < self._lanes // 2 else (F16,)
        factors = formats if lane == 0 else (F16,)
        unit = FusedMultiplyAdd(a=formats, b=factors, c=formats, result=formats)
        m.submodules[f"lane{lane}"] = unit
        single = self.single if F32 in formats else 0

        def element(vector: Signal) -> Any:
            half = vector.word_select(lane, 16)
            return Mux(single, vector.word_select(lane, 32), half) if F32 in formats else half

        src0 = named(m, f"src0_lane{lane}", element(self.src0))
        m.d.comb += [
            unit.valid.eq(computes),
            unit.a.eq(element(self.src1)),
            unit.c.eq(src0),
            unit.a_format.eq(single),
            unit.c_format.eq(single),
            unit.result_format.eq(single),
        ]
        with m.Switch(self.function):
            with m.Case(Function.ADD):
                m.d.comb += unit.b.eq(F16.one)
            with m.Case(Function.SUBTRACT):
                m.d.comb += unit.b.eq(F16.sign | F16.one)
            with m.Case(Function.MULTIPLY):
                # Adding -0 changes no product, not even a zero's sign.
                m.d.comb += [
                    unit.b.eq(src0),
                    unit.b_format.eq(single),
                    unit.c.eq(F16.sign),
                    unit.c_format.eq(0),
                ]
            with m.Default():
                m.d.comb += [unit.b.eq(self.scalar), unit.b_format.eq(single)]
        if lane == 0:
            with m.If(~computes):
                m.d.comb += unit.valid.eq(self.core.valid)
                for name in "abc":
                    m.d.comb += getattr(unit, name).eq(getattr(self.core, name))
                for name in ("a", "b", "c", "result"):
                    m.d.comb += getattr(unit, f"{name}_format").eq(~self.core.half)
        return unit.result
