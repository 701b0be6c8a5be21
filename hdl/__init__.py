"""The hardware, in Amaranth."""

from waferlab.hdl.wse.mesh import Mesh
from waferlab.hdl.wse.router import Router
from waferlab.hdl.wse.spared_mesh import SparedMesh
from waferlab.hdl.wse.tile import Tile

__all__ = ["Mesh", "Router", "SparedMesh", "Tile"]
