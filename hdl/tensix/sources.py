"""The watch for a write to bytes of L1 that a `noc.write` has yet to read."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from amaranth import Module, Signal, Value
from amaranth.hdl import Assert

from waferlab.firmware.tensix.cores import WORD_BYTES, Core
from waferlab.firmware.tensix.faults import Fault
from waferlab.firmware.tensix.trace import FAULT
from waferlab.hdl.lib.arbiter import one_hot_index
from waferlab.hdl.lib.component import struct
from waferlab.hdl.lib.logic import any_of, at_most_one, named


class Source(NamedTuple):
    unsent: Any  # a SPAN
    core: Core
    pc: Value


class Writer(NamedTuple):
    port: Any  # an L1Port that writes
    store: tuple[Value, Value] | None = None  # the core and the pc, if this is the cores' port
    unit: int = 1  # it writes a multiple of so many bytes, with no gap


def watch_sources(m: Module, sources: Sequence[Source], writers: Sequence[Writer]) -> Any:
    """The FAULT of this cycle's writes. Of several, the first writer's first source counts."""
    fault: Any = Signal(struct(FAULT), name="source_changed")
    is_sending = named(m, "is_sending", any_of(source.unsent.valid for source in sources))
    for number, (port, store, unit) in reversed([*enumerate(writers)]):
        base, mask = port.word * WORD_BYTES, port.write[::unit]
        lowest = named(m, f"lowest{number}", (mask & -mask)[: len(mask)])
        first = named(m, f"first_byte{number}", base + unit * one_hot_index(lowest))
        end = named(m, f"end_byte{number}", base + unit * one_hot_index(mask + lowest))
        with m.If(is_sending & port.ready & mask.any()):
            m.d.sync += Assert(at_most_one(mask + lowest), "a write to L1 has a gap")
            for unsent, core, pc in reversed(sources):
                with m.If(unsent.valid & (first < unsent.end) & (unsent.first < end)):
                    culprit, its_pc = store or (core, pc)
                    m.d.comb += [
                        fault.valid.eq(1),
                        fault.cause.eq(Fault.SOURCE_CHANGED),
                        fault.core.eq(culprit),
                        fault.pc.eq(its_pc),
                        fault.detail.eq(first),
                        fault.other_pc.eq(pc),
                    ]
    return fault
