"""The WSE's presets by name, and the files that derive others."""

import os

from waferlab.firmware.preset_file import load_preset, save_preset
from waferlab.firmware.wse.arch import PRESETS, Arch


def load_arch(name_or_path: str | os.PathLike[str]) -> Arch:
    """The preset of that name, or else the tile that a TOML file describes."""
    return load_preset(name_or_path, PRESETS)


def save_arch(arch: Arch, path: str | os.PathLike[str]) -> None:
    """Write a file from which `load_arch` gives `arch` again."""
    save_preset(arch, path)
