# amaranth: UnusedElaboratable=no
"""The router neither loses, duplicates, changes nor reorders a flit, and never overruns a buffer.

SymbiYosys proves that for all time, at any place on either NoC. The neighbours may do anything
that keeps to their credits, as the router's own outputs are proved to.
"""

from dataclasses import replace
from unittest.mock import patch

import pytest
from amaranth import Cat, Mux, Signal, Value

from tests.hdl.tensix.noc.links import rooms
from tests.support.proof import Proof, Tracker, Verdict
from waferlab.firmware.tensix.arch import SMALL
from waferlab.hdl.lib.logic import any_of, at_most_one, named, ones_in, select
from waferlab.hdl.tensix.noc import router
from waferlab.hdl.tensix.noc.buffers import Buffers
from waferlab.hdl.tensix.noc.router import INPUTS, OUTPUTS
from waferlab.hdl.tensix.noc.routing import Way
from waferlab.hdl.tensix.ports import CHANNELS

pytestmark = pytest.mark.slow

ARCH = replace(SMALL, channel_flits=2, hop_cycles=4)
DEEPEST = 2 * ARCH.channel_flits
FOLLOWED = slice(0, None, 54)  # 7 of a flit's bits. z3 is too slow for all, which travel alike


def uncredited(proof, link, channel):
    """The flits that have been on a link, less the credits that have."""
    count = Signal(range(DEEPEST + 2))
    proof.m.d.sync += count.eq(
        count + (link.valid & (link.channel == channel)) - link.credit[channel]
    )
    return count


class Queue:
    """One channel of one input. Its own claims are about how many flits are where."""

    def __init__(self, proof, name, number):
        path = f"{name}_buffers"
        buffers, link = proof.part(path), getattr(proof.block, name)
        depth = rooms(ARCH, name != "inject")[buffers.channels[number]]

        def stages(line, width, cycles):
            """Oldest first."""
            return [proof.signal(f"{path}.{line}").word_select(at, width) for at in range(cycles)][
                ::-1
            ]

        self.name, self.channel = name, buffers.channels[number]
        self.enters, self.flit = link.valid & (link.channel == self.channel), link.flit
        self.route = buffers.route & sum(1 << way for way in buffers.ways)
        self.goes = Cat(buffers.grants[way][number] if way in buffers.ways else 0 for way in Way)
        held, head, tail, self.drop = (
            proof.signal(f"{path}.{each}{number}") for each in ("held", "head", "tail", "drop")
        )
        owed = {
            way: proof.signal(f"{path}.owed{number}_{way.name.lower()}") for way in buffers.ways
        }
        self.ripe = self.count = ones_in(held)
        self._routes = [
            (held[at], at, Cat(owed[way][at] if way in owed else 0 for way in Way))
            for at in range(depth)
        ]
        for token in stages("tokens", len(proof.signal(f"{path}.token")), buffers.latency - 2):
            is_own = token[-1] & (token[len(Way) : -1] == number)
            self._routes.append((is_own, self.count, token & sum(1 << way for way in buffers.ways)))
            self.count = self.count + is_own
        self.word = lambda ahead: proof.word(
            f"{path}.flits", (head + ahead)[: len(head)] | buffers.starts[number]
        )

        awaited = uncredited(proof, link, self.channel)
        proof.assume(awaited - link.credit[self.channel] < depth, self.enters)
        lines = stages("credits", len(buffers.channels), buffers.credit_latency - 1)
        stem = f"{name}{number}"
        proof.claim(
            f"{stem}_a_credit_for_each_flit",
            awaited == self.count + sum(each[number] for each in lines),
        )
        proof.claim(f"{stem}_lemma_level", (awaited <= depth) & (held & held + 1 == 0))
        proof.claim(f"{stem}_lemma_owed", any_of(owed.values()) & ~held == 0)
        proof.claim(f"{stem}_lemma_pointers", (head + self.count)[: len(head)] == tail)

    def ways(self, ahead):
        """Those that the router has noted for the flit behind so many others."""
        return any_of(Mux(is_there & (at == ahead), ways, 0) for is_there, at, ways in self._routes)


def lossless():
    proof = Proof(block := router.Router(ARCH), depth=1, cover_depth=8)
    queues = []
    for leg, name in enumerate(INPUTS):
        buffers, link = proof.part(f"{name}_buffers"), getattr(block, name)
        queues += [Queue(proof, name, number) for number in range(len(buffers.channels))]
        # An upper channel has been over its ring's dateline, and an endpoint has no such channel.
        is_barred = 1 if name == "inject" else buffers.route[leg] & proof.signal(f"wraps{leg}")
        proof.assume((link.channel < CHANNELS) & ~(link.channel[0] & is_barred), link.valid)
    for way in Way:
        _output(proof, way, queues)
    _follow(proof, queues)
    return proof


