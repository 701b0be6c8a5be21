"""The meaning of CSL. One walk of the tree does what it can at comptime, and emits the rest as IR.

Each module here registers the nodes that it evaluates.
"""

from waferlab.firmware.csl.language import (
    aggregates,
    calls,
    flow,
    loops,
    modules,
    operators,
    places,
    tensor_access,
    type_expressions,
    variables,
)

__all__ = [
    "aggregates",
    "calls",
    "flow",
    "loops",
    "modules",
    "operators",
    "places",
    "tensor_access",
    "type_expressions",
    "variables",
]
