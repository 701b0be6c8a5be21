"""How the harness meets a tile, worked out from the names and widths of the tile's ports."""

import re
from collections.abc import Iterator

from amaranth.lib import wiring

from waferlab.cosim.rtl.procedural import Procedure, export_procedure, member
from waferlab.hdl.lib.block import flat_ports
from waferlab.hdl.lib.component import Component

SIDES = ("west", "east", "south", "north")  # as in grid.h

_LINK = re.compile(rf"({'|'.join(SIDES)})_(?:in|out)__(\w+)")
_BANK = re.compile(r"banks__(\d+)__(\w+)")


def outputs_ahead(tile: Component) -> list[str]:
    """Those that follow registers alone, and so are read before their cycle."""
    outputs = (port for port, (flow, _) in flat_ports(tile).items() if flow == wiring.Out)
    return [*filter(_LINK.fullmatch, outputs), "busy", "halted"]


def export_tile(tile: Component) -> tuple[Procedure, str]:
    """The tile's procedure, and the ports.h that goes with it."""
    valid = {
        port: port.rpartition("__")[0] + "__enable"
        for port, (flow, _) in flat_ports(tile).items()
        if flow == wiring.Out and _BANK.fullmatch(port) and not port.endswith("enable")
    }
    procedure = export_procedure(
        tile, "tile", ahead=outputs_ahead(tile), fixed=["x", "y", "edges"], valid=valid
    )
    lines = ['#include "Vtile_tile.h"', "using Cell = Vtile_tile;", *interface(tile)]
    return procedure, "\n".join([*lines, *_state(procedure), ""])


def interface(tile: Component) -> Iterator[str]:
    """The C++ by which the harness reaches the ports of a `Cell`."""
    widths = {port: len(value) for port, (_, value) in flat_ports(tile).items() if len(value)}
    yield f"constexpr int SIDES = {len(SIDES)};"
    yield f"constexpr size_t BANKS = {len(tile.banks)}, WORD_BYTES = {len(tile.banks[0].write)};"
    yield f"#define TRACED {int('trace_port' in widths)}"
    yield from _faces(widths, list(filter(_LINK.fullmatch, outputs_ahead(tile))))
    yield from _banks(widths, len(tile.banks))


def _faces(widths: dict[str, int], outputs: list[str]) -> Iterator[str]:
    links = {port: found for port in widths if (found := _LINK.fullmatch(port))}
    widest_first = sorted(outputs, key=lambda port: -widths[port])
    fields = {links[port][2]: member(port) for port in widest_first}
    yield "struct Face {"
    yield from (f"    decltype(Cell::{port}) {field}{{}};" for field, port in fields.items())
    yield "};"
    yield "inline bool same(const Face& a, const Face& b) {"
    yield f"    return {' & '.join(f'(a.{field} == b.{field})' for field in fields)};"
    yield "}"
    sampled, driven = [], []
    for port, found in links.items():
        side, field = SIDES.index(found[1]), found[2]
        if port in outputs:
            sampled.append(f"    faces[{side}].{field} = cell.{member(port)};")
        else:
            driven.append(f"    cell.{member(port)} = seen[{side}]->{field};")
    yield from ("inline void sample(const Cell& cell, auto& faces) {", *sampled, "}")
    yield from ("inline void drive(Cell& cell, const auto& seen) {", *driven, "}")


def _banks(widths: dict[str, int], count: int) -> Iterator[str]:
    yield "inline void for_each_bank(Cell& cell, auto&& serve) {"
    for bank in range(count):
        enable, *pins = (
            f"cell.{member(port)}" if (port := f"banks__{bank}__{name}") in widths else "0"
            for name in ("enable", "row", "write", "write_data", "read_data")
        )
        yield f"    if ({enable}) serve({bank}, {', '.join(pins)});"
    yield "}"


def _state(procedure: Procedure) -> Iterator[str]:
    yield "constexpr std::pair<size_t, size_t> STATE[] = {"
    yield from (
        f"    {{offsetof(Cell, {name}), sizeof(Cell::{name})}}," for name in procedure.state
    )
    yield "};"
    # Verilator puts the memories last. A cycle reads little of them, and most of the rest.
    starts = [f"offsetof(Cell, {name})" for name in procedure.memories]
    yield f"constexpr size_t SCALAR_BYTES = std::min({{{', '.join(['sizeof(Cell)', *starts])}}});"
