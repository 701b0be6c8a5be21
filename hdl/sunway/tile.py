"""What the tiles of a CPE and of the MPE have in common."""

from collections.abc import Mapping
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Member, Out

from waferlab.firmware.layout import Layout
from waferlab.firmware.sunway.memory_map import WORD_BYTES
from waferlab.hdl.lib.component import struct
from waferlab.hdl.lib.logic import named
from waferlab.hdl.lib.sram import SramPort
from waferlab.hdl.sunway.control import CONTROL_BUS
from waferlab.hdl.sunway.core.core import Core
from waferlab.hdl.sunway.ports import SITE
from waferlab.hdl.sunway.status import HostPort, Word, answer, counted


class BusPort(wiring.Signature):
    """A member of a bus has `seen` the OR of what all its members have `shown`."""

    def __init__(self, layout: Any) -> None:
        super().__init__({"shown": Out(layout), "seen": In(layout)})


def sram_port(size: int) -> Member:
    return Out(SramPort(rows=size // WORD_BYTES, word_bytes=WORD_BYTES))


def core_members(command: Layout, code_bytes: int, trace: Layout | None) -> dict[str, Member]:
    """`cycle` is the chip's count, which goes on while the tile is asleep."""
    return {
        "site": In(SITE),
        "cycle": In(64),
        "host": In(HostPort(command)),
        "control": Out(BusPort(CONTROL_BUS)),
        "code": sram_port(code_bytes),
        "asleep": Out(1),
    } | ({"trace": Out(struct(trace))} if trace else {})


def serve_host(
    m: Module, host: Any, core: Core, words: Mapping[Word, Any], **events: Value
) -> Value:
    """Join the core to the host's port, which also has those `words`, and counts those `events`.

    Returns whether this part is asleep. It stays awake for a cycle after the core's condition has
    changed, so that the tile's last trace shows how it sleeps.
    """
    m.d.comb += [
        core.resume.valid.eq(host.command.resume & core.calling),
        core.resume.a0.eq(host.command.a0),
        core.select.eq(host.select),
    ]
    counts = counted(m, instructions=core.retired, multiply_adds=core.multiply_adds, **events)
    calling, halted, wait = Signal(), Signal(), Signal(len(core.wait))
    before = Cat(calling, halted, wait, Signal(name="was_running"))
    waits_on = core.calling & ~host.command.resume
    now = named(m, "condition", Cat(waits_on, core.halt.valid, core.wait, core.running))
    m.d.sync += before.eq(now)
    m.d.comb += host.alert.eq(Cat(core.calling & ~calling, core.halt.valid & ~halted))
    summary = Cat(core.pc, core.running, Mux(core.running, wait, 0))
    answer(m, host, {Word.CORE: summary, Word.HALT: core.halt, **words}, counts, core.selected)
    return before == now
