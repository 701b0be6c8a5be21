"""What a design will take of an ECP5, guessed in seconds from its RTL and with no synthesis."""

from collections import Counter
from math import ceil, prod

from waferlab.cosim.rtl.engine.compiler.circuit import room_to_work
from waferlab.cosim.rtl.engine.compiler.guards import cone
from waferlab.cosim.rtl.engine.compiler.lowering import Lowering, Variable
from waferlab.cosim.rtl.engine.compiler.netlist import build_netlist, nir
from waferlab.cosim.rtl.engine.compiler.words import Word
from waferlab.hdl.boards.platforms import Resources
from waferlab.hdl.lib.block import BlockName
from waferlab.hdl.lib.component import Component

# Fitted to Yosys's results. docs/how-to/fpga.md says how near they come.
LUTS_PER_GATE = 0.22
ERROR = 0.2  # an estimate is trusted to within this share

_LUT_RAM_ROWS, _LUT_RAM_BITS, _LUT_RAM_LUTS = 16, 4, 6
_MOST_LUT_RAM_ROWS = 128
_BLOCK_RAM_SHAPES = (512, 36), (1024, 18), (2048, 9), (4096, 4), (8192, 2), (16384, 1)
_MULTIPLIER_BITS = 18


def estimate(design: Component) -> Resources:
    with room_to_work():
        found = _count(design)
    luts = found["luts"] + LUTS_PER_GATE * found["gates"]
    return Resources(int(round(luts, -2)), found["ffs"], found["brams"], found["dsps"])


def _count(design: Component) -> Counter[str]:
    """The engine's compiler has shared what is alike, and dropped what is constant or unused."""
    netlist = build_netlist(design, "design")
    copies = [cell.type for cell in netlist.cells if isinstance(cell, nir.Instance)]
    blocks = {each.block.name: each.block for each in copies if isinstance(each, BlockName)}
    found: Counter[str] = Counter()
    for name, number in Counter(map(str, copies)).items():
        found.update({kind: number * each for kind, each in _count(blocks[name].make()).items()})
    if any(not block.combinational for block in blocks.values()):
        return found  # it only joins them

    lowering = Lowering(netlist)
    roots = [lowering.value(nets) for nets in netlist.top.ports_o.values()]
    roots += [word for write in lowering.writes() for word in write.args]
    memories = {each.name: each for each in lowering.state if each.depth}
    for word in cone(roots):
        found.update(_memory(memories[word.detail]) if word.op == "read" else _logic(word))
    found["ffs"] += sum(each.width for each in lowering.state if not each.depth)
    return found


def _memory(memory: Variable) -> dict[str, int]:
    """For one port that reads it."""
    rows, bits = memory.depth, memory.width
    if rows > _MOST_LUT_RAM_ROWS or memory.label.endswith("_bram"):
        return {"brams": min(ceil(rows / r) * ceil(bits / b) for r, b in _BLOCK_RAM_SHAPES)}
    pieces = ceil(rows / _LUT_RAM_ROWS)
    return {
        "luts": _LUT_RAM_LUTS * pieces * ceil(bits / _LUT_RAM_BITS),
        "gates": 3 * (pieces - 1) * bits,
    }


def _logic(word: Word) -> dict[str, int]:
    """A gate has two inputs, so a multiplexer is three."""
    live = [each.width for each in word.args if each.constant is None]
    match word.op:
        case "and" | "or" | "xor" if len(live) == 2:
            return {"gates": min(live)}
        case "mux":
            arms = live[1:]
            return {"gates": sum(arms) + (min(arms) if len(arms) == 2 else 0)}
        case "equal" | "nonzero" | "parity":
            return {"gates": sum(live)}
        case "left" | "right":
            stages = word.args[1].width
            if word.args[0].constant is not None:  # a decoder
                return {"gates": word.width}
            sizes = (min(word.args[0].width + 2**k, word.width) for k in range(stages))
            if word.op == "right":
                sizes = (min(word.width + 2**k - 1, word.args[0].width) for k in range(stages))
            return {"gates": 3 * sum(sizes)}
        case "add" | "subtract" | "less" if live:
            return {"luts": max(word.width, *live)}
        case "mul" if len(live) == 2:
            return {"dsps": prod(ceil(_own_bits(each) / _MULTIPLIER_BITS) for each in word.args)}
    return {}


def _own_bits(word: Word) -> int:
    """Its width, less the copies of its sign."""
    top = word.args[-1] if word.op == "join" else word
    is_extension = top.op == "mux" and all(each.constant is not None for each in top.args[1:])
    return word.width - (top.width - 1) * is_extension
