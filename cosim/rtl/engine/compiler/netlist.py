"""Amaranth's flat netlist, which is not a public interface of its, and facts about the cells."""

from collections.abc import Iterable, Iterator
from importlib import import_module
from typing import Any

from amaranth.hdl import Fragment

from waferlab.cosim.rtl.asserts import WithoutAsserts
from waferlab.cosim.rtl.verilog import directed_ports
from waferlab.cosim.rtl.waves import stable_names
from waferlab.hdl.lib.component import Component

nir: Any = import_module("amaranth.hdl._nir")

_BITWISE = ("~", "&", "|", "^", "m")
_LOW_BITS_ONLY = ("+", "-", "*", "<<")  # a result's low bits depend on no higher ones


def build_netlist(component: Component, name: str) -> Any:
    fragment = Fragment.get(WithoutAsserts(component), None)  # type: ignore[no-untyped-call]
    builder = import_module("amaranth.hdl._ir").build_netlist
    return builder(fragment, ports=directed_ports(component), name=name)


def is_bitwise(cell: Any) -> bool:
    return isinstance(cell, nir.AssignmentList) or getattr(cell, "operator", None) in _BITWISE


def is_stored(cell: Any) -> bool:
    return isinstance(cell, nir.FlipFlop | nir.SyncReadPort | nir.AsyncReadPort)


def demanded_widths(netlist: Any, also_used: Iterable[Iterable[Any]]) -> list[int]:
    """How many of each cell's low bits anything uses. Amaranth's sums and shifts only grow."""
    cells, demand, pending = netlist.cells, [0] * len(netlist.cells), set()

    def use(nets: Iterable[Any]) -> None:
        for net in nets:
            if net > 1 and (net & 0xFFFF) >= demand[net >> 16]:
                demand[net >> 16] = (net & 0xFFFF) + 1
                pending.add(net >> 16)

    def truncates(cell: Any) -> bool:
        return getattr(cell, "operator", None) in (*_LOW_BITS_ONLY, *_BITWISE)

    for cell in cells:
        if not truncates(cell):
            use(cell.input_nets())
    for nets in also_used:
        use(nets)
    while pending:
        if truncates(cell := cells[index := pending.pop()]):
            for position, nets in enumerate(cell.inputs):
                use(nets if (cell.operator, position) == ("<<", 1) else nets[: demand[index]])
    demand[0] = max(start + width for start, width in netlist.top.ports_i.values())
    return demand


def state_labels(netlist: Any) -> dict[int, str]:
    """The hierarchical name of each cell that holds state."""
    labels: dict[int, str] = {}
    for number, module in enumerate(netlist.modules):
        for signal, name in module.signal_names.items():
            nets = netlist.signals.get(signal)
            cell: Any = netlist.cells[nets[0].cell] if nets and nets[0].is_cell else None
            is_own = is_stored(cell) and cell.module_idx == number
            if is_own and set(nets) == set(cell.output_nets(nets[0].cell)):
                labels.setdefault(nets[0].cell, ".".join((*module.name, name)))
        for index in module.cells:
            if isinstance(memory := netlist.cells[index], nir.Memory):
                labels[index] = ".".join((*module.name, memory.name))
    return labels


def named_signals(netlist: Any) -> Iterator[tuple[list[str], Any]]:
    """The path and the nets of each signal that the designer named, in each module that sees it.

    Clock and reset are left out. Namesakes are told apart as in a simulator's dump.
    """
    inputs = netlist.top.ports_i
    clocking = [nir.Net.from_cell(0, inputs[name][0]) for name in ("clk", "rst") if name in inputs]
    for module in netlist.modules:
        scopes = [name.partition("$")[0] for name in module.name]
        signals = {name: signal for signal, name in module.signal_names.items()}
        for name, stable in stable_names(signals).items():
            nets = netlist.signals.get(signals[name])
            if nets and not (name.startswith("$") or nets[0] in clocking):
                yield [*scopes, stable], nets
