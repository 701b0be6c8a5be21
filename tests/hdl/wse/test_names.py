"""Waves show a register only if it has a name, which `a, b = Signal(), Signal()` fails to give."""

from waferlab.cosim.rtl.procedural.netlist import build_netlist, named_registers, nir
from waferlab.firmware import WSE3
from waferlab.hdl.wse.tile import Tile


def test_every_register_has_a_name():
    netlist = build_netlist(Tile(WSE3), "tile")
    named = {net.cell for _, nets in named_registers(netlist) for net in nets}
    flip_flops = {
        at: cell for at, cell in enumerate(netlist.cells) if isinstance(cell, nir.FlipFlop)
    }
    assert len(flip_flops) > 400
    assert [cell.src_loc for at, cell in flip_flops.items() if at not in named] == []
