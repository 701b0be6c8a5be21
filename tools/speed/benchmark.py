"""What `waferlab bench` asks of a machine."""

from collections.abc import Mapping
from typing import NamedTuple

from waferlab.cosim.machine import Size


class Benchmark(NamedTuple):
    """The defaults of the command's options, and what makes the cases.

    `suite` names a function as `module:function`, since other commands must start quickly and work
    without the RTL's tools. Given `(arch, work=..., skipped=..., **meshes)`, it returns a `Suite`.
    """

    meshes: Mapping[str, Size]  # by the name of the option. It takes no others
    work: int
    baselines: tuple[str, ...]
    suite: str
