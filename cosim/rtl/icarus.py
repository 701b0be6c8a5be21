"""Building a design for cocotb with Icarus Verilog."""

from pathlib import Path

from cocotb_tools import config

from waferlab.cosim.rtl.cache import cached
from waferlab.cosim.rtl.commands import Command, announced, run_tool
from waferlab.cosim.rtl.simulators import Simulator
from waferlab.cosim.rtl.verilog import Design

# As SystemVerilog, Yosys's `always @*` blocks would not run at time 0, and would stay X.
_FLAGS = ("-g2005", "-f", "timescale.f", "-o", "simulation.vvp")
_DUMPER = """module dumper;
  initial begin
    $dumpfile("dump.vcd");
    $dumpvars(0, {top});
  end
endmodule
"""


def build_with_icarus(simulator: Simulator, design: Design, *, waves: bool) -> Command:
    """Build `design` unless the cache has it, and return the command that runs it."""
    modules = design.modules()
    if waves:
        modules.append(Design("dumper", _DUMPER.format(top=design.name), {}))

    def build(folder: Path) -> None:
        (folder / "timescale.f").write_text("+timescale+1ns/1ps\n")
        tops = ["-s", design.name, *(["-s", "dumper"] if waves else [])]
        sources = [module.write(folder) for module in modules]
        with announced(f"compiling {design.name} with Icarus"):
            command: Command = [simulator.program, *_FLAGS, *tops, *sources]
            run_tool(command, folder=folder, env=simulator.build_environment)

    key = [simulator.identity, *_FLAGS, *(module.verilog for module in modules)]
    program = cached("simulation", key, build) / "simulation.vvp"
    # With -n an interrupt ends the run, instead of opening a prompt.
    plugin = config.lib_entry("vpi", "icarus")
    return [simulator.program.with_name("vvp"), "-n", "-m", plugin, program]
