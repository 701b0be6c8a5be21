"""The bridge's ends of a mesh's edge links. Each serves one color of one edge at a time."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import stream
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import any_of, named, one_hot, select
from waferlab.hdl.wse.ports import Link


class Feeder(Component):
    """While it is `active` it asks for room. It sends at most every other cycle."""

    def __init__(self, arch: Arch, edges: int) -> None:
        self._colors = arch.colors
        super().__init__(
            {
                "edge": In(range(edges)),
                "color": In(range(arch.colors)),
                "active": In(1),
                "i": In(stream.Signature(32)),
                "links": Out(Link(arch)).array(edges),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        colors = Signal(self._colors)
        edges = Signal(len(self.links))
        payload = Signal(32)
        color = Signal.like(self.color)
        sends = Signal()
        room = any_of(Mux(edges[at], link.room1, 0) for at, link in enumerate(self.links))
        next_colors = named(m, "next_colors", one_hot(self.color, self._colors))
        next_edges = named(m, "next_edges", one_hot(self.edge, len(edges), self.active))
        m.d.sync += [
            colors.eq(next_colors),
            edges.eq(next_edges),
            color.eq(self.color),
            payload.eq(self.i.payload),
            sends.eq(self.i.valid & ~sends & (room & colors).any()),
        ]
        m.d.comb += self.i.ready.eq(sends)
        for at, link in enumerate(self.links):
            # A flip-flop's clear costs nothing, where a gate after it would.
            m.d.sync += link.pending.eq(Mux(next_edges[at], next_colors, 0))
            m.d.comb += [
                link.valid.eq(sends & edges[at]),
                link.wavelet.payload.eq(payload),
                link.wavelet.color.eq(color),
            ]
        return m


class Collector(Component):
    """While it is `active`, it stays with the first edge and color that it finds has a wavelet.

    Each time, it goes on from the last. It offers room for one wavelet every four cycles, if it is
    `ready`. `waiting` says that any edge has a wavelet, a cycle late.
    """

    def __init__(self, arch: Arch, edges: int) -> None:
        self._colors = arch.colors
        self.search_cycles = 4 * edges * arch.colors
        super().__init__(
            {
                "links": In(Link(arch)).array(edges),
                "active": In(1),
                "ready": In(1),
                "valid": Out(1),
                "payload": Out(32),
                "edge": Out(range(edges)),
                "color": Out(range(arch.colors)),
                "waiting": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        links = self.links
        pending = Signal(self._colors)
        offers = Signal(len(links))
        offered = Signal(self._colors)
        phase = Signal(2)
        has_found = Signal()
        m.d.sync += [
            phase.eq(phase + 1),
            pending.eq(select(self.edge, [link.pending for link in links])),
            self.waiting.eq(Cat(link.pending for link in links).any()),
            self.valid.eq(Cat(link.valid for link in links).any()),
            self.payload.eq(any_of(Mux(link.valid, link.wavelet.payload, 0) for link in links)),
            offered.eq(one_hot(self.color, self._colors)),
        ]
        for at, link in enumerate(links):
            m.d.sync += link.room1.eq(Mux(offers[at], offered, 0))

        wanted = named(m, "wanted", (pending & offered).any())
        with m.If(~self.active):
            m.d.sync += [has_found.eq(0), phase.eq(0)]
        with m.If(self.active & (phase == 3) & wanted):
            m.d.sync += has_found.eq(1)
            m.d.comb += offers.eq(one_hot(self.edge, len(links), self.ready))
        with m.Elif(Mux(self.active, (phase == 3) & ~has_found, has_found)):
            m.d.sync += self.color.eq(self.color + 1)
            with m.If(self.color == self._colors - 1):
                m.d.sync += self.color.eq(0)
                m.d.sync += self.edge.eq(Mux(self.edge == len(links) - 1, 0, self.edge + 1))
        return m
