"""The builtins. Each module here registers its own."""

from waferlab.firmware.csl.builtins import (
    dsds,
    dsrs,
    exports,
    fifos,
    handles,
    imports,
    layout,
    mapping,
    numeric,
    queues,
    random,
    reflection,
    registers,
    tasks,
    tensor,
    text,
)

__all__ = [
    "dsds",
    "dsrs",
    "exports",
    "fifos",
    "handles",
    "imports",
    "layout",
    "mapping",
    "numeric",
    "queues",
    "random",
    "reflection",
    "registers",
    "tasks",
    "tensor",
    "text",
]
