"""Turning a simulator's dump into the user's file of waves."""

import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from waferlab.firmware.errors import InputError

# What Yosys invented: `_12_`, `\$auto$...`, and the arguments of the functions that it writes.
_GENERATED = re.compile(r"_\d+_$|\\?\$")


@contextmanager
def saving_waves(dump: Path, destination: Path | None) -> Iterator[None]:
    """Check `destination` now; afterwards copy `dump` there, even after a failure.

    The file appears whole or not at all. If there is no dump, an older file stays as it is.
    """
    if destination is None:
        yield
        return
    if destination.suffix.lower() != ".vcd" or destination.is_dir():
        raise InputError(f"waves go to a file whose name ends in .vcd, not to {destination}")
    try:
        staging = tempfile.TemporaryDirectory(prefix=".waves-", dir=destination.parent)
    except OSError as error:
        raise InputError(f"cannot write waves to {destination}: {error.strerror}") from None
    with staging as folder:
        try:
            yield
        finally:
            if dump.is_file() and dump.stat().st_size:
                partial = Path(folder) / destination.name
                with dump.open() as lines, partial.open("w") as output:
                    output.writelines(_without_temporaries(lines))
                partial.replace(destination)


def _without_temporaries(dump: Iterable[str]) -> Iterator[str]:
    lines = iter(dump)
    kept: set[str] = set()
    hidden: list[bool] = []  # for each open scope
    for line in lines:
        match line.split():
            case ["$scope", kind, *_]:
                hidden.append(kind != "module")
                if not any(hidden):
                    yield line
            case ["$upscope", *_]:
                if not any(hidden):
                    yield line
                hidden.pop()
            case ["$var", _, _, code, name, *_]:
                if not any(hidden) and not _GENERATED.match(name):
                    kept.add(f"{code}\n")
                    yield line
            case ["$enddefinitions", *_]:
                yield line
                break
            case _:
                yield line
    for line in lines:
        # A line without its end, from a simulator that died, matches nothing here.
        code = line.rpartition(" ")[2] if line[0] in "br" else line[1:]
        if code in kept or (line[0] in "#$" and line[-1] == "\n"):
            yield line
