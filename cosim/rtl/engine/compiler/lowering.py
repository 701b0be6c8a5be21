"""Amaranth's netlist, whose nets are single bits, as words and the writes that end a cycle."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Any

from waferlab.cosim.rtl.engine.compiler.netlist import (
    demanded_widths,
    is_bitwise,
    is_stored,
    nir,
    state_labels,
)
from waferlab.cosim.rtl.engine.compiler.operators import lower_operator, shift_down
from waferlab.cosim.rtl.engine.compiler.words import MACHINE_BITS, Word, Words, ones
from waferlab.firmware.errors import InputError
from waferlab.hdl.lib.block import Block, BlockName

Nets = Sequence[Any]

_ADDRESS_BITS = 16  # a lane's


@dataclass(frozen=True)
class Variable:
    """A register, or with a `depth` a memory. `label` is the designer's name for it."""

    name: str
    width: int
    label: str = ""
    initial: tuple[int, ...] = (0,)
    depth: int = 0


@dataclass(frozen=True, eq=False)
class Write:
    """If `enable`, `data` goes to a variable, or to `bits` (start, width) of a memory's word."""

    target: Any  # a name, or after narrowing a `Slot`
    enable: Word
    data: Word
    address: Word | None = None
    bits: tuple[int, int] | None = None

    @property
    def args(self) -> tuple[Word, ...]:
        return self.enable, self.data, *([self.address] if self.address else [])


