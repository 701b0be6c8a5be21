"""A component as one procedural block of Verilog, which skips the logic that is idle.

Verilator evaluates every continuous assignment in every cycle, and keeps its value. Given this form
of the same netlist, it keeps only the registers, and a block that waits costs one branch.
"""

from waferlab.cosim.rtl.procedural.printer import Procedure, export_procedure, member

__all__ = ["Procedure", "export_procedure", "member"]
