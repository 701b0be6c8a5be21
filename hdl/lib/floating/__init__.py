"""Floating point, generated for any format. Subnormals are kept, and every NaN is canonical."""

from waferlab.hdl.lib.floating.fma import FMA_LATENCY, FusedMultiplyAdd

__all__ = ["FMA_LATENCY", "FusedMultiplyAdd"]
