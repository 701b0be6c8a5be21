"""What a data core remembers of its transfers, by which it finds the mistakes of a kernel."""

from dataclasses import dataclass

from waferlab.cosim.riscv.core import Trapped
from waferlab.cosim.tensix.model.transfers import Request
from waferlab.firmware.tensix.cores import PENDING_BITS, Pending
from waferlab.firmware.tensix.faults import Fault
from waferlab.firmware.tensix.flits import Transfer
from waferlab.firmware.tensix.floorplan import NOCS

RANGES = 4
_WRITES = int(Pending.UNSENT | Pending.ACKS)


def on_both(bits: int) -> int:
    """Those `Pending` bits, on both NoCs."""
    return int(bits) | int(bits) << PENDING_BITS


class TransferFault(Trapped):
    """A fault that concerns the transfer that was started at `other_pc`."""

    def __init__(self, cause: Fault, detail: int, other_pc: int) -> None:
        super().__init__(cause, detail)
        self.other_pc = other_pc


@dataclass
class _Range:
    noc: int
    first: int
    end: int
    pc: int


class History:
    """A launch starts with a new one."""

    def __init__(self) -> None:
        self.target = self.remote = 0
        self._ranges: list[_Range | None] = [None] * RANGES
        self._newest = 0
        self._unflushed = [False] * NOCS
        self._latest = dict.fromkeys(Transfer, 0)

    def started(self, request: Request) -> None:
        self._latest[request.transfer] = request.pc
        noc, end = request.route.noc, request.local + request.length
        if request.transfer is not Transfer.READ:
            self._unflushed[noc] = request.transfer is Transfer.WRITE
            return
        newest = self._ranges[self._newest]
        if newest and (newest.noc, newest.end) == (noc, request.local):
            newest.end = end
        else:
            self._newest = self._ranges.index(None) if None in self._ranges else RANGES - 1
            self._ranges[self._newest] = _Range(noc, request.local, end, request.pc)

    def passed(self, barrier: int) -> None:
        for noc in range(NOCS):
            bits = barrier >> PENDING_BITS * noc
            if bits & _WRITES:
                self._unflushed[noc] = False
            if bits & Pending.READS.value:
                self._ranges = [None if not r or r.noc == noc else r for r in self._ranges]

    def check_use(self, first: int, size: int) -> None:
        for each in self._ranges:
            if each and max(first, each.first) < min(first + size, each.end):
                raise TransferFault(Fault.READ_BEFORE_BARRIER, first, each.pc)

    def check_stop(self, pending: int) -> None:
        reads, adds = on_both(Pending.READS), on_both(Pending.ATOMICS)
        writes = sum(_WRITES << PENDING_BITS * noc for noc in range(NOCS) if self._unflushed[noc])
        offending = pending & (reads | adds | writes)
        for transfer, bits in (
            (Transfer.READ, reads),
            (Transfer.ADD, adds),
            (Transfer.WRITE, writes),
        ):
            if offending & bits:
                raise TransferFault(Fault.IN_FLIGHT, offending, self._latest[transfer])
