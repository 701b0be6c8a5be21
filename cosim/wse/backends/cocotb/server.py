"""The cocotb test that `open_cocotb` runs in the simulator: it serves calls to a `MeshBench`."""

from typing import Any

import cocotb

from waferlab.cosim.rtl.remote import Events, serve_calls
from waferlab.cosim.wse.bench.mesh import MeshBench


@cocotb.test()
async def serve(dut: Any) -> None:
    def make_bench(settings: Any, events: Events) -> MeshBench:
        arch, width, height, lockstep, observed, repair = settings
        observer = (lambda *event: events.append(event)) if observed else None
        return MeshBench(
            dut, arch, width, height, lockstep=lockstep, observer=observer, repair=repair
        )

    await serve_calls(make_bench)
