import asyncio
from types import SimpleNamespace

import numpy as np

from waferlab.cosim.wse.link import counters
from waferlab.firmware import Program


def test_a_count_that_carries_as_it_is_read_is_read_again(monkeypatch):
    torn = iter([(0xFFFF, 1), (9, 1)])  # it went from 0xFFFF to 0x10000 between two halves

    async def read_register(link, mask, register):
        return np.tile(np.uint16(next(torn)), (1, 1, 7))

    monkeypatch.setattr(counters, "read_register", read_register)
    link = SimpleNamespace(program=Program(1, 1), quiescent=False)
    assert asyncio.run(counters.read_events(link))["stalled_cycles"].item() == 0x10009
