# amaranth: UnusedElaboratable=no
"""A `Backend` that forwards each call to a `MeshBench` in a simulator process."""

import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing import Pipe
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from waferlab.cosim.rtl import Design, build_simulation, export_verilog
from waferlab.cosim.rtl.commands import last_lines
from waferlab.cosim.rtl.simulation import DUMP_FILE, LOG_FILE
from waferlab.cosim.rtl.waves import saving_waves
from waferlab.cosim.run.options import Observer
from waferlab.cosim.wse.backend import Backend, Bytes, Edge, Status, Until, Words
from waferlab.firmware.errors import RunError
from waferlab.firmware.grid import Mask
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.repair import Repair
from waferlab.hdl.lib.component import Component
from waferlab.hdl.wse.mesh import Mesh
from waferlab.hdl.wse.spared_mesh import SparedMesh
from waferlab.hdl.wse.tile import Tile

CONNECTION_VARIABLE = "WAFERLAB_CONNECTION"
_SERVER = f"{__package__}.server"
# Rewriting assertions, as pytest does, would only slow every import.
_SERVER_SETTINGS = {"COCOTB_TEST_FILTER": "serve", "COCOTB_REWRITE_ASSERTION_FILES": ""}
_EXIT_SECONDS = 60


class Reply(NamedTuple):
    value: Any
    error: Exception | None
    traceback: str
    events: list[tuple[int, int, int, int]]  # for the observer


@contextmanager
def open_cocotb(
    arch: Arch,
    width: int,
    height: int,
    *,
    waves: Path | None = None,
    tile: Callable[..., Component] = Tile,
    observer: Observer | None = None,
    lockstep: bool = True,
    simulator: str | None = None,
    debug: bool = False,
    repair: Repair | None = None,
) -> Iterator[Backend]:
    """Build a mesh (cached) and simulate it in a child process, which ends with the context.

    The back end's coroutines block and never suspend.

    Args:
        waves: a .vcd file, written as the context ends, whether or not the run failed.
        tile: called as `tile(arch, trace=True)` to make a changed tile. The stock tile is cached by
            its source files, so code that patches waferlab at run time must pass its own function.
        observer: called with (cycle, x, y, trace word) for each awake PE in each cycle of a
            `run`, before that returns or raises.
        lockstep: whether to check the RTL against the model.
        simulator: `verilator` or `icarus`; by default, as SIM says.
        debug: make every internal signal visible to the back end's `signal`, at a cost in speed.
        repair: simulate a `SparedMesh` with these fuses, whose dead tiles drive noise.
    """
    if repair:
        shape: dict[str, Any] = {"spares": repair.spares, "reach": repair.reach}
        mesh: Mesh = SparedMesh(arch, width, height, **shape, breakable=True, tile=tile)
    else:
        mesh = Mesh(arch, width, height, tile=tile)
    with tempfile.TemporaryDirectory(prefix="waferlab-") as name:
        folder = Path(name)
        ours, theirs = Pipe()
        with ours, theirs, saving_waves(folder / DUMP_FILE, waves):
            design = export_verilog(mesh)
            simulation = build_simulation(
                design, simulator=simulator, debug=debug, waves=waves is not None
            )
            env = {CONNECTION_VARIABLE: str(theirs.fileno()), **_SERVER_SETTINGS}
            with simulation.start(_SERVER, folder, env, pass_fds=[theirs.fileno()]) as child:
                theirs.close()  # so that the child's death ends our reads
                remote = _RemoteBench(design, ours, child, folder / LOG_FILE, observer)
                remote.in_lockstep = lockstep
                remote.post((arch, width, height, lockstep, observer is not None, repair))
                try:
                    yield remote
                finally:
                    remote.finish()


class _RemoteBench:
    timed = True
    in_lockstep = False

    def __init__(
        self,
        design: Design,
        connection: Any,
        child: "subprocess.Popen[str]",
        log: Path,
        observer: Observer | None,
    ) -> None:
        self._connection, self._child, self._log, self._observer = connection, child, log, observer
        self._design = design
        self._stopped: str | None = None  # why no call can be made

    async def send(self, edge: Edge, color: int, words: Words) -> None:
        self._call("send", edge, color, words)

    async def take(self) -> dict[tuple[Edge, int], Words]:
        return cast(dict[tuple[Edge, int], Words], self._call("take"))

    async def hold(self, held: bool) -> None:
        self._call("hold", held)

    async def idle(self, cycles: int) -> None:
        self._call("idle", cycles)

    async def waiting(self, color: int) -> NDArray[np.int64]:
        return cast(NDArray[np.int64], self._call("waiting", color))

    async def set_backpressure(self, rows: Mask) -> None:
        self._call("set_backpressure", rows)

    async def run(self, cycles: int, until: Until) -> Status:
        return cast(Status, self._call("run", cycles, until))

    async def poke(self, x: int, y: int, address: int, data: Bytes) -> None:
        self._call("poke", x, y, address, data)

    async def peek(self, x: int, y: int, address: int, shape: tuple[int, int, int]) -> Bytes:
        return cast(Bytes, self._call("peek", x, y, address, shape))

    async def signal(self, path: str) -> int:
        return cast(int, self._call("signal", path))

    async def on_model(self, action: Callable[[Any], Any]) -> Any:
        return self._call("on_model", action)

    def post(self, message: object) -> None:
        with suppress(ConnectionError):  # the next read finds out why
            self._connection.send(message)

    def finish(self) -> None:
        """Let an idle simulator end by itself, so that it completes its waves."""
        if self._stopped is None:
            self._stopped = "the simulator has been closed"
            self.post(None)
            with suppress(subprocess.TimeoutExpired):
                self._child.wait(_EXIT_SECONDS)

    def _call(self, method: str, *arguments: object) -> Any:
        if self._stopped:
            raise RunError(self._stopped)
        self._stopped = "an earlier call to the simulator was interrupted"
        self.post((method, arguments))
        try:
            reply: Reply = self._connection.recv()
        except (EOFError, OSError):
            status, log = self._child.wait(), self._log.read_text(errors="replace")
            death = f"the simulator died with status {status}:\n{last_lines(log)}"
            self._stopped = self._design.failed_asserts(log) or death
            raise RunError(self._stopped) from None
        self._stopped = None
        if self._observer:
            for event in reply.events:
                self._observer(*event)
        if reply.error:
            raise reply.error from RunError(f"in the simulator:\n{reply.traceback}")
        return reply.value
