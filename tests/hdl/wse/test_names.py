"""Waves show a register only if it has a name, which `a, b = Signal(), Signal()` fails to give."""

from waferlab.cosim.rtl.engine.compiler.netlist import build_netlist, named_signals, nir
from waferlab.firmware import WSE3
from waferlab.hdl.wse.tile import Tile


def test_every_register_has_a_name():
    netlist = build_netlist(Tile(WSE3), "tile")
    signals = (
        {net.cell if net.is_cell else 0 for net in nets} for _, nets in named_signals(netlist)
    )
    stored = (
        each for each in signals if all(isinstance(netlist.cells[at], nir.FlipFlop) for at in each)
    )
    named = set().union(*stored)
    flip_flops = {
        at: cell for at, cell in enumerate(netlist.cells) if isinstance(cell, nir.FlipFlop)
    }
    assert len(flip_flops) > 400
    assert [cell.src_loc for at, cell in flip_flops.items() if at not in named] == []
