import random

from waferlab.cosim.sunway.backends.model import ModelBackend
from waferlab.cosim.sunway.host.heap import PAGE_BYTES, Heap
from waferlab.cosim.sunway.space import Space
from waferlab.firmware.sunway.arch import SMALL
from waferlab.firmware.sunway.floorplan import MPE, Core, Floorplan
from waferlab.firmware.sunway.memory_map import MAIN_BASE


def test_blocks_start_as_zeros_keep_their_contents_and_all_come_back():
    room, draw = range(MAIN_BASE, MAIN_BASE + 400 * PAGE_BYTES), random.Random(1)
    space = Space(ModelBackend(Floorplan(SMALL, 1, 1)), SMALL, Core(0, MPE))
    heap, blocks = Heap(room, space), {}
    for step in range(600):
        size, old = draw.randint(1, 9) * PAGE_BYTES, b""
        if len(blocks) < draw.randint(1, 12):
            address = heap.allocate(size)
        else:
            old = blocks.pop(address := draw.choice(sorted(blocks)))
            if draw.random() < 0.5:
                assert space.read(address, len(old)) == old
                heap.release(address, len(old))
                continue
            address = heap.resize(address, len(old), size, may_move=True)
        assert space.read(address, size) == old[:size].ljust(size, b"\0")
        blocks[address] = bytes([step % 255 + 1]) * size
        space.write(address, blocks[address])
    for address, data in blocks.items():
        heap.release(address, len(data))
    assert heap.allocate(len(room)) == room.start
