"""Which kind of tile stands where, and which faces meet."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Tiles = NDArray[np.intp]  # their numbers, in reading order


class Links(NamedTuple):
    tiles: Tiles
    face: str
    others: Tiles
    other_face: str


class Buses(NamedTuple):
    """Each has a row of `speakers`, and one of `listeners` that read the OR of what those show."""

    speakers: Tiles
    face: str
    listeners: Tiles
    other_face: str


class Floorplan:
    """`kinds[y, x]` numbers a kind of tile. A face that is joined to nothing meets the outside."""

    def __init__(self, kinds: ArrayLike) -> None:
        self.kinds: NDArray[np.intp] = np.asarray(kinds, np.intp)
        self.tiles: Tiles = np.arange(self.kinds.size).reshape(self.kinds.shape)
        self.links: list[Links] = []
        self.buses: list[Buses] = []
        self.fixed: dict[str, NDArray[Any]] = {}  # the value of each such input, as [y, x]

    def link(self, tiles: ArrayLike, face: str, others: ArrayLike, other_face: str) -> None:
        """Each tile reads what the other shows. A pair of which one lacks its face stays apart."""
        self.links.append(Links(np.ravel(tiles), face, np.ravel(others), other_face))

    def mesh(self, *, torus: bool = False) -> None:
        """Link the faces `east` to `west`, and `south` to `north`."""
        for tiles, face, other in ((self.tiles, "east", "west"), (self.tiles.T, "south", "north")):
            self.link(tiles[:, :-1], face, tiles[:, 1:], other)
            if torus:
                self.link(tiles[:, -1], face, tiles[:, 0], other)

    def bus(self, members: ArrayLike, face: str) -> None:
        """In each row of `members`, the tiles with that face all read the OR of what they show."""
        self.buses.append(Buses(np.atleast_2d(members), face, np.atleast_2d(members), face))

    def star(self, hub: int, hub_face: str, members: ArrayLike, face: str) -> None:
        """The members all read what the hub shows, and the hub reads the OR of what they show."""
        centre, others = np.array([[hub]]), np.reshape(members, (1, -1))
        self.buses += Buses(centre, hub_face, others, face), Buses(others, face, centre, hub_face)

    def fix(self, port: str, values: ArrayLike) -> None:
        self.fixed[port] = np.broadcast_to(values, self.kinds.shape)
