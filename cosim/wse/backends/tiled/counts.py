"""The event counts of a sleeping mesh, taken from the counters' own registers.

Asking a host port for them takes two dozen of its tile's cycles, which is a fifth of a short run.
"""

import numpy as np
from numpy.typing import NDArray

from waferlab.cosim.wse.backend import Words
from waferlab.cosim.wse.backends.tiled.mesh import Band
from waferlab.cosim.wse.link.link import LARGE_MESH
from waferlab.cosim.wse.link.packets import read_packet
from waferlab.firmware.wse.registers import EVENTS, Event

_STOPWATCH = "stalled_cycles"  # see hdl/wse/events.py
_SAMPLE = 16  # PEs that are asked all the same


def ask(
    band: Band, time: int, tiles: NDArray[np.intp], commands: Words, count: int
) -> NDArray[np.uint16]:
    """What `Band.ask` gives. A tile whose counters have been changed is asked in the slow way."""
    if len(tiles) >= LARGE_MESH and np.array_equal(commands, read_packet(EVENTS.address, count)):
        halves = _from_registers(band, time, tiles)
        sample = np.linspace(0, len(tiles) - 1, _SAMPLE, dtype=int)
        if np.array_equal(halves[sample], band.ask(time, tiles[sample], commands, count)):
            return halves
    return band.ask(time, tiles, commands, count)


def _from_registers(band: Band, time: int, tiles: NDArray[np.intp]) -> NDArray[np.uint16]:
    """As [PE, halfword], or with no halfwords if the tile lacks one of the registers."""
    state = dict(band.grid.engine.kinds[0].map.state)
    events = [event.name.lower() for event in Event]
    names = [f"{name}_mark" if name == _STOPWATCH else name for name in events]
    labels = [f"tile.events.{name}" for name in (*names, f"{_STOPWATCH}_running")]
    if any(label not in state for label in labels):
        return np.zeros((len(tiles), 0), np.uint16)
    words = band.grid.values(tiles, [state[label] for label in labels])
    counts, running, stalled = words[:, :-1], words[:, -1], events.index(_STOPWATCH)
    counts[:, stalled] = np.where(running, time - counts[:, stalled], counts[:, stalled])
    return np.ascontiguousarray(counts, "<u4").view("<u2")
