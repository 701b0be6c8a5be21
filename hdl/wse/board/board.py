"""All that goes on an FPGA, but for its pins."""

from typing import Any

from amaranth import Cat, ClockDomain, ClockSignal, DomainRenamer, Module, ResetSignal, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.errors import InputError
from waferlab.firmware.wse.analyser import Plan
from waferlab.firmware.wse.bridge import BAUD, MOST_EDGES, Identity
from waferlab.hdl.boards.platforms import CLOCK_HZ
from waferlab.hdl.boards.uart import UartReceiver, UartTransmitter
from waferlab.hdl.lib.component import Component
from waferlab.hdl.wse.board.analyser import Analyser
from waferlab.hdl.wse.board.bridge import Bridge
from waferlab.hdl.wse.board.mesh import BoardMesh

LEDS = ("heartbeat", "awake", "busy", "halted")


class Board(Component):
    """A mesh, with a bridge from a serial line to its edges. `leds` are as `LEDS` names them."""

    def __init__(
        self, mesh: BoardMesh, *, analyser: bool = True, clock_hz: int = CLOCK_HZ, baud: int = BAUD
    ) -> None:
        if (edges := len(mesh.manifest.edges)) > MOST_EDGES:
            raise InputError(f"the bridge serves at most {MOST_EDGES} edge links, not {edges:,}")
        self._mesh, self._clock_hz, self._divisor = mesh, clock_hz, round(clock_hz / baud)
        size = mesh.manifest.width, mesh.manifest.height
        self._analyser = Analyser(Plan(mesh.arch, *size)) if analyser else None
        self._identity = Identity.of(mesh.arch, *size, clock_hz, analyser)
        super().__init__({"rx": In(1, init=1), "tx": Out(1, init=1), "leds": Out(len(LEDS))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        mesh, manifest = self._mesh, self._mesh.manifest
        m.submodules.receiver = receiver = UartReceiver(self._divisor)
        m.submodules.transmitter = transmitter = UartTransmitter(self._divisor)
        m.submodules.bridge = bridge = Bridge(mesh.arch, len(manifest.edges), self._identity)
        # The same clock, but a reset that the host can pull without losing its line.
        m.domains.mesh = ClockDomain(local=True)
        m.submodules.mesh = DomainRenamer("mesh")(mesh)

        wiring.connect(m, bridge.o, transmitter.i)
        for number, place in enumerate(manifest.edges):
            wiring.connect(m, bridge.to_mesh[number], mesh.edge(*place, "in"))
            wiring.connect(m, mesh.edge(*place, "out"), bridge.from_mesh[number])
        if analyser := self._analyser:
            m.submodules.analyser = analyser
            wiring.connect(m, bridge.analyser, analyser.port)
            m.d.comb += [analyser.probes[y][x].eq(mesh.probes[y][x]) for x, y in manifest.pes]
            m.d.comb += [
                analyser.busy.eq(mesh.busy),
                analyser.hold.eq(bridge.hold),
                analyser.reset.eq(bridge.reset),
            ]
        pulse = Signal(range(self._clock_hz))
        m.d.sync += [
            pulse.eq(pulse + 1),
            self.leds.eq(Cat(pulse[-1], ~mesh.asleep, mesh.busy, mesh.halted)),
        ]
        m.d.comb += [
            ClockSignal("mesh").eq(ClockSignal()),
            ResetSignal("mesh").eq(bridge.reset),
            receiver.line.eq(self.rx),
            self.tx.eq(transmitter.line),
            bridge.valid.eq(receiver.valid),
            bridge.byte.eq(receiver.byte),
            mesh.hold.eq(bridge.hold),
            *(
                getattr(bridge, name).eq(getattr(mesh, name))
                for name in ("asleep", "busy", "halted")
            ),
        ]
        return m
