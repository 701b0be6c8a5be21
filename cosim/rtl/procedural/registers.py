"""Where a procedure keeps the registers that the designer named, for waves."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from waferlab.cosim.rtl.procedural.expressions import storage
from waferlab.cosim.rtl.procedural.lowering import Variable
from waferlab.cosim.rtl.procedural.netlist import named_registers

_LARGEST_MEMORY = 32  # words, and bits in each. Verilator's dumps leave out deeper ones too


class Piece(NamedTuple):
    variable: int  # its position in the state
    bit: int  # from the variable's first, as it is stored
    width: int


class Register(NamedTuple):
    path: Sequence[str]
    pieces: Sequence[Piece]  # lowest first


def registers(netlist: Any, state: Sequence[Variable]) -> Iterator[Register]:
    """Those that affect no output are not kept, and so are left out."""
    kept: dict[tuple[int, int], tuple[int, int]] = {}
    for position, variable in enumerate(state):
        if variable.depth is None:
            kept |= {
                (variable.cell, variable.low + bit): (position, bit)
                for bit in range(variable.width)
            }
        elif max(variable.depth, variable.width) <= _LARGEST_MEMORY:
            for row in range(variable.depth):
                piece = Piece(position, row * storage(variable.width, 8), variable.width)
                yield Register([*variable.label.split("."), f"word{row}"], [piece])
    for path, nets in named_registers(netlist):
        if all((net.cell, net.bit) in kept for net in nets):
            bits = enumerate(kept[net.cell, net.bit] for net in nets)
            runs = groupby(bits, lambda each: (each[1][0], each[1][1] - each[0]))
            grouped = ([place for _, place in run] for _, run in runs)
            yield Register(path, [Piece(run[0][0], run[0][1], len(run)) for run in grouped])
