from .wse.mesh import Mesh as Mesh
from .wse.router import Router as Router
from .wse.spared_mesh import SparedMesh as SparedMesh
from .wse.tile import Tile as Tile
