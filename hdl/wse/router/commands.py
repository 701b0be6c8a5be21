"""The commands that control wavelets give the router."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import (
    COMMAND_SLOTS,
    CONTROL_PAYLOAD,
    RAMP,
    Direction,
    Opcode,
    Pop,
)
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.logic import any_of, named, one_hot
from waferlab.hdl.lib.planes import holding
from waferlab.hdl.wse.ports import RegisterPort, Wavelet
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
    """Keeps each program color's command from its arrival until its wavelet is dropped.

    Nothing is accepted while one is `held`, so a color has at most one, and that is its youngest
    wavelet's. `hidden` and `popping` describe the oldest wavelet; `popping` means nothing for data.
    """

    def __init__(self, arch: Arch) -> None:
        plane = In(arch.program_colors)
        super().__init__(
            {
                "wavelets": In(Wavelet).array(len(Direction)),
                "pushes": plane.array(len(Direction)),  # the colors of each that arrives
                "advance": In(1),  # of the ramp's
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
        self.colors = arch.program_colors

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        orders = self.orders
        opcode = [Signal(self.colors, name=f"opcode{bit}") for bit in range(OPCODE_BITS)]
        hide = Signal(self.colors)
        self._keep(m, [self.held, hide, *opcode])

        advancing = holding(opcode, Opcode.ADVANCE)
        on_advance = advancing & orders.would_advance
        on_nop = holding(opcode, Opcode.NOP)
        m.d.comb += [
            self.hidden.eq(hide & ~self.behind),
            self.obeyed.eq(self.held & ~self.behind & self.dropped),
            orders.advance.eq(self.obeyed & advancing),
            orders.reset.eq(self.obeyed & holding(opcode, Opcode.RESET)),
            orders.tear_down.eq(self.obeyed & holding(opcode, Opcode.TEARDOWN)),
            self.popping.eq(
                holding(orders.pop, Pop.ALWAYS)
                | holding(orders.pop, Pop.ON_ADVANCE) & on_advance
                | holding(orders.pop, Pop.ON_ADVANCE_OR_NOP) & (on_advance | on_nop)
            ),
        ]
        self._record_teardowns(m)
        return m

    def _keep(self, m: Module, planes: list[Signal]) -> None:
        """The planes are zero for a color without a command."""
        commands = []  # a bit for each plane
        for way, wavelet in zip(Direction, self.wavelets, strict=True):
            commands.append(Signal(len(planes), name=f"command_{way.name.lower()}"))
            fields = _fields(wavelet.payload)
            with m.If(wavelet.control):
                m.d.comb += commands[way].eq(Cat(1, fields.hide0, fields.op0))
            if way is RAMP:
                with m.Elif(self.advance):
                    m.d.comb += commands[way].eq(Cat(1, 0, Const(Opcode.ADVANCE, OPCODE_BITS)))

        with m.If(self.held.any() | any_of(command[0] for command in commands)):
            arrivals = zip(self.wavelets, self.pushes, strict=True)
            controls = any_of(Mux(wavelet.control, colors, 0) for wavelet, colors in arrivals)
            for bit, plane in enumerate(planes):
                arriving = any_of(Mux(commands[way][bit], self.pushes[way], 0) for way in Direction)
                arriving &= ~self.mute | (controls if plane is self.held else 0)
                m.d.sync += plane.eq(plane & ~self.obeyed | arriving)

    def _record_teardowns(self, m: Module) -> None:
        port, torn_down = self.torn_down, Signal(self.colors, name="torn_down")
        halves = named(m, "halves", one_hot(port.index, 2, port.write))
        cleared = Cat(Mux(half, port.write_data, 0) for half in halves)
        m.d.sync += torn_down.eq((torn_down | self.orders.tear_down) & ~cleared)
        m.d.comb += port.read_data.eq(torn_down.word_select(port.index, 16))
