"""A DMA transfer: its checks, and where each of its bytes comes from and goes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from waferlab.cosim.riscv.operations import signed
from waferlab.cosim.sunway.model.hart import Faulting
from waferlab.cosim.sunway.model.memory import lanes_between
from waferlab.firmware.sunway.cores import Mode
from waferlab.firmware.sunway.faults import Fault
from waferlab.firmware.sunway.floorplan import Floorplan
from waferlab.firmware.sunway.memory_map import CODE_BASE, LDM_BASE, MAIN_BASE


@dataclass
class Descriptor:
    size: int = 0
    reply: int = 0
    block: int = 0
    gap: int = 0
    mode: int = 0
    mask: int = 0


class Piece(NamedTuple):
    """Bytes that are contiguous on both sides, from `offset` in the transfer."""

    offset: int
    size: int
    main: int
    cpes: list[int]
    ldm: int


class Transfer:
    """It raises `Faulting` for what `dma.get` and `dma.put` check."""

    def __init__(
        self,
        floorplan: Floorplan,
        asker: int,
        pc: int,
        puts: bool,
        main: int,
        ldm: int,
        d: Descriptor,
    ) -> None:
        self.pc, self.puts, self.main, self.ldm = pc, puts, main, ldm
        self.size, self.reply, self.mode = d.size, d.reply, d.mode
        self._block, self._gap = d.block or max(d.size, 1), signed(d.gap)
        self._main_range = range(MAIN_BASE if puts else CODE_BASE, floorplan.arch.memory_bytes)
        self._ldm_range = range(LDM_BASE, LDM_BASE + floorplan.arch.ldm_bytes)
        self.cpes = self._find_cpes(floorplan, asker, d)  # whose LDMs it uses
        self.replied = sorted({asker, *self.cpes})
        self.guarded = self.size if self.mode != Mode.ROW and asker in self.cpes else 0
        self.is_abandoned = False
        self._check(d)

    def _find_cpes(self, floorplan: Floorplan, asker: int, d: Descriptor) -> list[int]:
        if d.mode == Mode.PE:
            return [asker]
        rows = 0
        if d.mode == Mode.BROADCAST and not self.puts:
            rows = d.mask
        elif d.mode == Mode.ROW and d.block:
            rows = 1 << asker // floorplan.width
        if cpes := [each for each in range(floorplan.cpes) if rows >> each // floorplan.width & 1]:
            return cpes
        raise Faulting(Fault.BAD_DMA_MODE, d.mode)

    def _check(self, d: Descriptor) -> None:
        for value in (self.main, self.ldm, d.size, d.block, d.gap):
            if value % 4:
                raise Faulting(Fault.MISALIGNED_DMA, value)
        if d.reply % 4 or d.reply not in self._ldm_range:
            raise Faulting(Fault.BAD_REPLY, d.reply)
        last = self.ldm if d.mode == Mode.ROW else self.ldm + d.size - 1
        if d.size and not (self.ldm in self._ldm_range and last in self._ldm_range):
            raise Faulting(Fault.BAD_DMA_LDM, self.ldm)
        if d.size and self.main not in self._main_range:
            raise Faulting(Fault.BAD_DMA_MEMORY, self.main)

    def guards(self, address: int, lanes: int, stores: bool) -> bool:
        """Whether that access of the asker to its LDM is the fault `DMA_IN_FLIGHT`."""
        if self.puts and not stores:
            return False
        return bool(lanes & lanes_between(self.ldm, self.ldm + self.guarded, address))

    def pieces(self) -> Iterator[Piece]:
        """In order, up to the first byte that is outside its memory, which raises `Faulting`."""
        dealt, block = self.mode == Mode.ROW, self._block
        for index, offset in enumerate(range(0, self.size, block)):
            main, size = self.main + index * (block + self._gap), min(block, self.size - offset)
            turn, column = divmod(index, len(self.cpes) if dealt else 1)
            cpes, ldm = [self.cpes[column]] if dealt else self.cpes, self.ldm + turn * block
            ldm_room, main_room = (
                memory.stop - first if first in memory else 0
                for first, memory in ((ldm, self._ldm_range), (main, self._main_range))
            )
            fitting = min(size, ldm_room, main_room)
            yield Piece(offset, fitting, main, cpes, ldm)
            if fitting < size:
                if fitting == ldm_room:
                    raise Faulting(Fault.BAD_DMA_LDM, ldm + fitting)
                raise Faulting(Fault.BAD_DMA_MEMORY, main + fitting)
