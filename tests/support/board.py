"""A simulated board behind a pseudo-terminal, on a line that can lose and spoil bytes."""

import os
import select
import subprocess
import threading
import time
import tty
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from cocotb_tools import config

from waferlab.cosim.rtl import export_verilog, find_simulator
from waferlab.cosim.rtl.verilator import build_with_verilator
from waferlab.hdl.boards.platforms import CLOCK_HZ
from waferlab.hdl.wse.board.board import Board
from waferlab.hdl.wse.board.mesh import BoardMesh

DIVISOR = 4
MAIN = Path(__file__).with_suffix(".cpp").read_text()


@cache
def rtl(arch, width, height, analyser=True):
    """The simulator. Its tile has a trace port, since other tests build that one."""
    mesh = BoardMesh(arch, width, height, trace=True)
    design = export_verilog(Board(mesh, analyser=analyser, baud=CLOCK_HZ // DIVISOR))
    return build_with_verilator(
        find_simulator("verilator"), design, debug=False, waves=False, main=MAIN
    )[0]


class Cable:
    """`to_board` and `to_host` see each piece of the traffic, and return what gets through."""

    def __init__(self, program, divisor):
        self.to_board = self.to_host = lambda data: data
        self._command, self._board = [program, str(divisor)], None
        self._ours, self._theirs = os.openpty()
        tty.setraw(self._theirs)
        self.port = os.ttyname(self._theirs)
        self._lock, self._stopped = threading.Lock(), False
        self.power_up()

    def power_up(self):
        with self._lock:
            self._power_down()
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
            environment = os.environ | {"LD_LIBRARY_PATH": str(config.libs_dir)}
            self._board = subprocess.Popen(self._command, env=environment, **pipes)

    def _power_down(self):
        if self._board:
            with self._board:
                self._board.kill()

    def carry(self):
        while not self._stopped:
            with self._lock:
                board = self._board.stdout.fileno()
                for end in select.select([self._ours, board], [], [], 0.01)[0]:
                    data = os.read(end, 4096)
                    if end == board:
                        os.write(self._ours, self.to_host(data))
                    else:
                        self._board.stdin.write(self.to_board(data))
            time.sleep(0)  # so that another thread can have the lock

    def unplug(self):
        self._power_down()
        os.close(self._ours)
        os.close(self._theirs)


@contextmanager
def plugged_in(program, divisor=DIVISOR):
    cable = Cable(program, divisor)
    thread = threading.Thread(target=cable.carry)
    thread.start()
    try:
        yield cable
    finally:
        cable._stopped = True
        thread.join()
        cable.unplug()