def _output(proof, way, queues):
    """It sends just what one queue has given it, has room for that, and idles only if it must."""
    name, goes = OUTPUTS[way], Cat(queue.goes[way] for queue in queues)
    link, wraps = getattr(proof.block, name), way is not Way.EJECT and proof.signal(f"wraps{way}")
    proof.claim(
        f"{name}_sends_what_goes", at_most_one(goes) & (link.valid == proof.past(goes.any()))
    )
    spent, room = {}, rooms(ARCH, way is not Way.EJECT)
    for channel in range(0, CHANNELS, 2 if way is Way.EJECT else 1):
        awaited = uncredited(proof, link, channel)
        proof.assume(awaited > 0, link.credit[channel])
        spent[channel] = awaited + (link.valid & (link.channel == channel))
        own = proof.signal(f"{name}_allocator.spent{channel}")
        proof.claim(f"{name}{channel}_has_room", (spent[channel] == own) & (own <= room[channel]))
    for at, queue in enumerate(queues):
        stays = way is not Way.EJECT and queue.name == INPUTS[way]
        channel = queue.channel if stays else queue.channel & ~1
        wanted = (queue.ripe > 0) & queue.ways(0)[way]
        has_room = Mux(wraps, spent.get(channel | 1, 0), spent[channel]) < room[channel]
        proof.claim(f"{name}_sends_only_what_is_owed{at}", wanted, goes[at])
        proof.claim(f"{name}_does_not_idle{at}", goes.any(), wanted & has_room)
        proof.claim(
            f"{name}_channel{at}", link.channel == proof.past(channel | wraps), proof.past(goes[at])
        )


def _follow(proof, queues):
    """Any one flit goes once by each way of its route, after those ahead of it, and is dropped."""
    number = proof.any_below(len(queues))

    def own(value):
        return named(proof.m, "own", select(number, [value(queue) for queue in queues]))

    enters, drop, goes = (
        own(lambda queue, name=name: getattr(queue, name)) for name in ("enters", "drop", "goes")
    )
    flit = Tracker(
        proof,
        DEEPEST,
        push=enters,
        item=own(lambda queue: Value.cast(queue.flit)[FOLLOWED]),
        pop=drop,
    )
    owed = Signal(len(Way))
    proof.m.d.sync += owed.eq(
        Mux(flit.following, owed & ~Mux(flit.due, goes, 0), own(lambda queue: queue.route))
    )
    proof.claim("goes_only_once", goes & ~owed == 0, flit.due)
    is_done = (own(lambda queue: queue.ripe) > 0) & (owed & ~goes == 0)
    proof.claim("dropped_when_delivered", drop == is_done, flit.due)
    proof.claim("lemma_count", flit.count == own(lambda queue: queue.count))
    proof.claim("lemma_ways", owed == own(lambda queue: queue.ways(flit.ahead)), flit.following)
    proof.conclude(
        "lemma_stored",
        flit.item == own(lambda queue: queue.word(flit.ahead)[FOLLOWED]),
        flit.following,
    )
    for way, name in zip(Way, OUTPUTS, strict=True):
        sent = Value.cast(getattr(proof.block, name).flit)[FOLLOWED]
        proof.conclude(f"{name}_as_it_came", sent == flit.item, proof.past(flit.due & goes[way]))
    branches = proof.past(flit.due & ~at_most_one(goes) & ~drop)
    proof.cover("a_multicast_takes_two_branches_and_then_the_third", branches & drop)
    proof.cover("leaves_second", flit.due & drop & flit.overtaken)


def test_the_router_is_lossless(tmp_path):
    assert list(lossless().check(tmp_path)) == [Verdict("PASS", [])] * 3


def test_one_that_drops_a_multicast_after_its_first_branch_is_not(tmp_path):
    class Hasty(Buffers):
        def _queue(self, m, queue, arrives, route):
            drop = super()._queue(m, queue, arrives, route)
            with m.If(any_of(self.grants[way][queue] for way in self.ways)):
                m.d.comb += drop.eq(1)
            return drop

    with patch.object(router, "Buffers", Hasty):
        proof = lossless()
    proof.depth = 7
    assert next(proof.check(tmp_path)) == ("FAIL", ["dropped_when_delivered"])
