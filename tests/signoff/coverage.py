"""Verilator's line and toggle coverage of the exported tile, under the tests of a whole tile.

Amaranth gives a wire a name in each module that it passes, and another for each field that it is
part of. So toggles are counted by net, as Yosys finds them, and a net must both rise and fall.
"""

import re
import tomllib
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

from tests.signoff import netlist, verilated
from tests.signoff.parts import CORES, Row, run_tests
from waferlab.cosim.wse.backends.tiled import monitor
from waferlab.firmware import WSE2

GOALS = {"lines": 0.95, "toggles": 0.90}
WAIVERS = Path(__file__).with_name("waivers.toml")


class Point(NamedTuple):
    names: list[str]  # the first is the one to show
    hit: bool


def read_counts(paths):
    """Each of Verilator's points, as a dictionary, with its count over all the runs."""
    counts = Counter()
    for path in paths:
        for keys, count in re.findall(r"^C '(.*)' (\d+)$", path.read_text(), re.MULTILINE):
            counts[keys] += int(count)
    return [
        (dict(each.split("\2") for each in keys.split("\1")[1:]), count)
        for keys, count in counts.items()
    ]


def _path(fields, name):
    """In the netlist's spelling. Verilator writes odd characters in hexadecimal."""
    name = re.sub("__0([0-9a-f]{2})", lambda code: chr(int(code[1], 16)), name, flags=re.I)
    return ".".join([*fields["page"].partition("/")[2].split(".")[1:], name])


def lines(counts, verilog):
    """Blocks of statements, and each way of each `if`, `case` and `?:`."""
    text = ["", *verilog.split("\n")]
    return [
        Point([f"{_path(at, at['o'])} tile.v:{at['l']}: {text[int(at['l'])].strip()}"], count > 0)
        for at, count in counts
        if not at["page"].startswith("v_toggle")
    ]


def toggles(counts, module):
    """A bit that is a constant, or that nothing reads, is no net."""
    nets, wires = netlist.read_nets(module), module["netnames"].items()
    numbers = {(name, at): net for name, wire in wires for at, net in enumerate(wire["bits"])}
    memories = {cell["parameters"].get("MEMID") for cell in module["cells"].values()}
    names, edges = defaultdict(set), defaultdict(set)
    for fields, count in counts:
        if not fields["page"].startswith("v_toggle"):
            continue
        bit, _, edge = fields["o"].partition(":")
        signal, _, index = bit.removesuffix("]").partition("[")
        wire = _path(fields, signal)
        if f"\\{wire}" in memories:
            net = _path(fields, bit)
        elif (net := numbers.get((wire, int(index or 0)))) not in nets:
            continue
        names[net].add(_path(fields, bit))
        edges[net].update([edge] * (count > 0))
    return [Point(sorted(names[net], key=netlist.clearest), len(edges[net]) == 2) for net in names]


def judge(kind, points, folder):
    """What was missed is listed in `folder`, with its waiver if it has one."""
    waivers = tomllib.loads(WAIVERS.read_text()).get(kind, {})

    def reason(point):
        given = (why for rule, why in waivers.items() for n in point.names if re.search(rule, n))
        return next(given, None)

    missed = sorted((each.names[0], reason(each) or "") for each in points if not each.hit)
    (folder / f"{kind}.txt").write_text("".join(f"{name}\t{why}\n" for name, why in missed))
    hit, waived = len(points) - len(missed), sum(bool(why) for _, why in missed)
    share = hit / (len(points) - waived)
    found = f"{hit:,} of {len(points):,}, {hit / len(points):.1%}"
    found += f"; {share:.1%} less {waived:,} waived" * bool(waived)
    return Row(f"coverage of {kind}", WSE2.name, found, share >= GOALS[kind])


def coverage(folder):
    verilog = netlist.verilog(WSE2)
    results = run_tests(
        folder / "tests.log",
        *("-n", CORES, "-p", verilated.__name__, *verilated.SUITE),
        WAFERLAB_TILE=verilated.build(WSE2, verilog, "--coverage-line", "--coverage-toggle"),
        WAFERLAB_COUNTS=folder,
        WAFERLAB_ALL_KINDS=1,
    )
    yield results.row("tests under coverage", WSE2.name, f"{len(results.passed)} passed")
    counts = read_counts(folder.glob("*.dat"))
    counts = [(at, n) for at, n in counts if not _path(at, at["o"]).startswith(monitor.SCOPE)]
    yield judge("lines", lines(counts, verilog), folder)
    yield judge("toggles", toggles(counts, netlist.flat(WSE2)[1]), folder)
