"""The watch for a write to bytes of L1 that a `noc.write` has yet to read."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from amaranth import Cat, Const, Module, Mux, Signal, Value

from waferlab.firmware.tensix.cores import WORD_BYTES, Core
from waferlab.firmware.tensix.faults import Fault
from waferlab.firmware.tensix.trace import FAULT
from waferlab.hdl.lib.arbiter import one_hot_index
from waferlab.hdl.lib.component import struct
from waferlab.hdl.lib.logic import any_of, named, thermometer


class Source(NamedTuple):
    unsent: Any  # a SPAN
    core: Core
    pc: Value


class Writer(NamedTuple):
    port: Any  # an L1Port that writes
    store: tuple[Value, Value] | None = None  # the core and the pc, if this is the cores' port


def watch_sources(m: Module, sources: Sequence[Source], writers: Sequence[Writer]) -> Any:
    """The FAULT of this cycle's writes. Of several, the first writer's first source counts."""
    fault: Any = Signal(struct(FAULT), name="source_changed")
    is_sending = named(m, "is_sending", any_of(source.unsent.valid for source in sources))
    for number, (port, store) in reversed([*enumerate(writers)]):
        size, base = len(port.write), Cat(Const(0, WORD_BYTES.bit_length() - 1), port.word)
        lowest = named(m, f"lowest_byte{number}", (port.write & -port.write)[:size])
        address = named(m, f"first_byte{number}", base + one_hot_index(lowest))
        with m.If(is_sending & port.ready & port.write.any()):
            for unsent, core, pc in reversed(sources):
                is_near = unsent.valid & (base < unsent.end) & (unsent.first < base + size)
                before = thermometer(Mux(unsent.first > base, unsent.first - base, 0), size)
                inside = thermometer(unsent.end - base, size) & ~before
                with m.If(is_near), m.If((port.write & inside).any()):
                    culprit, its_pc = store or (core, pc)
                    m.d.comb += [
                        fault.valid.eq(1),
                        fault.cause.eq(Fault.SOURCE_CHANGED),
                        fault.core.eq(culprit),
                        fault.pc.eq(its_pc),
                        fault.detail.eq(address),
                        fault.other_pc.eq(pc),
                    ]
    return fault
