"""How a circuit's ports are to be treated, and the map of its cells."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field

from waferlab.cosim.rtl.engine.compiler.cells import Cells, Slot
from waferlab.cosim.rtl.engine.compiler.lowering import Variable


@dataclass(frozen=True)
class Ports:
    """Any port that is not named here is passing.

    `step` sets outputs as they are in its cycle. `show` sets those `ahead` for the next cycle, so
    they may depend only on registers and on the `fixed` inputs.
    """

    ahead: Collection[str] = ()
    fixed: Collection[str] = ()  # inputs that never change. They are held
    held: Collection[str] = ()  # are kept with the state
    latent: Collection[str] = ()  # outputs that are not computed, though their registers are
    valid: Mapping[str, str] = field(default_factory=dict)  # rubbish while that output is low
    bundles: Mapping[str, Sequence[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class CellMap:
    """The state is the memories, the registers and then the held ports."""

    lanes: int
    cells: int
    first_register: int
    first_port: int
    passing: int
    initial: list[tuple[int, int]]  # each cell that is not zero after reset, and its value
    ports: dict[str, Slot]  # and bundles
    bundled: dict[str, tuple[str, int, int]]  # a port's bundle, its first bit there, and its width
    state: list[tuple[str, Slot]]  # under the designer's names. A wide one is in several pieces
    scratch_bytes: dict[str, int] = field(default_factory=dict)  # for each module of code
    signals: list[tuple[list[str], Slot]] = field(default_factory=list)  # what `probe` computes
    probed: int = 0  # the passing cells, with those of the `signals`

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @staticmethod
    def from_json(text: str) -> "CellMap":
        fields = json.loads(text)
        fields["ports"] = {name: Slot(*slot) for name, slot in fields["ports"].items()}
        for each in ("state", "signals"):
            fields[each] = [(name, Slot(*slot)) for name, slot in fields[each]]
        return CellMap(**fields)


def lay_out(
    state: Iterable[Variable], widths: Mapping[str, int], ports: Ports, lanes: int
) -> tuple[Cells, CellMap]:
    """A cycle reads little of the memories, and most of the rest, so those lie apart."""
    cells, first_register, labelled = Cells(lanes), 0, []
    for each in sorted(state, key=lambda each: not each.depth):
        labelled.append((each.label, cells.add(each.name, each.width, each.initial, each.depth)))
        first_register = cells.count if each.depth else first_register
    first_port = cells.count
    for name, members in ports.bundles.items():
        cells.add_bundle(name, {port: widths[port] for port in members})
    for name, width in widths.items():
        if name in ports.fixed or name in ports.held:
            cells.add(name, width)
        elif name not in cells.bundled and name not in ports.latent:
            cells.add_passing(name, width)
    return cells, CellMap(
        lanes,
        cells.count,
        first_register,
        first_port,
        cells.passing,
        initial=sorted(cells.initial.items()),
        ports={
            name: cells.places[name] for name in (*ports.bundles, *widths) if name in cells.places
        },
        bundled={name: (*place, widths[name]) for name, place in cells.bundled.items()},
        state=labelled,
    )
