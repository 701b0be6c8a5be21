"""`cs_python`: run a host script, with `cerebras.sdk` importable in this process alone."""

import os
import runpy
import shutil
import sys
import textwrap
import traceback
from collections.abc import Sequence
from pathlib import Path
from types import CodeType, ModuleType, TracebackType

from waferlab.cosim.run import messages
from waferlab.cosim.run.failures import Mismatch
from waferlab.cosim.run.mpi import world
from waferlab.cosim.run.options import TYPED
from waferlab.cosim.wse.sdk import cerebras
from waferlab.cosim.wse.sdk.runtime import SdkRuntime
from waferlab.firmware.errors import InputError
from waferlab.tools import failures
from waferlab.tools.wse import numpy1

_VARIABLES = "\n".join(
    textwrap.fill(
        each.summary, 100, initial_indent=f"  {each.variable:<23}", subsequent_indent=" " * 25
    )
    for each in TYPED.values()
)
USAGE = f"""\
usage: cs_python [-u] SCRIPT [ARGUMENT]...
       cs_python [-u] -c CODE | -m MODULE | - [ARGUMENT]...

Run a host script that was written for Cerebras's SDK, on waferlab's RTL.
These variables set the run's options. Write 1 or 0 for one that is on or off.

{_VARIABLES}"""


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    if words[:1] == ["-u"]:
        words.pop(0)
        sys.stdout.reconfigure(write_through=True, line_buffering=True)  # type: ignore[union-attr]
    with world.one_voice():
        if words[:1] in (["-h"], ["--help"]):
            print(USAGE)
            return 0
        try:
            try:
                _run([*words])
            finally:
                sys.stdout.flush()
                SdkRuntime.close_all()
        except (Exception, KeyboardInterrupt) as error:
            return _report(error, words)
    return 0


def _run(words: list[str]) -> None:
    _offer_cslc()
    cerebras.install()
    numpy1.install()
    match words:
        case ["-m", name, *rest]:
            sys.argv, sys.path[0] = [name, *rest], str(Path.cwd())
            runpy.run_module(name, run_name="__main__", alter_sys=True)
        case ["-c", text, *rest]:
            sys.argv, sys.path[0] = ["-c", *rest], ""
            _as_main(numpy1.compile_cured(text, "<string>"))
        case ["-", *_]:
            sys.argv, sys.path[0] = words, ""
            _as_main(numpy1.compile_cured(sys.stdin.buffer.read(), "<stdin>"))
        case [script, *_] if not script.startswith("-"):
            path = Path(script).absolute()
            try:
                source = path.read_bytes()
            except OSError as error:
                raise InputError(f"{script}: {error.strerror}") from None
            sys.argv, sys.path[0] = words, str(path.resolve().parent)
            _as_main(numpy1.compile_cured(source, str(path)), __file__=str(path))
        case _:
            problem = f"{words[0]} is not understood" if words else "give a script to run"
            raise InputError(f"{problem}\n{USAGE}")


def _offer_cslc() -> None:
    """Scripts spawn `cslc`. Ours is beside this command, though perhaps not on PATH."""
    folder = Path(sys.argv[0]).resolve().parent
    if (ours := shutil.which("cslc", path=folder)) and shutil.which("cslc") != ours:
        os.environ["PATH"] = os.pathsep.join([str(folder), *os.get_exec_path()])


def _as_main(code: CodeType, **names: str) -> None:
    sys.modules["__main__"] = module = ModuleType("__main__")
    vars(module).update(names)
    exec(code, vars(module))


def _from_script(frames: TracebackType | None) -> TracebackType | None:
    """Without the frames that start the script."""
    starters = __name__, "runpy", "ast", numpy1.__name__
    while frames and frames.tb_frame.f_globals.get("__name__") in starters:
        frames = frames.tb_next
    return frames


def _report(error: BaseException, words: list[str]) -> int:
    frames, site, in_waferlab = _from_script(error.__traceback__), "", False
    for frame, line in traceback.walk_tb(frames):
        if in_waferlab := messages.is_ours(frame.f_globals.get("__name__")):
            break
        site = f"\n  the host script was at {frame.f_code.co_filename}:{line}"
    if isinstance(error, failures.EXPECTED) and (in_waferlab or not isinstance(error, OSError)):
        message, status = failures.explain(error)
        if isinstance(error, Mismatch):
            settings = {"lockstep": "1", **failures.waves_round(error)}
            command = [f"{TYPED[name].variable}={value}" for name, value in settings.items()]
            site += failures.to_see_it([*command, "cs_python", *words])
        return world.leave(message + site, status)
    # The script's own failure is shown as Python would show it.
    sys.excepthook(type(error), error.with_traceback(frames), frames)
    return failures.RUN_FAILED