class Lowering:
    """Lowers only what is asked for, and the state on which that depends.

    A cell that works bit by bit is cut into pieces that fit a machine word. Reset is never
    asserted: every register starts at its reset value.
    """

    def __init__(self, netlist: Any, also_used: Iterable[Nets] = ()) -> None:
        self.words = Words()
        self.state: list[Variable] = []
        self.blocks: dict[str, Block] = {}  # those that are called
        self._calls: dict[int, Word | None] = {}
        self._cells = netlist.cells
        self._inputs = netlist.top.ports_i
        self.inputs: dict[str, int] = {port: width for port, (_, width) in self._inputs.items()}
        self._labels = state_labels(netlist)
        self._demand = demanded_widths(netlist, also_used)
        self._cuts: dict[int, list[int]] = {}
        self._pieces: dict[tuple[int, int, int], Word | None] = {}
        self._unwritten: list[tuple[int, int, int]] = []
        self._memories: set[int] = set()

    def value(self, nets: Nets) -> Word:
        words, parts, at = self.words, [], 0
        while at < len(nets):
            net, end = nets[at], at + 1
            if net.is_const:
                while end < len(nets) and nets[end].is_const:
                    end += 1
                word = words.constant(sum(bit << n for n, bit in enumerate(nets[at:end])))
            elif end < len(nets) and nets[end] == net:
                while end < len(nets) and nets[end] == net:
                    end += 1
                word = words.mux(self.value([net]), words.constant(ones(end - at)), words.zero)
            else:
                cuts = self._cuts_of(net.cell)
                piece = bisect_right(cuts, net.bit)
                low, high = cuts[piece - 1], cuts[piece]
                while end < min(len(nets), at + high - net.bit) and nets[end] == net + end - at:
                    end += 1
                word = self._part_of(net.cell, low, high, net.bit, net.bit + end - at)
            parts.append((at, word))
            at = end
        return words.join(parts)

    def writes(self) -> Iterator[Write]:
        """What the clock does to all the state that has been reached, or is reached on the way."""
        while self._unwritten:
            index, low, high = self._unwritten.pop(0)
            cell = self._cells[index]
            if isinstance(cell, nir.Memory):
                yield from self._memory_writes(index)
                continue
            held = self._part_of(index, low, high, low, high)
            if isinstance(cell, nir.FlipFlop):
                enable, data = self._change(self.value(cell.data[low:high]), held)
            else:
                enable, data = self.value([cell.en]), self._clocked_read(cell, low, high)
            yield Write(held.detail, enable, data)

    def _change(self, following: Word, held: Word, alone: bool = True) -> tuple[Word, Word]:
        """When a register changes, and to what. `alone` if it has no other way to change."""
        words = self.words
        if following is held:
            return words.zero, words.zero
        if following.op != "mux":
            return words.one, following
        condition, *arms = following.args
        if alone and held in arms:
            sense = arms[1] is held
            enable, data = self._change(arms[not sense], held)
            return words.both(condition if sense else words.invert(condition), enable), data
        # A multiplexer stays if an arm holds, since it tells the guards when the other counts.
        enables, datas = zip(*(self._change(arm, held, False) for arm in arms), strict=True)
        return words.mux(condition, *enables), words.mux(condition, *datas)

    def _cuts_of(self, index: int) -> list[int]:
        if index not in self._cuts:
            cell, width = self._cells[index], self._demand[index]
            cuts = {0, width}
            if isinstance(cell, nir.Instance):
                cuts = {start + end for start, size in cell.ports_o.values() for end in (0, size)}
            if isinstance(cell, nir.FlipFlop) and cell.data[0].is_cell:
                cell = self._cells[cell.data[0].cell]
            if index == 0:
                cuts.update(
                    start + end for start, size in self._inputs.values() for end in (0, size)
                )
            elif isinstance(cell, nir.PriorityMatch):
                cuts.update(range(width))
            elif isinstance(cell, nir.AssignmentList):
                for each in cell.assignments:
                    cuts.update(min(width, each.start + end) for end in (0, len(each.value)))
            if index and (is_bitwise(self._cells[index]) or is_stored(self._cells[index])):
                for low, high in pairwise(sorted(cuts)):
                    cuts.update(range(low, high, MACHINE_BITS))
            self._cuts[index] = sorted(cuts)
        return self._cuts[index]

    def _part_of(self, index: int, low: int, high: int, start: int, stop: int) -> Word:
        """Bits `start` to `stop` of the piece from `low` to `high`."""
        key = index, low, high
        if key not in self._pieces:
            self._pieces[key] = None
            self._pieces[key] = self._lower(index, low, high)
        piece = self._pieces[key]
        if piece is None:  # some of its bits feed others
            return self._lower(index, start, stop)
        return self.words.slice(piece, start - low, stop - start)

    def _lower(self, index: int, low: int, high: int) -> Word:
        words, cell, width = self.words, self._cells[index], high - low
        match cell:
            case nir.Top():
                (name,) = (
                    name for name, port in self._inputs.items() if port[0] == low and port[1]
                )
                if name == "clk":
                    raise InputError("the tiled engine cannot use its clock as data; use cocotb")
                return words.zero if name == "rst" else words.make("variable", width, detail=name)
            case nir.Operator():
                return lower_operator(words, self.value, cell, low, high)
            case nir.Part():
                word, stride = self.value(cell.value), words.constant(cell.stride)
                distance = words.multiply(self.value(cell.offset), stride, MACHINE_BITS)
                sign = self.value(cell.value[-1:]) if cell.value_signed else words.zero
                return shift_down(words, word, len(cell.value), sign, distance, width)
            case nir.Matches():
                return self._matches(cell)
            case nir.PriorityMatch():
                return self._first_match(cell, low)
            case nir.AssignmentList():
                return self._assigned(cell, low, high)
            case nir.AsyncReadPort():
                return self._read(cell, low, high)
            case nir.Instance(type=BlockName(block=block)) if block.combinational:
                call = self._call(index, block)
                (port,) = (name for name, place in cell.ports_o.items() if place == (low, width))
                return words.make("result", width, call, detail=port)
            case nir.FlipFlop() | nir.SyncReadPort():
                self._check_clock(cell)
                initial = (getattr(cell, "init", 0) >> low & ones(width),)
                name, label = f"r{index}_{low}", self._label(index)
                self.state.append(Variable(name, width, label, initial))
                self._unwritten.append((index, low, high))
                return words.make("variable", width, detail=self.state[-1].name)
        raise InputError(f"the tiled engine cannot simulate a {type(cell).__name__}; use cocotb")

    def _call(self, index: int, block: Block) -> Word:
        """It has no value of its own. Each of the block's outputs is a `result` of it."""
        if index not in self._calls:
            self._calls[index], self.blocks[block.name] = None, block
            inputs = {port: nets for port, nets in self._cells[index].ports_i.items() if nets}
            values, detail = map(self.value, inputs.values()), (block.name, tuple(inputs))
            self._calls[index] = self.words.make("call", 1, *values, detail=detail)
        if (call := self._calls[index]) is None:
            raise InputError(f"an output of a copy of {block.name} feeds one of its own inputs")
        return call

    def _check_clock(self, cell: Any) -> None:
        is_main = cell.clk.is_cell and (cell.clk.cell, cell.clk.bit) == (0, self._inputs["clk"][0])
        if not is_main or cell.clk_edge != "pos" or getattr(cell, "arst", 0):
            raise InputError(
                "the tiled engine has one clock, and no asynchronous reset; use cocotb"
            )

    def _label(self, index: int) -> str:
        return self._labels.get(index, "a register")

    def _matches(self, cell: Any) -> Word:
        words, result = self.words, self.words.zero
        for pattern in cell.patterns:
            cared = [bit for bit, digit in enumerate(reversed(pattern)) if digit != "-"]
            if not cared:
                return words.one
            mask = words.constant(sum(1 << bit for bit in cared) >> cared[0])
            wanted = words.constant(int(pattern.replace("-", "0"), 2) >> cared[0])
            word = words.both(self.value(cell.value[cared[0] : cared[-1] + 1]), mask)
            result = words.either(result, words.equal(word, wanted))
        return result

    def _first_match(self, cell: Any, position: int) -> Word:
        words, own = self.words, cell.inputs[position]
        result = self.value([cell.en])
        for earlier in cell.inputs[:position]:
            if not self._exclusive(earlier, own):
                result = words.both(result, words.invert(self.value([earlier])))
        return words.both(result, self.value([own]))

    def _exclusive(self, *nets: Any) -> bool:
        """Whether two cases of a switch can never both match."""
        a, b = (self._cells[net.cell] if net.is_cell else None for net in nets)
        if not (isinstance(a, nir.Matches) and isinstance(b, nir.Matches) and a.value == b.value):
            return False
        pairs = (zip(one, other, strict=True) for one in a.patterns for other in b.patterns)
        return all(any({x, y} == {"0", "1"} for x, y in pair) for pair in pairs)

    def _assigned(self, cell: Any, low: int, high: int) -> Word:
        choices = []  # the last first; each condition is lowered before what it guards
        fallback = cell.default[low:high]
        for each in reversed(cell.assignments):
            if each.start <= low < each.start + len(each.value):
                condition, nets = self.value([each.cond]), each.value[low - each.start :]
                if condition is self.words.one:
                    fallback = nets[: high - low]
                    break
                if condition is not self.words.zero:
                    choices.append((condition, self.value(nets[: high - low])))
        result = self.value(fallback)
        for condition, word in reversed(choices):
            result = self.words.mux(condition, word, result)
        return result

    def _read(self, port: Any, low: int, high: int) -> Word:
        """A wide memory is several side by side, each of a machine word."""
        index, memory = port.memory, self._cells[port.memory]
        if len(port.addr) > _ADDRESS_BITS:
            raise InputError(
                f"{self._label(index)} is too deep for the tiled engine to keep inside a tile; "
                "put it outside, behind an SramPort"
            )
        if index not in self._memories:
            self._memories.add(index)
            self._unwritten.append((index, 0, 0))
            for start in range(0, memory.width, MACHINE_BITS):
                width = min(MACHINE_BITS, memory.width - start)
                initial = tuple(row >> start & ones(width) for row in memory.init)
                name, label = f"m{index}_{start}", self._label(index)
                self.state.append(Variable(name, width, label, initial, memory.depth))
        start = low - low % MACHINE_BITS
        width = min(MACHINE_BITS, memory.width - start)
        word = self.words.make("read", width, self.value(port.addr), detail=f"m{index}_{start}")
        return self.words.slice(word, low - start, high - low)

    def _clocked_read(self, port: Any, low: int, high: int) -> Word:
        words, word = self.words, self._read(port, low, high)
        for writer in (self._cells[index] for index in port.transparent_for):
            same = words.equal(self.value(writer.addr), self.value(port.addr))
            mask = words.mux(same, self.value(writer.en[low:high]), words.zero)
            changed = words.xor(word, self.value(writer.data[low:high]))
            word = words.xor(word, words.both(mask, changed))
        return word

    def _memory_writes(self, index: int) -> Iterator[Write]:
        words = self.words
        for port in self._cells:
            if isinstance(port, nir.SyncWritePort) and port.memory == index:
                self._check_clock(port)
                exists = words.less(self.value(port.addr), words.constant(self._cells[index].depth))
                lanes = groupby(enumerate(port.en), lambda bit: (bit[0] // MACHINE_BITS, bit[1]))
                for (_, net), lane in lanes:
                    bits = [bit for bit, _ in lane]
                    low, width = bits[0], len(bits)
                    enable = words.both(self.value([net]), exists)
                    data = self.value(port.data[low : low + width])
                    start = low % MACHINE_BITS
                    name = f"m{index}_{low - start}"
                    yield Write(name, enable, data, self.value(port.addr), (start, width))
