"""The whole mesh in a Verilog simulator, with the model in lockstep."""

from waferlab.cosim.wse.backend import Observer
from waferlab.cosim.wse.cocotb_backend.bench import MeshBench
from waferlab.cosim.wse.cocotb_backend.client import open_cocotb

__all__ = ["MeshBench", "Observer", "open_cocotb"]
