"""Modules that are exported once and instantiated many times."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from amaranth import ClockSignal, Instance, ResetSignal, Value
from amaranth.lib import wiring

from waferlab.hdl.lib.component import Component

# Methods of the C++ class that Verilator makes of a module. A port with such a name breaks it,
# and one that is named as a type of C++ breaks a library.
_RESERVED = {"eval", "name", "threads", "trace", "signed", "unsigned"}


def flat_ports(component: Any) -> dict[str, tuple[wiring.Flow, Value]]:
    """A component's ports under their Verilog names, such as `banks__0__row`."""
    ports = {}
    for path, member, value in component.signature.flatten(component):
        name = "__".join(map(str, path))
        ports[f"{name}_port" if name in _RESERVED else name] = member.flow, Value.cast(value)
    return ports


@dataclass(frozen=True)
class Block:
    """A component that becomes one Verilog module, however many copies a design has.

    Amaranth would elaborate every copy anew, which takes minutes for a chip. A design that uses
    blocks needs `waferlab.cosim.rtl.export_verilog`, and cannot run in Amaranth's simulator. The
    tiled engine takes a tile with `combinational` blocks, and compiles each of them once.
    Within a design, blocks of one name must be the same.
    """

    name: str
    signature: wiring.Signature
    make: Callable[[], Component]
    # For the cache. This text and the imports of `make`'s module must decide the contents.
    recipe: str | None = None
    precompiled: bool = False  # simulators may compile it alone, and share that among designs
    probes: tuple[str, ...] = ()  # signals and memories inside it that a bench can always reach
    combinational: bool = False  # it has no clock, and so no registers or memories

    def copy(self) -> Component:
        """A component with the block's ports, to add as a submodule."""
        return _Copy(self)


class BlockName(str):
    """An instance's type that leads the exporter to its block, also past a `DomainRenamer`."""

    block: Block


class _Copy(Component):
    def __init__(self, block: Block) -> None:
        super().__init__(block.signature)
        self._block = block

    def elaborate(self, platform: Any) -> Instance:
        ports: dict[str, Any] = {
            f"{'i' if flow == wiring.In else 'o'}_{name}": value
            for name, (flow, value) in flat_ports(self).items()
        }
        name = BlockName(self._block.name)
        name.block = self._block
        if not self._block.combinational:
            ports = {"i_clk": ClockSignal(), "i_rst": ResetSignal(), **ports}
        return Instance(name, **ports)
