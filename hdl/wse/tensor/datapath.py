"""The pipeline that carries a beat from its operands to its destination. It never waits."""

from itertools import pairwise
from typing import Any

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.trace import DATAPATH_STAGES, result_layout
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.crossbar import BankPort
from waferlab.hdl.lib.logic import any_of, named, one_hot
from waferlab.hdl.riscv.ports import FmaPort
from waferlab.hdl.wse.memory import banking
from waferlab.hdl.wse.tensor.context import PLAN, SOURCES, Place
from waferlab.hdl.wse.tensor.lanes import Lanes


def beat_layout(arch: Arch) -> data.StructLayout:
    banks = banking(arch)
    return data.StructLayout(
        {
            "valid": 1,
            "plan": PLAN,
            "length": range(2 * arch.lanes + 1),  # in bytes
            "address": 16,
            "window": banks.window,
            **{f"{name}_position": banks.offset_bits for name in SOURCES},
            "src1_held": 1,
        }
    )


class Datapath(Component):
    """Operands arrive one cycle after `beat`, and the result is written two cycles after them."""

    def __init__(self, arch: Arch) -> None:
        self._arch, self._banking = arch, banking(arch)
        queues = len(arch.output_queues)
        super().__init__(
            {
                "beat": In(beat_layout(arch)),
                **{f"{name}_words": In(8 * self._banking.window_bytes) for name in SOURCES},
                **{f"{name}_payload": In(32) for name in SOURCES},
                "reads_src1": In(1),
                "core": In(FmaPort()),
                "dest": Out(BankPort(self._banking)),
                "writes": Out(self._banking.window).array(DATAPATH_STAGES),
                "expected": Out(queues),
                "push": Out(queues),
                "payload": Out(32),
                "event": Out(struct(result_layout(arch))),
                "asleep": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        banks, beat = self._banking, self.beat
        m.submodules.lanes = lanes = Lanes(self._arch)
        wiring.connect(m, wiring.flipped(self.core), lanes.core)

        operands = Signal.like(beat)
        with m.If(beat.valid):
            m.d.sync += operands.eq(beat)
        m.d.sync += operands.valid.eq(beat.valid)
        src1_arrives, src1_early = Signal(), Signal.like(self.src1_words)
        m.d.sync += src1_arrives.eq(self.reads_src1)
        with m.If(src1_arrives):
            m.d.sync += src1_early.eq(self.src1_words)
        src1_words = named(m, "src1_ring", Mux(operands.src1_held, src1_early, self.src1_words))
        m.d.comb += [
            lanes.valid.eq(operands.valid),
            lanes.function.eq(operands.plan.function),
            lanes.single.eq(operands.plan.single),
            lanes.scalar.eq(operands.plan.scalar),
            lanes.src0.eq(self._spread(m, "src0", operands, self.src0_words, self.src0_payload)),
            lanes.src1.eq(self._spread(m, "src1", operands, src1_words, self.src1_payload)),
        ]

        stages = self._destinations(m)
        last, result = stages[-1], named(m, "result", lanes.result)
        position = banks.halfwords(last.address)
        mask, ring = Signal(banks.window_bytes), Signal(8 * banks.window_bytes)
        m.d.comb += [
            mask.eq((1 << last.length) - 1),
            ring.eq(result),
            self.dest.window.eq(last.window),
            self.dest.go.eq(last.valid),
            self.dest.write.eq(banks.from_lanes(mask, position)),
            self.dest.write_data.eq(banks.from_lanes(ring, position)),
            self.push.eq(last.queues),
            self.payload.eq(Mux(last.length == 2, result[:16], result[:32])),
            self.expected.eq(any_of(stage.queues for stage in stages)),
            *(write.eq(stage.window) for write, stage in zip(self.writes, stages, strict=True)),
            self.asleep.eq(lanes.asleep & ~src1_arrives & ~any_of(s.valid for s in stages)),
            self.event.valid.eq(last.valid),
            self.event.fabric.eq(last.queues.any()),
            self.event.address.eq(last.address),
            self.event.length.eq(last.length),
            self.event.data.eq(Mux(last.queues.any(), self.payload, result)),
        ]
        return m

    def _spread(self, m: Module, name: str, beat: Any, words: Value, payload: Value) -> Value:
        """One source, an element to a lane. A single element goes to every lane."""
        plan, lanes = beat.plan, self._arch.lanes
        in_memory = plan[name].place == Place.MEMORY
        aligned = named(
            m, f"{name}_aligned", self._banking.to_lanes(words, beat[f"{name}_position"])
        )
        other = Mux(plan[name].place == Place.FABRIC, payload, plan.scalar)
        one = named(m, f"{name}_element", Mux(in_memory, aligned[:32], other))
        copies = Mux(plan.single, one.replicate(lanes // 2), one[:16].replicate(lanes))
        return Mux(in_memory & plan[name].packed, aligned, copies)

    def _destinations(self, m: Module) -> list[Any]:
        """Where each stage's result will go; all zeros in an empty stage."""
        beat, queues = self.beat, len(self._arch.output_queues)
        layout = data.StructLayout(
            {
                "valid": 1,
                "address": 16,
                "length": beat.length.shape(),
                "window": self._banking.window,
                "queues": queues,
            }
        )
        stages: list[Any] = [
            Signal(layout, name=f"stage{n}") for n in range(1, DATAPATH_STAGES + 1)
        ]
        to_fabric = beat.plan.dest.place == Place.FABRIC
        with m.If(beat.valid):
            m.d.sync += [
                stages[0].valid.eq(1),
                stages[0].address.eq(Mux(to_fabric, beat.plan.queue, beat.address)),
                stages[0].length.eq(beat.length),
                stages[0].window.eq(beat.window),
                stages[0].queues.eq(one_hot(beat.plan.queue, queues, to_fabric)),
            ]
        with m.Else():
            m.d.sync += stages[0].eq(0)
        m.d.sync += [later.eq(earlier) for earlier, later in pairwise(stages)]
        return stages
