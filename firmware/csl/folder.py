"""The folder that `cslc` writes and a host script opens. See docs/reference/cslc.md."""

import json
import re
import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from waferlab.firmware.csl import formats
from waferlab.firmware.csl.compiled import ExportedName
from waferlab.firmware.errors import InputError
from waferlab.firmware.files import check_version, digest, write_atomically
from waferlab.firmware.outputs import check_outputs
from waferlab.firmware.wse.host_io import HostIo
from waferlab.firmware.wse.program import Program

FORMAT = "waferlab cslc output"
VERSION = 2
MANIFEST = "out.json"
_PROGRAM_NAME = re.compile(r"out-[0-9a-f]{16}\.program")


class Port(NamedTuple):
    """Where the host meets a stream of an SdkLayout. One made from a location has no size."""

    name: str
    is_input: bool
    color: int
    x: int
    y: int
    data_size: int | None


@dataclass(frozen=True)
class Output:
    """`params` and `colors` are strings, since host scripts read them so."""

    program: Program
    exports: tuple[ExportedName, ...] = ()
    params: Mapping[str, str] = field(default_factory=dict)
    colors: Mapping[str, str] = field(default_factory=dict)
    fabric_dims: tuple[int, int] | None = None
    fabric_offsets: tuple[int, int] = (0, 0)
    host_io: HostIo = HostIo()  # noqa: RUF009 (a tuple)
    ports: tuple[Port, ...] = ()


def check_writable(folder: Path) -> None:
    """Refuse now, rather than after a long compilation, what `save` would."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    if (folder / MANIFEST).exists():
        check_outputs([folder / MANIFEST], recognised=formats.recogniser(FORMAT))


def save(output: Output, folder: Path) -> None:
    """Replace what an earlier `save` left in `folder`, all at once, and keep its other files."""
    check_writable(folder)
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    before = {each for each in folder.iterdir() if _PROGRAM_NAME.fullmatch(each.name)}
    written = folder / f".waferlab-{secrets.token_hex(8)}"
    try:
        output.program.save(written)
        # The old manifest and its program stay whole until the new manifest takes its place.
        written = written.replace(folder / _name_of(written))
        write_atomically(folder / MANIFEST, formats.as_json(_manifest(output, written.name)))
    except BaseException:
        with suppress(OSError):
            if written not in before:
                written.unlink(missing_ok=True)
            if is_new:
                folder.rmdir()
        raise
    for stale in before - {written}:
        with suppress(OSError):
            if stale.name == _name_of(stale):
                stale.unlink()


def _name_of(program: Path) -> str:
    return f"out-{digest(program)[:16]}.program"


def _manifest(output: Output, program_name: str) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "version": VERSION,
        "program": program_name,
        "arch": output.program.arch.name,
        "params": dict(output.params),
        "colors": dict(output.colors),
        "fabric": {"dims": output.fabric_dims, "offsets": output.fabric_offsets},
        "host": output.host_io._asdict(),
        "exports": [each._asdict() for each in output.exports],
        "ports": [each._asdict() for each in output.ports],
    }


def load(folder: Path) -> Output:
    return load_named(folder)[0]


def load_named(folder: Path) -> tuple[Output, str]:
    """With the name of its program file, which differs for each program."""
    path = folder / MANIFEST
    if not path.is_file():
        problem = f"has no {MANIFEST}" if folder.is_dir() else "is not a folder"
        raise InputError(f"{folder} {problem}: give the folder that cslc wrote, named by its -o")
    try:
        manifest = json.loads(path.read_bytes())
        if manifest.get("format") != FORMAT:
            raise InputError(f"{path} was not written by waferlab's cslc")
        check_version(path, manifest["version"], VERSION)
        return _decode(folder, manifest), manifest["program"]
    except InputError:
        raise
    except (AttributeError, KeyError, OverflowError, RecursionError, TypeError, ValueError):
        raise InputError(f"{path} is cut off or damaged: compile again") from None


def _decode(folder: Path, manifest: dict[str, Any]) -> Output:
    if not _PROGRAM_NAME.fullmatch(manifest["program"]):
        raise ValueError
    if not (program := folder / manifest["program"]).is_file():
        raise InputError(f"{program} is missing: compile again")
    fabric = manifest["fabric"]
    return Output(
        Program.load(program),
        tuple(map(_export, manifest["exports"])),
        dict(manifest["params"]),
        dict(manifest["colors"]),
        None if fabric["dims"] is None else _pair(fabric["dims"]),
        _pair(fabric["offsets"]),
        HostIo(**manifest["host"]) if manifest["version"] > 1 else HostIo(),
        tuple(map(_port, manifest["ports"])) if manifest["version"] > 1 else (),
    )


def _port(entry: dict[str, Any]) -> Port:
    name, is_input, color, x, y, size = Port(**entry)
    return Port(str(name), bool(is_input), int(color), int(x), int(y), size and int(size))


def _export(entry: dict[str, Any]) -> ExportedName:
    given = entry["parameters"]
    parameters = None if given is None else tuple((str(name), str(type_)) for name, type_ in given)
    return ExportedName(str(entry["name"]), str(entry["type"]), parameters)


def _pair(numbers: Any) -> tuple[int, int]:
    first, second = numbers
    return int(first), int(second)
