"""`cerebras.pytorch.save` and `load`, in the HDF5 format of the vendor's package."""

from waferlab.cosim.wse.cstorch.checkpoints.reading import load
from waferlab.cosim.wse.cstorch.checkpoints.writing import save

__all__ = ["load", "save"]
