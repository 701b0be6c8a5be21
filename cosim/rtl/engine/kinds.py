# amaranth: UnusedElaboratable=no
"""A kind of tile: how its ports meet the grid, and its compiled code."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from amaranth.lib import wiring

from waferlab.cosim.rtl.commands import announced, begun
from waferlab.cosim.rtl.engine import native
from waferlab.cosim.rtl.engine.compiler.circuit import Target, compile_circuit
from waferlab.cosim.rtl.engine.compiler.layout import CellMap, Ports
from waferlab.cosim.rtl.recipes import Files, remembered
from waferlab.firmware.errors import InputError
from waferlab.hdl.lib.block import flat_ports
from waferlab.hdl.lib.component import Component

_MAP = "map.json"
_MODULES = {"group": "the tile", "lane": "the tile for one lane", "probe": "the tile's wires"}

Fields = list[tuple[str, int]]  # a face's members, each with its width


class Memory(NamedTuple):
    """One outside the tile's logic. Each bank is an `SramPort`, and they take its words in turn."""

    size: int  # in bytes
    banks: Sequence[str]


@dataclass(frozen=True)
class Kind:
    """Ports and interfaces are named as in Verilog, such as `banks__0`.

    A tile must have the output `asleep`. It may have the outputs `busy` and `halted`, which a grid
    counts, and the inputs `cycle` and `hold`, which all tiles share. Its faces, `busy` and `halted`
    may depend only on its registers and its `fixed` inputs.
    """

    make: Callable[[], Component]
    # The interfaces or ports that meet one neighbour or bus. Members of the same name are joined.
    faces: Mapping[str, Sequence[str]]
    fixed: Collection[str] = ()  # inputs that tell a tile where it is
    memories: Sequence[Memory] = ()
    held: Collection[str] = ()  # outputs whose last value can be read between steps
    latent: Collection[str] = ()  # as in `Ports`
    valid: Mapping[str, str] = field(default_factory=dict)  # likewise
    solitary: bool = False  # each has a group to itself, which suits a kind that a grid has few of
    recipe: str | None = None  # as for a `Block`
    rtl: Sequence[type] = ()  # as for `remembered`


class CompiledKind(NamedTuple):
    kind: Kind
    map: CellMap
    functions: dict[tuple[str, str], int]  # their addresses, by module and name

    def fields(self, face: str, flow: wiring.Flow) -> Fields:
        """What goes in or out there."""
        bundled = self.map.bundled.items()
        return [
            (_member(self.kind, face, port), width)
            for port, (bundle, _, width) in bundled
            if bundle == bundle_name(face, flow)
        ]


def bundle_name(face: str, flow: wiring.Flow) -> str:
    return f"{face} {flow.name}"


def compile_kind(kind: Kind, lanes: int, *, probed: bool = False) -> CompiledKind:
    """Each of its two stages comes from the cache if it is there."""
    chosen = native.processor()
    blends = lanes > 1 and chosen.has("avx2") and not chosen.has("avx512vl")
    target = Target(lanes, blends, kind.solitary)

    def export() -> Files:
        with announced("exporting the tile"):
            tile = kind.make()
            circuit = compile_circuit(tile, ports_of(kind, tile), target, probed=probed)
        return circuit.modules | {_MAP: circuit.map.to_json()}

    if kind.recipe is None:
        files = export()
    else:
        ports = kind.faces, kind.fixed, kind.memories, kind.held, kind.latent, kind.valid
        recipe = [kind.recipe, repr((ports, target, probed))]
        files = remembered("circuit", recipe, kind.make, export, kind.rtl)
    cells = CellMap.from_json(files.pop(_MAP))
    functions: dict[tuple[str, str], int] = {}
    objects = {name: begun(native.assembled, code, _MODULES[name]) for name, code in files.items()}
    for module, path in objects.items():
        names = ["probe"] if module == "probe" else ["step", "show"]
        address = native.loaded(path.result(), names)
        functions |= {(module, name): address(name) for name in names}
    return CompiledKind(kind, cells, functions)


def ports_of(kind: Kind, tile: Component) -> Ports:
    flows = {name: flow for name, (flow, value) in flat_ports(tile).items() if len(value)}
    bundles: dict[str, list[str]] = {}
    for face in kind.faces:
        members = {port: name for port in flows if (name := _member(kind, face, port))}
        if not members:
            raise InputError(f"the tile has no port for its face {face}")
        for port in sorted(members, key=members.__getitem__):
            bundles.setdefault(bundle_name(face, flows[port]), []).append(port)
    banks = [bank for memory in kind.memories for bank in memory.banks]
    for port in ("asleep", *kind.fixed, *kind.held, *(f"{bank}__enable" for bank in banks)):
        if port not in flows:
            raise InputError(f"the tile has no port {port}")
    shown = [port for each in bundles.values() for port in each if flows[port] == wiring.Out]
    pins = ("row", "write", "write_data")
    driven = {"cycle", "hold", *(port for each in bundles.values() for port in each)}
    # Those that nothing drives stay zero, and so do banks' data until they are read.
    others = [port for port, flow in flows.items() if flow == wiring.In and port not in driven]
    return Ports(
        ahead=[*shown, "busy", "halted"],
        fixed=kind.fixed,
        held=[*kind.held, *others],
        latent=kind.latent,
        valid={f"{bank}__{pin}": f"{bank}__enable" for bank in banks for pin in pins}
        | dict(kind.valid),
        bundles=bundles,
    )


def _member(kind: Kind, face: str, port: str) -> str:
    """A port's name within a face, which is empty if it is no part of it."""
    for interface in kind.faces[face]:
        if f"{port}__".startswith(f"{interface}__"):
            return port[len(interface) + 2 :] or "value"
    return ""
