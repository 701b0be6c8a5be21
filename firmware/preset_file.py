"""Presets by name, and the TOML files that derive others.

docs/reference/presets.md gives the format.
"""

import dataclasses
import json
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from waferlab.firmware.diagnostics import suggestion
from waferlab.firmware.errors import InputError
from waferlab.firmware.files import check_version, read_source, write_atomically
from waferlab.firmware.presets import Preset

VERSION = 1
RANDOM_PREFIX = "random:"  # with a number, it names a tile that the fuzzer draws

Arch = TypeVar("Arch", bound=Preset)


class UnknownPreset(InputError):
    def __init__(self, name: str, presets: Mapping[str, Preset]) -> None:
        super().__init__(f"{_no_preset(name, presets)}, or give a TOML file")
        self.name = name.lower()


def load_preset(name_or_path: str | os.PathLike[str], presets: Mapping[str, Arch]) -> Arch:
    """The preset of that name, or else the tile that a TOML file describes.

    A file that names no `base` derives from the first of `presets`.
    """
    if isinstance(name_or_path, str) and name_or_path.lower() in presets:
        return presets[name_or_path.lower()]
    path = Path(name_or_path)
    if not path.suffix and len(path.parts) <= 1 and not path.is_file():
        raise UnknownPreset(os.fspath(name_or_path), presets)
    text = read_source(path).removeprefix("\ufeff")
    try:
        return _derive(tomllib.loads(text), path.stem, presets)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def save_preset(arch: Preset, path: str | os.PathLike[str], base: str | None = None) -> None:
    """Write a file from which `load_preset` gives `arch` again. `base` picks the machine."""
    write_atomically(path, preset_bytes(arch, base))


def preset_bytes(arch: Preset, base: str | None = None) -> bytes:
    fields = {"version": VERSION} | ({"base": base} if base else {}) | dataclasses.asdict(arch)
    # These strings, numbers and lists are written alike in JSON and TOML.
    rows = [f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in fields.items()]
    return "".join(rows).encode()


def _derive(table: dict[str, Any], name: str, presets: Mapping[str, Arch]) -> Arch:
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
    check_version("it", version, VERSION)
    base = fields.pop("base", next(iter(presets)))
    if str(base).lower() not in presets:
        raise InputError(f"base: {_no_preset(base, presets)}")
    keys = ("version", "base", *(each.name for each in dataclasses.fields(presets[base.lower()])))
    for key in fields:
        if key not in keys:
            hint = suggestion(key, keys) or f"; the keys are {', '.join(keys)}"
            raise InputError(f"no key is named {key!r}{hint}")
    fields.setdefault("name", name)
    return dataclasses.replace(presets[base.lower()], **fields)


def _no_preset(name: object, presets: Mapping[str, Preset]) -> str:
    return f"no preset is named {name!r}; choose from {', '.join(presets)}"
