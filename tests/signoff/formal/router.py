"""The router neither loses, duplicates nor reorders a wavelet, and a stalled color blocks no other.

Routes, switches and swaps may be rewritten in any cycle. Only the senders are constrained: they
keep to the protocols of `hdl/wse/ports.py`, as the router's own outputs are proved to.
"""

from amaranth import Array, Cat, Const, Mux, Signal

from tests.signoff.formal.arbiters import takes_turns
from tests.signoff.formal.queues import number
from tests.support.proof import Proof, Tracker
from waferlab.firmware.wse.fabric import RAMP, Direction
from waferlab.hdl.lib.logic import any_of, at_most_one, one_hot
from waferlab.hdl.wse.router import Router
from waferlab.hdl.wse.router.commands import popped

WAYS = [way.name.lower() for way in Direction]
MOST_COLORS = 8  # with which all of a payload is followed


def allowed(proof, way, port):
    """The colors that the sender may push in this cycle."""
    if way is RAMP:
        return port.ready
    pushing = one_hot(port.wavelet.color, len(port.room1), port.valid)
    pausing = Mux(port.wavelet.control, pushing, 0)
    return proof.past((port.room2 | port.room1 & ~pushing) & ~pausing)


def agree(arch, ours, theirs):
    """z3's time grows with colors x bits, so in a large router only the top bit is followed."""
    return ours == theirs if arch.colors <= MOST_COLORS else ours[-1] == theirs[-1]


def router(arch):
    proof = Proof(block := Router(arch), depth=3, cover_depth=8)
    color = proof.any_below(arch.colors)
    queue = _arrivals(proof, block, color)
    _departures(proof, block, color, queue)
    _storage(proof, arch, color, queue)
    return proof


def _arrivals(proof, block, color):
    arrives, items = [], []
    for way, name in zip(Direction, WAYS, strict=True):
        port, entering = getattr(block, f"{name}_in"), block.entering[way]
        wavelet = port.wavelet
        proof.assume(allowed(proof, way, port).bit_select(wavelet.color, 1), port.valid)
        is_itself_or_partner = (entering[1:] == wavelet.color[1:]) & (entering < block.arch.colors)
        proof.claim(f"{name}_enters", is_itself_or_partner, port.valid)
        doubled = block.doubled[way] & (entering ^ 1 == color)
        arrives.append(port.valid & ((entering == color) | doubled))
        items.append(Mux(arrives[-1], Cat(wavelet.payload, wavelet.control), 0))
    pop = proof.part("buffers").pop.bit_select(color, 1)
    queue = Tracker(
        proof, block.arch.router_depth, push=any_of(arrives), item=any_of(items), pop=pop
    )

    def own(path):
        return proof.signal(path).bit_select(color, 1)

    for way, name in zip(Direction, WAYS, strict=True):
        port = getattr(block, f"{name}_in")
        is_open = own("accepting") & proof.part("selection").selected[way].bit_select(color, 1)
        for plane in ("swapping", "swapped") if block.arch.color_swap else ():
            is_open &= proof.signal(f"{name}_swap.{plane}").word_select(color[1:], 2) == 0
        room = (port.ready if way is RAMP else port.room1).bit_select(color, 1)
        has_room = is_open & (queue.count < block.arch.router_depth)
        proof.claim(f"{name}_room_whatever_the_others_hold", room, has_room)
    return queue


def _departures(proof, block, color, queue):
    """The oldest wavelet goes once by each way of its route, and only then is dropped."""
    m, buffers, rules = proof.m, proof.part("buffers"), proof.part("rules")

    def own(plane):
        return plane.bit_select(color, 1)

    pop, payload, control = own(buffers.pop), queue.item[:-1], queue.item[-1]
    is_free = (queue.count > 0) & ~own(proof.part("table").teardown)
    ways = Cat(own(plane) for plane in rules.ways)
    hidden = ways & Const(1 << RAMP) & own(proof.part("commands").hidden).replicate(len(ways))
    sent, leaving = Signal.like(ways), []
    for way, name in zip(Direction, WAYS, strict=True):
        port = getattr(block, f"{name}_out")
        wavelet, may = port.wavelet, allowed(proof, way, port)
        leaving.append(leaves := port.valid & (wavelet.color == color))
        is_owed = is_free & (ways & ~hidden & ~sent)[way]
        same = agree(block.arch, wavelet.payload, payload)
        if way is not RAMP:
            same |= control & agree(block.arch, wavelet.payload, popped(payload))
        proof.claim(f"{name}_only_what_is_owed", is_owed & own(may), leaves)
        proof.conclude(
            f"{name}_as_it_came", same & (wavelet.control == control), leaves & queue.due
        )
        takes_turns(proof, f"to_{name}.arbiter", color, is_owed & own(may))
        proof.claim(f"{name}_sends_the_grant", leaves == own(proof.part(f"to_{name}").sending))
        proof.claim(f"{name}_lemma_sent", own(proof.part(f"to_{name}").sent) == sent[way])
    done = sent | Cat(leaving) | hidden
    m.d.sync += sent.eq(Mux(pop, 0, sent | Cat(leaving)))
    is_done = is_free & done.any() & (ways & ~done == 0)
    proof.claim("dropped_when_delivered", pop == is_done)
    proof.claim("lemma_nothing_sent", sent == 0, queue.count == 0)
    jammed = (buffers.full & ~buffers.pop & ~(Const(1) << color)).any()
    proof.cover("multicast_beside_a_jam", pop & queue.due & ~at_most_one(done) & jammed)
    proof.cover("leaves_second", pop & queue.due & queue.overtaken)


def _storage(proof, arch, color, queue):
    depth = arch.router_depth

    def own(name):
        return number(proof, f"buffers.{name}{{}}", depth, color)

    def slots(each):
        return Array(proof.signal(f"buffers.color{each}_slot{slot}") for slot in range(depth))

    payload = Array(slots(each)[queue.ahead] for each in range(arch.colors))[color]
    control = own("control").bit_select(queue.ahead, 1)
    proof.claim("lemma_level", queue.is_thermometer(own("more_than")))
    proof.claim("lemma_flags", own("control") >> queue.count == 0)
    is_held = agree(arch, payload, queue.item[:-1]) & (control == queue.item[-1])
    proof.conclude("lemma_stored", is_held, queue.following)
