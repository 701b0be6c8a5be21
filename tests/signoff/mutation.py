"""Single faults in the tile's netlist, all built once behind a select input, and who notices."""

import math
import random
import re
import shutil
import tomllib
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from tests.signoff import netlist, verilated
from tests.signoff.parts import Row, in_parallel, run_tests
from waferlab.cosim.rtl import cached
from waferlab.cosim.wse.backends.tiled import monitor
from waferlab.firmware import WSE2
from waferlab.tools.fpga.yosys import run_yosys

COUNT, GOAL, SEED = 100, 0.95, 2
MODES = ("const0", "const1", "inv")
# By the cell's output. A register whose own output is mutated would lose its initial value.
MUTATED_PORT = {"Y": "Y", "Q": "D"}
SURVIVORS = Path(__file__).with_name("survivors.toml")


class Mutant(NamedTuple):
    """One bit of a cell's result, or of a register's next value, is stuck or inverted."""

    block: str
    cell: str
    port: str
    bit: int
    net: str
    mode: str

    def __str__(self):
        return f"{self.mode} {self.net}"


def _block(cell):
    """As `waferlab area` divides the tile. The cells between blocks are its own."""
    path = re.match(r"\$flatten\\(tensor\.\\\w+|\w+)", cell)
    return path[1].replace("\\", "") if path else "tile"


def choose(module):
    """A block's share goes as the root of its size, so that small ones have some."""
    read, names, places = netlist.read_nets(module), defaultdict(list), defaultdict(list)
    for name, wire in module["netnames"].items():
        for at, bit in enumerate(wire["bits"]):
            names[bit].append(f"{name}[{at}]")
    for name, cell in sorted(module["cells"].items()):
        for output, port in MUTATED_PORT.items():
            bits = enumerate(cell["connections"].get(output, ()))
            places[_block(name)] += [
                (name, port, at, min(names[bit], key=netlist.clearest, default=f"{name}[{at}]"))
                for at, bit in bits
                if bit in read
            ]
    places.pop(monitor.SCOPE, None)
    dice, roots = random.Random(SEED), {block: len(each) ** 0.5 for block, each in places.items()}
    return [
        Mutant(block, *place, dice.choice(MODES))
        for block, root in roots.items()
        for place in dice.sample(places[block], math.ceil(COUNT * root / sum(roots.values())))
    ]


def _mutated(source, mutants):
    commands = [
        f"mutate -ctrl mutant 16 {number} -mode {each.mode} -module tile -cell {each.cell} "
        f"-port {each.port} -portbit {each.bit}"
        for number, each in enumerate(mutants, 1)
    ]

    def build(folder):
        shutil.copy(source, folder)
        script = [f"read_rtlil {source.name}", *commands, "opt_clean -purge"]
        run_yosys(folder, "mutate", [*script, "write_verilog -noattr -noparallelcase tile.v"])

    return (cached("mutants", [source.read_text(), *commands], build) / "tile.v").read_text()


def mutation(folder):
    source, module = netlist.flat(WSE2)
    mutants = choose(module)
    tile = verilated.build(WSE2, _mutated(source, mutants), "-CFLAGS", "-DMUTATED")

    def tried(number):
        return run_tests(
            folder / f"{number}.log",
            *("-x", "-p", verilated.__name__, *verilated.SUITE),
            WAFERLAB_TILE=tile,
            WAFERLAB_MUTANT=number,
            WAFERLAB_ALL_KINDS=1,
        )

    results = in_parallel(tried, range(len(mutants) + 1))
    sound = next(results)
    yield sound.row("tests with no mutant chosen", WSE2.name, f"{len(sound.passed)} passed")
    if sound.failed:  # then every mutant would seem caught
        return
    fates = {str(each): found.failed for each, found in zip(mutants, results, strict=True)}
    lines = (f"{each}: {failed[0] if failed else 'SURVIVED'}\n" for each, failed in fates.items())
    (folder / "mutants.txt").write_text("".join(lines))
    survivors = {each for each, failed in fates.items() if not failed}
    unexplained = survivors - tomllib.loads(SURVIVORS.read_text()).keys()
    caught, blocks = len(mutants) - len(survivors), len({each.block for each in mutants})
    found = f"{caught} of {len(mutants)} caught, in {blocks} blocks; {len(unexplained)} unexplained"
    yield Row("mutants", WSE2.name, found, caught >= GOAL * len(mutants) and not unexplained)
