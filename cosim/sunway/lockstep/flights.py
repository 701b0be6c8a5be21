"""How far a DMA transfer has got, in the DRAM and in each LDM."""

from collections import deque
from typing import Any

from waferlab.cosim.sunway.lockstep.verdicts import Origin, Wrong, expect
from waferlab.cosim.sunway.model.hart import Faulting
from waferlab.cosim.sunway.model.memory import Ram
from waferlab.cosim.sunway.model.transfers import Transfer
from waferlab.firmware.sunway.memory_map import WORD_BYTES

_UNIT = 4  # bytes, of which every address and size is a multiple
_Units = deque[tuple[int, int]]  # each is an offset in the transfer, and an address


class Flight:
    def __init__(self, transfer: Transfer, origin: Origin) -> None:
        self.transfer, self.origin = transfer, origin
        self.unreplied = set(transfer.replied)
        self.fault: Faulting | None = None  # that the engine must find
        self._main: _Units = deque()
        self._ldms: dict[int, _Units] = {cpe: deque() for cpe in transfer.cpes}
        self._read: dict[int, int] = {}  # by offset
        try:
            for offset, size, main, cpes, ldm in transfer.pieces():
                steps = range(0, size, _UNIT)
                self._main.extend((offset + at, main + at) for at in steps)
                units = [(offset + at, ldm + at) for at in steps]
                for cpe in cpes:
                    self._ldms[cpe].extend(units)
        except Faulting as fault:
            self.fault = fault

    @property
    def is_moved(self) -> bool:
        return not (self.fault or self._main or any(self._ldms.values()))

    def on_dram(self, memory: Ram, access: Any) -> None:
        self._follow("the DRAM", memory, self._main, access, 0, self.transfer.puts)

    def on_ldm(self, cpe: int, memory: Ram, access: Any, base: int) -> None:
        units = self._ldms.get(cpe, deque())
        self._follow(f"the LDM of CPE {cpe}", memory, units, access, base, not self.transfer.puts)

    def _follow(
        self, place: str, memory: Ram, units: _Units, access: Any, base: int, writes: bool
    ) -> None:
        """Check it, and note what it reads. The caller carries out a write."""
        origin, first = self.origin, base + access.word * WORD_BYTES
        expect(f"whether a DMA writes {place}", writes, bool(access.writes), origin)
        lanes = [lane for lane in range(0, WORD_BYTES, _UNIT) if access.bytes >> lane & 1]
        if not lanes or access.bytes != sum(0xF << lane for lane in lanes):
            raise Wrong(f"the bytes of a DMA in {place}", "whole words", access.bytes, origin)
        for lane in lanes:
            if not units:
                if self.fault and not writes:  # it may read ahead of the side that finds the fault
                    return
                raise Wrong(f"a DMA's next address in {place}", "none", first + lane, origin)
            offset, address = units.popleft()
            expect(f"a DMA's next address in {place}", address, first + lane, origin)
            if writes:
                expected = self._read.get(offset, "nothing, since it has not been read")
                actual = access.data >> 8 * lane & 0xFFFF_FFFF
                expect(f"what a DMA writes at {address:#x} of {place}", expected, actual, origin)
            else:
                self._read[offset] = memory.number(address, _UNIT)
