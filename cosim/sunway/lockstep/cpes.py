"""Checks what reaches a CPE from outside: messages, DMA and replies.

It follows the cores' own part of a cycle, whose decisions rest on the state at its start.
"""

from collections.abc import Sequence
from typing import Any

from waferlab.cosim.riscv.operations import WORD_MASK
from waferlab.cosim.sunway.lockstep.controllers import oldest_flight
from waferlab.cosim.sunway.lockstep.follower import Follower
from waferlab.cosim.sunway.lockstep.verdicts import Wrong, expect
from waferlab.firmware.layout import Part
from waferlab.firmware.sunway.memory_map import LDM_BASE, WORD_BYTES
from waferlab.firmware.sunway.trace import CPE

_ARRIVALS = Part(CPE, "from_row"), Part(CPE, "from_column")
_DMA, _REPLY, _DONE = (Part(CPE, name) for name in ("dma", "reply", "dma_done"))
_ACCESS = Part(CPE, "core", "access")
EVENTS = sum(each.flag for each in (*_ARRIVALS, _DMA, _REPLY, _DONE))


def check_moves(core: Follower, cpes: Sequence[Follower], word: int) -> None:
    for bus, part in enumerate(_ARRIVALS):
        if word & part.flag:
            _arrive(core, bus, part.fields(word).sender)
    uses = bool(word & _DMA.flag) + bool(word & _REPLY.flag)
    if uses and word & _ACCESS.flag:
        uses += _ACCESS.fields(word).address < core.ldm_end
    if uses > 1:
        raise Wrong("the accesses to the LDM in one cycle", "1", str(uses))
    if word & _DMA.flag:
        access = _DMA.fields(word)
        core.ldm_accesses += 1
        oldest_flight(cpes, access.asker).on_ldm(core.number, core.ldm, access, LDM_BASE)
        if access.writes:
            core.ldm.merge(LDM_BASE + access.word * WORD_BYTES, access.bytes, access.data)


def check_replies(core: Follower, cpes: Sequence[Follower], word: int) -> None:
    if word & _REPLY.flag:
        _reply(core, cpes, _REPLY.fields(word))


def check_ends(core: Follower, cpes: Sequence[Follower], word: int) -> None:
    for bus, part in enumerate(_ARRIVALS):
        if word & part.flag:
            sender = core.line(bus)[part.fields(word).sender]
            queue = sender.unsent[bus]
            if queue and queue[0].left == core.group.cycle:
                for missed in queue.popleft().receivers:
                    raise Wrong("a broadcast", "reaches all at once", f"misses CPE {missed.number}")
    if word & _DONE.flag:
        flight = oldest_flight(cpes, core.number)
        if flight.unreplied:
            what, actual = "a transfer ends", f"before those to {sorted(flight.unreplied)}"
            raise Wrong(what, "after its replies", actual, flight.origin)
        core.flights.popleft()
        core.transfers.popleft()


def _arrive(core: Follower, bus: int, place: int) -> None:
    line = core.line(bus)
    queue = line[place].unsent[bus] if place < len(line) else None
    if not queue or core not in queue[0].receivers:
        raise Wrong("a message arrives", "the oldest of its sender", f"another, from place {place}")
    if len(core.unread[bus]) >= core.arch.receive_depth:
        raise Wrong("a message arrives", "when there is room", "at a full queue")
    queue[0].receivers.remove(core)
    queue[0].left = core.group.cycle
    core.unread[bus].append(queue[0].value)


def _reply(core: Follower, cpes: Sequence[Follower], reply: Any) -> None:
    flight = oldest_flight(cpes, reply.asker)
    origin, address = flight.origin, flight.transfer.reply
    if core.number not in flight.unreplied:
        raise Wrong(f"CPE {core.number} gets a reply", "one that it is owed", "another", origin)
    if not flight.is_moved:
        raise Wrong(f"CPE {core.number} gets a reply", "once all is moved", "sooner", origin)
    expect("the address of a reply", address, reply.address, origin)
    expect("the value of a reply", core.ldm.number(address, 4) + 1 & WORD_MASK, reply.value, origin)
    core.ldm.write(address, reply.value.to_bytes(4, "little"))
    core.ldm_accesses += 2
    flight.unreplied.remove(core.number)
    core.cache.learned(flight)


def check_passage(core: Follower) -> None:
    """It has passed a barrier in this cycle, and so must each partner that has the same set."""
    cycle, barrier, partners = core.passage
    for other in partners:
        assert isinstance(other, Follower)
        if other.passage.cycle != cycle and not other.halt:
            bits = other.x[other.code.decoded[other.pc].fields["rs1"]]
            if other.partners(barrier, bits) == partners:
                raise Wrong("CPEs that name each other", "go on together", "do not", other.here)


def check_idle(core: Follower) -> None:
    if core.flights and not (core.flights[0].fault and core.halt):
        raise Wrong("a transfer", "ends", "is in flight on a sleeping chip", core.flights[0].origin)
    for bus in range(2):
        if core.can_send(bus):
            raise Wrong("a message whose receivers have room", "leaves", "stays")
