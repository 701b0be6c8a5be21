# amaranth: UnusedElaboratable=no
"""The tile of a core group's memory controller."""

from typing import Any

from amaranth import Module
from amaranth.lib.wiring import In

from waferlab.firmware.sunway.arch import Arch
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.tiles import pass_through
from waferlab.hdl.sunway.memory.controller import Controller
from waferlab.hdl.sunway.status import HostPort, answer

_PASSED = "site", "rows", "mpe", "peers", "dram", "asleep"
_COUNTS = "hops", "dram_bytes"


class Hub(Component):
    """A `Controller`, whose counts are behind a port for the host."""

    def __init__(self, arch: Arch, *, trace: bool = True) -> None:
        self._controller = Controller(arch)
        inner = self._controller.signature.members
        members = {name: inner[name] for name in _PASSED} | {"host": In(HostPort())}
        super().__init__(members | ({"trace": inner["trace"]} if trace else {}))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.controller = controller = self._controller
        pass_through(m, self, controller)
        answer(m, self.host, {}, {name: getattr(controller, name) for name in _COUNTS})
        return m
