"""The pipeline that carries a beat from its operands to its destination. It never waits."""

from collections import defaultdict
from itertools import pairwise
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import TRANSFORM_BITS
from waferlab.firmware.wse.instructions import Wavelets
from waferlab.firmware.wse.operations import OPERATION_BITS, tensor_operations
from waferlab.firmware.wse.trace import DATAPATH_STAGES, PUSH, result_layout
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.crossbar import BankPort
from waferlab.hdl.lib.floating.words import registered
from waferlab.hdl.lib.logic import any_of, doubled, named, reading
from waferlab.hdl.riscv.ports import FmaPort
from waferlab.hdl.wse.address_map import banking
from waferlab.hdl.wse.output_queues import OUTGOING
from waferlab.hdl.wse.tensor.context import SOURCES, Place, is_stored
from waferlab.hdl.wse.tensor.lanes import Lanes
from waferlab.hdl.wse.tensor.packer import Packer, send_layout


def _destination(arch: Arch) -> dict[str, Any]:
    write = {
        "valid": 1,
        "clears": int(arch.zeroing),  # it writes zeros, not the result
        "address": 16,
        "length": range(2 * arch.lanes + 1),  # in bytes
        "window": banking(arch).window,
    }
    return {"valid": 1, "write": data.StructLayout(write), "send": send_layout(arch)}


def beat_layout(arch: Arch) -> data.StructLayout:
    source = {
        "place": Place,
        "single": 1,
        "contiguous": 1,
        "position": banking(arch).offset_bits,
        "wavelets": 2 * arch.wavelet_modes,
        "control": int(arch.wavelet_modes),
    }
    return data.StructLayout(
        {
            **_destination(arch),
            "thread": range(arch.threads),
            "operation": OPERATION_BITS,
            "bf16": 1,
            "scalar": 32,
            "taken": arch.lanes,
            "begun": 1,
            "odd": int(arch.wavelet_modes),
            **dict.fromkeys(SOURCES, data.StructLayout(source)),
            "src1_held": 1,
        }
    )


def spread(m: Module, name: str, ring: Value, first: Value, steps: Value) -> Value:
    """Lane n gets halfword `first + (n & steps)` of the ring.

    One butterfly network both turns the ring and copies an element to every lane. Each of its
    stages settles a bit of the halfword's number, which depends on no higher bit of n.
    """
    parts = [ring[at : at + 16] for at in range(0, len(ring), 16)]
    for bit in range(exact_log2(len(parts))):
        span = 1 << bit
        upper = named(
            m, f"{name}_upper{bit}", Cat(_sum_bit(first, n & steps, bit) for n in range(2 * span))
        )
        parts = [
            named(
                m,
                f"{name}_{bit}_{n}",
                Mux(upper[n % (2 * span)], parts[n | span], parts[n & ~span]),
            )
            for n in range(len(parts))
        ]
    return Cat(parts)


def _sum_bit(a: Value, b: Value, bit: int) -> Value:
    """In gates, which are smaller than so short a carry chain."""
    carry: Value = Const(0)
    for at in range(bit):
        carry = Mux(a[at] ^ b[at], carry, a[at])
    return a[bit] ^ b[bit] ^ carry


