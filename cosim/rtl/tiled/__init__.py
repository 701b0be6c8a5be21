"""The tiled engine: one Verilated tile, and a C++ harness that runs a grid of copies of it."""

from waferlab.cosim.rtl.tiled.build import Engine, build_engine

__all__ = ["Engine", "build_engine"]
