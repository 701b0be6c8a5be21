"""The arithmetic of tensor instructions."""

from waferlab.hdl.wse.tensor.lanes.lanes import Lanes

__all__ = ["Lanes"]
