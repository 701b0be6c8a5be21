"""The phrases that the reports share."""

from collections.abc import Collection, Iterable

import numpy as np

from waferlab.firmware.grid import PE, describe
from waferlab.firmware.tensix.cores import PENDING_BITS, Core, Pending
from waferlab.firmware.tensix.floorplan import NOCS

IN_FLOW_ORDER = (Core.READER, Core.UNPACK, Core.MATH, Core.PACK, Core.WRITER)

_PENDING = {
    Pending.READS: "reads",
    Pending.UNSENT: "writes",
    Pending.ACKS: "writes",
    Pending.ATOMICS: "increments",
}


def the(core: Core) -> str:
    return f"the {core.name.lower()}" + " core" * (core >= Core.UNPACK)


def counted(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'s' * (number != 1)}"


def joined(parts: Iterable[str]) -> str:
    *most, last = parts
    return f"{', '.join(most)} and {last}" if most else last


def workers(pes: Collection[PE]) -> str:
    """Such as `worker (1, 0)` or `workers (0..3, 2)`."""
    xs, ys = zip(*pes, strict=True)
    mask = np.zeros((max(ys) + 1, max(xs) + 1), bool)
    mask[ys, xs] = True
    return describe(mask).replace("PE", "worker")


def after(cycles: int | None) -> str:
    return "" if cycles is None else f" after {counted(cycles, 'cycle')}"


def transfers(bits: int) -> str:
    """What the bits of a `noc.barrier` name."""
    names = [
        f"{name} on NoC {noc}"
        for noc in range(NOCS)
        for bit, name in _PENDING.items()
        if bits >> PENDING_BITS * noc & bit
    ]
    return joined(dict.fromkeys(names)) if names else "transfers"
