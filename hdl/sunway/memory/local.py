"""A CPE's side of the memory system."""

from amaranth.lib.wiring import In, Out

from waferlab.firmware.sunway import trace
from waferlab.firmware.sunway.arch import Arch
from waferlab.firmware.sunway.memory_map import WORD_BYTES
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.sram import SramPort
from waferlab.hdl.sunway.memory.buses import MemoryBus
from waferlab.hdl.sunway.ports import FAULT, SITE, DataPort, FetchPort, RequestPort


class Local(Component):
    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        traced = struct(trace.CPE)
        super().__init__(
            {
                "site": In(SITE),
                "fetch": In(FetchPort()),
                "data": In(DataPort()),
                "request": In(RequestPort()),
                "ldm": Out(SramPort(rows=arch.ldm_bytes // WORD_BYTES, word_bytes=WORD_BYTES)),
                "code": Out(SramPort(rows=arch.code_bytes // WORD_BYTES, word_bytes=WORD_BYTES)),
                "bus": In(MemoryBus()),
                "disturbed": Out(1),
                "drained": Out(1),
                "late_fault": Out(FAULT),
                "transfers": Out(range(arch.dma_depth + 1)),
                "sram_accesses": Out(1),  # in this cycle
                "asleep": Out(1),
                "dma": Out(traced["dma"].shape),
                "reply": Out(traced["reply"].shape),
                "dma_done": Out(1),
            }
        )
