"""Simulators, Verilog export, the build cache and the cocotb runner.

`run_cocotb` is all that most tests need. See docs/reference/simulators.md.
"""

from waferlab.cosim.rtl.cache import cache_folder, cached
from waferlab.cosim.rtl.commands import announced, run_tool
from waferlab.cosim.rtl.runner import run_cocotb
from waferlab.cosim.rtl.simulation import Simulation, build_simulation
from waferlab.cosim.rtl.simulators import Simulator, find_simulator
from waferlab.cosim.rtl.verilog import Design, Port, export_verilog

__all__ = [
    "Design",
    "Port",
    "Simulation",
    "Simulator",
    "announced",
    "build_simulation",
    "cache_folder",
    "cached",
    "export_verilog",
    "find_simulator",
    "run_cocotb",
    "run_tool",
]
