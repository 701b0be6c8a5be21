"""Running other programs, and telling the user about it."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from threading import Thread
from typing import Any, TypeVar

from waferlab.firmware.errors import RunError

Command = Sequence[str | Path]
Result = TypeVar("Result")

WATCH_SECONDS = 5.0


def progress(message: str) -> None:
    print(f"waferlab: {message}\n", end="", file=sys.stderr, flush=True)  # whole, among threads


@contextmanager
def announced(step: str) -> Iterator[None]:
    """Report a slow step as it starts, and its time as it ends."""
    progress(f"{step} ...")
    start = time.monotonic()
    yield
    progress(f"{step}: {time.monotonic() - start:.1f} s")


def begun(work: Callable[..., Result], *arguments: Any) -> Future[Result]:
    """Start it on a thread which, unlike an executor's, does not hold up a Ctrl-C."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(work(*arguments))
        except BaseException as error:
            future.set_exception(error)

    Thread(target=run, daemon=True).start()
    return future


def last_lines(log: str, count: int = 40) -> str:
    return "\n".join(log.splitlines()[-count:])


@contextmanager
def child_process(command: Command, **options: Any) -> Iterator["subprocess.Popen[str]"]:
    """Start a program that ends, with all that it started, when the context or we do."""
    # The guard kills its process group when its input closes, which even our SIGKILL brings about.
    guard_command = ["/bin/sh", "-c", "read line; kill -s KILL 0"]
    with subprocess.Popen(guard_command, stdin=subprocess.PIPE, process_group=0) as guard:
        options |= {"stdin": subprocess.DEVNULL, "process_group": guard.pid}
        with subprocess.Popen(command, text=True, errors="replace", **options) as child:
            try:
                yield child
            finally:
                os.killpg(guard.pid, signal.SIGKILL)
                child.wait()


def run_tool(
    command: Command,
    *,
    folder: Path,
    env: Mapping[str, str] | None = None,
    watch: Callable[[], None] = lambda: None,
) -> str:
    """Run a build tool in `folder` and return its output, which is shown only if it fails.

    `watch` is called now and then, and stops the tool by raising an exception.
    """
    with child_process(
        command, cwd=folder, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as child:
        while True:
            try:
                output, _ = child.communicate(timeout=WATCH_SECONDS)
                break
            except subprocess.TimeoutExpired:
                watch()
    if child.returncode:
        name = Path(command[0]).name
        raise RunError(f"{name} failed with status {child.returncode}:\n{last_lines(output)}")
    return output
