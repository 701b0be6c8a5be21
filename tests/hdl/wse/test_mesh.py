# amaranth: UnusedElaboratable=no
"""The mesh's ports. Its wiring is exercised by every test that runs on it in lockstep."""

import pytest

from waferlab.cosim.rtl import Port, export_verilog
from waferlab.firmware.errors import InputError
from waferlab.firmware.wse.arch import WSE2
from waferlab.hdl.wse.mesh import Mesh


def test_the_manifest_names_the_ports_and_each_block_is_exported_once():
    mesh = Mesh(WSE2, 3, 2)
    design = export_verilog(mesh, "mesh")
    assert sorted(module.name for module in design.modules()) == ["mesh", "pe", "sram", "tile"]
    assert len(mesh.manifest.edges) == 10
    for edge in mesh.manifest.edges:
        assert design.ports[mesh.manifest.link(*edge, "in", "valid")] == Port("input", 1)
        assert design.ports[mesh.manifest.link(*edge, "in", "room1")] == Port("output", 27)
        assert design.ports[mesh.manifest.link(*edge, "out", "wavelet")] == Port("output", 38)
    assert design.ports[mesh.manifest.trace(2, 1)].direction == "output"


def test_a_mesh_without_trace_has_no_ports_for_a_bench():
    assert {"trace", "awake", "leaving"}.isdisjoint(Mesh(WSE2, 1, 1, trace=False).signature.members)


@pytest.mark.parametrize("size", [(0, 1), (1, 0), (2049, 1)])
def test_an_impossible_size_is_refused(size):
    with pytest.raises(InputError, match="sides must be 1 to 2048"):
        Mesh(WSE2, *size)
