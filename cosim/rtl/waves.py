"""Turning a simulator's dump into the user's file of waves."""

import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from waferlab.firmware.errors import InputError

# Names that the tools invent: `_12_`, `_zero_words`, `\$auto$...`, `$rootio`, `port$688$0`.
_GENERATED = re.compile(r"\\?(_|\$|port\$)")
_NUMBER = re.compile(r"\$(\d+)")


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
            if _has_header(dump):
                partial = Path(folder) / destination.name
                with dump.open() as lines, partial.open("w") as output:
                    output.writelines(_tidied(lines))
                partial.replace(destination)


def _has_header(dump: Path) -> bool:
    """False if the simulator was stopped before it had declared every signal."""
    if not dump.is_file():
        return False
    with dump.open() as lines:
        return any(line.split() == ["$enddefinitions", "$end"] for line in lines)


def _tidied(dump: Iterable[str]) -> Iterator[str]:
    """The dump without what the tools invented, and with names that are the same in every run."""
    lines = iter(dump)
    kept: set[str] = set()
    scopes: list[list[list[str]] | None] = []  # each open scope's variables; None if it is hidden
    for line in lines:
        words = line.split()
        match words:
            case ["$scope", kind, name, "$end"]:
                hidden = kind != "module" or _GENERATED.match(name) or scopes[-1:] == [None]
                scopes.append(None if hidden else [])
                if not hidden:
                    # A submodule that shares its name with a signal is numbered like a namesake.
                    yield f"$scope module {_name_and_number(name)[0]} $end\n"
            case ["$var", _, _, code, name, *_, "$end"]:
                if scopes[-1] is not None and not _GENERATED.match(name):
                    kept.add(f"{code}\n")
                    scopes[-1].append(words)
            case ["$upscope", "$end"]:
                if (variables := scopes.pop()) is not None:
                    yield from _declarations(variables)
                    yield line
            case _:
                yield line
                if words[:1] == ["$enddefinitions"]:
                    break
    for line in lines:
        # A line without its end, from a simulator that was stopped, matches nothing here.
        code = line.rpartition(" ")[2] if line[0] in "br" else line[1:]
        if code in kept or (line[0] in "#$" and line[-1] == "\n"):
            yield line


def _name_and_number(identifier: str) -> tuple[str, int]:
    """A struct's field follows the number, as in `control$21.unit`."""
    name, number = identifier.lstrip("\\"), _NUMBER.search(identifier)
    return _NUMBER.sub("", name), int(number[1]) if number else -1


def stable_names(identifiers: Iterable[str]) -> dict[str, str]:
    """Amaranth tells namesakes apart as `valid$21`, by a number that any edit changes.

    Here they become `valid`, `valid~2` and so on, in their order.
    """
    seen: Counter[str] = Counter()
    names = {}
    for identifier in sorted(identifiers, key=_name_and_number):
        name, _ = _name_and_number(identifier)
        seen[name] += 1
        names[identifier] = name if seen[name] == 1 else f"{name}~{seen[name]}"
    return names


def _declarations(variables: list[list[str]]) -> Iterator[str]:
    by_name = {words[4]: words for words in variables}
    for identifier, name in stable_names(by_name).items():
        words = by_name[identifier]
        yield f"{' '.join([*words[:4], name, *words[5:]])}\n"
