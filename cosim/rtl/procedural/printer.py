"""The Verilog of a lowered and scheduled component."""

import sys
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from amaranth.lib import wiring

from waferlab.cosim.rtl.procedural.expressions import expression, storage
from waferlab.cosim.rtl.procedural.guards import Guards, Literal, cone
from waferlab.cosim.rtl.procedural.lowering import Lowering, Variable, Write
from waferlab.cosim.rtl.procedural.netlist import build_netlist
from waferlab.cosim.rtl.procedural.registers import Register, registers
from waferlab.cosim.rtl.procedural.schedule import Branch, Item, schedule
from waferlab.cosim.rtl.procedural.words import Word
from waferlab.firmware.errors import InputError
from waferlab.hdl.lib.block import flat_ports
from waferlab.hdl.lib.component import Component

_PUBLIC = "/*verilator public*/"
_DEEPEST_LOGIC = 20_000  # Python frames


@dataclass(frozen=True)
class Procedure:
    """A module of variables and three tasks, which Verilator makes a plain C++ class.

    From all zeros, `start` resets the component. `step` is one cycle, and `show` must follow
    either. Each of the `ports` is a variable, with its name from `Design` passed through `member`.
    `state` gives the variables that hold the component's state, with their designer's names.
    """

    verilog: str
    ports: dict[str, int]
    state: dict[str, str]
    memories: list[str]  # those of `state` that are arrays
    registers: list[Register]


def member(port: str) -> str:
    """Verilator would escape a double underscore."""
    return port.replace("__", "_")


def export_procedure(
    component: Component,
    name: str,
    *,
    ahead: Collection[str] = (),
    fixed: Collection[str] = (),
    valid: Mapping[str, str] | None = None,
) -> Procedure:
    """`step` sets the outputs as in its cycle, but `show` sets those `ahead` for the next.

    They may therefore depend only on registers and on the `fixed` inputs. An output that has an
    entry in `valid` is stale while that other output is low.
    """
    members = flat_ports(component)
    ports = {port: len(value) for port, (_, value) in members.items() if len(value)}
    outputs = [port for port in ports if members[port][0] == wiring.Out]
    netlist = build_netlist(component, name)
    lowering = Lowering(netlist, member)

    def shown(port: str) -> Write:
        gate = (valid or {}).get(port)
        enable = lowering.value(netlist.top.ports_o[gate]) if gate else lowering.words.one
        return Write(member(port), enable, lowering.value(netlist.top.ports_o[port]))

    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit + _DEEPEST_LOGIC)
    try:
        after = [shown(port) for port in outputs if port in ahead]
        during = [*(shown(port) for port in outputs if port not in ahead), *lowering.writes()]
    finally:
        sys.setrecursionlimit(limit)
    changing = {member(port) for port in ports if port not in fixed}
    for write in after:
        for word in cone(write.args):
            if word.op == "variable" and word.detail in changing:
                raise InputError(
                    f"{write.target} must depend on registers alone, but follows {word.detail}"
                )

    kept = {word: f"k{word.number}" for word in _worth_keeping(after, during)}
    after += [Write(variable, lowering.words.one, word) for word, variable in kept.items()]
    variables = [
        *(Variable(member(port), width) for port, width in ports.items()),
        *(Variable(kept[word], word.width) for word in kept),
        *lowering.state,
    ]
    lines = [
        f"module {name};",
        *map(_declaration, variables),
        f"task automatic start(); {_PUBLIC}",
        *(line for variable in variables for line in _initial_values(variable)),
        "endtask",
        *_Task("step", during, kept).lines(),
        *_Task("show", after, {}).lines(),
        "endmodule\n",
    ]
    state = {each.name: each.label for each in lowering.state}
    memories = [each.name for each in lowering.state if each.depth]
    return Procedure(
        "\n".join(lines), ports, state, memories, [*registers(netlist, lowering.state)]
    )


def _worth_keeping(after: list[Write], during: list[Write]) -> list[Word]:
    """What the outputs ahead always compute, and the next cycle would have to compute again."""
    always = {
        word
        for word, literals in Guards(after, ()).needed.items()
        if not literals and any(arg.args for arg in word.args)
    }
    reached = cone((word for write in during for word in write.args), always)
    return [word for word in reached if word in always]


def _declaration(variable: Variable) -> str:
    rows = "" if variable.depth is None else f" [0:{variable.depth - 1}]"
    bits = storage(variable.width, 8)
    return f"reg [{bits - 1}:0] {variable.name}{rows} {_PUBLIC}; // {variable.label}"


def _initial_values(variable: Variable) -> Iterator[str]:
    for row, value in enumerate(variable.initial):
        if value:
            yield f"{variable.name}{'' if variable.depth is None else f'[{row}]'} = 64'h{value:x};"


class _Task:
    def __init__(self, name: str, writes: list[Write], known: Mapping[Word, str]) -> None:
        self._name, self._known = name, known
        self._temporaries: list[Word] = []
        self._copied: dict[Word, None] = {}
        self._body = list(self._statements(schedule(writes, known), frozenset()))

    def lines(self) -> Iterator[str]:
        words = [*self._copied, *self._temporaries]
        yield f"task automatic {self._name}(); {_PUBLIC}"
        yield from (f"reg [{storage(word.width) - 1}:0] t{word.number};" for word in words)
        yield from (f"t{word.number} = 0;" for word in self._temporaries)
        yield from (f"t{word.number} = {word.detail};" for word in self._copied)
        yield from self._body
        yield "endtask"

    def _named(self, word: Word) -> str:
        if word.op == "constant":
            return f"{storage(word.width)}'h{word.detail:x}"
        return self._known.get(word) or (
            word.detail if word.op == "variable" else f"t{word.number}"
        )

    def _as_it_was(self, word: Word) -> str:
        if word.op != "variable":
            return self._named(word)
        self._copied[word] = None
        return f"t{word.number}"

    def _statements(self, body: list[Item | Branch], holding: frozenset[Literal]) -> Iterator[str]:
        for item in body:
            if isinstance(item, Branch):
                word, sense = item.literal
                yield f"if ({self._as_it_was(word)} {'!=' if sense else '=='} 0) begin"
                yield from self._statements(item.body, holding | {item.literal})
                yield "end"
            elif isinstance(item, Write):
                yield self._write(item, item.enable.constant == 1 or (item.enable, True) in holding)
            else:
                self._temporaries.append(item)
                yield f"t{item.number} = {expression(item, self._named)};"

    def _write(self, write: Write, enabled: bool) -> str:
        target, data = write.target, self._as_it_was(write.data)
        test = "" if enabled else f"({self._as_it_was(write.enable)} != 0)"
        if write.address:
            start, width = write.bits
            place = f"{target}[{self._as_it_was(write.address)}][{start} +: {width}]"
            return f"{'if ' * bool(test)}{test} {place} = {data};"
        return f"{target} = {data};" if enabled else f"{target} = {test} ? {data} : {target};"
