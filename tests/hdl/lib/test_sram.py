# amaranth: UnusedElaboratable=no
import pytest

from tests.support.blocks import simulate
from waferlab.hdl.lib.sram import Sram


@pytest.mark.parametrize("idle", [0, 0.6])
@pytest.mark.parametrize(("rows", "size"), [(1, 1), (6, 4), (8, 16)])
def test_a_read_gives_the_bytes_last_written(rows, size, idle):
    sram = Sram(rows=rows, word_bytes=size)
    port = sram.port

    async def bench(sim, dice):
        words = [bytearray(size) for _ in range(rows)]
        for _ in range(300):
            enable, row, data = dice.random() >= idle, dice.randrange(rows), dice.randbytes(size)
            write = dice.choice([0, dice.getrandbits(size)])
            sim.set(port.enable, enable)
            sim.set(port.row, row)
            sim.set(port.write, write)
            sim.set(port.write_data, int.from_bytes(data, "little"))
            await sim.tick()
            if enable and not write:
                assert sim.get(port.read_data).to_bytes(size, "little") == words[row]
            for at in range(size):
                if enable and write >> at & 1:
                    words[row][at] = data[at]
        assert [sim.get(sram.words[row]).to_bytes(size, "little") for row in range(rows)] == words

    simulate(sram, bench)


@pytest.mark.parametrize(("rows", "size"), [(0, 4), (4, 0)])
def test_an_empty_one_is_refused(rows, size):
    with pytest.raises(ValueError, match=f"a row and a byte, not {rows} rows of {size}"):
        Sram(rows=rows, word_bytes=size)
