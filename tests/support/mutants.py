# amaranth: UnusedElaboratable=no
"""Single faults in the tiles' netlists, all compiled at once behind a select register."""

import functools
import math
import random
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple
from unittest.mock import patch

from waferlab.cosim.rtl.engine.compiler import circuit
from waferlab.cosim.rtl.engine.compiler.lowering import Lowering, Variable
from waferlab.cosim.rtl.engine.compiler.netlist import build_netlist, nir
from waferlab.cosim.rtl.engine.kinds import compile_kind

MODES = ("const0", "const1", "inv")
SELECT, SELECT_BITS = "mutant", 16


class Mutant(NamedTuple):
    """One bit of a cell of logic is stuck or inverted. In a `Block`, it is so in every copy."""

    design: str
    cell: int
    bit: int
    mode: str
    place: str

    def __str__(self):
        return f"{self.mode} of bit {self.bit} at {self.place}"


class MutatedChip:
    """Takes the place of `chip_engine` in the module `backend`, which `arguments` are for.

    `names` are those of the tiles, in the order in which it compiles them. `block` names the block
    at a path of modules. Mutant n of `mutants` is chosen by n + 1, and none by 0.
    """

    def __init__(self, backend, arguments, names, block, count, seed):
        self.backend, self.chosen, self._netlists, self._block = backend, 0, {}, block
        unnamed, tiles = iter(names), {}

        def named(kind, *_, **__):
            tiles[name := next(unnamed)] = kind
            return name

        with patch.object(backend, "compile_kind", named):
            library = backend.chip_engine(*arguments, 16, trace=True, probed=False)
        places = defaultdict(list)
        for name, kind in tiles.items():
            self._survey(name, build_netlist(kind.make(), "tile"), places)
        self.mutants = _draw(places, count, random.Random(seed))
        self.blocks = len(places)
        self._engine = library._replace(kinds=[self._compile(n, tiles[n]) for n in library.kinds])

    def __call__(self, *_, **__):
        def selecting(kind):
            cell = dict(kind.map.state)[SELECT].cell
            initial = [*kind.map.initial, (cell, self.chosen)]
            return kind._replace(map=replace(kind.map, initial=initial))

        return self._engine._replace(kinds=[*map(selecting, self._engine.kinds)])

    def _survey(self, design, netlist, places):
        """Adds each bit that is read and is not constant, unless only the trace needs it."""
        self._netlists[design], lowering = netlist, Lowering(netlist)
        outputs = [nets for port, nets in netlist.top.ports_o.items() if port != "trace_port"]
        for nets in outputs:
            lowering.value(nets)
        list(lowering.writes())
        live = {index for index, *_ in lowering._pieces if index}
        writers = (cell for cell in netlist.cells if isinstance(cell, nir.SyncWritePort))
        read = {net for nets in outputs for net in nets}.union(
            *(cell.input_nets() for cell in (*writers, *(netlist.cells[at] for at in live)))
        )
        for (index, low, high), word in sorted(lowering._pieces.items()):
            cell = netlist.cells[index]
            if index and not isinstance(cell, nir.Instance | nir.FlipFlop | nir.SyncReadPort):
                path = design, *netlist.modules[cell.module_idx].name[1:]
                file, line = cell.src_loc or ("", 0)
                place = f"{'.'.join(path)} ({file.rpartition('/hdl/')[2]}:{line})"
                places[self._block(*(name.partition("$")[0] for name in path))] += [
                    (design, index, bit, place)
                    for bit in range(low, high)
                    if nir.Net.from_cell(index, bit) in read
                    and lowering.words.slice(word, bit - low, 1).constant is None
                ]
        for name, block in lowering.blocks.items():
            if name not in self._netlists:
                self._survey(name, build_netlist(block.make(), name), places)

    def _compile(self, design, kind):
        def netlist_of(_component, name):
            return self._netlists[design if name == "tile" else name]

        lowering = functools.partial(_Mutating, self.mutants, design)
        with patch.multiple(circuit, build_netlist=netlist_of, Lowering=lowering):
            return compile_kind(replace(kind, recipe=None), 16)


def _draw(places, count, dice):
    """A block's share goes as the root of its size, so that small ones have some."""
    roots = {block: len(each) ** 0.5 for block, each in places.items()}
    return [
        Mutant(design, cell, bit, dice.choice(MODES), place)
        for block, root in roots.items()
        for design, cell, bit, place in dice.sample(
            places[block], math.ceil(count * root / sum(roots.values()))
        )
    ]


class _Mutating(Lowering):
    """A tile keeps the select in a register, and passes it to its blocks as one more input."""

    def __init__(self, mutants, tile, netlist, also_used=()):
        super().__init__(netlist, also_used)
        (name,) = netlist.modules[0].name
        design = tile if name == "tile" else name
        self._select = self.words.make("variable", SELECT_BITS, detail=SELECT)
        self._mutants = defaultdict(list)
        for number, mutant in enumerate(mutants, 1):
            if mutant.design == design:
                self._mutants[mutant.cell].append((number, mutant))
        if design == tile:
            self.state.append(Variable(SELECT, SELECT_BITS, SELECT))
        else:
            self.inputs[SELECT] = SELECT_BITS

    def _lower(self, index, low, high):
        words, word = self.words, super()._lower(index, low, high)
        for number, mutant in self._mutants[index]:
            if low <= mutant.bit < high:
                bit = words.slice(word, mutant.bit - low, 1)
                flips = {"const0": bit, "const1": words.invert(bit), "inv": words.one}[mutant.mode]
                flips = words.both(words.equal(self._select, words.constant(number)), flips)
                word = words.xor(word, words.join([(mutant.bit - low, flips)]))
        return word

    def _call(self, index, block):
        call = super()._call(index, block)
        detail = block.name, (*call.detail[1], SELECT)
        return self.words.make("call", 1, *call.args, self._select, detail=detail)
