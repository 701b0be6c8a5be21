"""Word-interleaved SRAM banks, shared by several ports that each reach two neighbouring words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.hdl import Assert
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2, exact_log2

from waferlab.hdl.lib.component import Component, Interface
from waferlab.hdl.lib.logic import any_of, named, select, thermometer
from waferlab.hdl.lib.relay import relay, steering
from waferlab.hdl.lib.sram import SramPort
from waferlab.hdl.lib.wipe import Wipe, wipe

_Offer = tuple[Value, Value]  # whether a bank is chosen, and its data


@dataclass(frozen=True, kw_only=True)
class Banking:
    """Where bytes live.

    A *window* is one word or two neighbours, so it has at most one even and one odd word. Keeping
    them in that order halves the crossbar: each half meets only every other bank. A window's data
    is then a ring, which has to be turned so that the addressed byte comes first.
    """

    banks: int
    rows: int
    word_bytes: int
    address_bits: int

    def __post_init__(self) -> None:
        for name in ("banks", "word_bytes"):
            if (size := getattr(self, name)) < 2 or size & size - 1:
                raise ValueError(f"{name} must be a power of two from 2 up, not {size}")
        if self.rows < 1:
            raise ValueError(f"rows must be at least 1, not {self.rows}")
        if (least := ceil_log2(self.banks * self.rows * self.word_bytes)) > self.address_bits:
            raise ValueError(f"address_bits must be at least {least}, not {self.address_bits}")

    @property
    def offset_bits(self) -> int:
        return exact_log2(self.word_bytes)

    @property
    def window_bytes(self) -> int:
        return 2 * self.word_bytes

    @property
    def column_bits(self) -> int:
        """The bits of a `pair` that choose among the even, or the odd, banks."""
        return exact_log2(self.banks // 2)

    @property
    def word_halves(self) -> int:
        return self.word_bytes // 2

    @property
    def window(self) -> data.ArrayLayout:
        """For each word: whether it takes a bank, which `halves` it touches, and its `pair`.

        That is the word's number without its lowest bit.
        """
        pair_bits = self.address_bits - self.offset_bits - 1
        word = {"used": 1, "halves": self.word_halves, "pair": pair_bits}
        return data.ArrayLayout(data.StructLayout(word), 2)

    def from_word(self, address: Value, halves: Any) -> Value:
        """A mask of halfwords that counts from `address`, now from the start of its word."""
        return (Value.cast(halves) << address[1 : self.offset_bits])[: self.word_bytes]

    def cover(self, window: Any, address: Value, halves: Value, *, banked: Any = 1) -> list[Any]:
        """Statements that point `window` at `halves`, which count from the word of `address`."""
        odd, pair = address[self.offset_bits], address[self.offset_bits + 1 :]
        first, second = halves[: self.word_halves], halves[self.word_halves :]
        return [
            window[0].halves.eq(Mux(odd, second, first)),
            window[0].used.eq(banked & Mux(odd, second.any(), first.any())),
            window[0].pair.eq(pair + odd if len(second) else pair),
            window[1].halves.eq(Mux(odd, first, second)),
            window[1].used.eq(banked & Mux(odd, first.any(), second.any())),
            window[1].pair.eq(pair),
        ]

    def overlap(self, a: Any, b: Any) -> Value:
        """Whether two windows share a halfword."""
        return any_of(
            (a[h].halves & b[h].halves).any() & (a[h].pair == b[h].pair) for h in range(2)
        )

    def unbanked(self, window: Any) -> Value:
        """Whether a window touches memory that is not in the banks."""
        return any_of(word.halves for word in window).any() & ~any_of(word.used for word in window)

    def collide(self, a: Any, b: Any) -> Value:
        """Whether two windows share a bank."""
        bits = self.column_bits
        return any_of(
            a[h].used & b[h].used & (a[h].pair[:bits] == b[h].pair[:bits]) for h in range(2)
        )

    def fold(self, ring: Value, first: Value, count: int) -> Value:
        """A ring of `count` halfwords, which holds so many of a window's from number `first` on.

        `count` is all of them, or half.
        """
        if count == self.word_bytes:
            return ring
        even, odd = ring[: 16 * count], ring[16 * count :]
        wraps = thermometer(first[:-1], count)
        return Cat(
            Mux(first[-1] ^ wraps[at], odd.word_select(at, 16), even.word_select(at, 16))
            for at in range(count)
        )

    def from_lanes(self, lanes: Value, first: Value) -> Value:
        """A window's data, with the lanes from halfword `first` on. They may fill half of it."""
        count = len(lanes) // 16
        turned = select(first, [lanes.rotate_left(16 * n) for n in range(count)])
        return turned.replicate(self.word_bytes // count)

    def halfwords(self, address: Value) -> Value:
        """Where an even address lies in the ring."""
        return address[1 : self.offset_bits + 1]


class BankPort(wiring.Signature):
    """`window` claims banks, and the access happens on `go`, which must respect `Banking.collide`.

    Claiming is apart from going so that the slow decision to go does not sit in front of the
    address multiplexers. `read_data` arrives in the next cycle, and is zero if the window is empty.
    """

    def __init__(self, banking: Banking) -> None:
        super().__init__(
            {
                "window": Out(banking.window),
                "go": Out(1),
                "write": Out(banking.window_bytes),
                "write_data": Out(8 * banking.window_bytes),
                "read_data": In(8 * banking.window_bytes),
            }
        )


def _chosen_earlier(m: Module, name: str, offers: Sequence[_Offer], *, when: Value) -> Value:
    """The data that was chosen in the latest cycle of `when`, or zero if none was."""
    terms = []
    for first in range(0, len(offers), 4):  # the data comes late, so the relays are short
        flags, words = zip(*offers[first : first + 4], strict=True)
        # With the marks themselves in the register, synthesis undoes the relay.
        steered = steering(Cat(flags))
        choice = Signal(len(steered), name=f"{name}_choice{first}", reset_less=True)
        with m.If(when):
            m.d.sync += choice.eq(steered)
        terms.append(relay(m, f"{name}_from{first}", choice, words))
    return named(m, name, any_of(terms))


class Crossbar(Component):
    """Gives each bank to the first port that claims it. `writers` lists the ports that write.

    The windows of the `short` ports never touch the same halfword of both words. Such a port gets
    its halfwords in both halves of `read_data`, which takes fewer LUTs than choosing afterwards.

    While reset lasts, it zeroes a row of every bank in each cycle.
    """

    def __init__(
        self, banking: Banking, *, ports: int, writers: Sequence[int], short: Sequence[int] = ()
    ) -> None:
        if not writers or list(writers) != sorted(set(writers) & set(range(ports))):
            raise ValueError(f"writers must be some of the {ports} ports, in order, not {writers}")
        self._banking, self._writers, self._short = banking, writers, short
        sram = SramPort(rows=banking.rows, word_bytes=banking.word_bytes)
        super().__init__(
            {
                "ports": In(BankPort(banking)).array(ports),
                "banks": Out(sram).array(banking.banks),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        wiping = wipe(m, self._banking.rows)
        for half in range(2):
            self._connect_half(m, half, wiping)
        for number, port in enumerate(self.ports):
            m.d.comb += port.read_data.eq(self._read(m, number, port))
            if number not in self._writers:
                with m.If(port.go):
                    m.d.sync += Assert(port.write == 0, f"port {number} writes, but is no writer")
        return m

    def _read(self, m: Module, number: int, port: Interface[BankPort]) -> Value:
        def offers(half: int, wanted: Value, bits: slice) -> list[_Offer]:
            column = port.window[half].pair[: self._banking.column_bits]
            banks = enumerate(self.banks[half::2])
            return [(wanted & (column == at), bank.read_data[bits]) for at, bank in banks]

        even, odd = port.window
        if number in self._short:
            halfwords = [slice(16 * at, 16 * at + 16) for at in range(self._banking.word_halves)]
            parts = [
                offers(0, even.halves[at], bits) + offers(1, odd.halves[at], bits)
                for at, bits in enumerate(halfwords)
            ]
        else:
            parts = [offers(0, even.used, slice(None)), offers(1, odd.used, slice(None))]
        read = Cat(
            _chosen_earlier(m, f"read{number}_{at}", part, when=port.go)
            for at, part in enumerate(parts)
        )
        return read.replicate(len(port.read_data) // len(read))

    def _connect_half(self, m: Module, half: int, wiping: Wipe) -> None:
        banks, bits = self.banks[half::2], self._banking.column_bits
        size = self._banking.word_bytes
        claims = []
        for number, port in enumerate(self.ports):
            word = port.window[half]
            claim = Signal(len(banks), name=f"claim{number}_{half}")
            m.d.comb += claim.eq((word.used & ~wiping.active) << word.pair[:bits])
            claims.append(claim)

        goings = [Mux(port.go, claim, 0) for port, claim in zip(self.ports, claims, strict=True)]
        for number in range(1, len(claims)):
            lost = goings[number] & any_of(claims[:number])
            m.d.sync += Assert(lost == 0, f"port {number} uses a bank that an earlier port claims")
        enables = named(m, f"enables{half}", any_of(goings))

        # The last port has the banks that no other claims, and lends its row to the wipe.
        rows = [port.window[half].pair[bits:] for port in self.ports]
        rows[-1] = named(m, f"last_row{half}", Mux(wiping.active, wiping.address, rows[-1]))
        free = [~any_of([Const(0, len(banks)), *claims[:number]]) for number in range(len(claims))]
        grants = [named(m, f"grant{n}_{half}", claim & free[n]) for n, claim in enumerate(claims)]
        writers = [(self.ports[number], grants[number]) for number in self._writers]
        unclaimed = named(m, f"unclaimed{half}", free[-1])
        for at, bank in enumerate(banks):
            masks = (Mux(won[at], port.write.word_select(half, size), 0) for port, won in writers)
            values = (
                Mux(won[at], port.write_data.word_select(half, 8 * size), 0)
                for port, won in writers
            )
            addressing = zip([*grants[:-1], unclaimed], rows, strict=True)
            m.d.comb += [
                bank.enable.eq(enables[at] | wiping.active),
                bank.row.eq(any_of(Mux(won[at], row, 0) for won, row in addressing)),
                bank.write.eq(Mux(wiping.active, -1, any_of(masks))),
                bank.write_data.eq(any_of(values)),
            ]
