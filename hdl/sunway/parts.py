"""A chip's CPEs, MPEs and controllers, and the wires between them.

`Chip` and the tiled engine are both wired from this.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from waferlab.firmware.sunway.arch import Arch
from waferlab.firmware.sunway.floorplan import MPE as MPE_NUMBER
from waferlab.firmware.sunway.floorplan import Core, Floorplan
from waferlab.hdl.sunway.memory.buses import PEERS, peer_of
from waferlab.hdl.sunway.ports import SITE

CPE, MPE, CONTROLLER = KINDS = "cpe", "mpe", "controller"
MEMORIES = {CPE: ("code", "ldm"), MPE: ("code", "lines"), CONTROLLER: ("dram",)}  # SramPorts


class Part(NamedTuple):
    kind: str
    key: Any  # a Core, or a controller's group
    name: str


class Face(NamedTuple):
    """The two ports with which a part meets a bus, named as in Verilog."""

    shown: str
    seen: str


class Bus(NamedTuple):
    """The `members` all see the OR of what they show."""

    members: list[Part]
    face: str


class Star(NamedTuple):
    """The `members` see what the `hub` shows, and it sees the OR of what they show."""

    hub: Part
    hub_face: str
    members: list[Part]
    face: str


def part_of(floorplan: Floorplan, core: Core) -> Part:
    """In a CPE's name, the rows of each group follow those of the group before."""
    if core.number == MPE_NUMBER:
        return Part(MPE, core, f"mpe_{core.group}")
    x, y = floorplan.place(core.number)
    return Part(CPE, core, f"pe_{x}_{core.group * floorplan.height + y}")


def controller_of(group: int) -> Part:
    return Part(CONTROLLER, group, f"controller_{group}")


def parts(floorplan: Floorplan) -> dict[Part, int]:
    """Each with its `site`, in the order of `KINDS`."""
    sizes: Any = {"rows": floorplan.height, "columns": floorplan.width, "groups": floorplan.groups}
    places = {controller_of(group): {"group": group} for group in range(floorplan.groups)}
    for core in floorplan.cores:
        number = max(core.number, 0)
        column, row = floorplan.place(number)
        place = {"group": core.group, "id": number, "row": row, "column": column}
        places[part_of(floorplan, core)] = place
    ordered = sorted(places, key=lambda part: KINDS.index(part.kind))
    return {part: SITE.const(sizes | places[part]).as_bits() for part in ordered}


def faces(arch: Arch) -> dict[str, dict[str, Face]]:
    """Those of each kind."""
    row, column, control = (
        Face(f"{name}__shown", f"{name}__seen") for name in ("row", "column", "control")
    )
    rows = (f"rows__{number}" for number in range(arch.rows))
    peers = (f"peers__{number}" for number in range(PEERS))
    memory = Face("memory__up", "memory__down")
    return {
        CPE: {"row": row, "column": column, "control": control, "memory": memory},
        MPE: {"control": control, "link": Face("link__request", "link__response")},
        CONTROLLER: {
            "mpe": Face("mpe__response", "mpe__request"),
            **{name: Face(f"{name}__down", f"{name}__up") for name in rows},
            **{name: Face(f"{name}__sent", f"{name}__received") for name in peers},
        },
    }


def wires(floorplan: Floorplan) -> Iterator[Bus | Star]:
    """A face that none of them names sees zeros."""
    width = floorplan.width
    for group in range(floorplan.groups):
        mpe, *cpes = (part_of(floorplan, core) for core in floorplan.cores if core.group == group)
        controller = controller_of(group)
        yield Bus([mpe, *cpes], "control")
        yield Star(controller, "mpe", [mpe], "link")
        for row in range(floorplan.height):
            own = cpes[row * width : (row + 1) * width]
            yield Bus(own, "row")
            yield Star(controller, f"rows__{row}", own, "memory")
        for column in range(width):
            yield Bus(cpes[column::width], "column")
        for link in range(PEERS):
            if group < (peer := peer_of(group, link)) < floorplan.groups:
                yield Star(controller, f"peers__{link}", [controller_of(peer)], f"peers__{link}")
