"""The netlist that goes to nextpnr, as a board that `board.plugged_in` takes.

Each ECP5 cell becomes cells of netlist.h. One of another type, or in another mode, is refused.
"""

import enum
import json
import os
import subprocess
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from graphlib import TopologicalSorter
from itertools import count
from pathlib import Path

from tests.support.board import MAIN

CLOCK, BUTTON, RX, TX = "clk25_0__io", "button_0__io", "uart_0__rx__io", "uart_0__tx__io"
Kind = enum.IntEnum("Kind", "PADS GATE MULTIPLIER LUT_READ FLIP_FLOP LUT_WRITE BLOCK_RAM", start=0)
_WRITE_MODES = "NORMAL", "WRITETHROUGH", "READBEFOREWRITE"
_WIDTHS = 1, 2, 4, 9, 18, 36


class Unmodelled(Exception):
    pass


@dataclass(eq=False)
class Cell:
    kind: Kind
    inputs: list
    outputs: list
    table: "int | Cell" = 0
    initial: int = 0
    rest: list = field(default_factory=list)


class Part:
    """An ECP5 cell. A parameter or a pin that its model does not ask for is an error."""

    def __init__(self, cell, nets, clock):
        self.type, self._nets, self.clock = cell["type"], nets, clock
        self._parameters = dict(cell["parameters"])

    def choice(self, name, *allowed):
        """The first is the default."""
        if (value := self._parameters.pop(name, allowed[0]).strip()) not in allowed:
            raise Unmodelled(f"{self.type} with {name} = {value}")
        return value

    def number(self, name, default=0):
        bits = self._parameters.pop(name, None)
        return default if bits is None else int(bits.replace("x", "0"), 2)

    def pins(self, *names):
        return [net for name in names for net in self._nets.pop(name, ["0"])]

    def bus(self, name, width):
        return self.pins(*(f"{name}{bit}" for bit in range(width)))

    def tied(self, nets, *allowed):
        if not set(nets) <= set(allowed):
            raise Unmodelled(f"{self.type} with a pin that is not one of {allowed}")

    def clocked(self, name):
        self.tied(self.pins(name), self.clock)

    def check_all_used(self):
        if left := [*self._parameters, *(name for name, nets in self._nets.items() if nets)]:
            raise Unmodelled(f"{self.type} with {', '.join(left)}")


def _table(inputs, function):
    levels = ([row >> bit & 1 for bit in range(inputs)] for row in range(1 << inputs))
    return sum(function(*each) << row for row, each in enumerate(levels))


def _lut(part):
    yield Cell(Kind.GATE, part.pins(*"ABCD"), part.pins("Z"), part.number("INIT"))


@cache
def _half_tables(init, injects):
    def total(a, b, c, d, carry):
        return init >> (a | b << 1 | c << 2 | d << 3) & 1 ^ (carry and not injects)

    def onward(a, b, c, d, carry):
        return carry if total(a, b, c, d, 0) else init >> (a | b << 1) & (not injects)

    return _table(5, total), _table(5, onward)


def _carry_chain(part):
    carries = [*part.pins("CIN"), object(), *part.pins("COUT")]
    for half in (0, 1):
        injects = part.choice(f"INJECT1_{half}", "YES", "NO") == "YES"
        total, onward = _half_tables(part.number(f"INIT{half}"), injects)
        inputs = [*part.pins(*(f"{pin}{half}" for pin in "ABCD")), carries[half]]
        yield Cell(Kind.GATE, inputs, part.pins(f"S{half}"), total)
        yield Cell(Kind.GATE, inputs, [carries[half + 1]], onward)


@cache
def _next_state(enable, reset, value):
    def following(data, ce, lsr, state):
        is_enabled = {"1": 1, "0": 0, "CE": ce, "INV": not ce}[enable]
        return value if lsr != (reset == "INV") else data if is_enabled else state

    return _table(4, following)


