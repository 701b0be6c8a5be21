"""Simulators, Verilog export, the build cache and the cocotb runner.

`run_cocotb` is all that most tests need. See docs/reference/simulators.md.
"""

import lazy_loader

# The names in __init__.pyi are imported on first use, so that a compiler loads no simulator.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
