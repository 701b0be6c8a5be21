# amaranth: UnusedElaboratable=no
"""The RTL on the tiled engine, where CPEs, MPEs and controllers are three kinds of tile."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from waferlab.cosim.record.trace import TraceSink
from waferlab.cosim.rtl.commands import begun
from waferlab.cosim.rtl.engine import floorplan as engine
from waferlab.cosim.rtl.engine.grid import Engine
from waferlab.cosim.rtl.engine.hosted import ALERT, HARNESS, SELECT, STATUS, HostedGrid, open_hosted
from waferlab.cosim.rtl.engine.kinds import Kind, Memory, compile_kind
from waferlab.cosim.rtl.engine.library import Library
from waferlab.cosim.run.options import RunOptions
from waferlab.cosim.sunway.backends.rtl import COMMAND
from waferlab.firmware.sunway.arch import Arch
from waferlab.firmware.sunway.floorplan import Floorplan
from waferlab.hdl.lib.component import Component
from waferlab.hdl.sunway import parts
from waferlab.hdl.sunway.cpe import Cpe
from waferlab.hdl.sunway.hub import Hub
from waferlab.hdl.sunway.mpe import Mpe
from waferlab.hdl.sunway.parts import CONTROLLER, CPE, KINDS, MPE, Part

Make = Callable[..., Component]


@contextmanager
def open_tiled(
    floorplan: Floorplan, options: RunOptions, *, trace: bool, sink: TraceSink | None
) -> Iterator[HostedGrid]:
    """Compile what the cache lacks. The `sink` is given the signals of its `sampled` CPEs."""
    tile, lanes = options.tile or Cpe, options.lanes or 16
    compiled = chip_engine(floorplan.arch, tile, lanes, trace=trace, probed=sink is not None)
    tiles, layout = lay_out(floorplan)
    # A thread is worth its handshakes only if it has a group of CPEs to itself.
    useful = -(-floorplan.groups * floorplan.cpes // max(lanes, 16))
    threads = options.threads or min(useful, len(os.sched_getaffinity(0)))
    with open_hosted(compiled, tiles, layout, threads, options.sleep) as hosted:
        if sink:
            hosted.sample_for(sink, lambda x, y: tiles[y * floorplan.width + x])
        yield hosted


def chip_engine(arch: Arch, tile: Make, lanes: int, *, trace: bool, probed: bool) -> Engine:
    """Only the CPEs are `probed`."""
    library = begun(Library, HARNESS, lanes)
    kinds = [
        compile_kind(_kind(kind, make, arch, trace), lanes, probed=probed and kind == CPE)
        for kind, make in ((CPE, tile), (MPE, Mpe), (CONTROLLER, Hub))
    ]
    return Engine(kinds, library.result())


def lay_out(floorplan: Floorplan) -> tuple[list[Part], engine.Floorplan]:
    """The tiles stand in one row, and so a group of lanes has whole rows of CPEs."""
    sites = parts.parts(floorplan)
    numbers = {part: number for number, part in enumerate(sites)}
    plan = engine.Floorplan([[KINDS.index(part.kind) for part in sites]])
    plan.fix("site", [*sites.values()])
    plan.fix(SELECT, 0)
    for each in parts.wires(floorplan):
        members = [numbers[part] for part in each.members]
        if isinstance(each, parts.Bus):
            plan.bus(members, each.face)
        else:
            join = plan.star if len(members) > 1 else plan.link  # which is quicker
            join(numbers[each.hub], each.hub_face, members, each.face)
    return [*sites], plan


def _kind(kind: str, make: Make, arch: Arch, trace: bool) -> Kind:
    sizes = {"code": arch.code_bytes, "ldm": arch.ldm_bytes}
    sizes |= {"lines": arch.cache_bytes, "dram": arch.memory_bytes}
    host = (STATUS,) if kind == CONTROLLER else (STATUS, ALERT, COMMAND)
    return Kind(
        partial(make, arch, trace=trace),
        faces={port: (port,) for port in host} | parts.faces(arch)[kind],
        fixed=("site", SELECT),
        memories=[Memory(sizes[name], [name]) for name in parts.MEMORIES[kind]],
        solitary=kind != CPE,
        recipe=repr((arch, trace)) if make in (Cpe, Mpe, Hub) else None,
    )
