"""Flushing: telling software when a queue is empty."""

from amaranth import Module, Mux, Signal, Value

from waferlab.hdl.lib.component import Interface
from waferlab.hdl.lib.logic import named
from waferlab.hdl.wse.ports import RegisterPort


def watch_flushes(
    m: Module, asking: Interface[RegisterPort], answering: Interface[RegisterPort], empty: Value
) -> Signal:
    """Keep the two registers behind their ports. Returns the queues whose flush completes now."""
    asked, done = (Signal(len(empty), name=name) for name in ("flush_asked", "flush_done"))
    sets, clears = (Mux(port.write, port.write_data, 0) for port in (asking, answering))
    completes = named(m, "flush_completes", asked & empty)
    m.d.comb += [asking.read_data.eq(asked), answering.read_data.eq(done)]
    m.d.sync += [asked.eq(asked & ~empty | sets), done.eq((done | completes) & ~clears)]
    return completes
