"""What compiling a layout gives, and how a host finds its exports in the images.

| in an image | is |
|---|---|
| `export.NAME`, for data | a word with the data's address. An exported pointer is that word |
| `export.NAME`, for a function | where to launch it. It runs until the program calls `host.done` |
| `export.` | a word for each argument of the next launch. A narrow one is in the low bits |
| `task.NAME` | where a task starts |
| `_start` | runs once, before any task |
| a global's name | the global. In a module it is `module.name`, unless it has a `linkname` |
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from waferlab.firmware.wse.program import Program


class ExportedName(NamedTuple):
    """Types are as CSL spells them. Only a function has `parameters`, each a name and a type."""

    name: str
    type: str
    parameters: tuple[tuple[str, str], ...] | None = None


@dataclass(frozen=True)
class Compiled:
    program: Program
    exports: tuple[ExportedName, ...] = ()  # in the order of their `@export_name`s
    warnings: list[str] = field(default_factory=list)
    printed: list[str] = field(default_factory=list)  # by `@comptime_print`
