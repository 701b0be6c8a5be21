"""Works out where a transfer goes, and refuses one that is at fault."""

from functools import lru_cache
from typing import NamedTuple

from waferlab.cosim.riscv.core import Trapped
from waferlab.cosim.tensix.model.network import Route, receivers
from waferlab.firmware.tensix.arch import DRAM_CHANNELS
from waferlab.firmware.tensix.cores import WORD_BYTES, Core
from waferlab.firmware.tensix.faults import Fault
from waferlab.firmware.tensix.flits import FLIT_BYTES, MAX_TRANSFER, SIZE, TARGET, Transfer
from waferlab.firmware.tensix.floorplan import FIRST_VIRTUAL, Floorplan, Place


class Request(NamedTuple):
    """A transfer that has passed its checks."""

    transfer: Transfer
    route: Route
    remote: int
    local: int  # or the word to put or to add
    length: int
    receivers: int
    posted: bool
    core: Core
    pc: int


class _Aim(NamedTuple):
    route: Route
    is_dram: bool
    receivers: int
    posted: bool


class Aimer:
    """Checks the transfers that start at one place."""

    def __init__(self, floorplan: Floorplan, place: Place) -> None:
        self._floorplan, self._place = floorplan, place
        self._aim = lru_cache(maxsize=1 << 10)(self._decode)

    def request(
        self,
        transfer: Transfer,
        target: int,
        remote: int,
        local: int,
        size: int,
        core: Core,
        pc: int,
    ) -> Request:
        """Raises `Trapped` if the transfer is refused."""
        arch, (length, named) = self._floorplan.arch, SIZE.unpack(size)
        copies = transfer in (Transfer.READ, Transfer.WRITE)
        if not copies:
            length = 4
        elif length > MAX_TRANSFER:
            raise Trapped(Fault.BAD_LENGTH, length)
        aim = self._aim(target)
        if (
            aim is None
            or (aim.is_dram and transfer is Transfer.ADD)
            or (aim.route.multicast and transfer is Transfer.READ)
        ):
            raise Trapped(Fault.BAD_TARGET, target)
        if length:
            if copies and local + length > arch.l1_bytes:
                raise Trapped(Fault.OUTSIDE_L1, local)
            end = arch.l1_bytes
            if aim.is_dram:
                end = min(remote // arch.dram_bytes + 1, DRAM_CHANNELS) * arch.dram_bytes
            if remote + length > end:
                raise Trapped(Fault.BAD_REMOTE_ADDRESS, remote)
            unit = FLIT_BYTES if aim.is_dram and transfer is Transfer.READ else WORD_BYTES
            if (remote - local) % unit if copies else remote % 4:
                raise Trapped(Fault.MISALIGNED_TRANSFER, remote)
            if aim.route.multicast and not aim.posted and named != aim.receivers:
                raise Trapped(Fault.WRONG_RECEIVERS, aim.receivers)
        return Request(
            transfer, aim.route, remote, local, length, aim.receivers, aim.posted, core, pc
        )

    def _decode(self, target: int) -> _Aim | None:
        plan, fields = self._floorplan, TARGET.unpack(target)
        end = self._resolve(fields.x, fields.y)
        start = self._resolve(fields.start_x, fields.start_y) if fields.multicast else end
        if end is None or start is None:
            return None
        route, posted = Route(fields.noc, self._place, start, end), bool(fields.posted)
        if fields.multicast:
            route = route._replace(multicast=True, loopback=bool(fields.loopback))
            return _Aim(route, False, len(receivers(plan, route)), posted)
        is_dram = any(end in ports for ports in plan.dram_groups)
        return _Aim(route, is_dram, 1, posted) if is_dram or end in plan.workers.values() else None

    def _resolve(self, x: int, y: int) -> Place | None:
        plan, arch = self._floorplan, self._floorplan.arch
        column = _coordinate(x, arch.columns, arch.worker_columns[: plan.width])
        row = _coordinate(y, arch.rows, arch.worker_rows[: plan.height])
        return None if column is None or row is None else (column, row)


def _coordinate(number: int, side: int, of_workers: tuple[int, ...]) -> int | None:
    return number if number < side else dict(enumerate(of_workers, FIRST_VIRTUAL)).get(number)
