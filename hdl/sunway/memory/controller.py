"""A core group's memory controller, with its DMA engine."""

from amaranth.lib.wiring import In, Out

from waferlab.firmware.sunway import trace
from waferlab.firmware.sunway.arch import Arch
from waferlab.firmware.sunway.memory_map import WORD_BYTES
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.sram import SramPort
from waferlab.hdl.sunway.memory.buses import PEERS, CacheLink, MemoryBus, PeerLink
from waferlab.hdl.sunway.ports import SITE


class Controller(Component):
    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        super().__init__(
            {
                "site": In(SITE),
                "rows": Out(MemoryBus()).array(arch.rows),
                "mpe": In(CacheLink()),
                "peers": Out(PeerLink()).array(PEERS),
                "dram": Out(SramPort(rows=arch.memory_bytes // WORD_BYTES, word_bytes=WORD_BYTES)),
                "hops": Out(48),  # since reset
                "dram_bytes": Out(48),  # likewise
                "asleep": Out(1),
                "trace": Out(struct(trace.CONTROLLER)),
            }
        )
