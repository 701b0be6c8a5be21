"""Presets by name, and the TOML files that derive others.

docs/reference/presets.md gives the format.
"""

import dataclasses
import json
import os
import tomllib
from pathlib import Path
from typing import Any

from waferlab.firmware.diagnostics import suggestion
from waferlab.firmware.errors import InputError
from waferlab.firmware.files import read_source, write_atomically
from waferlab.firmware.wse.arch import PRESETS, WSE2, Arch

VERSION = 1
_KEYS = ("version", "base", *(field.name for field in dataclasses.fields(Arch)))


def load_arch(name_or_path: str | os.PathLike[str]) -> Arch:
    """The preset of that name, or else the tile that a TOML file describes."""
    if isinstance(name_or_path, str) and name_or_path.lower() in PRESETS:
        return PRESETS[name_or_path.lower()]
    path = Path(name_or_path)
    if not path.suffix and len(path.parts) <= 1 and not path.is_file():
        raise InputError(f"{_no_preset(os.fspath(name_or_path))}, or give a TOML file")
    text = read_source(path).removeprefix("\ufeff")
    try:
        return _derive(tomllib.loads(text), path.stem)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def save_arch(arch: Arch, path: str | os.PathLike[str]) -> None:
    """Write a file from which `load_arch` gives `arch` again."""
    fields = {"version": VERSION} | dataclasses.asdict(arch)
    # These strings, numbers and lists are written alike in JSON and TOML.
    rows = [f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in fields.items()]
    write_atomically(path, "".join(rows).encode())


def _derive(table: dict[str, Any], name: str) -> Arch:
    if not table:
        raise InputError('it is empty: give at least one key, such as base = "wse2"')
    fields: dict[str, Any] = {}
    for key, value in table.items():
        if key.lower() in fields:
            raise InputError(f"{key.lower()} is given twice")
        fields[key.lower()] = value
    version = fields.pop("version", VERSION)
    if type(version) is not int or version < 1:
        raise InputError(f"version must be a whole number from 1, not {version!r}")
    if version > VERSION:
        raise InputError(
            f"it has format version {version}, and this waferlab reads up to "
            f"version {VERSION}: upgrade waferlab"
        )
    for key in fields:
        if key not in _KEYS:
            hint = suggestion(key, _KEYS) or f"; the keys are {', '.join(_KEYS)}"
            raise InputError(f"no key is named {key!r}{hint}")
    base = fields.pop("base", WSE2.name)
    if str(base).lower() not in PRESETS:
        raise InputError(f"base: {_no_preset(base)}")
    fields.setdefault("name", name)
    return dataclasses.replace(PRESETS[base.lower()], **fields)


def _no_preset(name: object) -> str:
    return f"no preset is named {name!r}; choose from {', '.join(PRESETS)}"
