"""Host traffic for a 3 x 2 mesh, written against `Backend`, and a user's own cocotb tests."""

import cocotb
import numpy as np
import pytest

from waferlab.cosim.wse.backend import Edge, Until
from waferlab.cosim.wse.bench.mesh import MeshBench
from waferlab.firmware.errors import InputError
from waferlab.firmware.wse.arch import WSE2
from waferlab.firmware.wse.fabric import HEADER, REPLY, SPAN, WEST, Command

WIDTH, HEIGHT = 3, 2
ROW = Edge(0, 1, WEST)
ADDRESS = 0x102
VALUES = [0x1234, 0xBEEF, 7]


async def send_packet(backend, action, count, words=(), *, x=2):
    header = HEADER.pack(first_x=x, last_x=x, action=action)
    packet = [header, SPAN.pack(address=ADDRESS, count=count), *words]
    await backend.send(ROW, WSE2.command_color, np.array(packet, np.uint32))


async def replies(backend):
    taken = await backend.take()
    assert list(taken) == [(ROW, WSE2.reply_color)]
    return [REPLY.unpack(word).value for word in taken[ROW, WSE2.reply_color].tolist()]


async def round_trip(backend):
    await send_packet(backend, Command.WRITE16, len(VALUES), VALUES)
    await send_packet(backend, Command.READ16, len(VALUES))
    status = await backend.run(1000, Until())
    assert status.asleep
    assert await replies(backend) == VALUES
    return status


@cocotb.test()
async def own_bench(dut):
    with pytest.raises(InputError, match="not a 2x3 Mesh"):
        MeshBench(dut, WSE2, HEIGHT, WIDTH)
    assert (await round_trip(MeshBench(dut, WSE2, WIDTH, HEIGHT))).checked > 0


@cocotb.test()
async def second_bench(dut):
    with pytest.raises(InputError, match="has run before"):
        await MeshBench(dut, WSE2, WIDTH, HEIGHT).run(1, Until())
