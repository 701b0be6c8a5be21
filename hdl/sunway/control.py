"""The control bus of a core group, and what uses it: barriers, and spawning and joining."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from waferlab.firmware.sunway.arch import MAX_SIDE, Arch
from waferlab.firmware.sunway.cores import CPE_REQUESTS, MPE_REQUESTS
from waferlab.firmware.sunway.faults import Fault
from waferlab.firmware.sunway.memory_map import CODE_BASE, PC_BITS
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import named, one_hot, thermometer
from waferlab.hdl.sunway.ports import SITE, START, RequestPort

MAX_CPES = MAX_SIDE**2

# An OR bus. The CPEs drive `running` and `waiting`, with a bit each, and the MPE drives the rest.
CONTROL_BUS = data.StructLayout(
    {
        "running": MAX_CPES,
        "waiting": MAX_CPES,  # in `sync.array`
        "spawned": MAX_CPES,
        "a0": 64,
        "a1": 64,
        "pc": PC_BITS,
        "disturbs": 1,  # the host has written to main memory
    }
)
BARRIERS = ("sync.row", "sync.column", "sync.array")

_CPE_INDEX = {each.name: index for index, each in enumerate(CPE_REQUESTS)}
_MPE_INDEX = {each.name: index for index, each in enumerate(MPE_REQUESTS)}


def _present(site: Any) -> Value:
    return thermometer(site.rows * site.columns, MAX_CPES)


class Member(Component):
    """A CPE's end of the control bus, and its barriers.

    `lines_shown` and `lines_seen` are the parts of its row's and its column's buses that say who
    waits in a barrier there. `handles` says that the `request` is a barrier, and so is for it.
    """

    def __init__(self) -> None:
        super().__init__(
            {
                "site": In(SITE),
                "request": In(RequestPort()),
                "handles": Out(1),
                "halting": In(1),
                "running": In(1),
                "start": Out(START),
                "shown": Out(CONTROL_BUS),
                "seen": In(CONTROL_BUS),
                "lines_shown": Out(MAX_SIDE).array(2),
                "lines_seen": In(MAX_SIDE).array(2),
                "asleep": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        site, request, seen = self.site, self.request, self.seen
        # In parts, since a wide shift is slow to simulate.
        low = named(m, "low", one_hot(site.id[:4], 16))
        own = named(m, "own", Cat(Mux(site.id[4:] == part, low, 0) for part in range(4)))
        m.d.comb += [
            self.shown.running.eq(Mux(self.running, own, 0)),
            self.start.valid.eq(seen.spawned.any() & (seen.spawned & own).any()),
            *(self.start[name].eq(seen[name]) for name in ("pc", "a0", "a1")),
        ]

        kinds = named(m, "kinds", Cat(request.index == _CPE_INDEX[name] for name in BARRIERS))
        waiting = Signal(len(BARRIERS))
        owns = one_hot(site.column, MAX_SIDE), one_hot(site.row, MAX_SIDE), own
        presents = *(thermometer(n, MAX_SIDE) for n in (site.columns, site.rows)), _present(site)
        scopes = zip(
            waiting,
            owns,
            presents,
            (*self.lines_shown, self.shown.waiting),
            (*self.lines_seen, seen.waiting),
            strict=True,
        )
        # It decides only once it is itself on the bus, so that all members decide together.
        for waits, bit, present, shown, arrived in scopes:
            with m.If(waits):
                m.d.comb += [
                    shown.eq(bit),
                    request.ready.eq(~(request.rs1 & present & ~arrived).any()),
                ]
        stays = request.valid & ~request.ready & ~self.halting
        following = named(m, "following", Mux(stays, kinds, 0))
        m.d.sync += waiting.eq(following)
        m.d.comb += [self.handles.eq(kinds.any()), self.asleep.eq(waiting == following)]
        return m


class Spawner(Component):
    """The MPE's end of the control bus. The CPEs start in the cycle after their `spawn`.

    `changed` says that `running` differs from that of the cycle before.
    """

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        super().__init__(
            {
                "site": In(SITE),
                "request": In(RequestPort()),
                "host_wrote": In(1),
                "running": Out(MAX_CPES),
                "changed": Out(1),
                "shown": Out(CONTROL_BUS),
                "seen": In(CONTROL_BUS),
                "asleep": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        request, shown = self.request, self.shown
        a0, a1, pc, spawned = Signal(64), Signal(64), Signal(PC_BITS), Signal(MAX_CPES)
        is_spawning, disturbs, was_running = Signal(), Signal(), Signal(MAX_CPES)
        with m.If(is_spawning):
            m.d.sync += is_spawning.eq(0)
            m.d.comb += [shown.spawned.eq(spawned), shown.pc.eq(pc)]
            m.d.comb += [shown.a0.eq(a0), shown.a1.eq(a1)]
        m.d.sync += [disturbs.eq(self.host_wrote & self.running.any())]
        m.d.sync += was_running.eq(self.running)
        m.d.comb += [
            shown.disturbs.eq(disturbs),
            self.running.eq(self.seen.running | shown.spawned),
            self.changed.eq(self.running != was_running),
        ]

        with m.If(request.valid), m.Switch(request.index):
            with m.Case(_MPE_INDEX["spawn.with"]):
                m.d.comb += request.ready.eq(1)
                m.d.sync += [a0.eq(request.rs1), a1.eq(request.rs2)]
            with m.Case(_MPE_INDEX["spawn"]):
                self._check_spawn(m)
                with m.If(request.ready):
                    m.d.sync += [is_spawning.eq(1), pc.eq(request.rs1), spawned.eq(request.rs2)]
            with m.Case(_MPE_INDEX["join"]):
                m.d.comb += request.ready.eq(~(request.rs1 & self.running).any())
        moves = Cat(request.ready, is_spawning, disturbs, self.host_wrote, self.changed)
        m.d.comb += self.asleep.eq(~moves.any())
        return m

    def _check_spawn(self, m: Module) -> None:
        request, refusal, address = self.request, self.request.refusal, self.request.rs1
        unfit = named(m, "unfit", request.rs2 & (~_present(self.site) | self.running))
        is_code = (address >= CODE_BASE) & (address < CODE_BASE + self._arch.code_bytes)
        with m.If(unfit.any()):
            m.d.comb += [refusal.cause.eq(Fault.BAD_SPAWN), refusal.detail.eq(unfit)]
        with m.Elif(~is_code | address[:2].any()):
            m.d.comb += [refusal.cause.eq(Fault.BAD_FETCH), refusal.detail.eq(address)]
        with m.Else():
            m.d.comb += request.ready.eq(1)
