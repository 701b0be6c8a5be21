"""The event counts of a sleeping mesh, taken from the counters' own registers.

Asking a host port for them takes two dozen of its tile's cycles, which is a fifth of a short run.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from waferlab.cosim.wse.backend import Bytes, Words
from waferlab.cosim.wse.backends.tiled.library import Grid, Library
from waferlab.cosim.wse.link.link import LARGE_MESH
from waferlab.cosim.wse.link.packets import read_packet
from waferlab.firmware.wse.registers import EVENTS, Event

_STOPWATCH = "stalled_cycles"  # see hdl/wse/events.py
_SAMPLE = 16  # PEs that are asked all the same
_CHUNK = 64  # PEs whose states fit in a processor's cache


def ask(
    library: Library, grid: Grid, time: int, pes: NDArray[Any], commands: Words, count: int
) -> NDArray[np.uint16]:
    """What `Grid.ask` gives. A tile whose counters have been changed is asked in the slow way."""
    if len(pes) >= LARGE_MESH and np.array_equal(commands, read_packet(EVENTS.address, count)):
        halves = _from_registers(library, grid, time, pes)
        sample = np.linspace(0, len(pes) - 1, _SAMPLE, dtype=int)
        if np.array_equal(halves[sample], grid.ask(time, pes[sample], commands, count)):
            return halves
    return grid.ask(time, pes, commands, count)


def _from_registers(
    library: Library, grid: Grid, time: int, pes: NDArray[Any]
) -> NDArray[np.uint16]:
    """As [PE, halfword], or with no halfwords if the tile lacks one of the registers."""
    placed = {path[-1]: pieces for path, pieces in library.registers() if path[-2] == "events"}
    events = [event.name.lower() for event in Event]
    names = [f"{name}_mark" if name == _STOPWATCH else name for name in events]
    names.append(f"{_STOPWATCH}_running")
    if any(len(placed.get(name, ())) != 1 for name in names):
        return np.zeros((len(pes), 0), np.uint16)
    starts, widths = np.array([placed[name][0] for name in names]).T
    wanted = (starts[:, None] // 8 + np.arange(4)).ravel()
    found: Bytes = np.concatenate(
        [grid.states(pes[at : at + _CHUNK])[:, wanted] for at in range(0, len(pes), _CHUNK)]
    )
    words = np.ascontiguousarray(found).view("<u4") >> starts % 8 & (1 << widths) - 1
    counts, running, stalled = words[:, :-1], words[:, -1], events.index(_STOPWATCH)
    counts[:, stalled] = np.where(running, time - counts[:, stalled], counts[:, stalled])
    return np.ascontiguousarray(counts, "<u4").view("<u2")
