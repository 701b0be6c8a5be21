"""A bench that lives in a simulator's process, and is called from this one."""

import os
import pickle
import subprocess
import tempfile
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple, Self

from waferlab.cosim.rtl.commands import last_lines
from waferlab.cosim.rtl.simulation import DUMP_FILE, LOG_FILE, build_simulation
from waferlab.cosim.rtl.verilog import Design, export_verilog
from waferlab.cosim.rtl.waves import saving_waves
from waferlab.firmware.errors import RunError
from waferlab.hdl.lib.component import Component

_CONNECTION_VARIABLE = "WAFERLAB_CONNECTION"
# Rewriting assertions, as pytest does, would only slow every import.
_SERVER_SETTINGS = {"COCOTB_TEST_FILTER": "serve", "COCOTB_REWRITE_ASSERTION_FILES": ""}
_EXIT_SECONDS = 60

Events = list[tuple[Any, ...]]  # the arguments of each call to an observer


class _Reply(NamedTuple):
    value: Any
    error: Exception | None
    traceback: str
    events: Events


class Remote:
    """A subclass has a method for each of the bench's, which hands it to `_call`."""

    def __init__(
        self,
        design: Design,
        connection: Any,
        child: "subprocess.Popen[str]",
        log: Path,
        observer: Callable[..., object] | None,
    ) -> None:
        self._connection, self._child, self._log, self._observer = connection, child, log, observer
        self._design = design
        self._stopped: str | None = None  # why no call can be made

    @classmethod
    @contextmanager
    def opened(
        cls,
        component: Component,
        server: str,
        settings: object,
        *,
        observer: Callable[..., object] | None = None,
        waves: Path | None = None,
        simulator: str | None = None,
        debug: bool = False,
    ) -> Iterator[Self]:
        """Build a design (cached) and simulate it in a child process, which ends with the context.

        The module `server` has a cocotb test named `serve`, which awaits `serve_calls`.
        """
        with tempfile.TemporaryDirectory(prefix="waferlab-") as name:
            folder = Path(name)
            ours, theirs = Pipe()
            with ours, theirs, saving_waves(folder / DUMP_FILE, waves):
                design = export_verilog(component)
                simulation = build_simulation(
                    design, simulator=simulator, debug=debug, waves=waves is not None
                )
                env = {_CONNECTION_VARIABLE: str(theirs.fileno()), **_SERVER_SETTINGS}
                with simulation.start(server, folder, env, pass_fds=[theirs.fileno()]) as child:
                    theirs.close()  # so that the child's death ends our reads
                    remote = cls(design, ours, child, folder / LOG_FILE, observer)
                    remote._post(settings)
                    try:
                        yield remote
                    finally:
                        remote._finish()

    def _post(self, message: object) -> None:
        with suppress(ConnectionError):  # the next read finds out why
            self._connection.send(message)

    def _finish(self) -> None:
        """Let an idle simulator end by itself, so that it completes its waves."""
        if self._stopped is None:
            self._stopped = "the simulator has been closed"
            self._post(None)
            with suppress(subprocess.TimeoutExpired):
                self._child.wait(_EXIT_SECONDS)

    def _call(self, method: str, *arguments: object) -> Any:
        if self._stopped:
            raise RunError(self._stopped)
        self._stopped = "an earlier call to the simulator was interrupted"
        self._post((method, arguments))
        try:
            reply: _Reply = self._connection.recv()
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


async def serve_calls(make_bench: Callable[[Any, Events], object]) -> None:
    """The bench is made from the `settings`, and a list to which it adds the observer's events."""
    events: Events = []
    with Connection(int(os.environ[_CONNECTION_VARIABLE])) as host:
        bench = make_bench(host.recv(), events)
        while call := host.recv():
            method, arguments = call
            try:
                reply = _Reply(await getattr(bench, method)(*arguments), None, "", events)
            except Exception as error:
                reply = _Reply(None, _portable(error), traceback.format_exc(), events)
            host.send(reply)
            events.clear()


def _portable(error: Exception) -> Exception:
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:
        return RunError(f"{type(error).__name__} in the simulator: {error}")
    return error