def _flip_flop(part):
    part.clocked("CLK")
    part.choice("CLKMUX", "CLK")
    part.choice("LSRMODE", "LSR")
    part.choice("GSR", "ENABLED", "DISABLED", "AUTO")
    value = int(part.choice("REGSET", "RESET", "SET") == "SET")
    reset = part.choice("LSRMUX", "LSR", "INV")
    table = _next_state(part.choice("CEMUX", "1", "0", "CE", "INV"), reset, value)
    inputs, state = part.pins("DI", "CE", "LSR"), part.pins("Q")
    if part.choice("SRMODE", "LSR_OVER_CE", "ASYNC") == "ASYNC":
        shown, state = state, [object()]
        yield Cell(Kind.GATE, [*state, "1", inputs[2]], shown, _next_state("1", reset, value))
    yield Cell(Kind.FLIP_FLOP, inputs + state, state, table, value)


def _lut_ram(part):
    part.clocked("WCK")
    part.choice("WCKMUX", "WCK")
    part.choice("WREMUX", "WRE")
    reader = Cell(Kind.LUT_READ, part.pins("RAD"), part.pins("DO"), part.number("INITVAL"))
    yield from (reader, Cell(Kind.LUT_WRITE, part.pins("WAD", "DI", "WRE"), [], reader))


def _block_ram(part):
    part.choice("GSR", "ENABLED", "DISABLED", "AUTO")
    inputs, widths, modes, resets = [], [], [], []
    for port in "AB":
        enable, write, reset = part.pins(f"CE{port}", f"WE{port}", f"RST{port}")
        clock = part.pins(f"CLK{port}")
        if enable != "0":
            part.tied(clock, part.clock)
        part.choice(f"CLK{port}MUX", f"CLK{port}")
        part.choice(f"REGMODE_{port}", "NOREG")
        part.choice(f"CSDECODE_{port}", "0b000")
        part.tied(part.bus(f"CS{port}", 3), "0")
        part.pins(f"OCE{port}")  # of the register that NOREG leaves out
        inputs += [*part.bus(f"AD{port}", 14), *part.bus(f"DI{port}", 18), enable, write, reset]
        inputs += ["0"] * (-len(inputs) % 64)
        widths.append(part.number(f"DATA_WIDTH_{port}", 18))
        modes.append(_WRITE_MODES.index(part.choice(f"WRITEMODE_{port}", *_WRITE_MODES)))
        resets.append(reset)
    part.tied(widths, *_WIDTHS)
    part.choice("ASYNC_RESET_RELEASE", "SYNC", "ASYNC")
    if part.choice("RESETMODE", "SYNC", "ASYNC") == "ASYNC":
        part.tied(resets, "0")
    rows = (part.number(f"INITVAL_{row:02X}") for row in range(64))
    contents = "".join(
        f"{row >> at & 0x3FFFF:018b}"[::-1] for row in rows for at in range(0, 320, 20)
    )
    outputs = part.bus("DOA", 18) + part.bus("DOB", 18)
    yield Cell(Kind.BLOCK_RAM, inputs, outputs, rest=[*widths, *modes, contents])


def _multiplier(part):
    part.tied([*part.pins("SOURCEA", "SOURCEB"), *part.bus("C", 18)], "0")
    inputs = [*part.bus("A", 18), *part.bus("B", 18), *part.pins("SIGNEDA", "SIGNEDB")]
    yield Cell(Kind.MULTIPLIER, inputs, part.bus("P", 36))


_MODELS = {
    "LUT4": _lut,
    "CCU2C": _carry_chain,
    "TRELLIS_FF": _flip_flop,
    "TRELLIS_DPR16X4": _lut_ram,
    "DP16KD": _block_ram,
    "MULT18X18D": _multiplier,
}
_PADS = {"IB": "IO", "OB": "IO", "INPUT": "BO", "OUTPUT": "IB"}  # the two pins that each joins


