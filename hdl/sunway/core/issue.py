"""Chooses the instructions that issue in a cycle, and hands them to their units."""

from collections.abc import Mapping, Sequence
from typing import Any

from amaranth import Module, Mux, Signal, Value

from waferlab.firmware.sunway.cores import File, Role
from waferlab.hdl.lib.logic import any_of, named
from waferlab.hdl.sunway.core.decoder import Unit, rs1, rs2
from waferlab.hdl.sunway.core.registers import Registers, waits_for
from waferlab.hdl.sunway.core.slot import Slot
from waferlab.hdl.sunway.ports import REFUSAL

# Each pipe takes one instruction in a cycle. Each slot has an ALU of its own.
PIPES = {
    "arithmetic": (Unit.ARITHMETIC, Unit.PRODUCTS),
    "memory": (Unit.ACCESSES, Unit.BRANCHES, Unit.MESSAGES),
    "configuration": (Unit.VECTOR_TYPE,),
}


class Issue:
    """Lists have an entry for the first slot and one for the second.

    An instruction is *eligible* when it is legal, has its operands, and could pair. Each pipe is
    offered its instruction from then on, and `valid` follows once the first is known to retire.
    """

    def __init__(
        self,
        m: Module,
        role: Role,
        words: Sequence[Value],
        *,
        active: Value,
        registers: Registers,
        owed: Sequence[Value],
    ) -> None:
        self._m, self.words = m, words
        self.slots = [Slot(role), Slot(role)]
        m.submodules.first, m.submodules.second = first, second = self.slots
        m.d.comb += [slot.word.eq(word) for slot, word in zip(self.slots, words, strict=True)]

        leads = named(m, "first_eligible", active & first.usable & ~waits_for(first, owed))
        unready = [owed[file] | first.writes[file] for file in File]
        follows = leads & self._could_pair() & second.usable & ~waits_for(second, unready)
        self.eligible = leads, named(m, "second_eligible", follows)
        self.rs1, self.rs2 = (
            [
                registers.read(File.INTEGER, field(slot.word), when=eligible & slot.decoded[name])
                for slot, eligible in zip(self.slots, self.eligible, strict=True)
            ]
            for field, name in ((rs1, "rs1"), (rs2, "rs2"))
        )
        self._goes = {
            unit: [
                named(m, f"{name}_to_{unit.name.lower()}", eligible & _has(slot, unit))
                for name, slot, eligible in zip(
                    ("first", "second"), self.slots, self.eligible, strict=True
                )
            ]
            for unit in Unit
        }
        self.retires = [Signal(name="first_retires"), Signal(name="second_retires")]
        self.refusal: Any = Signal(REFUSAL)  # of the first instruction, by its unit

    def goes(self, unit: Unit) -> list[Signal]:
        """Whether the slot's instruction is eligible, and for that unit."""
        return self._goes[unit]

    def chosen(self, unit: Unit, values: Sequence[Any]) -> Value:
        """Of a value for each slot, that of the instruction for the unit, or else 0."""
        first, second = self._goes[unit]
        return Mux(first, values[0], Mux(second, values[1], 0))

    def connect(self, ports: Mapping[Unit, Any], alu_ready: Sequence[Value]) -> None:
        """Drives each unit's `IssuePort`, `retires` and `refusal`."""
        m = self._m

        def accepted(index: int, without: Sequence[Unit] = ()) -> Value:
            """A pipe's own `ready` is left out of its `valid`, or there would be a loop."""
            units = (unit for unit in ports if unit not in without)
            by_units = any_of(self._goes[unit][index] & ports[unit].ready for unit in units)
            return self._goes[Unit.ALU][index] & alu_ready[index] | by_units

        for name, units in PIPES.items():
            leads = named(m, f"{name}_leads", any_of(self._goes[unit][0] for unit in units))
            operands = [
                named(m, f"{name}_operand", Mux(leads, *values)) for values in (self.rs1, self.rs2)
            ]
            turn = named(m, f"{name}_turn", leads | accepted(0, (*units, Unit.SYSTEM)))
            for unit in filter(ports.__contains__, units):
                port = ports[unit]
                m.d.comb += [
                    port.word.eq(self.chosen(unit, self.words)),
                    port.rs1.eq(operands[0]),
                    port.rs2.eq(operands[1]),
                    port.valid.eq(any_of(self._goes[unit]) & turn),
                ]

        system, alone = ports[Unit.SYSTEM], self._goes[Unit.SYSTEM][0]
        m.d.comb += [
            system.word.eq(Mux(alone, self.words[0], 0)),
            system.rs1.eq(self.rs1[0]),
            system.rs2.eq(self.rs2[0]),
            system.valid.eq(alone),
            self.retires[0].eq(accepted(0)),
            self.retires[1].eq(self.retires[0] & accepted(1, (Unit.SYSTEM,))),
        ]
        for unit, port in ports.items():
            with m.If(self._goes[unit][0]):
                m.d.comb += self.refusal.eq(port.refusal)

    def _could_pair(self) -> Value:
        first, second = self.slots
        one_pipe = any_of(_has(first, *units) & _has(second, *units) for units in PIPES.values())
        ends = _has(first, Unit.BRANCHES, Unit.SYSTEM) | _has(second, Unit.SYSTEM)
        retyped: Value = _has(first, Unit.VECTOR_TYPE) & second.decoded.typed
        return ~(one_pipe | ends | retyped)


def _has(slot: Slot, *units: Unit) -> Value:
    return any_of(slot.decoded[unit.name.lower()] for unit in units)
