"""From runs of the RTL at small sizes to a whole wafer."""

from waferlab.tools.extrapolate.command import extrapolate

__all__ = ["extrapolate"]
