# amaranth: UnusedElaboratable=no
"""The whole chip: workers with their memories, routers and DRAM groups."""

from collections.abc import Callable
from functools import partial
from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.tensix import trace as traces
from waferlab.firmware.tensix.arch import DRAM_CHANNELS, Arch
from waferlab.firmware.tensix.cores import Core
from waferlab.firmware.tensix.floorplan import Floorplan
from waferlab.hdl.lib.block import Block, flat_ports
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.tiles import made, with_srams
from waferlab.hdl.tensix.dram import DramGroup
from waferlab.hdl.tensix.noc import Router
from waferlab.hdl.tensix.parts import DRAM, KINDS, ROUTER, WORKER, links, parts
from waferlab.hdl.tensix.ports import Link
from waferlab.hdl.tensix.status import CYCLE_BITS, HostPort
from waferlab.hdl.tensix.worker import Worker, worker_signature

_MEMORIES = "banks", "code", "ram"  # a worker's arrays of SramPorts


def sram_name(ports: str, index: int) -> str:
    """Within a `pe`."""
    return f"{ports}_{index:d}" if ports == "banks" else f"{Core(index).name.lower()}_{ports}"


class Chip(Component):
    """Its arrays of ports are in the order of `parts`, and `channels` in that of the DRAM's banks.

    `flits` has each router's two counts. The chip is `asleep` when every part is, and `busy` or
    `halted` when any worker is. The count of cycles that the workers see stands still while the
    chip is asleep, so that no program can tell how long the host took.

    With `trace` it also has each part's trace, and two vectors that tell a bench where to look:
    `awake`, with a bit for each part, and `accessing`, with one for each channel.

    `tile(arch, trace=...)` makes the worker, which is exported once; see `Block`.
    """

    def __init__(
        self, floorplan: Floorplan, *, trace: bool = True, tile: Callable[..., Component] = Worker
    ) -> None:
        self._floorplan, self._traced, arch = floorplan, trace, floorplan.arch
        self._parts = parts(floorplan)
        self._blocks = {
            WORKER: _pe_block(arch, trace, tile),
            ROUTER: _block(ROUTER, Router, arch, trace),
            DRAM: _block(DRAM, DramGroup, arch, trace),
        }
        counts = {kind: sum(part.kind == kind for part in self._parts) for kind in KINDS}
        channel = self._blocks[DRAM].signature.members["channels"].signature
        members = {
            "host": In(HostPort()).array(counts[WORKER]),
            "channels": Out(channel).array(arch.banks),
            "flits": Out(64).array(counts[ROUTER]),
            "asleep": Out(1),
            "busy": Out(1),
            "halted": Out(1),
        }
        if trace:
            members |= {
                "worker_traces": Out(traces.worker_layout(arch).width).array(counts[WORKER]),
                "dram_traces": Out(traces.DRAM.width).array(counts[DRAM]),
                "router_traces": Out(traces.ROUTER.width * counts[ROUTER]),
                "awake": Out(len(self._parts)),
                "accessing": Out(arch.banks),
            }
        super().__init__(members)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        copies = {part: self._blocks[part.kind].copy() for part in self._parts}
        pins = {part: flat_ports(copy) for part, copy in copies.items()}
        for part, fixed in self._parts.items():
            m.submodules[part.name] = copies[part]
            m.d.comb += [pins[part][port][1].eq(value) for port, value in fixed.items()]
        for ends in links(self._floorplan):
            for name, member in Link().members.items():
                sender, receiver = (pins[part][f"{port}__{name}"][1] for part, port in ends)
                m.d.comb += receiver.eq(sender) if member.flow == Out else sender.eq(receiver)

        workers, routers, groups = ([copies[p] for p in copies if p.kind == k] for k in KINDS)
        time = Signal(CYCLE_BITS)
        m.d.sync += time.eq(time + ~self.asleep)
        for worker, host in zip(workers, self.host, strict=True):
            wiring.connect(m, wiring.flipped(host), worker.host)
            m.d.comb += worker.cycle.eq(time)
        for bank, channel in enumerate(self.channels):
            group, number = divmod(bank, DRAM_CHANNELS)
            wiring.connect(m, groups[group].channels[number], wiring.flipped(channel))
        for router, flits in zip(routers, self.flits, strict=True):
            m.d.comb += flits.eq(Cat(router.first_flits, router.second_flits))
        awake = ~Cat(copy.asleep for copy in copies.values())
        m.d.comb += [
            self.asleep.eq(~awake.any()),
            self.busy.eq(Cat(worker.busy for worker in workers).any()),
            self.halted.eq(Cat(worker.halted for worker in workers).any()),
        ]
        if self._traced:
            m.d.comb += [
                Cat(*self.worker_traces).eq(Cat(worker.trace for worker in workers)),
                Cat(*self.dram_traces).eq(Cat(group.trace for group in groups)),
                self.router_traces.eq(Cat(router.trace for router in routers)),
                self.awake.eq(awake),
                self.accessing.eq(Cat(channel.enable for channel in self.channels)),
            ]
        return m


def _pe_block(arch: Arch, trace: bool, tile: Callable[..., Component]) -> Block:
    pins = worker_signature(arch, trace=trace)
    recipe = repr((arch, trace)) if tile is Worker else None
    worker = Block(WORKER, pins, partial(tile, arch, trace=trace), recipe, precompiled=True)
    return with_srams("pe", worker, {ports: partial(sram_name, ports) for ports in _MEMORIES})


def _block(name: str, part: Callable[[Arch], Component], arch: Arch, trace: bool) -> Block:
    make = partial(made, part, arch, trace)
    return Block(name, make().signature, make, repr((arch, trace)), precompiled=True)
