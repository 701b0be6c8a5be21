# amaranth: UnusedElaboratable=no
"""The three kinds of tile, and a chip as a floorplan of the engine."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial

from waferlab.cosim.rtl.commands import begun
from waferlab.cosim.rtl.engine import floorplan as engine
from waferlab.cosim.rtl.engine.grid import Engine
from waferlab.cosim.rtl.engine.hosted import HARNESS, SELECT, STATUS
from waferlab.cosim.rtl.engine.kinds import Kind, Memory, compile_kind
from waferlab.cosim.rtl.engine.library import Library
from waferlab.firmware.tensix.arch import DRAM_CHANNELS, DRAM_PORTS, Arch
from waferlab.firmware.tensix.cores import Core
from waferlab.firmware.tensix.floorplan import NOCS, Floorplan
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.tiles import made
from waferlab.hdl.tensix.dram import DramGroup
from waferlab.hdl.tensix.noc.router import INPUTS, OUTPUTS, Router
from waferlab.hdl.tensix.parts import DRAM, KINDS, LEGS, ROUTER, Part, links, parts
from waferlab.hdl.tensix.worker import SITE, Worker

PULSES = "host__start", "host__resume"  # each is a face of its own, and so is STATUS
FLITS = [f"{leg}_flits" for leg in LEGS]

_BLOCK = 4  # places on a side


def memory_number(kind: str, core: Core | None) -> int:
    """Among a worker's."""
    return 0 if core is None else 1 + core + len(Core) * (kind == "ram")


def chip_engine(
    arch: Arch, tile: Callable[..., Component], lanes: int, *, trace: bool, probed: bool
) -> Engine:
    """Only the workers are `probed`."""
    library = begun(Library, HARNESS, lanes)
    others = [compile_kind(kind(arch, trace), lanes) for kind in (_router, _dram)]
    worker = compile_kind(_worker(arch, tile, trace), lanes, probed=probed)
    return Engine([worker, *others], library.result())


def lay_out(floorplan: Floorplan) -> tuple[list[Part], engine.Floorplan]:
    """The tiles, which stand in one row and so fill their groups in turn."""
    fixed = parts(floorplan)
    tiles = sorted(fixed, key=_order)
    numbers = {part: number for number, part in enumerate(tiles)}
    plan = engine.Floorplan([[KINDS.index(part.kind) for part in tiles]])
    for port in {SELECT}.union(*fixed.values()):
        plan.fix(port, [fixed[part].get(port, 0) for part in tiles])
    pairs = defaultdict(list)
    for sender, receiver in links(floorplan):
        pairs[sender.port, receiver.port].append((numbers[sender.part], numbers[receiver.part]))
    for (face, other_face), each in pairs.items():
        senders, receivers = zip(*each, strict=True)
        plan.link(senders, face, receivers, other_face)
    return tiles, plan


def _order(part: Part) -> tuple[int, ...]:
    """Square blocks, since neighbours are mostly awake together."""
    if part.kind == DRAM:
        return KINDS.index(DRAM), part.key
    (x, y), noc = part.key if part.kind == ROUTER else (part.key, 0)
    return KINDS.index(part.kind), noc, x // _BLOCK, y, x


def _faces(*ports: str) -> dict[str, list[str]]:
    return {port: [port] for port in ports}


def _endpoint(count: int) -> list[str]:
    return [f"{way}__{number}" for way in ("inject", "eject") for number in range(count)]


def _worker(arch: Arch, tile: Callable[..., Component], trace: bool) -> Kind:
    sizes = {"code": arch.code_bytes, "ram": arch.ram_bytes}
    return Kind(
        partial(tile, arch, trace=trace),
        faces=_faces(*_endpoint(NOCS), *PULSES, STATUS),
        fixed=(*SITE, SELECT),
        memories=[
            Memory(arch.l1_bytes, [f"banks__{bank}" for bank in range(arch.l1_banks)]),
            *(Memory(size, [f"{name}__{core:d}"]) for name, size in sizes.items() for core in Core),
        ],
        recipe=repr((arch, trace)) if tile is Worker else None,
    )


def _router(arch: Arch, trace: bool) -> Kind:
    return Kind(
        partial(made, Router, arch, trace),
        faces=_faces(*INPUTS, *OUTPUTS),
        fixed=("x", "y", "noc", "worker"),
        latent=FLITS,
        recipe=repr((arch, trace)),
    )


def _dram(arch: Arch, trace: bool) -> Kind:
    return Kind(
        partial(made, DramGroup, arch, trace),
        faces=_faces(*_endpoint(NOCS * DRAM_PORTS)),
        fixed=("x", "y"),
        memories=[Memory(arch.dram_bytes, [f"channels__{n}"]) for n in range(DRAM_CHANNELS)],
        recipe=repr((arch, trace)),
    )
