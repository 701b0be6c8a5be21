"""The MPE's side of the memory system."""

from amaranth.lib.wiring import In, Out

from waferlab.firmware.sunway.arch import Arch
from waferlab.firmware.sunway.memory_map import WORD_BYTES
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.sram import SramPort
from waferlab.hdl.sunway.memory.buses import CacheLink
from waferlab.hdl.sunway.ports import SITE, STALE, DataPort, FetchPort


class Cache(Component):
    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        super().__init__(
            {
                "site": In(SITE),
                "fetch": In(FetchPort()),
                "data": In(DataPort()),
                "stale": In(STALE),
                "code": Out(SramPort(rows=arch.code_bytes // WORD_BYTES, word_bytes=WORD_BYTES)),
                "lines": Out(SramPort(rows=arch.cache_bytes // WORD_BYTES, word_bytes=WORD_BYTES)),
                "link": Out(CacheLink()),
                "disturbed": Out(1),
                "asleep": Out(1),
            }
        )