class Datapath(Component):
    """Operands arrive one cycle after `beat`, and the result is written two cycles after them.

    `beat.src1.position` must also hold whenever it `reads_src1`, which may be before the beat.
    A source's words must be zero unless they were read for this beat in the cycle before.
    """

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
                "offers": Out(queues),
                "kept": Out(1),
                "wavelet": Out(OUTGOING),
                "multiply_adds": Out(6),
                "result_event": Out(struct(result_layout(arch))),
                "push_event": Out(struct(PUSH)),
                "asleep": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.lanes = lanes = Lanes(self._arch)
        m.submodules.packer = packer = Packer(self._arch)
        wiring.connect(m, wiring.flipped(self.core), lanes.core)
        src1_arrives = Signal()
        m.d.sync += src1_arrives.eq(self.reads_src1)
        self._feed(m, lanes, src1_arrives)

        stages = self._destinations(m)
        write, send = stages[-1].write, stages[-1].send
        written = Signal.like(lanes.result)
        position = self._banking.halfwords(write.address)
        m.d.comb += [
            written.eq(Mux(write.clears, 0, lanes.result)),
            self.dest.window.eq(write.window),
            self.dest.go.eq(write.valid),
            self.dest.write.eq(doubled(Cat(word.halves for word in write.window))),
            self.dest.write_data.eq(self._banking.from_lanes(written, position)),
            packer.send.eq(send),
            packer.result.eq(lanes.result),
            self.offers.eq(packer.offers),
            self.kept.eq(packer.kept),
            self.wavelet.eq(packer.wavelet),
            self.expected.eq(any_of(stage.send.queues for stage in stages)),
            *(ours.eq(its.write.window) for ours, its in zip(self.writes, stages, strict=True)),
            self.asleep.eq(lanes.asleep & ~src1_arrives & ~any_of(s.valid for s in stages)),
            *(self.result_event[name].eq(write[name]) for name in ("valid", "address", "length")),
            self.result_event.data.eq(written),
            self.push_event.eq(Cat(packer.offers.any() & packer.kept, send.queue, packer.wavelet)),
        ]
        return m

    def _feed(self, m: Module, lanes: Lanes, src1_arrives: Signal) -> None:
        beat = Signal.like(self.beat, name="fed")
        with m.If(self.beat.valid):
            m.d.sync += beat.eq(self.beat)
        m.d.sync += beat.valid.eq(self.beat.valid)
        src0 = self._banking.fold(self.src0_words, beat.src0.position, self._arch.lanes)
        position = registered(m, "src1_position", self.beat.src1.position, self.reads_src1)
        src1 = self._banking.fold(self.src1_words, position, self._arch.lanes)
        src1 = named(m, "src1_read", src1)

        # Whatever a source does not use is zero, so an OR chooses among its origins.
        scalar0, scalar1 = (
            Mux(self.beat[name].place == Place.SCALAR, self.beat.scalar, 0) for name in SOURCES
        )
        held = self.beat.src1_held
        src0 |= registered(m, "src0_kept", scalar0, self.beat.valid)
        keeps = Mux(held, src1_arrives, self.beat.valid)
        src1 |= registered(m, "src1_kept", Mux(held, src1, scalar1), keeps)
        m.d.comb += [
            *(getattr(lanes, n).eq(beat[n]) for n in ("valid", "operation", "bf16", "scalar")),
            lanes.src0.eq(self._spread(m, "src0", beat, src0, self.src0_payload)),
            lanes.src1.eq(self._spread(m, "src1", beat, src1, self.src1_payload)),
        ]
        if self._arch.integer_ops:
            self._carry(m, lanes, beat)
        counts: dict[int, int] = defaultdict(int)  # a bit for each operation that counts so many
        for operation in tensor_operations(self._arch):
            counts[operation.multiply_adds] |= 1 << operation.code
        del counts[0]
        for each, codes in counts.items():
            with m.If(beat.valid & (codes >> beat.operation)[0]):
                m.d.comb += self.multiply_adds.eq(reading(beat.taken) * each)

    def _carry(self, m: Module, lanes: Lanes, beat: Any) -> None:
        """Keeps each thread's carry from one beat of `addc16` to the next."""
        adding = Signal()
        m.d.sync += adding.eq(beat.valid)
        thread, begun, taken = (
            registered(m, f"adding_{name}", beat[name], beat.valid)
            for name in ("thread", "begun", "taken")
        )
        carries = Signal(self._arch.threads)
        carry = carries.bit_select(thread, 1)
        m.d.comb += lanes.carry.eq(begun & carry)
        with m.If(adding):
            m.d.sync += carry.eq((lanes.carries & taken & ~(taken >> 1)).any())

    def _spread(self, m: Module, name: str, beat: Any, words: Value, payload: Value) -> Value:
        """One source, an element to a lane. A single element goes to every lane."""
        source, lanes = beat[name], self._arch.lanes
        top = Mux(source.wavelets == Wavelets.TRANSFORM, source.control << 1, payload[-2:])
        received = Mux(source.place == Place.FABRIC, Cat(payload[:TRANSFORM_BITS], top), 0)
        packed = source.wavelets == Wavelets.PACKED
        first = named(
            m, f"{name}_first", Mux(is_stored(source), source.position, packed & beat.odd)
        )
        steps = named(m, f"{name}_steps", Mux(source.contiguous, lanes - 1, source.single | packed))
        return spread(m, name, named(m, f"{name}_ring", words | received), first, steps)

    def _destinations(self, m: Module) -> list[Any]:
        """Where each stage's result will go; all zeros in an empty stage."""
        fields = _destination(self._arch)
        stages: list[Any] = [
            Signal(data.StructLayout(fields), name=f"stage{n + 1}") for n in range(DATAPATH_STAGES)
        ]
        m.d.sync += stages[0].eq(Mux(self.beat.valid, Cat(self.beat[name] for name in fields), 0))
        m.d.sync += [later.eq(earlier) for earlier, later in pairwise(stages)]
        return stages
