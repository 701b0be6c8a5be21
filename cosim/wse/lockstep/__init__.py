"""The lockstep check: the model follows the trace of the RTL.

See docs/how-it-works/lockstep.md.
"""

from waferlab.cosim.wse.lockstep.lockstep import Lockstep

__all__ = ["Lockstep"]
