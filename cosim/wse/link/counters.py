"""Reading the PEs' event counts."""

import numpy as np
from numpy.typing import NDArray

from waferlab.cosim.wse.link.host_ports import read_register
from waferlab.cosim.wse.link.link import HostLink
from waferlab.firmware.wse.registers import EVENTS, Event

NAMES = tuple(event.name.lower() for event in Event)
# The counts that do not depend on timing, which are all that the model has.
UNTIMED = ("instructions", "multiply_adds", "hops")

_NEAR_CARRY = 0x8000


async def read_events(link: HostLink) -> dict[str, NDArray[np.uint32]]:
    """Each count as [y, x], by name."""
    going = not link.quiescent
    halves = await read_register(link, link.program.select(None), EVENTS)
    # A count that is still going may carry between the reads of its low half and its high half.
    unsure = (halves[..., ::2].max(axis=-1) >= _NEAR_CARRY) & going
    while unsure.any():
        again = await read_register(link, unsure, EVENTS)
        carried = (again[..., 1::2] != halves[..., 1::2]).any(axis=-1)
        halves[unsure] = again[unsure]
        unsure &= carried
    return dict(zip(NAMES, np.moveaxis(halves.view("<u4"), -1, 0), strict=True))
