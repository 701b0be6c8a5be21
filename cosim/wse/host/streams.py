"""Wavelets between the host and a program's colors, by way of the host ports or the edges."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from waferlab.cosim.wse.backend import Edge, Words
from waferlab.cosim.wse.host import addresses, arrays, goals
from waferlab.cosim.wse.host.waits import Waits
from waferlab.cosim.wse.link.link import HostLink
from waferlab.cosim.wse.link.packets import data_packets
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import Mask, Rect, Where, describe
from waferlab.firmware.wse.fabric import COMPASS, RAMP, WEST, Direction
from waferlab.firmware.wse.routing import receives


class Outgoing(NamedTuple):
    """What the host is to send."""

    color: int
    rect: Rect  # the PEs that `words` spans
    words: Words  # [row, column, wavelet], or just [wavelet] for every PE
    by_edge: dict[Direction, Mask]
    by_host_port: Mask


class Streams:
    def __init__(self, link: HostLink, waits: Waits) -> None:
        self._link, self._program, self._waits = link, link.program, waits

    def resolve(self, color: int, array: ArrayLike, where: Where) -> Outgoing:
        """Check the arguments of a send, and find the way to each PE."""
        program, routing = self._program, self._link.routing
        color, mask = program.check_color(color), program.select(where)
        rect = addresses.extent(program, where)
        elements = arrays.elements(array, rect)
        first, choices = routing.at_load(color), routing.choices(color)
        listening = {
            # An edge that only a later switch position hears gives way to the ramp.
            side: self._link.edges[side]
            & routing.hears(color, side)
            & (receives(first, side) | ~receives(first, RAMP))
            for side in COMPASS
        }
        from_edges = np.any(list(listening.values()), axis=0)
        declared = program.streams_in(color)
        if where is None and (declared | from_edges).any():
            mask = declared if declared.any() else from_edges
        deaf = mask & ~(declared | from_edges | receives(choices, RAMP).any(axis=0))
        if deaf.any():
            raise InputError(
                f"color {color} cannot be sent to {describe(deaf)}: declare it with "
                "Program.stream_in, or route it from an edge of the mesh"
            )
        by_edge = {}
        for side, pes in listening.items():
            by_edge[side], mask = mask & pes, mask & ~pes
        words = elements.view(f"<u{elements.itemsize}").astype(np.uint32)
        return Outgoing(color, rect, words, by_edge, mask)

    async def send(self, outgoing: Outgoing, interleave: bool) -> None:
        color, rect, words, by_edge, by_host_port = outgoing
        for side, mask in by_edge.items():
            for y, x in np.argwhere(mask).tolist():
                own = words if words.ndim == 1 else words[y - rect.y, x - rect.x]
                await self._link.send(Edge(x, y, side), color, own)
        rest = words if words.ndim == 1 else words[by_host_port[rect.slices]]
        for y, packets in data_packets(by_host_port, color, 0, rest, interleave):
            await self._link.send(Edge(0, y, WEST), self._program.arch.stream_color, packets)

    async def receive(self, color: int, dtype: DTypeLike, count: int, where: Where) -> NDArray[Any]:
        goal, element = self._goal(color, count, where), arrays.element_type(dtype)
        await self._wait(goal, may_sleep=False)
        await self._link.drain_channels()
        halves = self._link.inbox.take(goal.color, goal.senders, 2 * goal.count)
        rect = addresses.extent(self._program, where)
        result = np.zeros((rect.height, rect.width, goal.count), f"<u{element.itemsize}")
        result[goal.senders[rect.slices]] = halves.view("<u4")
        return result.view(element)

    async def arrives(self, color: int, count: int, where: Where) -> bool:
        return await self._wait(self._goal(color, count, where), may_sleep=True)

    def _goal(self, color: int, count: int, where: Where) -> goals.Received:
        program = self._program
        color, mask = program.check_color(color), program.select(where)
        declared = program.streams_out(color)
        if where is None and declared.any():
            mask = declared
        if (mask & ~declared).any():
            raise InputError(
                f"color {color} cannot be received from {describe(mask & ~declared)}: "
                "declare it with Program.stream_out"
            )
        return goals.Received(self._link, int(color), mask, arrays.check_count(count))

    async def _wait(self, goal: goals.Received, *, may_sleep: bool) -> bool:
        await self._waits.raise_fault()
        return await self._waits.run(goal, may_sleep=may_sleep)
