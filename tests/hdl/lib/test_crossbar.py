# amaranth: UnusedElaboratable=no
from dataclasses import replace

import pytest
from amaranth import Module, ResetSignal, Signal
from amaranth.lib import wiring

from tests.hdl.lib.windows import Access, rest
from tests.support.blocks import PACES, simulate
from waferlab.hdl.lib.crossbar import Banking, Crossbar
from waferlab.hdl.lib.sram import Sram

BANKING = Banking(banks=4, rows=3, word_bytes=4, address_bits=8)
SHAPES = pytest.mark.parametrize(
    "banking",
    [BANKING, replace(BANKING, banks=2), Banking(banks=8, rows=2, word_bytes=8, address_bits=32)],
    ids=lambda banking: f"{banking.banks} banks",
)
PORTS, WRITERS = 3, (0, 2)


def size_of(banking):
    return banking.banks * banking.rows * banking.word_bytes


def with_banks(banking, short=()):
    m, crossbar = Module(), Crossbar(banking, ports=PORTS, writers=WRITERS, short=short)
    banks = [Sram(rows=banking.rows, word_bytes=banking.word_bytes) for _ in crossbar.banks]
    m.submodules += [crossbar, *banks]
    for port, bank in zip(crossbar.banks, banks, strict=True):
        wiring.connect(m, port, bank.port)
    return m, crossbar.ports, banks


@PACES
@SHAPES
def test_ports_share_the_banks_as_one_memory(banking, idle, stall):
    """A port that stalls claims its banks but does not go, and so keeps later ports out."""
    m, ports, banks = with_banks(banking)

    async def bench(sim, dice):
        memory, waiting, shared_cycles = bytearray(size_of(banking)), {}, 0
        for cycle in range(260):
            claimed, going = set(), {}
            starts = cycle < 200 and cycle % 10 < 6  # in bursts, or the last port could starve
            for number, port in enumerate(ports):
                if number not in waiting and starts and dice.random() >= idle:
                    writes = number in WRITERS and dice.random() < 0.5
                    waiting[number] = Access.random(dice, banking, len(memory), writes=writes)
                if (access := waiting.get(number)) is None:
                    rest(sim, port)
                    continue
                if not access.banks & claimed and dice.random() >= stall:
                    going[number] = waiting.pop(number)
                access.drive(sim, port, number in going)
                claimed |= access.banks
            await sim.tick()
            shared_cycles += len(going) > 1
            for number, access in going.items():
                if access.data:
                    access.store(memory)
                else:
                    assert access.found(sim, ports[number]) == access.expected(memory)
        assert shared_cycles
        assert not waiting
        words = (sim.get(bank.words[row]) for row in range(banking.rows) for bank in banks)
        assert b"".join(word.to_bytes(banking.word_bytes, "little") for word in words) == memory

    simulate(m, bench)


