# amaranth: UnusedElaboratable=no
"""The whole chip: the cores with their memories, the controllers, and the buses between them."""

from collections.abc import Callable
from functools import partial
from typing import Any

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Member, Out

from waferlab.firmware.sunway.arch import Arch
from waferlab.firmware.sunway.floorplan import Floorplan
from waferlab.hdl.lib.block import Block, flat_ports
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import any_of, named
from waferlab.hdl.lib.tiles import with_srams
from waferlab.hdl.sunway.cpe import Cpe, cpe_signature
from waferlab.hdl.sunway.hub import Hub
from waferlab.hdl.sunway.mpe import Mpe, mpe_signature
from waferlab.hdl.sunway.parts import (
    CONTROLLER,
    CPE,
    KINDS,
    MEMORIES,
    MPE,
    Bus,
    Part,
    faces,
    parts,
    wires,
)


def sram_name(member: str, _index: int = 0) -> str:
    """Within a core's part."""
    return f"{member}_memory"


def port_of(floorplan: Floorplan, part: Part, member: str) -> str:
    """The name in Verilog of the chip's port that is that part's `host` or `trace`."""
    index = [each for each in parts(floorplan) if each.kind == part.kind].index(part)
    return f"{part.kind}_{member}s__{index}"


class Chip(Component):
    """Each kind has an array of host ports, such as `cpe_hosts`, in the order of `parts`.

    The chip is `asleep` when every part is, and has an `alert` when any core has. Its count of
    cycles stands still while it is asleep. The cores read that count plus `slept`, with which the
    host says how much time has passed meanwhile.

    With `trace` it also has arrays such as `cpe_traces`, and two vectors that tell a bench where to
    look: `awake`, with a bit for each part, and `accessing`, with one for each DRAM.

    `tile(arch, trace=...)` makes the CPE, which is exported once; see `Block`.
    """

    def __init__(
        self, floorplan: Floorplan, *, trace: bool = True, tile: Callable[..., Component] = Cpe
    ) -> None:
        self._floorplan, self._traced = floorplan, trace
        self._parts, self._blocks = parts(floorplan), _blocks(floorplan.arch, trace, tile)

        def each(kind: str, name: str) -> Member:
            count = sum(part.kind == kind for part in self._parts)
            return self._blocks[kind].signature.members[name].array(count)

        members = {f"{kind}_hosts": each(kind, "host") for kind in KINDS}
        members |= {"drams": each(CONTROLLER, "dram"), "slept": In(64)}
        members |= {"asleep": Out(1), "alert": Out(1)}
        if trace:
            members |= {f"{kind}_traces": each(kind, "trace") for kind in KINDS}
            members |= {"awake": Out(len(self._parts)), "accessing": Out(floorplan.groups)}
        super().__init__(members)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        copies = {part: self._blocks[part.kind].copy() for part in self._parts}
        for part, site in self._parts.items():
            m.submodules[part.name] = copies[part]
            m.d.comb += copies[part].site.as_value().eq(site)
        self._wire(m, copies)

        cpes, mpes, controllers = kinds = [
            [copies[p] for p in copies if p.kind == k] for k in KINDS
        ]
        for kind, own in zip(KINDS, kinds, strict=True):
            for copy, host in zip(own, getattr(self, f"{kind}_hosts"), strict=True):
                wiring.connect(m, wiring.flipped(host), copy.host)
            if self._traced:
                m.d.comb += Cat(getattr(self, f"{kind}_traces")).eq(Cat(each.trace for each in own))
        for controller, dram in zip(controllers, self.drams, strict=True):
            wiring.connect(m, controller.dram, wiring.flipped(dram))
        time = Signal(64)
        cycle = named(m, "cycle", (time + self.slept)[: len(time)])
        awake = ~Cat(copy.asleep for copy in copies.values())
        m.d.sync += time.eq(time + ~self.asleep)
        m.d.comb += [
            *(core.cycle.eq(cycle) for core in cpes + mpes),
            self.asleep.eq(~awake.any()),
            self.alert.eq(Cat(core.host.alert for core in cpes + mpes).any()),
        ]
        if self._traced:
            m.d.comb += [self.awake.eq(awake), self.accessing.eq(Cat(d.enable for d in self.drams))]
        return m

    def _wire(self, m: Module, copies: dict[Part, Component]) -> None:
        pins = {part: flat_ports(copy) for part, copy in copies.items()}
        ports = faces(self._floorplan.arch)

        def join(senders: list[Part], face: str, readers: list[Part], other_face: str) -> None:
            shown = (pins[part][ports[part.kind][face].shown][1] for part in senders)
            bus: Value = named(m, f"{senders[0].name}_{face}_bus", any_of(shown))
            m.d.comb += [
                pins[part][ports[part.kind][other_face].seen][1].eq(bus) for part in readers
            ]

        for each in wires(self._floorplan):
            if isinstance(each, Bus):
                join(each.members, each.face, each.members, each.face)
            else:
                join([each.hub], each.hub_face, each.members, each.face)
                join(each.members, each.face, [each.hub], each.hub_face)


def _blocks(arch: Arch, trace: bool, tile: Callable[..., Component]) -> dict[str, Block]:
    def block(kind: str, make: Callable[..., Component], pins: wiring.Signature) -> Block:
        recipe = repr((arch, trace)) if make in (Cpe, Mpe, Hub) else None
        return Block(kind, pins, partial(make, arch, trace=trace), recipe, precompiled=True)

    def core(name: str, kind: str, make: Callable[..., Component], pins: wiring.Signature) -> Block:
        srams = {member: partial(sram_name, member) for member in MEMORIES[kind]}
        return with_srams(name, block(kind, make, pins), srams)

    return {
        CPE: core("pe", CPE, tile, cpe_signature(arch, trace=trace)),
        MPE: core("manager", MPE, Mpe, mpe_signature(arch, trace=trace)),
        CONTROLLER: block(CONTROLLER, Hub, Hub(arch, trace=trace).signature),
    }
