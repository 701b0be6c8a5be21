"""Whatever executes a Program."""

import lazy_loader

# Under mpiexec this joins the other ranks, so that they hear of a script that fails early.
import waferlab.cosim.run.mpi  # noqa: F401

# The names in __init__.pyi are imported on first use, so that shared code loads no machine.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
