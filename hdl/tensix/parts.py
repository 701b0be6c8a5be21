"""A chip's workers, routers and DRAM groups, and the links between them.

`Chip` and the tiled engine are both wired from this.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from waferlab.firmware.tensix.floorplan import NOCS, Floorplan

WORKER, ROUTER, DRAM = KINDS = "worker", "router", "dram"
LEGS = "first", "second"


class Part(NamedTuple):
    kind: str
    key: Any  # a worker's PE, a router's place and NoC, or a group's number

    @property
    def name(self) -> str:
        if self.kind == ROUTER:
            (x, y), noc = self.key
            return f"router{noc}_{x}_{y}"
        return f"dram_{self.key}" if self.kind == DRAM else "pe_{}_{}".format(*self.key)


class End(NamedTuple):
    part: Part
    port: str  # a Link, named as in Verilog


def parts(floorplan: Floorplan) -> dict[Part, dict[str, int]]:
    """Each with its fixed inputs, in the order of `KINDS`."""
    columns, rows = floorplan.worker_masks
    found = {
        Part(WORKER, pe): {"x": x, "y": y, "worker_columns": columns, "worker_rows": rows}
        for pe, (x, y) in floorplan.workers.items()
    }
    for noc in range(NOCS):
        for x, y in floorplan.places:
            worker = columns >> x & rows >> y & 1
            found[Part(ROUTER, ((x, y), noc))] = {"x": x, "y": y, "noc": noc, "worker": worker}
    for number, places in enumerate(floorplan.dram_groups):
        ys = sum(y << 4 * port for port, (_, y) in enumerate(places))
        found[Part(DRAM, number)] = {"x": places[0][0], "y": ys}
    return found


def links(floorplan: Floorplan) -> Iterator[tuple[End, End]]:
    """Each from its sender to its receiver."""
    endpoints = [(Part(WORKER, pe), 0, place) for pe, place in floorplan.workers.items()]
    for number, places in enumerate(floorplan.dram_groups):
        endpoints += [(Part(DRAM, number), port, place) for port, place in enumerate(places)]
    for noc in range(NOCS):
        for place in floorplan.places:
            for number, leg in enumerate(LEGS):
                following = Part(ROUTER, (floorplan.following(place, noc, number), noc))
                yield End(Part(ROUTER, (place, noc)), f"{leg}_out"), End(following, f"{leg}_in")
        for part, port, place in endpoints:
            router, index = Part(ROUTER, (place, noc)), NOCS * port + noc
            yield End(part, f"inject__{index}"), End(router, "inject")
            yield End(router, "eject"), End(part, f"eject__{index}")
