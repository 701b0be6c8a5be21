# amaranth: UnusedElaboratable=no
import pytest
from amaranth import Module, ResetSignal, Signal

from tests.hdl.lib.windows import Access
from tests.support.blocks import PACES, simulate
from waferlab.hdl.lib.crossbar import Banking
from waferlab.hdl.lib.scratchpad import Scratchpad

BANKING = Banking(banks=4, rows=8, word_bytes=4, address_bits=8)


@PACES
@pytest.mark.parametrize("size", [8, 32])
def test_each_reader_gets_the_old_data_and_keeps_it_until_it_goes_again(size, idle, stall):
    pad = Scratchpad(BANKING, size=size, readers=2)

    async def bench(sim, dice):
        memory, latest = bytearray(size), {}
        for _ in range(200):
            for number, port in enumerate(pad.readers):
                read = Access.random(dice, BANKING, size, writes=False)
                read.drive(sim, port, go := dice.random() >= stall)
                if go:
                    latest[number] = read, read.expected(memory)
            write = Access.random(dice, BANKING, size, writes=True)
            write.drive(sim, pad.writer, go := dice.random() >= idle)
            if go:
                write.store(memory)
            await sim.tick()
            for number, (read, expected) in latest.items():
                assert read.found(sim, pad.readers[number]) == expected
        assert len(latest) == 2

    simulate(pad, bench)


@pytest.mark.parametrize("size", [8, 32])
def test_a_reset_zeroes_it_whatever_the_writer_does(size):
    m = Module()
    m.submodules.pad = pad = Scratchpad(BANKING, size=size, readers=1)
    m.d.comb += ResetSignal().eq(reset := Signal())
    starts = range(0, size, BANKING.window_bytes)

    async def bench(sim, dice):
        for resetting, byte in ((0, b"x"), (1, b"\0")):
            sim.set(reset, resetting)
            for start in starts:
                Access(BANKING, start, 8, b"x" * 8).drive(sim, pad.writer, go=True)
                await sim.tick()
            sim.set(reset, 0)
            sim.set(pad.writer.go, 0)
            for start in starts:
                (read := Access(BANKING, start, 8, None)).drive(sim, pad.readers[0], go=True)
                await sim.tick()
                assert read.found(sim, pad.readers[0]) == byte * 8

    simulate(m, bench)


@pytest.mark.parametrize(
    ("size", "readers", "message"),
    [
        (4, 1, "size must be a power of two from 8 up, not 4"),
        (24, 1, "size must be a power of two from 8 up, not 24"),
        (16, 0, "readers must be at least 1, not 0"),
    ],
)
def test_an_impossible_one_is_refused(size, readers, message):
    with pytest.raises(ValueError, match=message):
        Scratchpad(BANKING, size=size, readers=readers)
