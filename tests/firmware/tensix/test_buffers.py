import numpy as np
import pytest

from waferlab.firmware.errors import InputError
from waferlab.firmware.tensix.arch import SMALL, WORMHOLE
from waferlab.firmware.tensix.buffers import Allocator, Sharding
from waferlab.firmware.tensix.floorplan import Floorplan

PLAN = Floorplan(SMALL, 3, 2)


def test_interleaved_pages_go_round_the_banks_at_their_alignment():
    allocator = Allocator(Floorplan(WORMHOLE, 8, 8))
    dram = allocator.allocate(30, 40)
    assert [dram.locate(page) for page in (0, 11, 12, 29)] == [(0, 32), (11, 32), (0, 96), (5, 160)]
    assert dram.accessor_args() == [2, 64]
    l1 = allocator.allocate(65, 40, "l1")
    assert l1.address == allocator.l1_end == WORMHOLE.l1_bytes - 96
    assert [l1.locate(page) for page in (9, 64)] == [
        ((1, 1), l1.address),
        ((0, 0), l1.address + 48),
    ]
    assert l1.accessor_args() == [0, 48]


def test_a_shard_that_overhangs_keeps_its_gaps():
    sharding = Sharding((3, 3), (2, 2), ((0, 0), (1, 0), (2, 1)))
    buffer = Allocator(PLAN).allocate(9, 16, "l1", sharding)
    places = [(bank, (at - buffer.address) // 16) for bank, at in map(buffer.locate, range(9))]
    a, b, c = sharding.banks
    assert places == [(a, 0), (a, 1), (b, 0), (a, 2), (a, 3), (b, 2), (c, 0), (c, 1), (a, 4)]
    assert buffer.bank_bytes == 8 * 16
    assert buffer.accessor_args() == [1, 16, 2, 3, 3, 3, 2, 2, 0x1312_1212, 0x1413]


@pytest.mark.parametrize("sharding", [None, Sharding((5, 3), (2, 2), ((0, 1), (2, 0)))])
def test_scatter_puts_each_page_where_it_is_located_and_gather_undoes_it(sharding):
    buffer = Allocator(PLAN).allocate(15, 10, "l1", sharding)
    data = np.random.default_rng(1).bytes(buffer.size)
    images = buffer.scatter(data)

    def peek(bank, address, size):
        return images[bank][address - buffer.address :][:size]

    assert b"".join(peek(*buffer.locate(page), 10) for page in range(15)) == data
    assert buffer.gather(peek) == data
    with pytest.raises(InputError, match="holds 150 bytes, not 149"):
        buffer.scatter(data[1:])


@pytest.mark.parametrize("kind", ["dram", "l1"])
def test_buffers_never_overlap_and_freed_room_comes_back(kind):
    allocator, random, live = Allocator(PLAN), np.random.default_rng(2), []
    first = allocator.allocate(1, 64, kind)
    allocator.free(first)
    for _ in range(300):
        if live and random.random() < 0.45:
            allocator.free(live.pop(random.integers(len(live))))
        else:
            live.append(allocator.allocate(*random.integers(1, 50, 2).tolist(), kind))
        spans = sorted((each.address, each.address + each.bank_bytes) for each in live)
        edges = [edge for span in spans for edge in span]
        assert edges == sorted(edges)
        assert not any(start % 32 for start, _ in spans)
    for each in live:
        allocator.free(each)
    assert allocator.allocate(1, 64, kind).address == first.address
    with pytest.raises(InputError, match="is not allocated"):
        allocator.free(first)


def test_running_out_says_by_how_much():
    allocator = Allocator(PLAN, l1_start=SMALL.l1_bytes - 4096)
    allocator.allocate(6, 1024, "l1")
    with pytest.raises(InputError, match=r"out of L1: .* needs 4,096 .* 1,024 more than"):
        allocator.allocate(7, 2048, "l1")


@pytest.mark.parametrize(
    ("kind", "sharding", "message"),
    [
        ("l1", Sharding((2, 2), (1, 1), ((0, 2),)), r"\(0, 2\): there are 3 x 2 workers"),
        ("dram", Sharding((2, 2), (1, 1), (2,)), "2 banks of DRAM"),
        ("dram", Sharding((2, 2), (1, 1), (0, 0)), "all different"),
        ("dram", Sharding((2, 3), (1, 1), (0,)), "4 pages are no grid"),
    ],
)
def test_impossible_shards_are_refused(kind, sharding, message):
    with pytest.raises(InputError, match=message):
        Allocator(PLAN).allocate(4, 32, kind, sharding)
