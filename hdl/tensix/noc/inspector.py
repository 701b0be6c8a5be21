"""Where a transfer is aimed, and why it would be refused."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from amaranth import Cat, Const, Module, Mux, Value
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from waferlab.firmware.tensix.arch import DRAM_CHANNELS, DRAM_PORTS, MAX_SIDE, Arch
from waferlab.firmware.tensix.faults import Fault
from waferlab.firmware.tensix.flits import MAX_TRANSFER, SIZE, TARGET, Transfer
from waferlab.firmware.tensix.floorplan import FIRST_VIRTUAL
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.logic import any_of, named, ones_in
from waferlab.hdl.tensix.noc.endpoint import LENGTH_BITS
from waferlab.hdl.tensix.ports import REFUSAL

# Where an interface is, and which columns and rows have workers.
SITE = data.StructLayout(
    {"x": 4, "y": 4, "noc": 1, "worker_columns": MAX_SIDE, "worker_rows": MAX_SIDE}
)


class _Axis(NamedTuple):
    start: Value  # as places
    end: Value
    known: Value
    workers: Value  # a bit for each column, or each row, of the arc that has workers


class Inspector(Component):
    """It has no state. It gives a flit's coordinates, and how many `receivers` will get it."""

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        super().__init__(
            {
                "site": In(SITE),
                "transfer": In(2),
                "target": In(struct(TARGET)),
                "remote": In(32),
                "local": In(32),
                "size": In(struct(SIZE)),
                "refusal": Out(REFUSAL),
                "x": Out(4),
                "y": Out(4),
                "start_x": Out(4),
                "start_y": Out(4),
                "receivers": Out(8),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, arch, site, target = Module(), self._arch, self.site, self.target
        across = self._axis(m, "x", arch.columns, arch.worker_columns, site.worker_columns)
        down = self._axis(m, "y", arch.rows, arch.worker_rows, site.worker_rows)
        holds_self = across.workers.bit_select(site.x, 1) & down.workers.bit_select(site.y, 1)
        count = ones_in(across.workers) * ones_in(down.workers) - (holds_self & ~target.loopback)
        m.d.comb += [
            Cat(self.x, self.y).eq(Cat(across.end, down.end)),
            Cat(self.start_x, self.start_y).eq(Cat(across.start, down.start)),
            self.receivers.eq(Mux(target.multicast, count, 1)),
        ]
        at_port = any_of(
            (self.x == arch.dram_columns[port // DRAM_PORTS]) & (self.y == row)
            for port, row in enumerate(arch.dram_rows)
        )
        at_dram = named(m, "at_dram", ~target.multicast & at_port)
        at_worker = site.worker_columns.bit_select(self.x, 1) & site.worker_rows.bit_select(
            self.y, 1
        )
        is_allowed = Mux(
            target.multicast,
            self.transfer != Transfer.READ,
            at_worker | at_dram & (self.transfer != Transfer.ADD),
        )
        reasons = self._reasons(m, across.known & down.known & is_allowed, at_dram)
        for cause, applies, detail in reversed(reasons):
            with m.If(applies):
                m.d.comb += [self.refusal.cause.eq(cause), self.refusal.detail.eq(detail)]
        return m

    def _axis(self, m: Module, name: str, side: int, workers: Sequence[int], mask: Value) -> _Axis:
        def resolve(name: str, number: Value) -> tuple[Value, Value]:
            hits = {place: number == FIRST_VIRTUAL + at for at, place in enumerate(workers)}
            virtual = any_of(Mux(hit, Const(place, 4), 0) for place, hit in hits.items())
            place = named(m, f"place_{name}", Mux(number < side, number[:4], virtual))
            is_virtual = (number >= FIRST_VIRTUAL) & (number < FIRST_VIRTUAL + len(workers))
            return place, (number < side) | is_virtual & mask.bit_select(place, 1)

        end, end_known = resolve(name, self.target[name])
        start, start_known = resolve(f"start_{name}", self.target[f"start_{name}"])
        low, high = Mux(self.site.noc, end, start), Mux(self.site.noc, start, end)
        ones = Const(-1, MAX_SIDE).as_unsigned()
        from_low, to_high = (ones << low)[:MAX_SIDE], ones >> ~high
        arc = named(
            m, f"arc_{name}", mask & Mux(low <= high, from_low & to_high, from_low | to_high)
        )
        multicast = self.target.multicast
        return _Axis(Mux(multicast, start, end), end, end_known & (start_known | ~multicast), arc)

    def _reasons(self, m: Module, is_aimed: Value, at_dram: Value) -> list[tuple[Fault, Any, Any]]:
        """Each cause, whether it applies, and its detail. The first that applies counts."""
        arch, target, remote, asked = self._arch, self.target, self.remote, self.size.length
        is_read = self.transfer == Transfer.READ
        copies = named(m, "copies", is_read | (self.transfer == Transfer.WRITE))
        length = named(m, "length", Mux(copies, asked[:LENGTH_BITS], 4))
        moves = length.any()
        bits = arch.dram_bytes.bit_length() - 1
        outside = Mux(
            at_dram,
            (remote[bits:] >= DRAM_CHANNELS) | (remote[:bits] + length > arch.dram_bytes),
            remote + length > arch.l1_bytes,
        )
        skew = self.local[:5] ^ remote[:5]
        misaligned = Mux(copies, skew[:4].any() | skew[4] & is_read & at_dram, remote[:2].any())
        miscounted = target.multicast & ~target.posted & (self.size.receivers != self.receivers)
        return [
            (Fault.BAD_LENGTH, copies & (asked > MAX_TRANSFER), asked),
            (Fault.BAD_TARGET, ~is_aimed, target),
            (Fault.OUTSIDE_L1, moves & copies & (self.local + length > arch.l1_bytes), self.local),
            (Fault.BAD_REMOTE_ADDRESS, moves & outside, remote),
            (Fault.MISALIGNED_TRANSFER, moves & misaligned, remote),
            (Fault.WRONG_RECEIVERS, moves & miscounted, self.receivers),
        ]
