"""The whole mesh in a Verilog simulator, with the model in lockstep."""

from waferlab.cosim.wse.backends.cocotb.client import open_cocotb

__all__ = ["open_cocotb"]
