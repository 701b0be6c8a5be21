"""The cocotb test that `open_cocotb` runs in the simulator: it serves calls to a `MeshBench`."""

import os
import pickle
import traceback
from multiprocessing.connection import Connection
from typing import Any

import cocotb

from waferlab.cosim.wse.backends.cocotb.client import CONNECTION_VARIABLE, Reply
from waferlab.cosim.wse.bench.mesh import MeshBench
from waferlab.firmware.errors import RunError


@cocotb.test()
async def serve(dut: Any) -> None:
    events: list[tuple[int, int, int, int]] = []
    with Connection(int(os.environ[CONNECTION_VARIABLE])) as host:
        arch, width, height, lockstep, observed, repair = host.recv()
        observer = (lambda *event: events.append(event)) if observed else None
        bench = MeshBench(
            dut, arch, width, height, lockstep=lockstep, observer=observer, repair=repair
        )
        while call := host.recv():
            method, arguments = call
            try:
                reply = Reply(await getattr(bench, method)(*arguments), None, "", events)
            except Exception as error:
                reply = Reply(None, _portable(error), traceback.format_exc(), events)
            host.send(reply)
            events.clear()


def _portable(error: Exception) -> Exception:
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:
        return RunError(f"{type(error).__name__} in the simulator: {error}")
    return error
