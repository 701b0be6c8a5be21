"""Checks of one color's routes, taken as a graph over the mesh."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from waferlab.firmware.wse.fabric import COMPASS, EAST, RAMP, ROUTE, WEST, Direction
from waferlab.firmware.wse.regions import Mask, describe, edge_of, neighbours

RouteWords = NDArray[np.uint16]  # indexed [y, x]
Links = dict[Direction, Mask]  # for each side, the PEs that send to it and are heard


def transmits(routes: RouteWords, direction: Direction) -> Mask:
    return (routes >> ROUTE.offsets["tx"] + int(direction) & 1).astype(bool)


def receives(routes: RouteWords, direction: Direction) -> Mask:
    return (routes >> ROUTE.offsets["rx"] + int(direction) & 1).astype(bool)


def route_warnings(routes: RouteWords, *, has_image: Mask, to_host: Mask) -> Iterator[str]:
    """What looks wrong with a color's routes. `to_host` marks the PEs that stream it out."""
    for mask, problem in _problems(routes, has_image, to_host):
        if mask.any():
            yield f"at {describe(mask)} {problem}"


def _problems(routes: RouteWords, has_image: Mask, to_host: Mask) -> Iterator[tuple[Mask, str]]:
    height, width = routes.shape
    links: Links = {}
    for side in COMPASS:
        name, back = side.name.lower(), side.opposite.name.lower()
        sends, edge = transmits(routes, side), edge_of(side, width, height)
        links[side] = sends & neighbours(receives(routes, side.opposite), side)
        yield sends & edge & ~to_host, f"is routed off the {name} edge"
        yield (
            sends & ~edge & ~links[side],
            f"has no receiver: the PE to the {name} does not receive it from the {back}",
        )
    yield (
        transmits(routes, RAMP) & ~has_image & ~to_host,
        "has no receiver: it goes down the ramp, but no image is placed there",
    )
    yield (routes != 0) & (routes & ROUTE.mask("tx") == 0), "has no transmit direction"
    yield _in_loops(links), "is routed in a loop"


def _in_loops(links: Links) -> Mask:
    """The PEs that lie on a loop, or on the way from one loop to another."""
    # A loop crosses each line between rows or columns both ways. Dropping the links over other
    # lines cuts a snake through a whole wafer into short pieces, which peel in few steps.
    kept: Links = {}
    for side in COMPASS:
        along = 0 if side in (EAST, WEST) else 1
        returning = neighbours(links[side.opposite], side)
        kept[side] = links[side] & returning.any(axis=along, keepdims=True)
    reverse = {side.opposite: neighbours(kept[side], side.opposite) for side in COMPASS}
    return _fed_by_loops(kept) & _fed_by_loops(reverse)


def _fed_by_loops(links: Links) -> Mask:
    """Peel off the PEs that nothing sends to, again and again, and return those that remain."""
    height, width = links[EAST].shape
    steps = np.array([side.step[1] * width + side.step[0] for side in COMPASS])
    sends = np.stack([links[side].ravel() for side in COMPASS], axis=1)
    senders = np.sum([neighbours(links[side], side.opposite) for side in COMPASS], axis=0).ravel()
    peeled = np.flatnonzero((senders == 0) & sends.any(axis=1))
    while peeled.size:
        targets = (peeled[:, None] + steps)[sends[peeled]]
        np.subtract.at(senders, targets, 1)
        peeled = np.unique(targets[senders[targets] == 0])
    remaining: Mask = senders.reshape(height, width) > 0
    return remaining
