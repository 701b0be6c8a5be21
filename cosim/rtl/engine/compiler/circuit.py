"""A component as functions in LLVM's assembly language, and the map of their cells."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

from amaranth.lib import wiring

from waferlab.cosim.rtl.engine.compiler.cells import Cells, Slot
from waferlab.cosim.rtl.engine.compiler.emitter import Emitter
from waferlab.cosim.rtl.engine.compiler.guards import cone
from waferlab.cosim.rtl.engine.compiler.layout import CellMap, Ports, lay_out
from waferlab.cosim.rtl.engine.compiler.limbs import Narrowing
from waferlab.cosim.rtl.engine.compiler.lowering import Lowering, Write
from waferlab.cosim.rtl.engine.compiler.netlist import build_netlist, named_signals
from waferlab.cosim.rtl.engine.compiler.rest import raised_at_rest
from waferlab.cosim.rtl.engine.compiler.scalar import ScalarEmitter
from waferlab.cosim.rtl.engine.compiler.schedule import schedule
from waferlab.cosim.rtl.engine.compiler.vector import VectorEmitter
from waferlab.cosim.rtl.engine.compiler.words import Word, Words
from waferlab.firmware.errors import InputError
from waferlab.hdl.lib.block import flat_ports
from waferlab.hdl.lib.component import Component

_DEEPEST_LOGIC = 20_000  # Python frames

_Wire = tuple[list[str], int, Word]  # its path, its width and its value


class Target(NamedTuple):
    lanes: int
    blends: bool = False  # as for `VectorEmitter`
    solitary: bool = False  # only the first lane is used, so its state lies side by side


class Circuit(NamedTuple):
    # The module "lane" has `step` and `show` for one lane, and "group" has them for all, if there
    # are several. "probe" has a function of that name, for cells of one lane.
    modules: dict[str, str]
    map: CellMap


class _Function(NamedTuple):
    cells: Cells
    writes: list[Write]
    callees: dict[str, "_Function"]  # by the names of their blocks


@contextmanager
def room_to_work() -> Iterator[None]:
    """Millions of objects are made and few die, so collecting would take a third of the time."""
    limit, was_collecting = sys.getrecursionlimit(), gc.isenabled()
    sys.setrecursionlimit(limit + _DEEPEST_LOGIC)
    gc.disable()
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
        if was_collecting:
            gc.enable()


@room_to_work()
def compile_circuit(
    component: Component, ports: Ports, target: Target, *, probed: bool = False
) -> Circuit:
    """Unless it is `probed`, the registers that affect no output are left out."""
    members = {name: each for name, each in flat_ports(component).items() if len(each[1])}
    widths = {name: len(value) for name, (_, value) in members.items()}
    netlist = build_netlist(component, "tile")
    signals = list(named_signals(netlist)) if probed else []
    lowering = Lowering(netlist, (nets for _, nets in signals))
    outputs = {
        name: lowering.value(netlist.top.ports_o[name])
        for name, (flow, _) in members.items()
        if flow == wiring.Out
    }
    wires = [(path, len(nets), lowering.value(nets)) for path, nets in signals]
    changes = list(lowering.writes())
    for name in filter(outputs.__contains__, ports.ahead):
        for word in cone([outputs[name]]):
            if word.op == "variable" and word.detail in members and word.detail not in ports.fixed:
                raise InputError(
                    f"{name} must depend on registers alone, but follows {word.detail}"
                )

    cells, cell_map = lay_out(lowering.state, widths, ports, target.lanes)
    after, during = _shown(lowering.words, outputs, widths, ports)
    emitters: dict[str, Emitter] = {"lane": ScalarEmitter(target.lanes)}
    if target.solitary:
        emitters["lane"].close_cells = cell_map.first_port
    elif target.lanes > 1:
        emitters["group"] = VectorEmitter(target.lanes, blends=target.blends)
    callees = _callees(lowering, {})
    for emitter in emitters.values():
        _add(emitter, "step", _Function(cells, during + changes, callees))
        _add(emitter, "show", _Function(cells, after, callees))
    if probed:
        writes, placed = _probed(lowering.words, cells, wires)
        emitters["probe"] = ScalarEmitter(1)
        _add(emitters["probe"], "probe", _Function(cells, writes, callees))
        cell_map = replace(cell_map, signals=placed, probed=cells.passing)
    scratch_bytes = {name: emitter.scratch.size for name, emitter in emitters.items()}
    modules = {name: emitter.module() for name, emitter in emitters.items()}
    return Circuit(modules, replace(cell_map, scratch_bytes=scratch_bytes))


def _shown(
    words: Words, outputs: dict[str, Word], widths: dict[str, int], ports: Ports
) -> tuple[list[Write], list[Write]]:
    """The writes to the outputs ahead, and to the others."""
    alone = {name: value for name, value in outputs.items() if name not in ports.latent}
    after: list[Write] = []
    during: list[Write] = []
    for name, members in ports.bundles.items():
        if members[0] in outputs:
            offsets = accumulate((widths[port] for port in members), initial=0)
            joined = words.join(zip(offsets, map(alone.pop, members), strict=False))
            (after if members[0] in ports.ahead else during).append(Write(name, words.one, joined))
    for name, value in alone.items():
        enable = outputs[ports.valid[name]] if name in ports.valid else words.one
        (after if name in ports.ahead else during).append(Write(name, enable, value))
    return after, during


def _callees(caller: Lowering, known: dict[str, _Function]) -> dict[str, _Function]:
    """Each block that it calls, as a function from passing cells to others."""
    for name, block in caller.blocks.items():
        if name not in known:
            netlist, pins = build_netlist(block.make(), name), Cells(1)
            lowering, outputs = Lowering(netlist), netlist.top.ports_o.items()
            for port, width in (lowering.inputs | {port: len(n) for port, n in outputs}).items():
                pins.add_passing(port, width)
            writes = [Write(port, lowering.words.one, lowering.value(n)) for port, n in outputs]
            if lowering.state:
                raise InputError(f"{name} must be combinational, but has {lowering.state[0].label}")
            known[name] = _Function(pins, writes, _callees(lowering, known))
    return {name: known[name] for name in caller.blocks}


def _add(emitter: Emitter, name: str, function: _Function, *, block: bool = False) -> None:
    cells, writes, callees = function
    for called, callee in callees.items():
        if called not in emitter.callees:
            _add(inner := emitter.for_block(), called, callee, block=True)
            emitter.include(called, inner, callee.cells.passing)
    pins = {called: callee.cells for called, callee in callees.items()}
    narrowing = Narrowing(cells, emitter.limb_bits, pins)
    narrow = narrowing.writes(writes)
    plan = schedule(narrow, raised_at_rest(narrowing.words, cells.initial), emitter.tuning)
    emitter.add(name, plan, masked=name == "step" and not block, block=block)


def _probed(
    words: Words, cells: Cells, wires: list[_Wire]
) -> tuple[list[Write], list[tuple[list[str], Slot]]]:
    """Writes that put the wires in further passing cells, and where each then is."""
    names = {(width, word): f"wire {width} {word.number}" for _, width, word in wires}
    for (width, _), name in names.items():
        cells.add_passing(name, width, may_be_flag=False)
    writes = [Write(name, words.one, word) for (_, word), name in names.items()]
    return writes, [(path, cells.places[names[width, word]]) for path, width, word in wires]
