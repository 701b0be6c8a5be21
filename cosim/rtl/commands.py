"""Running other programs, and telling the user about it."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from waferlab.firmware.errors import RunError

Command = Sequence[str | Path]


def progress(message: str) -> None:
    print(f"waferlab: {message}", file=sys.stderr, flush=True)


@contextmanager
def announced(step: str) -> Iterator[None]:
    """Report a slow step as it starts, and its time as it ends."""
    progress(f"{step} ...")
    start = time.monotonic()
    yield
    progress(f"{step}: {time.monotonic() - start:.1f} s")


def last_lines(log: str, count: int = 40) -> str:
    return "\n".join(log.splitlines()[-count:])


@contextmanager
def child_process(command: Command, **options: Any) -> Iterator["subprocess.Popen[str]"]:
    """Start a program. On leaving, end it and all that it started, if it is still running."""
    options.setdefault("stdin", subprocess.DEVNULL)
    with subprocess.Popen(
        command, process_group=0, text=True, errors="replace", **options
    ) as child:
        try:
            yield child
        finally:
            if child.poll() is None:
                with suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGKILL)
                child.wait()


def run_tool(command: Command, *, folder: Path, env: Mapping[str, str] | None = None) -> str:
    """Run a build tool in `folder` and return its output, which is shown only if it fails."""
    with child_process(
        command, cwd=folder, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as child:
        output, _ = child.communicate()
    if child.returncode:
        name = Path(command[0]).name
        raise RunError(f"{name} failed with status {child.returncode}:\n{last_lines(output)}")
    return output