def _flattened(modules):
    """Each ECP5 cell with its pins' nets, and the top's pins. A net is a number, "0" or "1"."""
    found, joined, numbers = [], {}, count()

    def root(net):
        while net in joined:
            net = joined[net]
        return net

    def join(*pair):
        one, other = sorted(map(root, pair), key=lambda net: isinstance(net, str))
        if one != other:
            joined[one] = other

    def add(module):
        nets = defaultdict(lambda: next(numbers), {"0": "0", "1": "1", "x": "0"})
        for cell in module["cells"].values():
            pins = {pin: [nets[bit] for bit in bits] for pin, bits in cell["connections"].items()}
            inner = modules.get(cell["type"])
            if pad := _PADS.get(cell["parameters"].get("DIR", cell["type"])):
                join(*(pins[pin][0] for pin in pad))
            elif inner and not {"blackbox", "whitebox"} & inner["attributes"].keys():
                for port, inside in add(inner).items():
                    for pair in zip(inside, pins.get(port, ()), strict=False):
                        join(*pair)
            elif cell["type"] != "$scopeinfo":
                found.append((cell, pins))
        return {name: [nets[bit] for bit in port["bits"]] for name, port in module["ports"].items()}

    pads = {name: root(nets[0]) for name, nets in add(modules["top"]).items()}
    return [
        (cell, {n: [*map(root, nets)] for n, nets in pins.items()}) for cell, pins in found
    ], pads


def _cells(netlist):
    """The one that drives the pads comes first, and the one that shows `tx` second."""
    parts, pads = _flattened(json.loads(netlist.read_text())["modules"])
    cells = [Cell(Kind.PADS, [], [pads[BUTTON], pads[RX]]), Cell(Kind.GATE, [pads[TX]], ["0"], 2)]
    for cell, nets in parts:
        if cell["type"] not in _MODELS:
            raise Unmodelled(cell["type"])
        part = Part(cell, nets, pads[CLOCK])
        cells += _MODELS[cell["type"]](part)
        part.check_all_used()
    return cells


def _lines(cells):
    gates = [cell for cell in cells if cell.kind < Kind.FLIP_FLOP]
    drivers = {net: cell for cell in gates[2:] for net in cell.outputs if net != "0"}
    before = {cell: [drivers[net] for net in cell.inputs if net in drivers] for cell in gates[1:]}
    ordered = [cells[0], *TopologicalSorter(before).static_order()]
    ordered += [Cell(Kind.GATE, [], ["0"]) for _ in range(-len(ordered) % 64)]
    first_clocked = len(ordered)
    ordered += [cell for cell in cells if cell.kind >= Kind.FLIP_FLOP]
    places, readers = {cell: at for at, cell in enumerate(ordered)}, defaultdict(list)
    for cell, at in places.items():
        for pin, net in enumerate(cell.inputs):
            if net != "0":
                readers[net].append(128 * at + pin)
    yield len(ordered), first_clocked, places[cells[1]]
    for cell in ordered:
        ones = sum(1 << pin for pin, net in enumerate(cell.inputs) if net == "1")
        table = places[cell.table] if cell.kind is Kind.LUT_WRITE else cell.table
        yield int(cell.kind), table, ones % (1 << 64), ones >> 64, cell.initial, len(cell.outputs)
        yield from ((len(readers[net]), *readers[net]) for net in cell.outputs)
        yield cell.rest


def simulator_of(netlist):
    """The program, for a `top.json` that was built for a ULX3S. It is built beside that."""
    cells, program = netlist.with_name("cells.txt"), netlist.with_name("board")
    cells.write_text("".join(f"{' '.join(map(str, line))}\n" for line in _lines(_cells(netlist))))
    source = MAIN.replace("Vtop.h", str(Path(__file__).with_suffix(".h")))
    flags = ["-std=c++17", "-O2", f"-DNETLIST={json.dumps(str(cells))}", "-o", program]
    command = [os.environ.get("CXX", "c++"), *flags, "-x", "c++", "-"]
    subprocess.run(command, input=source, text=True, check=True)
    return program
