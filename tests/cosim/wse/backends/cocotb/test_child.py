"""The simulator process ends with its parent, and its death is reported."""

import asyncio
import os
import select
import signal
import subprocess
import sys

import pytest

from tests.cosim.wse.backends.cocotb.packets import HEIGHT, WIDTH
from waferlab.cosim.wse.backend import Until
from waferlab.cosim.wse.backends.cocotb import open_cocotb
from waferlab.firmware.errors import RunError
from waferlab.firmware.wse.arch import WSE2

LONG_RUN = """
import asyncio
from tests.cosim.wse.backends.cocotb.packets import *
from waferlab.cosim.wse.backends.cocotb import open_cocotb

with open_cocotb(WSE2, WIDTH, HEIGHT) as backend:
    for _ in range(100):
        asyncio.run(send_packet(backend, Command.READ16, 0xFFFF))
    print(backend._child.pid, flush=True)
    backend.run(10**9, Until()).send(None)
"""


def test_a_dead_simulator_gives_its_log():
    with open_cocotb(WSE2, WIDTH, HEIGHT) as backend:
        asyncio.run(backend.run(1, Until()))
        backend._child.kill()
        for _ in range(2):
            with pytest.raises(RunError, match=r"(?s)died with status -9.*Running on"):
                asyncio.run(backend.run(1, Until()))


@pytest.mark.skipif(not hasattr(os, "pidfd_open"), reason="waits for another's child as Linux can")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_parent_leaves_no_simulator(stop, tmp_path, pytestconfig):
    with subprocess.Popen(
        [sys.executable, "-c", LONG_RUN],
        stdout=subprocess.PIPE,
        cwd=pytestconfig.rootpath,
        env=os.environ | {"TMPDIR": str(tmp_path)},
    ) as parent:
        simulator = os.pidfd_open(int(parent.stdout.readline()))
        assert not select.select([simulator], [], [], 0.3)[0]
        parent.send_signal(stop)
        assert select.select([simulator], [], [], 60)[0]
        os.close(simulator)
