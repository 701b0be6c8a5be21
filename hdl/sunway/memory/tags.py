"""Which lines the MPE's cache holds."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from waferlab.firmware.sunway.arch import Arch
from waferlab.firmware.sunway.memory_map import LINE_BYTES, MEMORY_BITS
from waferlab.hdl.lib.arbiter import one_hot_index
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import named
from waferlab.hdl.lib.ram import RegisterFile
from waferlab.hdl.sunway.ports import STALE

_OFFSET_BITS = LINE_BYTES.bit_length() - 1
LINE_BITS = MEMORY_BITS - _OFFSET_BITS


class Tags(Component):
    """A `place` is a set and then a way. The ways of a full set are replaced in turn.

    A lookup that `misses` chooses the `victim`, where the `changed` line then `installs`.
    The host's `stale` lines are dropped a set at a time, but not while the cache `waits` for a
    line, which may have been read too early. `dropped` follows the loss of any line by a cycle.
    """

    def __init__(self, arch: Arch) -> None:
        places = arch.cache_bytes // LINE_BYTES
        self._ways, self._sets = arch.cache_ways, places // arch.cache_ways
        self._set_bits = self._sets.bit_length() - 1
        super().__init__(
            {
                "looks": In(1),
                "line": In(LINE_BITS),
                "hits": Out(1),
                "place": Out(range(places)),
                "misses": In(1),
                "victim": Out(range(places)),
                "changed": In(LINE_BITS),
                "installs": In(1),
                "drops": In(1),
                "stale": In(STALE),
                "waits": In(1),
                "sweeping": Out(1),
                "dropped": Out(1),
                "asleep": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, ways, bits = Module(), self._ways, self._set_bits
        tags = data.ArrayLayout(LINE_BITS - bits, ways)
        layout = data.StructLayout({"tags": tags, "valid": ways, "turn": range(ways)})
        sets = RegisterFile(m, "sets", shape=layout.size, depth=self._sets)

        found: Any = Signal(layout)
        with m.If(self.looks):
            index = self.line[:bits]
            same = named(m, "same", found.valid & Cat(t == self.line[bits:] for t in found.tags))
            m.d.comb += [
                found.eq(sets.read(index)),
                self.hits.eq(same.any()),
                self.place.eq(Cat(index, one_hot_index(same))),
            ]
            with m.If(self.misses):
                free = one_hot_index((~found.valid & found.valid + 1)[:ways])
                m.d.sync += self.victim.eq(Cat(index, Mux(found.valid.all(), found.turn, free)))

        sweeps, swept, first, last = self._sweep(m)
        old: Any = Signal(layout)
        new: Any = Signal(layout)
        updates = named(m, "updates", self.installs | self.drops | sweeps)
        updated = named(m, "updated", Mux(sweeps, swept, self.changed[:bits]))
        lost = Signal(ways)
        with m.If(updates):
            m.d.comb += [old.eq(sets.read(updated)), new.eq(old)]
            for way, tag in enumerate(old.tags):
                line = Cat(updated, tag)
                with m.If(self.installs):
                    with m.If(self.victim[bits:] == way):
                        m.d.comb += [new.tags[way].eq(self.changed[bits:]), new.valid[way].eq(1)]
                        m.d.comb += [new.turn.eq((way + 1) % ways), lost[way].eq(old.valid[way])]
                with m.Elif(Mux(sweeps, (first <= line) & (line <= last), line == self.changed)):
                    m.d.comb += [new.valid[way].eq(0), lost[way].eq(old.valid[way])]
        sets.write(updated, new, when=self.installs | lost.any())
        m.d.sync += self.dropped.eq(lost.any())
        m.d.comb += self.asleep.eq(~(updates | self.dropped | self.stale.valid))
        return m

    def _sweep(self, m: Module) -> tuple[Value, Value, Value, Value]:
        """Returns whether a set is swept now, which, and the first and last stale lines."""
        stale, left = self.stale, Signal(range(self._sets + 1))
        first, last, swept = Signal(LINE_BITS), Signal(LINE_BITS), Signal(self._set_bits)
        sweeps = named(m, "sweeps", left.any() & ~self.waits & ~self.drops)
        m.d.comb += self.sweeping.eq(left.any() | stale.valid)
        with m.If(stale.valid):
            low, high = stale.first[_OFFSET_BITS:], stale.last[_OFFSET_BITS:]
            low = named(m, "low", Mux(left.any() & (first < low), first, low))
            high = named(m, "high", Mux(left.any() & (last > high), last, high))
            more = named(m, "more", (high - low)[:LINE_BITS])
            m.d.sync += [first.eq(low), last.eq(high), swept.eq(low)]
            m.d.sync += left.eq(Mux(more < self._sets, more + 1, self._sets))
        with m.Elif(sweeps):
            m.d.sync += [left.eq(left - 1), swept.eq(swept + 1)]
        return sweeps, swept, first, last
