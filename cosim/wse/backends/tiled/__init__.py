"""The back end that runs a mesh of any size on the tiled engine."""

from waferlab.cosim.wse.backends.tiled.backend import TiledBackend, open_tiled

__all__ = ["TiledBackend", "open_tiled"]
