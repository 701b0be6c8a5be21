"""The commands that control wavelets give the router."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import COMMAND_SLOTS, CONTROL_PAYLOAD, Opcode, Pop
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.logic import named, one_hot
from waferlab.hdl.lib.planes import holding
from waferlab.hdl.wse.ports import RegisterPort
from waferlab.hdl.wse.router.buffers import Heads
from waferlab.hdl.wse.router.table import Orders

OPCODE_BITS = CONTROL_PAYLOAD.widths["op0"]


def _fields(payload: Value) -> Any:
    return struct(CONTROL_PAYLOAD)(payload[: CONTROL_PAYLOAD.width])


def popped(payload: Value) -> Value:
    """A control wavelet's payload without its first command."""
    old = _fields(payload)
    new = {name: old[name] for name in CONTROL_PAYLOAD.fields}
    for slot in range(1, COMMAND_SLOTS):
        new[f"op{slot - 1}"], new[f"hide{slot - 1}"] = old[f"op{slot}"], old[f"hide{slot}"]
    new[f"op{COMMAND_SLOTS - 1}"] = Const(Opcode.NOP, OPCODE_BITS)
    fields: list[Value] = list(new.values())
    return Cat(*fields, payload[CONTROL_PAYLOAD.width :])


class Commands(Component):
    """Notes each program color's command as it arrives, and obeys it as its wavelet is dropped.

    Nothing is accepted while one is `held`, so a color has at most one, and that is its youngest
    wavelet's. `hidden` and `popping` describe the oldest wavelet; `popping` means nothing for data.
    """

    def __init__(self, arch: Arch) -> None:
        plane = In(arch.program_colors)
        super().__init__(
            {
                "heads": In(Heads(arch.colors)),
                "arriving": plane,  # a control wavelet, or a data wavelet that advances
                "mute": plane,  # its control wavelets end messages, and give no command
                "behind": plane,  # the youngest wavelet is not the oldest
                "dropped": plane,
                "held": plane.flip(),
                "hidden": plane.flip(),
                "popping": plane.flip(),
                "obeyed": plane.flip(),
                "orders": Out(Orders(arch)),
                "torn_down": In(RegisterPort()),
            }
        )
        self.arch = arch
        self.colors = arch.program_colors

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.d.comb += self.obeyed.eq(self.held & ~self.behind & self.dropped)
        m.d.sync += self.held.eq(self.held & ~self.obeyed | self.arriving)

        opcode = [Signal(self.colors, name=f"opcode{bit}") for bit in range(OPCODE_BITS)]
        with m.If(self.held.any()):  # spares a simulator
            self._decode(m, opcode)
        if self.arch.switches:
            self._order_switches(m, opcode)
        if self.arch.teardown:
            m.d.comb += self.orders.tear_down.eq(self.obeyed & holding(opcode, Opcode.TEARDOWN))
            self._record_teardowns(m)
        return m

    def _decode(self, m: Module, opcode: list[Signal]) -> None:
        """Of each color's oldest wavelet. If a data wavelet has a command, that is to advance."""
        heads = [_fields(payload) for payload in self.heads.payloads[: self.colors]]
        control = self.heads.control[: self.colors]
        m.d.comb += self.hidden.eq(control & ~self.mute & Cat(head.hide0 for head in heads))
        for bit, plane in enumerate(opcode):
            implied = ~control if Opcode.ADVANCE >> bit & 1 else 0
            stated = control & Cat(head.op0[bit] for head in heads)
            m.d.comb += plane.eq((stated | implied) & ~self.mute)

    def _order_switches(self, m: Module, opcode: list[Signal]) -> None:
        orders = self.orders
        advancing = holding(opcode, Opcode.ADVANCE)
        on_advance = advancing & orders.would_advance
        on_nop = holding(opcode, Opcode.NOP)
        m.d.comb += [
            orders.advance.eq(self.obeyed & advancing),
            orders.reset.eq(self.obeyed & holding(opcode, Opcode.RESET)),
            self.popping.eq(
                holding(orders.pop, Pop.ALWAYS)
                | holding(orders.pop, Pop.ON_ADVANCE) & on_advance
                | holding(orders.pop, Pop.ON_ADVANCE_OR_NOP) & (on_advance | on_nop)
            ),
        ]

    def _record_teardowns(self, m: Module) -> None:
        port, torn_down = self.torn_down, Signal(self.colors, name="torn_down")
        halves = named(m, "halves", one_hot(port.index, 2, port.write))
        cleared = Cat(Mux(half, port.write_data, 0) for half in halves)
        m.d.sync += torn_down.eq((torn_down | self.orders.tear_down) & ~cleared)
        m.d.comb += port.read_data.eq(torn_down.word_select(port.index, 16))
