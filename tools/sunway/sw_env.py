"""`sw_env`: run a command with the Sunway compilers and `bsub` on PATH, for that command alone."""

import errno
import os
import shlex
import signal
import sys
from pathlib import Path

from waferlab.cosim.rtl.cache import cached
from waferlab.firmware.errors import InputError
from waferlab.firmware.preset_file import load_preset
from waferlab.firmware.sunway.arch import PRESETS
from waferlab.tools.sunway import cluster_commands

_FLAGS = {"--arch": "WAFERLAB_ARCH", "--mesh": "WAFERLAB_MESH"}
_PRESETS = {each.name: each for each in PRESETS}
_BAD_INPUT, _CANNOT_RUN, _NOT_FOUND = 2, 126, 127  # the last two are the shell's
USAGE = f"""\
usage: sw_env [--arch NAME|FILE] [--mesh WxH] COMMAND [ARGUMENT]...

Run COMMAND, such as `make run` or `bash`, with the commands of a Sunway cluster on PATH:
sw5cc, sw5CC, swgcc, swg++, swacc, mpicc, mpicxx, swar, bsub, mpirun and their kin.
They build programs for waferlab's RTL, and run them on it. Each answers --help.

  --arch  {", ".join(_PRESETS)}, or a TOML file that derives one. It sets WAFERLAB_ARCH.
  --mesh  The CPEs of a core group. It sets WAFERLAB_MESH."""


def main() -> int:
    words = sys.argv[1:]
    if words[:1] in (["--help"], ["-h"]):
        print(USAGE)
        return 0
    try:
        environment = {**os.environ, **_options(words)}
        environment["PATH"] = os.pathsep.join([str(commands_folder()), *os.get_exec_path()])
    except InputError as error:
        print(f"sw_env: error: {error}", file=sys.stderr)
        return _BAD_INPUT
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the command would too
    try:
        _become(words, environment)
    except OSError as error:
        print(f"sw_env: error: {words[0]}: {error.strerror}", file=sys.stderr)
        return _NOT_FOUND if error.errno == errno.ENOENT else _CANNOT_RUN
    return 0


def commands_folder() -> Path:
    start = shlex.join([sys.executable, "-P", "-m", cluster_commands.__name__])

    def build(folder: Path) -> None:
        for name in cluster_commands.NAMES:
            (folder / name).write_text(f'#!/bin/sh\nexec {start} {name} "$@"\n', encoding="utf-8")
            (folder / name).chmod(0o755)

    return cached("sunway-commands", [start, *cluster_commands.NAMES], build)


def _options(words: list[str]) -> dict[str, str]:
    """Takes them from the start of `words`."""
    variables = {}
    while words and words[0].startswith("-") and (word := words.pop(0)) != "--":
        flag, joined, value = word.partition("=")
        if flag not in _FLAGS:
            raise InputError(f"unknown option {flag}; there are {' and '.join(_FLAGS)}")
        if not (joined or words):
            raise InputError(f"{flag} needs a value")
        variables[_FLAGS[flag]] = value if joined else words.pop(0)
    if not words or not words[0]:
        raise InputError("give a command, as in `sw_env make run`")
    if preset := variables.get(_FLAGS["--arch"]):
        load_preset(preset, _PRESETS)
        if preset.lower() not in _PRESETS:  # make may change folders
            variables[_FLAGS["--arch"]] = str(Path(preset).absolute())
    return variables


def _become(words: list[str], environment: dict[str, str]) -> None:
    try:
        os.execvpe(words[0], words, environment)
    except OSError as error:
        if error.errno != errno.ENOEXEC:
            raise
    os.execve("/bin/sh", ["sh", "-c", '"$@"', "sh", *words], environment)  # a script with no #!
