"""What `cs_python` and its kin share: running a host script as Python would, and its failures."""

import runpy
import sys
import textwrap
import traceback
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import CodeType, ModuleType, TracebackType

from waferlab.cosim.run import messages
from waferlab.cosim.run.failures import Mismatch
from waferlab.cosim.run.mpi import world
from waferlab.firmware.errors import InputError
from waferlab.tools import failures


def variables_help(summaries: Mapping[str, str]) -> str:
    width = max(23, *(len(name) + 2 for name in summaries))
    below = " " * (width + 2)
    return "\n".join(
        textwrap.fill(summary, 100, initial_indent=f"  {name:<{width}}", subsequent_indent=below)
        for name, summary in summaries.items()
    )


class Interpreter(ABC):
    """A command that stands in for `python`, with a vendor's modules in its process alone."""

    name: str
    usage: str
    starters: tuple[str, ...] = ()  # more modules whose frames come before the script's

    @abstractmethod
    def prepare(self, words: list[str]) -> list[str]:
        """Install the modules, and return the words that are Python's."""

    @abstractmethod
    def finish(self) -> None:
        """Give up whatever the script left open."""

    def compile(self, source: str | bytes, file: str) -> CodeType:
        return compile(source, file, "exec", dont_inherit=True)

    def shown(self, file: str) -> str:
        """A script's name, as messages give it."""
        return file

    def main(self, arguments: Sequence[str] | None = None) -> int:
        words = list(sys.argv[1:] if arguments is None else arguments)
        if words[:1] == ["-u"]:
            words.pop(0)
            sys.stdout.reconfigure(write_through=True, line_buffering=True)  # type: ignore[union-attr]
        with world.one_voice():
            if words[:1] in (["-h"], ["--help"]):
                print(self.usage)
                return 0
            try:
                try:
                    self._run(self.prepare([*words]))
                finally:
                    sys.stdout.flush()
                    self.finish()
            except (Exception, KeyboardInterrupt) as error:
                return self._report(error, words)
        return 0

    def _run(self, words: list[str]) -> None:
        match words:
            case ["-m", name, *rest]:
                sys.argv, sys.path[0] = [name, *rest], str(Path.cwd())
                runpy.run_module(name, run_name="__main__", alter_sys=True)
            case ["-c", text, *rest]:
                sys.argv, sys.path[0] = ["-c", *rest], ""
                _as_main(self.compile(text, "<string>"))
            case ["-", *_]:
                sys.argv, sys.path[0] = words, ""
                _as_main(self.compile(sys.stdin.buffer.read(), "<stdin>"))
            case [script, *_] if not script.startswith("-"):
                path = Path(script).absolute()
                try:
                    source = path.read_bytes()
                except OSError as error:
                    raise InputError(f"{script}: {error.strerror}") from None
                sys.argv, sys.path[0] = words, str(path.resolve().parent)
                _as_main(self.compile(source, str(path)), __file__=str(path))
            case _:
                problem = f"{words[0]} is not understood" if words else "give a script to run"
                raise InputError(f"{problem}\n{self.usage}")

    def _from_script(self, frames: TracebackType | None) -> TracebackType | None:
        """Without the frames that start the script."""
        starters = __name__, type(self).__module__, "runpy", *self.starters
        while frames and frames.tb_frame.f_globals.get("__name__") in starters:
            frames = frames.tb_next
        return frames

    def _report(self, error: BaseException, words: list[str]) -> int:
        frames, site, in_waferlab = self._from_script(error.__traceback__), "", False
        for frame, line in traceback.walk_tb(frames):
            if in_waferlab := messages.is_ours(frame.f_globals.get("__name__")):
                break
            site = f"\n  the host script was at {self.shown(frame.f_code.co_filename)}:{line}"
        if isinstance(error, failures.EXPECTED) and (in_waferlab or not isinstance(error, OSError)):
            message, status = failures.explain(error)
            if isinstance(error, Mismatch):
                site += failures.with_variables([self.name, *words], error)
            return world.leave(message + site, status)
        # The script's own failure is shown as Python would show it.
        sys.excepthook(type(error), error.with_traceback(frames), frames)
        return failures.RUN_FAILED


def _as_main(code: CodeType, **names: str) -> None:
    sys.modules["__main__"] = module = ModuleType("__main__")
    vars(module).update(names)
    exec(code, vars(module))
