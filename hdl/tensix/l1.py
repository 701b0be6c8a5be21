"""The crossbar between L1's banks and the ports that share them."""

import operator
from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.hdl import Assert
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from waferlab.firmware.tensix.arch import Arch
from waferlab.firmware.tensix.cores import WORD_BYTES
from waferlab.firmware.tensix.floorplan import NOCS
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import any_of, named, select
from waferlab.hdl.lib.sram import SramPort
from waferlab.hdl.tensix.ports import L1Port

_WORD = 8 * WORD_BYTES


def bank_port(arch: Arch) -> SramPort:
    return SramPort(rows=arch.l1_bytes // WORD_BYTES // arch.l1_banks, word_bytes=WORD_BYTES)


class L1(Component):
    """Grants a port all of its words in the cycle of its request, or none.

    Ports win in the order of `ports`, except that one port that has been refused is *favoured*: no
    other gets the banks that it wants. The favour goes round, so that no port waits for ever.

    `written` has a bit for each bank that is written in this cycle. `words` counts its accesses.
    """

    def __init__(self, arch: Arch) -> None:
        self._arch, self._bank_bits = arch, exact_log2(arch.l1_banks)
        super().__init__(
            {
                "sinks": In(L1Port(2, writes=True, locks=True)).array(NOCS),
                "sources": In(L1Port(2)).array(NOCS),
                "cores": In(L1Port(1, writes=True)),
                "packer": In(L1Port(4, writes=True)),
                "unpackers": In(L1Port(4)).array(2),
                "banks": Out(bank_port(arch)).array(arch.l1_banks),
                "written": Out(arch.l1_banks),
                "words": Out(range(arch.l1_banks + 1)),
                "asleep": Out(1),
            }
        )
        self.ports = [*self.sinks, *self.sources, self.cores, self.packer, *self.unpackers]

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        writes = [
            named(m, f"writes{n}", port.valid & port.write.any() if _can(port, "write") else 0)
            for n, port in enumerate(self.ports)
        ]
        held, is_holding = self._add_holds(m, writes)
        grants, is_favouring = self._add_grants(m, held, writes)
        self._add_rows(m, grants)
        self._add_writes(m, grants, writes)
        replies = [self._add_reply(m, n, port, writes[n]) for n, port in enumerate(self.ports)]
        requests = [port.valid for port in self.ports]
        m.d.comb += [
            self.words.eq(sum(Mux(port.ready, port.count, 0) for port in self.ports)),
            self.asleep.eq(~any_of([*requests, *replies, is_holding, is_favouring])),
        ]
        return m

    def _on_banks(self, m: Module, name: str, port: Any, bits: Value, when: Value) -> Signal:
        """A bit for each of a port's words, moved to the places of their banks."""
        banks = self._arch.l1_banks
        moved = named(m, f"{name}_moved", bits << port.word[: self._bank_bits])
        return named(m, name, Mux(when, moved[:banks] | moved[banks:], 0))

    def _add_holds(self, m: Module, writes: Sequence[Value]) -> tuple[Value, Value]:
        """Returns the banks that narrow writes still hold, and whether there are any."""
        narrow = []
        for number, port in enumerate(self.ports):
            if _can(port, "write"):
                parts = Cat(mask.any() & ~mask.all() for mask in _split(port.write, WORD_BYTES))
                when = port.ready & writes[number]
                narrow.append(self._on_banks(m, f"narrow{number}", port, parts, when))
        stages, latest = [], any_of(narrow)
        for age in range(1, self._arch.narrow_write_cycles):
            stages.append(Signal(self._arch.l1_banks, name=f"held{age}"))
            m.d.sync += stages[-1].eq(latest)
            latest = stages[-1]
        held = named(m, "held", any_of(stages))
        return held, held.any()

    def _add_grants(
        self, m: Module, held: Value, writes: Sequence[Value]
    ) -> tuple[list[Signal], Value]:
        """Returns the banks that each port gets, and whether a port is favoured."""
        ports, banks = self.ports, self._arch.l1_banks
        claims = [
            self._on_banks(m, f"claim{n}", port, _first(port.count, _words(port)), port.valid)
            for n, port in enumerate(ports)
        ]
        favoured = Signal(len(ports))
        reserved = named(m, "reserved", any_of(map(Mux, favoured, claims, [0] * len(ports))))
        locks = {
            n: Signal(banks, name=f"locked{n}")
            for n, port in enumerate(ports)
            if _can(port, "lock")
        }
        grants, taken = [], held
        for number, (port, claim) in enumerate(zip(ports, claims, strict=True)):
            # The favoured port may be waiting for a lock, so its holder must be able to go on.
            goes_first = favoured[number] | (locks[number].any() if number in locks else 0)
            locked = any_of(lock for owner, lock in locks.items() if owner != number)
            barred = taken | locked | Mux(goes_first, 0, reserved)
            m.d.comb += port.ready.eq(port.valid & ~(claim & barred).any())
            grants.append(named(m, f"grant{number}", Mux(port.ready, claim, 0)))
            taken = named(m, f"taken{number}", taken | grants[-1])
            if number in locks:
                with m.If(port.ready & (writes[number] | port.lock)):
                    m.d.sync += locks[number].eq(Mux(writes[number], 0, claim))
            fits = port.word + port.count <= self._arch.l1_bytes // WORD_BYTES
            m.d.sync += Assert(~port.valid | fits, f"port {number} reaches past the end of L1")

        refused = named(m, "refused", Cat(port.valid & ~port.ready for port in ports))
        later = named(m, "later", refused & -favoured)
        candidates = named(m, "candidates", Mux(later.any(), later, refused))
        m.d.sync += favoured.eq(candidates & -candidates)
        return grants, favoured.any()

    def _add_rows(self, m: Module, grants: Sequence[Signal]) -> None:
        """A port's words lie in one row, or go on into the next in the banks below its first."""
        bits, count = self._bank_bits, self._arch.l1_banks
        below = [~(Const(-1, count).as_unsigned() << port.word[:bits]) for port in self.ports]
        wrapped = named(m, "wrapped", any_of(map(operator.and_, grants, below)))
        enabled = named(m, "enabled", any_of(grants))
        for number, bank in enumerate(self.banks):
            rows = (
                Mux(g[number], port.word[bits:], 0)
                for g, port in zip(grants, self.ports, strict=True)
            )
            m.d.comb += [
                bank.enable.eq(enabled[number]),
                bank.row.eq(any_of(rows) + wrapped[number]),
            ]

    def _add_writes(self, m: Module, grants: Sequence[Signal], writes: Sequence[Value]) -> None:
        """A port's words are first turned into a ring, in which each meets only some banks."""
        written = []
        for number, port in enumerate(self.ports):
            if not _can(port, "write"):
                continue
            written.append(named(m, f"written{number}", Mux(writes[number], grants[number], 0)))
            turn = port.word[: exact_log2(_words(port))]
            masks = _turned(m, f"mask{number}", _split(port.write, WORD_BYTES), turn, -1)
            words = _turned(m, f"data{number}", _split(port.write_data, _WORD), turn, -1)
            for at, bank in enumerate(self.banks):
                with m.If(written[-1][at]):
                    m.d.comb += [
                        bank.write.eq(masks[at % len(masks)]),
                        bank.write_data.eq(words[at % len(words)]),
                    ]
        m.d.comb += self.written.eq(any_of(written))

    def _add_reply(self, m: Module, number: int, port: Any, writes: Value) -> Signal:
        """Drives its `read_data`, and returns whether that is valid."""
        size, bits = _words(port), exact_log2(_words(port))
        replies = Signal(name=f"replies{number}")
        first = Signal(self._bank_bits, name=f"first_bank{number}")
        m.d.sync += replies.eq(port.ready & ~writes)
        with m.If(port.ready):
            m.d.sync += first.eq(port.word)
        ring = []
        for at in range(size):
            column = named(m, f"column{number}_{at}", (first + (size - 1 - at))[bits:])
            word = select(column, [bank.read_data for bank in self.banks[at::size]])
            ring.append(named(m, f"ring{number}_{at}", word))
        words = _turned(m, f"reply{number}", ring, first[:bits], 1)
        m.d.comb += port.read_data.eq(Mux(replies, Cat(words), 0))
        return replies


def _can(port: Any, member: str) -> bool:
    return member in port.signature.members


def _words(port: Any) -> int:
    return len(port.read_data) // _WORD


def _first(count: Value, most: int) -> Value:
    return Cat(count > each for each in range(most))


def _split(value: Value, width: int) -> list[Value]:
    return [value[at : at + width] for at in range(0, len(value), width)]


def _turned(m: Module, name: str, ring: Sequence[Value], by: Value, way: int) -> Sequence[Value]:
    """Item n of the result is item `n + way * by` of the ring."""
    for bit in range(len(by)):
        ring = [
            named(m, f"{name}_{bit}_{at}", Mux(by[bit], ring[(at + (way << bit)) % len(ring)], own))
            for at, own in enumerate(ring)
        ]
    return ring
