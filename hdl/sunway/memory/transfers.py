"""A CPE's table of DMA transfers."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from waferlab.firmware.sunway.arch import MAX_SIDE, Arch
from waferlab.firmware.sunway.cores import CPE_REQUESTS, Mode
from waferlab.firmware.sunway.faults import Fault
from waferlab.firmware.sunway.memory_map import CODE_BASE, PC_BITS, WORD_BYTES
from waferlab.hdl.lib.arbiter import one_hot_index
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import named, one_hot, thermometer
from waferlab.hdl.lib.ram import RegisterFile
from waferlab.hdl.sunway.memory.buses import LANE_BYTES, LANES, TRANSFER
from waferlab.hdl.sunway.memory.regions import in_ldm, in_main
from waferlab.hdl.sunway.ports import SITE, RequestPort

_INDEX = {each.name: index for index, each in enumerate(CPE_REQUESTS)}
_SETTINGS = {
    "dma.size": ("size", "reply"),
    "dma.blocks": ("block", "gap"),
    "dma.mode": ("mode", "rows"),
}
_SETTING = data.StructLayout({name: 32 for pair in _SETTINGS.values() for name in pair})
# An access of the core to the LDM.
PROBE = data.StructLayout({"word": 16, "bytes": WORD_BYTES, "valid": 1, "stores": 1})


class Transfers(Component):
    """Takes the five `dma.` requests, and keeps each transfer until it is `done`.

    `clashes` says that the `probe` meets a transfer in flight. `pc` is then that of the oldest
    such, and otherwise that of the `oldest` of all, while the tile `reads` it.
    """

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        super().__init__(
            {
                "site": In(SITE),
                "request": In(RequestPort()),
                "count": Out(range(arch.dma_depth + 1)),
                "reads": In(1),
                "oldest": Out(TRANSFER),
                "oldest_puts": Out(1),
                "done": In(1),
                "probe": In(PROBE),
                "clashes": Out(1),
                "pc": Out(PC_BITS),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, request, depth = Module(), self.request, self._arch.dma_depth
        setting: Any = Signal(_SETTING)
        starts, is_put = Signal(), named(m, "is_put", request.index == _INDEX["dma.put"])
        with m.If(request.valid):
            for name, (first, second) in _SETTINGS.items():
                with m.If(request.index == _INDEX[name]):
                    m.d.comb += request.ready.eq(1)
                    m.d.sync += [setting[first].eq(request.rs1), setting[second].eq(request.rs2)]
            with m.If(is_put | (request.index == _INDEX["dma.get"])):
                self._check(m, setting, is_put)
                m.d.comb += [
                    starts.eq((request.refusal.cause == 0) & (self.count < depth)),
                    request.ready.eq(starts),
                ]

        head, tail = Signal(range(depth)), Signal(range(depth))
        lane_bits = (self._arch.ldm_bytes // LANE_BYTES - 1).bit_length()
        span = data.StructLayout({"first": lane_bits, "last": lane_bits})
        spans: list[Any] = [Signal(span, name=f"span{slot}") for slot in range(depth)]
        guarded, puts = Signal(depth), Signal(depth)
        new: Any = Signal(TRANSFER)
        with m.If(starts):
            m.d.comb += [
                new.memory.eq(request.rs1[2:]),
                new.ldm.eq(request.rs2[2:][:lane_bits]),
                new.size.eq(setting.size[2:]),
                new.block.eq(Mux(setting.block.any(), setting.block, setting.size)[2:]),
                new.gap.eq(setting.gap[2:].as_signed()),
                new.reply.eq(setting.reply[2:][:lane_bits]),
                new.rows.eq(self._rows(setting)),
                new.mode.eq(setting.mode),
            ]
            reaches_here = (new.mode == Mode.PE) | (
                (new.mode == Mode.BROADCAST) & new.rows.bit_select(self.site.row, 1)
            )
            last = named(m, "last", (new.ldm + new.size - 1)[:lane_bits])
            is_guarded = named(m, "is_guarded", reaches_here & new.size.any())
            for slot, each in enumerate(spans):
                with m.If(tail == slot):
                    m.d.sync += [each.first.eq(new.ldm), each.last.eq(last)]
                    m.d.sync += [guarded[slot].eq(is_guarded), puts[slot].eq(is_put)]
        with m.If(self.done):
            m.d.sync += guarded.bit_select(head, 1).eq(0)
        with m.If(starts | self.done):
            count = named(m, "next_count", (self.count + starts - self.done)[: len(self.count)])
            # An empty table starts again at slot 0, so that the engine's lanes use the same few.
            m.d.sync += [
                self.count.eq(count),
                head.eq(Mux(count.any(), head + self.done, 0)),
                tail.eq(Mux(count.any(), tail + starts, 0)),
            ]

        table = RegisterFile(m, "table", shape=TRANSFER.size, depth=depth)
        table.write(tail, new, when=starts)
        pcs = RegisterFile(m, "pcs", shape=PC_BITS, depth=depth)
        pcs.write(tail, request.pc, when=starts)
        clashing = self._clashing(m, spans, guarded, puts)
        slot_shown = Signal.like(head)
        m.d.comb += [slot_shown.eq(head), self.clashes.eq(clashing.any())]
        with m.If(self.clashes):
            by_age = named(m, "by_age", Cat(clashing, clashing).bit_select(head, depth))
            m.d.comb += slot_shown.eq(head + one_hot_index(by_age & -by_age))
        m.d.comb += [
            self.oldest.eq(Mux(self.reads, table.read(head), 0)),
            self.oldest_puts.eq((puts & one_hot(head, depth)).any()),
            self.pc.eq(Mux(self.reads | self.clashes, pcs.read(slot_shown), 0)),
        ]
        return m

    def _rows(self, setting: Any) -> Value:
        return thermometer(self.site.rows, MAX_SIDE) & Value.cast(setting.rows[:MAX_SIDE])

    def _check(self, m: Module, setting: Any, is_put: Value) -> None:
        arch, request, mode = self._arch, self.request, setting.mode
        memory, ldm = request.rs1, request.rs2
        is_good_mode = (
            (mode == Mode.PE)
            | (mode == Mode.BROADCAST) & ~is_put & self._rows(setting).any()
            | (mode == Mode.ROW) & setting.block.any()
        )
        offset = ldm[: arch.ldm_bytes.bit_length() - 1]
        fits = in_ldm(arch, ldm) & ((mode == Mode.ROW) | (offset + setting.size <= arch.ldm_bytes))
        exists = Mux(is_put, in_main(arch, memory), in_main(arch, memory, first=CODE_BASE))
        aligned = memory, ldm, setting.size, setting.block, setting.gap
        checks = [
            (~is_good_mode, Fault.BAD_DMA_MODE, mode),
            *((each[:2].any(), Fault.MISALIGNED_DMA, each) for each in aligned),
            (
                setting.reply[:2].any() | ~in_ldm(arch, setting.reply),
                Fault.BAD_REPLY,
                setting.reply,
            ),
            (setting.size.any() & ~fits, Fault.BAD_DMA_LDM, ldm),
            (setting.size.any() & ~exists, Fault.BAD_DMA_MEMORY, memory),
        ]
        for fails, cause, detail in reversed(checks):  # the last assignment wins
            with m.If(fails):
                m.d.comb += [request.refusal.cause.eq(cause), request.refusal.detail.eq(detail)]

    def _clashing(self, m: Module, spans: list[Any], guarded: Value, puts: Value) -> Signal:
        """A bit for each slot. Whole words are compared first, which mostly settles it."""
        probe, clashing = self.probe, Signal(len(spans))
        watched = named(m, "watched", Mux(probe.valid, guarded & Mux(probe.stores, -1, ~puts), 0))
        touched = named(m, "touched", Cat(probe.bytes[4 * at :][:4].any() for at in range(LANES)))
        every = Const(-1, LANES).as_unsigned()
        with m.If(watched.any()):
            for slot, span in enumerate(spans):
                first, last = span.first[3:], span.last[3:]
                with m.If(watched[slot]), m.If((first <= probe.word) & (probe.word <= last)):
                    lanes = (
                        touched
                        & Mux(first == probe.word, every << span.first[:3], every)
                        & Mux(last == probe.word, every >> ~span.last[:3], every)
                    )
                    m.d.comb += clashing[slot].eq(lanes.any())
        return clashing
