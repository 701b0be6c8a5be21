"""The counts of a worker's circular buffers."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.hdl import Assert
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.tensix.cores import BUFFERS, PC_BITS, Core
from waferlab.hdl.lib.arbiter import RoundRobin
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.logic import any_of, named, one_hot
from waferlab.hdl.lib.ram import RegisterFile
from waferlab.hdl.tensix.ports import PagesPort
from waferlab.hdl.tensix.status import BUFFER, COUNTS, HISTORY

# A push or a pop has two steps: that of its instruction, and its taking effect.
_CHANGE = data.StructLayout(
    {"pages": 16, "pc": PC_BITS, "buffer": 5, "push": 1, "begins": 1, "ends": 1}
)


class CounterPort(wiring.Signature):
    """`counts` are those of `buffer`. A push or a pop begins on `valid` and `ready`.

    Unless it is `queued`, it also takes effect then.
    """

    def __init__(self) -> None:
        super().__init__(
            {
                "buffer": Out(range(BUFFERS)),
                "counts": In(struct(COUNTS)),
                "valid": Out(1),
                "push": Out(1),
                "queued": Out(1),
                "pages": Out(16),
                "pc": Out(PC_BITS),
                "ready": In(1),
            }
        )


class Counters(Component):
    """Any number of cores may read in a cycle, but they and the queues take turns to write.

    For reports of hangs it also remembers who has used each buffer. `state` is that of the buffer
    `select`, and `live` has a bit for each that has been used since `clear`.
    """

    def __init__(self) -> None:
        super().__init__(
            {
                "clear": In(1),
                "cores": In(CounterPort()).array(len(Core)),
                "pop": In(PagesPort()),
                "push": In(PagesPort()),
                "select": In(range(BUFFERS)),
                "state": Out(struct(BUFFER)),
                "live": Out(BUFFERS),
                "asleep": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        counts = RegisterFile(m, "counts", shape=COUNTS.width, depth=BUFFERS)
        histories = RegisterFile(m, "histories", shape=HISTORY.width, depth=BUFFERS)

        def read(memory: RegisterFile, buffer: Value) -> Value:
            return Mux(self.live.bit_select(buffer, 1), memory.read(buffer), 0)

        m.d.comb += [port.counts.eq(read(counts, port.buffer)) for port in self.cores]
        m.d.comb += self.state.eq(Cat(read(counts, self.select), read(histories, self.select)))

        arbiter, change = self._add_turns(m)
        old: Any = Signal(struct(COUNTS), name="old_counts")
        new: Any = Signal(struct(COUNTS), name="new_counts")
        first, second = (Mux(step, change.pages, 0) for step in (change.begins, change.ends))
        m.d.comb += [
            old.eq(read(counts, change.buffer)),
            new.used.eq(Mux(change.push, old.used + first, old.used - second)),
            new.filled.eq(Mux(change.push, old.filled + second, old.filled - first)),
        ]
        counts.write(change.buffer, new, when=arbiter.valid)

        before: Any = Signal(struct(HISTORY))
        after: Any = Signal(struct(HISTORY))
        m.d.comb += [before.eq(read(histories, change.buffer)), after.eq(before)]
        for name, is_it in (("pushes", change.push), ("pops", ~change.push)):
            with m.If(is_it):
                m.d.comb += [
                    after[name].pc.eq(change.pc),
                    after[name].core.eq(arbiter.index),
                    after[name].cores.eq(before[name].cores | arbiter.grant),
                ]
        with m.If(change.push):
            m.d.comb += after.pushed.eq(before.pushed + change.pages)
        histories.write(change.buffer, after, when=arbiter.valid & change.begins)

        with m.If(self.clear):
            m.d.sync += self.live.eq(0)
        with m.Elif(arbiter.valid):
            m.d.sync += self.live.eq(self.live | one_hot(change.buffer, BUFFERS))
            m.d.sync += Assert(new.filled <= new.used, "a buffer has more pages filled than used")
        m.d.comb += self.asleep.eq(~arbiter.valid & arbiter.settled & ~self.clear)
        return m

    def _add_turns(self, m: Module) -> tuple[RoundRobin, Any]:
        """Returns the arbiter, whose first requesters are the cores, and what it grants."""
        ports: list[Any] = [*self.cores, self.pop, self.push]
        m.submodules.arbiter = arbiter = RoundRobin(len(ports))
        m.d.comb += arbiter.requests.eq(Cat(port.valid for port in ports))
        offers = []
        for number, port in enumerate(ports):
            offer: Any = Signal(_CHANGE, name=f"offer{number}")
            m.d.comb += [offer.pages.eq(port.pages), offer.buffer.eq(port.buffer)]
            if number < len(Core):
                m.d.comb += [offer.pc.eq(port.pc), offer.push.eq(port.push)]
                m.d.comb += [offer.begins.eq(1), offer.ends.eq(~port.queued)]
            else:
                m.d.comb += [offer.push.eq(port is self.push), offer.ends.eq(1)]
            m.d.comb += port.ready.eq(arbiter.grant[number])
            offers.append(Mux(arbiter.grant[number], offer, 0))
        return arbiter, _CHANGE(named(m, "change", any_of(offers)))
