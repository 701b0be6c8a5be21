"""mypy, as this project sets it up, refuses a misspelt port and nothing else."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
# A line that mypy must refuse ends with its message.
DESIGN = """
from typing import Any

from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Member, Out

from waferlab.hdl.lib.arbiter import TwoClasses
from waferlab.hdl.lib.component import Component, Interface
from waferlab.hdl.lib.sram import SramPort

SIDES = "left", "right"


class Fetch(wiring.Signature):
    def __init__(self) -> None:
        members = {"valid": Out(1), "inner": Out(SramPort(rows=2, word_bytes=4))}
        super().__init__(members)


def extras(wanted: bool) -> dict[str, Member]:
    return {"extra": In(1)} if wanted else {}


class Unit(Component):
    def __init__(self) -> None:
        port = In(Fetch())
        members = {"fetch": port, "grid": port.array(2, 2), "o": Out(stream.Signature(8))}
        members |= {f"{side}_in": In(1) for side in SIDES} | extras(True)
        members["late"] = Out(1)
        super().__init__({**members, **dict.fromkeys(SIDES, port.flip())})

    def right_names(self, port: Interface[Fetch]) -> Any:
        ours = self.fetch.inner.row, self.grid[0][1].valid, self.left.valid, self.o.ready
        return ours, self.right_in, self.extra, self.late, port.valid, TwoClasses(2).urgent

    def wrong_names(self, port: Interface[Fetch]) -> None:
        self.fecth  # "Unit" has no port "fecth"; maybe "fetch"?
        self.up  # "Unit" has no port "up"
        self.fetch.vaild  # "Fetch" has no port "vaild"; maybe "valid"?
        self.grid[1][0].inner.rwo  # "SramPort" has no port "rwo"; maybe "row"?
        self.o.raedy  # "Signature" has no port "raedy"; maybe "ready"?
        port.vaild  # "Fetch" has no port "vaild"; maybe "valid"?
        TwoClasses(2).grnat  # "TwoClasses" has no port "grnat"; maybe "grant"?


class Changed(Unit):
    def names(self) -> None:
        self.late
        self.lat  # "Changed" has no port "lat"; maybe "late"?


class Opaque(Component):
    def __init__(self, name: str) -> None:
        super().__init__({name: In(1)})
        self.x  # cannot read the ports of "Opaque", because of `name`
"""


def test_a_misspelt_port_fails_mypy(tmp_path):
    pytest.importorskip("mypy")
    (design := tmp_path / "design.py").write_text(DESIGN)
    found = subprocess.run(
        [sys.executable, "-m", "mypy", f"--cache-dir={tmp_path}/cache", "-m", design.stem],
        cwd=ROOT,
        env=os.environ | dict.fromkeys(("PYTHONPATH", "MYPYPATH"), str(tmp_path)),
        capture_output=True,
        text=True,
    )
    lines = enumerate(DESIGN.split("\n"), 1)
    expected = [(str(at), line.partition("  # ")[2]) for at, line in lines if "  # " in line]
    errors = re.findall(r":(\d+): error: (.*?)  \[", found.stdout)
    assert errors == expected, found.stdout + found.stderr
    assert found.returncode == 1
