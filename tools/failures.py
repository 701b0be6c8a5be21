"""How trouble becomes a message and an exit status, alike in every command."""

import shlex

from waferlab.cosim.run.failures import Mismatch
from waferlab.cosim.run.options import TYPED
from waferlab.firmware.errors import InputError, RunError

RUN_FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
EXPECTED = InputError, RunError, OSError, KeyboardInterrupt
_CYCLES_BEFORE = 100


def explain(error: BaseException) -> tuple[str, int]:
    """The message and the status for one of `EXPECTED`."""
    if isinstance(error, KeyboardInterrupt):
        return "\n".join(["error: interrupted", *getattr(error, "__notes__", ())]), INTERRUPTED
    message = str(error)
    if isinstance(error, OSError) and error.filename:
        message = f"{error.filename}: {error.strerror}"
    # An error in a source starts with its file and line, where editors look for them.
    message = message if ": error: " in message else f"error: {message}"
    return message, RUN_FAILED if isinstance(error, RunError) else BAD_INPUT


def waves_round(mismatch: Mismatch) -> dict[str, str]:
    """The options that dump what led to it, on its PE and on the one that it blames."""
    pes = dict.fromkeys([mismatch.pe, (mismatch.origin or mismatch.pe)[:2]])
    return {
        "waves": "mismatch.vcd",
        "pes": ";".join(f"{x},{y}" for x, y in pes),
        "window": f"{max(0, mismatch.cycle - _CYCLES_BEFORE)}..{mismatch.cycle}",
    }


def with_waves(command: list[str], mismatch: Mismatch) -> str:
    """A line for the message of a `waferlab` command."""
    return to_see_it(
        [*command, *(f"{TYPED[name].flag}={each}" for name, each in waves_round(mismatch).items())]
    )


def with_variables(command: list[str], mismatch: Mismatch) -> str:
    """Likewise for a command that takes its options from the environment."""
    settings = {"lockstep": "1", **waves_round(mismatch)}
    return to_see_it(
        [*(f"{TYPED[name].variable}={each}" for name, each in settings.items()), *command]
    )


def to_see_it(command: list[str]) -> str:
    """A word like NAME=VALUE must have its = outside the quotes."""
    words = (word.partition("=") for word in command)
    quoted = (
        shlex.quote(name) + equals + (value and shlex.quote(value)) for name, equals, value in words
    )
    return f"\nto see its waves: {' '.join(quoted)}"