@SHAPES
@pytest.mark.parametrize("short", [(), (1,)])
def test_a_port_reads_its_bytes_and_then_zeros_for_an_empty_window(banking, short):
    m, (_, port, _), banks = with_banks(banking, short)
    size = banking.word_bytes

    async def bench(sim, dice):
        memory = dice.randbytes(size_of(banking))
        for at in range(0, len(memory), size):
            row, bank = divmod(at // size, banking.banks)
            sim.set(banks[bank].words[row], int.from_bytes(memory[at : at + size], "little"))
        for start in range(0, len(memory) - size + 1, 2):
            (access := Access(banking, start, size, None)).drive(sim, port, go=True)
            await sim.tick()
            assert access.found(sim, port) == access.expected(memory)
        sim.set(port.window, [{}, {}])
        await sim.tick()
        assert sim.get(port.read_data) == 0

    simulate(m, bench)


@SHAPES
def test_a_reset_zeroes_every_bank_whatever_the_ports_do(banking):
    m, ports, banks = with_banks(banking)
    m.d.comb += ResetSignal().eq(reset := Signal())
    words = [bank.words[row] for bank in banks for row in range(banking.rows)]

    async def bench(sim, dice):
        for cycles, is_enough in ((1, False), (1 << (banking.rows - 1).bit_length(), True)):
            for word in words:
                sim.set(word, -1)
            sim.set(reset, 1)
            for _ in range(cycles):
                for number, port in enumerate(ports):
                    access = Access.random(
                        dice, banking, size_of(banking), writes=number in WRITERS
                    )
                    access.drive(sim, port, go=True)
                await sim.tick()
            assert any(map(sim.get, words)) != is_enough

    simulate(m, bench)


@SHAPES
def test_windows_cover_their_bytes_and_know_what_they_share(banking):
    m, address, halves = Module(), Signal(banking.address_bits), Signal(banking.word_bytes)
    ours, theirs, banked = Signal(banking.window), Signal(banking.window), Signal()
    m.d.comb += banking.cover(ours, address, banking.from_word(address, halves), banked=banked)
    ring, turn = Signal(8 * banking.window_bytes), banking.halfwords(address)
    counts = banking.word_bytes, banking.word_halves
    folded = [banking.fold(ring, turn, count) for count in counts]
    written = [banking.from_lanes(ring[: 16 * count], turn) for count in counts]

    async def bench(sim, dice):
        for _ in range(60):
            a, b = (Access.random(dice, banking, size_of(banking), writes=False) for _ in range(2))
            sim.set(address, a.start)
            sim.set(halves, (1 << a.length // 2) - 1)
            sim.set(banked, in_banks := dice.random() < 0.8)
            sim.set(theirs, b.window)
            for word, wanted in zip(sim.get(ours), a.window, strict=True):
                assert (word.used, word.halves) == (
                    bool(wanted) & in_banks,
                    wanted.get("halves", 0),
                )
                assert word.pair == wanted.get("pair", word.pair)
            assert sim.get(banking.unbanked(ours)) != in_banks
            assert sim.get(banking.collide(ours, theirs)) == bool(in_banks and a.banks & b.banks)
            assert sim.get(banking.overlap(ours, theirs)) == bool({*a.addresses} & {*b.addresses})

            data = dice.randbytes(banking.window_bytes)
            sim.set(ring, int.from_bytes(data, "little"))
            for count, small, large in zip(counts, folded, written, strict=True):
                places = a.places[: 2 * count]
                kept = sim.get(small).to_bytes(2 * count, "little")
                assert [kept[at % len(kept)] for at in places] == [data[at] for at in places]
                turned = sim.get(large).to_bytes(len(data), "little")
                assert bytes(turned[at] for at in places) == data[: len(places)]

    simulate(m, bench)


@pytest.mark.parametrize(
    ("start", "data", "message"),
    [(16, None, "port 1 uses a bank that an earlier port claims"), (4, b"ab", "is no writer")],
)
def test_misuse_fails_an_assert(start, data, message):
    m, ports, _ = with_banks(BANKING)

    async def bench(sim, dice):
        Access(BANKING, 0, 2, None).drive(sim, ports[0], go=False)
        Access(BANKING, start, 2, data).drive(sim, ports[1], go=True)
        await sim.tick()

    with pytest.raises(AssertionError, match=message):
        simulate(m, bench)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"banks": 1}, "banks must be a power of two from 2 up, not 1"),
        ({"banks": 6}, "banks must be a power of two from 2 up, not 6"),
        ({"word_bytes": 1}, "word_bytes must be a power of two from 2 up, not 1"),
        ({"word_bytes": 12}, "word_bytes must be a power of two from 2 up, not 12"),
        ({"rows": 0}, "rows must be at least 1, not 0"),
        ({"address_bits": 5}, "address_bits must be at least 6, not 5"),
    ],
)
def test_an_impossible_banking_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        replace(BANKING, **change)


@pytest.mark.parametrize("writers", [(), (3,), (-1,), (2, 0), (1, 1)])
def test_writers_that_are_not_ports_in_order_are_refused(writers):
    with pytest.raises(ValueError, match="writers must be some of the 3 ports, in order"):
        Crossbar(BANKING, ports=3, writers=writers)
