"""What all the checks share: how they object."""

from typing import Any, NamedTuple

from waferlab.cosim.run.failures import Mismatch
from waferlab.firmware.tensix.cores import Core
from waferlab.firmware.tensix.floorplan import Place


class Origin(NamedTuple):
    """The instruction to look at. Without a `place` it is of the worker that is being checked."""

    core: Core
    pc: int
    place: Place | None = None


class Wrong(Exception):
    """A `Mismatch` that does not yet know its cycle and its worker."""

    def __init__(self, what: str, expected: str, actual: str, origin: Origin | None = None) -> None:
        super().__init__(what, expected, actual, origin)
        self.what, self.expected, self.actual, self.origin = what, expected, actual, origin


class TensixMismatch(Mismatch):
    """`core` is that of the `origin`."""

    core: Core | None = None


def check_write(
    what: str, address: int, data: bytes, base: int, access: Any, origin: Origin | None
) -> None:
    """The access, whose lowest lane is the address `base`, must write `data` and nothing else."""
    lane, size = address - base, len(data)
    if lane < 0 or access.write != (1 << size) - 1 << lane:
        actual = f"the byte mask {access.write:#x} from {base:#x}"
        raise Wrong(what, f"{size} bytes at {address:#x}", actual, origin)
    written = (access.data >> 8 * lane & (1 << 8 * size) - 1).to_bytes(size, "little")
    if written != data:
        raise Wrong(f"{what} at {address:#x}", data.hex(" ", -4), written.hex(" ", -4), origin)
