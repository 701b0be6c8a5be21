"""`cerebras.pytorch.sparse`: weights that MemoryX keeps at zero, and so never sends."""

from waferlab.cosim.wse.cstorch.sparse import utils
from waferlab.cosim.wse.cstorch.sparse.algorithm import SparsityAlgorithm, Static
from waferlab.cosim.wse.cstorch.sparse.dynamic import GMP, SET, DynamicSparsityAlgorithm, RigL
from waferlab.cosim.wse.cstorch.sparse.group import Group, configure, map_sparsity_algorithm
from waferlab.cosim.wse.cstorch.sparse.optimizers import (
    GMPSparsityOptimizer,
    RigLSparsityOptimizer,
    SETSparsityOptimizer,
    StaticSparsityOptimizer,
)

__all__ = [
    "GMP",
    "SET",
    "DynamicSparsityAlgorithm",
    "GMPSparsityOptimizer",
    "Group",
    "RigL",
    "RigLSparsityOptimizer",
    "SETSparsityOptimizer",
    "SparsityAlgorithm",
    "Static",
    "StaticSparsityOptimizer",
    "configure",
    "map_sparsity_algorithm",
    "utils",
]
