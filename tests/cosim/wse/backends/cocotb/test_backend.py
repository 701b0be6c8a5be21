import asyncio

import numpy as np
import pytest
from vcdvcd import VCDVCD

from tests.cosim.wse.backends.cocotb import packets
from tests.cosim.wse.backends.cocotb.packets import (
    ADDRESS,
    HEIGHT,
    VALUES,
    WIDTH,
    replies,
    round_trip,
    send_packet,
)
from waferlab.cosim.rtl import export_verilog, run_cocotb
from waferlab.cosim.run.failures import Mismatch
from waferlab.cosim.wse.backend import Edge, Until
from waferlab.cosim.wse.backends.cocotb import open_cocotb
from waferlab.firmware.errors import InputError
from waferlab.firmware.wse.arch import WSE2
from waferlab.firmware.wse.fabric import EAST, NORTH, Command
from waferlab.firmware.wse.trace import WRITEBACK, trace_layout
from waferlab.hdl.wse.mesh import Mesh
from waferlab.hdl.wse.tile import Tile


def on_mesh(host, **options):
    with open_cocotb(WSE2, WIDTH, HEIGHT, **options) as backend:
        return asyncio.run(host(backend))


def test_both_simulators_give_the_same_cycles_and_trace(capfd):
    def run(simulator):
        trace = []
        status = on_mesh(round_trip, simulator=simulator, observer=lambda *e: trace.append(e))
        return status, trace

    status, trace = run("verilator")
    assert (status, trace) == run("icarus")
    assert (status.cycle, status.unsent, status.busy_cycles) == (24, 0, 0)
    cycle, x, y, word = trace[0]
    first_write = WRITEBACK.unpack(trace_layout(WSE2).unpack(word).writeback)
    assert (cycle, x, y, first_write) == (0, 0, 0, (1, 2, WSE2.sram_bytes))
    assert capfd.readouterr().out == ""


def test_run_stops_at_the_first_condition_that_holds():
    async def host(backend):
        start = (await backend.run(100, Until())).cycle
        assert (await backend.run(100, Until())).cycle == start
        await send_packet(backend, Command.READ16, 5)
        for until in (Until(finished=True), Until(received=0)):
            status = await backend.run(100, until)
            assert (status.cycle, status.unsent, status.asleep) == (start, 2, False)
        assert (await backend.run(1, Until())).cycle == start + 1
        status = await backend.run(100, Until(sent=True))
        assert (status.cycle, status.unsent) == (start + 3, 0)
        assert not (await backend.run(100, Until(received=2))).asleep
        assert len(await replies(backend)) == 2
        assert (await backend.run(100, Until(received=9))).asleep
        assert len(await replies(backend)) == 3

    on_mesh(host)


def test_a_wavelet_that_nothing_receives_leaves_the_mesh_asleep():
    async def host(backend):
        await backend.send(Edge(1, 0, NORTH), 4, np.arange(3, dtype=np.uint32))
        status = await backend.run(100, Until(sent=True))
        assert (status.asleep, status.unsent) == (True, 3)

    on_mesh(host)


@pytest.mark.parametrize("simulator", ["verilator", "icarus"])
def test_the_backdoor_and_the_host_port_see_one_memory(simulator):
    async def host(backend):
        random = np.random.default_rng(0)
        memory = np.zeros((HEIGHT, WIDTH, WSE2.sram_bytes), np.uint8)
        for address, size in (
            (0, 512),
            (ADDRESS - 1, 71),
            (5, 1),
            (9, 0),
            (WSE2.sram_bytes - 3, 3),
        ):
            data = random.integers(256, size=(HEIGHT, 2, size), dtype=np.uint8)
            memory[:, 1:, address : address + size] = data
            await backend.poke(1, 0, address, data)
        await send_packet(backend, Command.READ16, 20)
        await send_packet(backend, Command.WRITE16, len(VALUES), VALUES, x=0)
        await backend.run(1000, Until())
        halfwords = memory[1, :, ADDRESS:].view("<u2")
        assert await replies(backend) == halfwords[2, :20].tolist()
        halfwords[0, : len(VALUES)] = VALUES
        for address, size in ((1, 600), (WSE2.sram_bytes - 6, 6)):
            seen = await backend.peek(0, 0, address, (HEIGHT, WIDTH, size))
            assert np.array_equal(seen, memory[:, :, address : address + size])

    on_mesh(host, simulator=simulator)


def test_bad_calls_are_refused_and_the_mesh_carries_on():
    async def host(backend):
        with pytest.raises(InputError, match=r"PE \(0, 0\) has no edge to the east"):
            await backend.send(Edge(0, 0, EAST), 0, np.zeros(1, np.uint32))
        with pytest.raises(InputError, match="color must be 0 to 26"):
            await backend.send(Edge(0, 0, NORTH), 27, np.zeros(1, np.uint32))
        with pytest.raises(InputError, match="do not fit a 3x2 mesh"):
            await backend.peek(2, 0, 0, (1, 2, 4))
        with pytest.raises(InputError, match="within the SRAM"):
            await backend.poke(0, 0, WSE2.sram_bytes - 1, np.zeros((1, 1, 2), np.uint8))
        await round_trip(backend)

    on_mesh(host)


class LosesWrites(Tile):
    """A tile whose first bank never hears of a write."""

    def elaborate(self, platform):
        pins = self.banks[0]
        self.banks[0] = inside = pins.signature.create()
        m = super().elaborate(platform)
        self.banks[0] = pins
        m.d.comb += [pins.enable.eq(inside.enable), pins.row.eq(inside.row)]
        m.d.comb += inside.read_data.eq(pins.read_data)
        return m


@pytest.mark.slow
def test_a_changed_tile_is_run_and_its_mismatch_arrives_whole():
    async def host(backend):
        await send_packet(backend, Command.WRITE16, len(VALUES), VALUES, x=0)
        await backend.run(100, Until())
        await backend.peek(0, 1, ADDRESS, (1, 1, 2))

    with pytest.raises(Mismatch) as caught:
        on_mesh(host, tile=LosesWrites, simulator="icarus")
    assert (caught.value.pe, caught.value.expected, caught.value.actual) == (
        (0, 1),
        "34 12",
        "00 00",
    )


@pytest.mark.slow
def test_waves_reach_inside_the_tiles_at_ten_nanoseconds_a_cycle(tmp_path):
    waves = tmp_path / "run.vcd"
    status = on_mesh(round_trip, waves=waves, simulator="icarus")
    dump = VCDVCD(str(waves))
    assert not [name for name in dump.signals if "$" in name or "._" in name]
    assert dump["top.cycle[47:0]"].tv[-1] == ((status.cycle + 1) * 10_000, f"{status.cycle:b}")
    assert "0" in {value for _, value in dump["top.pe_2_1.tile.router.asleep"].tv}


def test_the_bench_works_in_a_users_own_cocotb_test():
    design = export_verilog(Mesh(WSE2, WIDTH, HEIGHT))
    assert run_cocotb(design, packets.__name__) == ["own_bench", "second_bench"]
