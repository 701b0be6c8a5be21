"""The commands that take the RTL elsewhere: to Verilog, to a netlist, and to a board."""

from waferlab.tools.fpga.area import area
from waferlab.tools.fpga.build import fpga
from waferlab.tools.fpga.export import export

__all__ = ["area", "export", "fpga"]
