"""Checks of a program's routes, taken as a graph over the mesh."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from waferlab.firmware.grid import Indices, Mask, describe
from waferlab.firmware.wse.fabric import COMPASS, EAST, RAMP, ROUTE, WEST
from waferlab.firmware.wse.regions import edge_of, neighbours
from waferlab.firmware.wse.routing import Routing, field, receives, transmits

_NOWHERE = -1


def route_warnings(routing: Routing, *, has_image: Mask, to_host: dict[int, Mask]) -> Iterator[str]:
    """What looks wrong. `to_host` marks, for each routed color, the PEs that stream it out."""
    loops = cache(lambda even: _in_loops(routing, even))
    for color in routing.colors:
        for mask, problem in (
            *_dead_ends(routing, color, has_image, to_host[color]),
            (loops(color & ~1)[color & 1], "is routed in a loop"),
        ):
            if mask.any():
                yield f"color {color} at {describe(mask)} {problem}"


def _dead_ends(
    routing: Routing, color: int, has_image: Mask, to_host: Mask
) -> Iterator[tuple[Mask, str]]:
    """Where some position of a switch leads nowhere, whatever the position of the next."""
    height, width = has_image.shape
    # A color that starts torn down gets its real route at run time.
    unknown, of_partner = (
        field(ROUTE, "teardown", routing.at_load(each)).astype(bool) for each in (color, color ^ 1)
    )
    taken_unknown = {
        each: unknown | of_partner & routing.swaps(color ^ 1, each) for each in COMPASS
    }
    choices = routing.choices(color) * ~unknown
    edges = {side: edge_of(side, width, height) for side in COMPASS}
    # A router ignores an edge while the wavelet has somewhere else to go.
    goes_on = transmits(choices, RAMP)
    for side, edge in edges.items():
        goes_on |= transmits(choices, side) & ~edge
    for side, edge in edges.items():
        name, back = side.name.lower(), side.opposite.name.lower()
        sends = transmits(choices, side)
        heard = neighbours(routing.hears(color, side.opposite) | taken_unknown[side.opposite], side)
        yield (sends & ~goes_on).any(axis=0) & ~to_host, f"is routed off the {name} edge"
        yield (
            sends.any(axis=0) & ~edge & ~heard,
            f"has no receiver: the PE to the {name} does not receive it from the {back}",
        )
    yield (
        transmits(choices, RAMP).any(axis=0) & ~has_image & ~to_host,
        "has no receiver: it goes down the ramp, but no image is placed there",
    )
    stuck = (field(ROUTE, "rx", choices) != 0) & (field(ROUTE, "tx", choices) == 0)
    yield stuck.any(axis=0), "has no transmit direction"


def _in_loops(routing: Routing, even: int) -> Mask:
    """[color - even, y, x] of a pair of colors that lie on a loop, or between two, as loaded."""
    pair = even, even + 1
    routes = np.stack([routing.at_load(color) for color in pair])
    routes = routes * (field(ROUTE, "teardown", routes) == 0)
    nodes = np.arange(routes.size).reshape(routes.shape)
    senders, linked = {}, {}  # by the receiver's side
    for side in COMPASS:
        swaps = np.stack([routing.swaps(color, side) for color in pair])
        sent = np.stack([neighbours(each, side) for each in transmits(routes, side.opposite)])
        linked[side] = receives(routes, side) & np.where(swaps, sent[::-1], sent)
        dx, dy = side.step
        senders[side] = np.where(swaps, nodes[::-1], nodes) + dy * routes.shape[2] + dx

    backwards = np.full((routes.size, len(COMPASS)), _NOWHERE)
    forwards = np.full((routes.size, len(pair), len(COMPASS)), _NOWHERE)  # both may listen to one
    for side in COMPASS:
        # A loop crosses each line between rows or columns both ways. Dropping the links over other
        # lines cuts a snake through a whole wafer into short pieces, which peel in few steps.
        returning = neighbours(np.logical_or(*linked[side.opposite]), side)
        kept = linked[side] & returning.any(axis=0 if side in (EAST, WEST) else 1, keepdims=True)
        backwards[nodes[kept], side] = senders[side][kept]
        forwards[senders[side][kept], kept.nonzero()[0], side] = nodes[kept]
    fed = _fed_by_loops(forwards.reshape(routes.size, -1))
    return (fed & _fed_by_loops(backwards)).reshape(routes.shape)


def _fed_by_loops(targets: Indices) -> Mask:
    """Peel off the nodes that nothing sends to, again and again, and return those that remain."""
    linked = targets != _NOWHERE
    senders = np.bincount(targets[linked], minlength=len(targets))
    peeled = np.flatnonzero((senders == 0) & linked.any(axis=1))
    while peeled.size:
        reached = targets[peeled][linked[peeled]]
        np.subtract.at(senders, reached, 1)
        peeled = np.unique(reached[senders[reached] == 0])
    return senders > 0
