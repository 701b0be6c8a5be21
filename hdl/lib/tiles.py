# amaranth: UnusedElaboratable=no
"""Dressing a tile for a chip: without its trace, or with real SRAMs at its ports."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

from amaranth import Module
from amaranth.hdl import Fragment
from amaranth.lib import wiring
from amaranth.lib.wiring import In

from waferlab.hdl.lib.block import Block, flat_ports
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.sram import Sram

SRAM_WORDS = "words"  # the memory inside an `Sram`

_Arch = TypeVar("_Arch")


def made(part: Callable[[_Arch], Component], arch: _Arch, trace: bool) -> Component:
    """A part that always has a trace, with or without it."""
    return part(arch) if trace else _Untraced(part(arch))


class _Untraced(Component):
    """A part without its port `trace`, so that what only that needs falls away."""

    def __init__(self, part: Component) -> None:
        self._part = part
        kept = {name: each for name, each in part.signature.members.items() if name != "trace"}
        super().__init__(kept)
        for name in kept:
            setattr(self, name, getattr(part, name))

    def elaborate(self, platform: Any) -> Any:
        """The part's own fragment, so that its signals keep their paths."""
        return Fragment.get(self._part, platform)  # type: ignore[no-untyped-call]


def with_srams(name: str, tile: Block, srams: Mapping[str, Callable[[int], str]]) -> Block:
    """A block that holds the `tile`, and an SRAM at each of some of its ports.

    `srams` has those members, each an `SramPort` or an array of them, and names the SRAM at each
    index. The SRAMs of a member `code` are copies of the module `code_sram`.
    """
    outer = wiring.Signature(
        {n: pin for n, pin in tile.signature.members.items() if n not in srams}
    )
    return Block(name, outer, partial(_WithSrams, outer, tile, srams))


class _WithSrams(Component):
    def __init__(
        self, signature: wiring.Signature, tile: Block, srams: Mapping[str, Callable[[int], str]]
    ) -> None:
        super().__init__(signature)
        self._tile, self._srams = tile, srams

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.tile = tile = self._tile.copy()
        for member, name_of in self._srams.items():
            described, ports = tile.signature.members[member], getattr(tile, member)
            size = {name: getattr(described.signature, name) for name in ("rows", "word_bytes")}
            make = partial(Sram, **size)
            block = Block(
                f"{member}_sram", make().signature, make, repr(size), probes=(SRAM_WORDS,)
            )
            for index, port in enumerate(ports if described.dimensions else [ports]):
                m.submodules[name_of(index)] = sram = block.copy()
                wiring.connect(m, port, sram.port)
        pass_through(m, self, tile)
        return m


def pass_through(m: Module, outer: Component, inner: Component) -> None:
    """Join each port of a wrapper to the port of the same name inside it, if there is one."""
    ports = flat_ports(inner)
    for name, (flow, pin) in flat_ports(outer).items():
        if name in ports:
            m.d.comb += ports[name][1].eq(pin) if flow == In else pin.eq(ports[name][1])
