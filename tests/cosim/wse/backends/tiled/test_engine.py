"""What the engine saves: evaluations, memory and booting. None of it may show in a result."""

import asyncio
from contextlib import contextmanager

import numpy as np
import pytest

from tests.cosim.wse.backends.tiled.changed_tile import ChangedTile, reading_rows
from waferlab.cosim import Device, Host
from waferlab.cosim.wse.backends.tiled import open_tiled
from waferlab.cosim.wse.link.host_ports import read_register
from waferlab.cosim.wse.link.link import HostLink
from waferlab.firmware import WSE2, Program, Rect, RunError, assemble
from waferlab.firmware.wse import registers
from waferlab.firmware.wse.random_programs import random_program

SIDE = 6
PAGE_BYTES = 512
SOURCE = """
count:  li t0, 500
1:      addi t0, t0, -1
        bnez t0, 1b
        host.done
        task.end
mark:   la t0, table
        li t1, 0xAB
        sb t1, 5(t0)
        host.done
        task.end
        .data
        .balign 1024
table:  .fill 4096, 1, 7
"""


@contextmanager
def loaded(program=None, back_door=True, **options):
    if program is None:
        program = Program(SIDE, SIDE)
        program.place(assemble(SOURCE))
    with open_tiled(program.arch, program.width, program.height, **options) as backend:
        host = Host(program, backend, back_door=back_door)
        asyncio.run(host.load())
        yield host, backend


def tiles_evaluated_in_a_cycle(sleep, where):
    with loaded(sleep=sleep) as (host, backend):
        asyncio.run(host.launch("count", where, wait=False))
        before = backend.evaluated
        cycles = asyncio.run(host.wait())
        assert cycles > 1000
        return round((backend.evaluated - before) / cycles)


@pytest.mark.parametrize(
    ("sleep", "where", "tiles"),
    [
        ("skip", Rect(2, 3), 1),
        ("skip", Rect(1, 1, 3, 2), 6),
        ("simulate", Rect(2, 3), SIDE * SIDE),
        ("check", Rect(2, 3), SIDE * SIDE),
    ],
)
def test_sleeping_tiles_are_evaluated_only_on_request(sleep, where, tiles):
    assert tiles_evaluated_in_a_cycle(sleep, where) == tiles


def test_a_page_is_shared_until_a_tile_writes_it():
    with loaded() as (host, backend):
        timing = 2 * PAGE_BYTES  # the host times its copies on two PEs
        assert backend.band.grid.owned_bytes() == timing
        asyncio.run(host.launch("count"))
        assert backend.band.grid.owned_bytes() == timing
        asyncio.run(host.launch("mark", Rect(4, 1)))
        assert backend.band.grid.owned_bytes() == timing + PAGE_BYTES
        wanted = np.full((SIDE, SIDE, 4096), 7, np.uint8)
        wanted[1, 4, 5] = 0xAB
        np.testing.assert_array_equal(asyncio.run(host.read("table", np.uint8)), wanted)


def test_the_host_shares_what_it_gives_to_many_and_not_what_it_gives_to_each():
    with loaded() as (host, backend):
        before = backend.band.grid.owned_bytes()
        asyncio.run(host.write("table", np.arange(1024, dtype=np.uint32)))
        assert backend.band.grid.owned_bytes() == before
        own = np.arange(2 * 1024, dtype=np.uint32).reshape(1, 2, 1024)
        asyncio.run(host.write("table", own, Rect(3, 3, 2, 1)))
        assert backend.band.grid.owned_bytes() == before + 2 * 4096


def test_overlapping_writes_show_only_where_they_were_made():
    random = np.random.default_rng(0)
    wanted = np.zeros((SIDE, SIDE, 4096), np.uint8)
    with open_tiled(WSE2, SIDE, SIDE) as backend:
        for _ in range(200):
            (x, right), (y, bottom), (start, end) = (
                sorted(random.choice(size + 1, 2, replace=False).tolist()) for size in wanted.shape
            )
            part = wanted[y:bottom, x:right, start:end]
            shape = part.shape if random.random() < 0.05 else part.shape[-1:]
            part[...] = data = np.broadcast_to(random.integers(0, 256, shape, np.uint8), part.shape)
            asyncio.run(backend.poke(x, y, start, data))
            np.testing.assert_array_equal(asyncio.run(backend.peek(0, 0, 0, wanted.shape)), wanted)


def after_loading(program, back_door):
    """Every register that the program sets or the host can see change, and the SRAM."""
    with loaded(program, back_door) as (_, backend):
        link = HostLink(program, backend, back_door=False)
        found = {
            each.name: asyncio.run(read_register(link, program.select(None), each)).tolist()
            for each in registers.REGISTERS
            if each.count(program.arch) and each not in (registers.CYCLE, registers.EVENTS)
        }
        shape = program.height, program.width, program.arch.sram_bytes
        return found, asyncio.run(backend.peek(0, 0, 0, shape)).tobytes()


@pytest.mark.parametrize("seed", range(2))
def test_booting_by_kinds_equals_loading_through_the_fabric(seed):
    program = random_program(WSE2, 4, 3, seed).program
    # Like PEs in corners, on edges and inside, so that one is booted for the others.
    program.place(assemble(SOURCE), Rect(0, 0, 3, 3))
    assert after_loading(program, back_door=True) == after_loading(program, back_door=False)


@pytest.mark.slow
def test_a_changed_tile_just_works():
    with Device(reading_rows(3, 2), tile=ChangedTile, sleep="check") as device:
        device.launch("main")
        assert device.read("row", np.uint16)[..., 0].tolist() == [[100] * 3, [101] * 3]


@pytest.mark.slow
def test_a_tile_that_changes_in_its_sleep_is_named():
    with pytest.raises(RunError, match=r"^PE \(1, 2\) changed \S*restless while it said that it"):
        with Device(reading_rows(3, 3), tile=ChangedTile, sleep="check") as device:
            device.launch("main")


def test_a_process_exports_a_tile_once_though_its_source_is_then_edited(monkeypatch, capfd):
    Device(Program(1, 1)).__enter__().close()
    capfd.readouterr()
    monkeypatch.setattr("waferlab.cosim.rtl.recipes._PROCESS_STARTED", 0)
    with Device(Program(1, 1)):
        assert "exporting" not in capfd.readouterr().err
