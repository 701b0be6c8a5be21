"""Which region each PE belongs to, and the routes of each net.

A net is a set of colors that must have one value: those at the two ends of a connection, and those
that the user gave the same.
"""

from dataclasses import dataclass, field

import numpy as np

from waferlab.firmware.csl.sdklayout.parts import Positions
from waferlab.firmware.csl.sdklayout.plan import Plan
from waferlab.firmware.csl.sdklayout.region import UNSET, CodeRegion, Layer
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import PE, describe


@dataclass(eq=False)
class Net:
    colors: list[str]
    value: int | None
    painted: dict[CodeRegion, list[Layer[Positions]]] = field(default_factory=dict)
    wired: dict[PE, Positions] = field(default_factory=dict)  # ports and paths, over the paint

    def has_switch(self) -> bool:
        layers = (layer for each in self.painted.values() for layer in each)
        routes = [*self.wired.values(), *(value for layer in layers for value in layer.values)]
        return any(len(each) > 1 for each in routes)

    def __str__(self) -> str:
        return " and ".join(self.colors)


class Floor:
    def __init__(self, plan: Plan) -> None:
        self.regions = list(plan.regions.values())
        if not self.regions:
            raise InputError("the layout has no code region")
        self.width = max(each.rect.x + each.width for each in self.regions)
        self.height = max(each.rect.y + each.height for each in self.regions)
        self._owner = np.full((self.height, self.width), UNSET, np.int32)
        self.nets = _nets(plan)  # by color
        for number, region in enumerate(self.regions):
            self._place(number, region)
            for color in region.routes:
                self._paint(region, color)

    def region_at(self, pe: PE) -> CodeRegion | None:
        x, y = pe
        is_inside = 0 <= x < self.width and 0 <= y < self.height
        return self.regions[at] if is_inside and (at := self._owner[y, x]) != UNSET else None

    def route(self, net: Net, pe: PE) -> Positions | None:
        if pe in net.wired or not (region := self.region_at(pe)):
            return net.wired.get(pe)
        x, y = pe[0] - region.origin[0], pe[1] - region.origin[1]
        return next(filter(None, (each.at(x, y) for each in net.painted.get(region, ()))), None)

    def size(self) -> tuple[int, int]:
        """Of the mesh, which reaches as far as the regions and the paths do."""
        pes = [pe for net in set(self.nets.values()) for pe in net.wired]
        ends = [(self.width - 1, self.height - 1), *pes]
        return max(x for x, _ in ends) + 1, max(y for _, y in ends) + 1

    def _place(self, number: int, region: CodeRegion) -> None:
        owners = self._owner[region.rect.slices]
        if (other := owners.max()) != UNSET:
            both = np.zeros(self._owner.shape, bool)
            both[region.rect.slices] = owners == other
            raise InputError(
                f"{self.regions[other]} and {region} overlap on {describe(both)}: "
                "move one with place, hstack or vstack"
            )
        owners[...] = number

    def _paint(self, region: CodeRegion, color: str) -> None:
        net, layer = self.nets[color], region.routes[color]
        layers = net.painted.setdefault(region, [])
        for other in layers:
            if (both := (other.index != UNSET) & (layer.index != UNSET)).any():
                raise InputError(
                    f"the colors {net} must have one value, but two of them are painted "
                    f"on {describe(both)} of {region.name}"
                )
        layers.append(layer)


def _nets(plan: Plan) -> dict[str, Net]:
    nets = {name: Net([name], value) for name, value in plan.colors.items()}

    def join(first: str, second: str) -> None:
        large, small = sorted((nets[first], nets[second]), key=lambda net: -len(net.colors))
        if large is small:
            return
        if len({large.value, small.value} - {None}) > 1:
            raise InputError(
                f"the colors {first} and {second} are connected, so they cannot have the values "
                f"{nets[first].value} and {nets[second].value}"
            )
        large.colors += small.colors
        large.value = small.value if large.value is None else large.value
        nets.update(dict.fromkeys(small.colors, large))

    first_with: dict[int, str] = {}
    for name, value in plan.colors.items():
        if value is not None:
            join(first_with.setdefault(value, name), name)
    for tx, rx in plan.connections:
        join(tx.color, rx.color)
    return nets
