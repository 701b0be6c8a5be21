"""The folder that `cslc` writes and a host script opens, laid out as docs/host.md says."""

import hashlib
import json
import re
import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from waferlab.firmware.csl.compiled import ExportedName
from waferlab.firmware.errors import InputError
from waferlab.firmware.files import write_atomically
from waferlab.firmware.wse.host_io import HostIo
from waferlab.firmware.wse.program import Program

FORMAT = "waferlab cslc output"
VERSION = 2
MANIFEST = "out.json"
_PROGRAM_NAME = re.compile(r"out-[0-9a-f]{16}\.program")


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


def save(output: Output, folder: Path) -> None:
    """Replace what an earlier `save` left in `folder`, all at once, and keep its other files."""
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    before = {each for each in folder.iterdir() if _PROGRAM_NAME.fullmatch(each.name)}
    written = folder / f".waferlab-{secrets.token_hex(8)}"
    try:
        output.program.save(written)
        # The old manifest and its program stay whole until the new manifest takes its place.
        digest = hashlib.sha256(written.read_bytes()).hexdigest()
        written = written.replace(folder / f"out-{digest[:16]}.program")
        text = json.dumps(_manifest(output, written.name), indent=2)
        write_atomically(folder / MANIFEST, f"{text}\n".encode())
    except BaseException:
        with suppress(OSError):
            if written not in before:
                written.unlink(missing_ok=True)
            if is_new:
                folder.rmdir()
        raise
    for stale in before - {written}:
        stale.unlink(missing_ok=True)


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
    }


def load(folder: Path) -> Output:
    path = folder / MANIFEST
    if not path.is_file():
        problem = f"has no {MANIFEST}" if folder.is_dir() else "is not a folder"
        raise InputError(f"{folder} {problem}: give the folder that cslc wrote, named by its -o")
    try:
        manifest = json.loads(path.read_bytes())
        if manifest.get("format") != FORMAT:
            raise InputError(f"{path} was not written by waferlab's cslc: compile again")
        if manifest["version"] > VERSION:
            raise InputError(
                f"{path} has format version {manifest['version']}, and this waferlab reads up to "
                f"version {VERSION}: upgrade waferlab"
            )
        return _decode(folder, manifest)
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
    )


def _export(entry: dict[str, Any]) -> ExportedName:
    given = entry["parameters"]
    parameters = None if given is None else tuple((str(name), str(type_)) for name, type_ in given)
    return ExportedName(str(entry["name"]), str(entry["type"]), parameters)


def _pair(numbers: Any) -> tuple[int, int]:
    first, second = numbers
    return int(first), int(second)
