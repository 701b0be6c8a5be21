"""The MPE's logic. docs/sunway/cores.md describes it."""

from typing import Any

from amaranth import Cat, Module
from amaranth.lib import wiring
from amaranth.lib.wiring import Out

from waferlab.firmware.sunway import trace as traces
from waferlab.firmware.sunway.arch import Arch
from waferlab.firmware.sunway.cores import Role
from waferlab.hdl.lib.component import Component
from waferlab.hdl.sunway.control import Spawner
from waferlab.hdl.sunway.core.core import Core
from waferlab.hdl.sunway.memory.buses import CacheLink
from waferlab.hdl.sunway.memory.cache import Cache
from waferlab.hdl.sunway.status import MPE_COMMAND
from waferlab.hdl.sunway.tile import core_members, serve_host, sram_port


def mpe_signature(arch: Arch, *, trace: bool) -> wiring.Signature:
    own = {"link": Out(CacheLink()), "lines": sram_port(arch.cache_bytes)}
    common = core_members(MPE_COMMAND, arch.code_bytes, traces.MPE if trace else None)
    return wiring.Signature(common | own)


class Mpe(Component):
    """Its code and the lines of its cache are outside it."""

    def __init__(self, arch: Arch, *, trace: bool = True) -> None:
        super().__init__(mpe_signature(arch, trace=trace))
        self._traced = trace
        self._core, self._cache, self._spawner = Core(arch, Role.MPE), Cache(arch), Spawner(arch)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        core, cache, spawner = parts = self._core, self._cache, self._spawner
        m.submodules.core, m.submodules.cache, m.submodules.spawner = parts
        wiring.connect(m, core.fetch, cache.fetch)
        wiring.connect(m, core.data, cache.data)
        wiring.connect(m, core.request, spawner.request)
        wiring.connect(m, cache.code, wiring.flipped(self.code))
        wiring.connect(m, cache.lines, wiring.flipped(self.lines))
        wiring.connect(m, cache.link, wiring.flipped(self.link))
        command = self.host.command
        m.d.comb += [
            *(part.site.eq(self.site) for part in parts),
            core.cycle.eq(self.cycle),
            core.start.valid.eq(command.start & ~core.running),
            *(core.start[name].eq(command[name]) for name in ("pc", "a0", "a1")),
            core.disturbed.eq(cache.disturbed | spawner.changed | command.wrote),
            core.running_cpes.eq(spawner.running),
            core.drained.eq(1),
            cache.stale.eq(Cat(command.wrote, command.first, command.last)),
            spawner.host_wrote.eq(command.wrote),
            spawner.seen.eq(self.control.seen),
            self.control.shown.eq(spawner.shown),
        ]
        rests = serve_host(m, self.host, core, {})
        m.d.comb += self.asleep.eq(Cat(rests, *(part.asleep for part in parts)).all())
        if self._traced:
            m.d.comb += self.trace.core.eq(core.trace)
        return m
