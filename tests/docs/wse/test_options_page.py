"""The manual's table of options is the one that the code defines."""

import inspect
from pathlib import Path

from waferlab.cosim import Device
from waferlab.cosim.run.options import BACKENDS
from waferlab.cosim.wse.options import DeviceOptions

PAGE = Path(__file__).parents[3] / "docs" / "reference" / "options.md"


def row(option):
    flags = [flag for flag, _ in getattr(option.kind, "flags", {}).values()] or [option.flag]
    cells = [
        f"`{option.name}={option.default!r}`",
        ", ".join(f"`{flag}`" for flag in flags) if option.kind else "",
        f"`{option.variable}`" if option.kind else "",
        "all" if option.backends == BACKENDS else ", ".join(option.backends),
        option.summary,
    ]
    return f"| {' | '.join(cells)} |"


def test_the_table():
    table = "\n".join(map(row, DeviceOptions.table().values()))
    assert f"|\n{table}\n\n" in PAGE.read_text(encoding="utf-8") + "\n", f"write:\n{table}"


def test_help_shows_each_keyword():
    assert list(inspect.signature(Device).parameters) == ["program", *DeviceOptions.table()]
