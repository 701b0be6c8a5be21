import functools
import importlib
import math
import sys
import time

import pytest

from tests.cosim.rtl.counters import Counter, TwoCounters
from waferlab.cosim.rtl import export_verilog, recipes


def new_process(monkeypatch, started):
    monkeypatch.setattr(recipes, "_PROCESS_STARTED", started)
    monkeypatch.setattr(recipes, "_THIS_PROCESS", {})


@pytest.mark.parametrize(
    ("starts", "expected"),
    [((math.inf, math.inf), "ab"), ((0, math.inf), "abab"), ((math.inf, 0), "abab")],
)
def test_a_recipe_is_made_once_but_no_process_shares_it_if_the_source_changed_under_it(
    starts, expected, tmp_path, monkeypatch
):
    monkeypatch.setenv("WAFERLAB_CACHE", str(tmp_path))
    made = []
    for started in starts:
        new_process(monkeypatch, started)
        for each in "aab":
            export_verilog(TwoCounters(lambda each=each: made.append(each) or Counter(), each))
    assert "".join(made) == expected


@pytest.fixture
def outside(tmp_path, monkeypatch):
    """Edits a machine that lies outside the package, and imports it as a new process would."""
    monkeypatch.setenv("WAFERLAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "outside_tile.py").write_text(
        "def tile():\n    from outside_part import SCALE\n    return SCALE\n"
    )

    def forget():
        for name in ("outside_tile", "outside_part"):
            sys.modules.pop(name, None)
        importlib.invalidate_caches()

    def load(scale):
        (tmp_path / "outside_part.py").write_text(f"SCALE = {scale}")
        forget()
        new_process(monkeypatch, math.inf)
        return importlib.import_module("outside_tile").tile

    yield load
    forget()


@pytest.mark.parametrize(
    "wrap", [lambda tile: tile, functools.partial, lambda tile: lambda: tile()]
)
def test_an_edit_to_the_source_outdates_a_recipe_and_undoing_it_brings_that_back(outside, wrap):
    made = []

    def exported(scale):
        make = wrap(outside(scale))
        return recipes.remembered("test", [], make, lambda: made.append(1) or {"a": str(make())})

    assert [exported(scale)["a"] for scale in (1, 2, 1)] == ["1", "2", "1"]
    assert len(made) == 2


def test_an_export_is_not_kept_if_its_source_is_edited_meanwhile(outside, tmp_path, monkeypatch):
    def export():
        time.sleep(0.05)  # files' times are coarser than the clock
        (tmp_path / "outside_part.py").write_text("SCALE = 2")
        return {"a": str(tile())}

    tile = outside(1)
    new_process(monkeypatch, time.time())
    assert recipes.remembered("test", [], tile, export) == {"a": "2"}
    tile = outside(1)
    assert recipes.remembered("test", [], tile, lambda: {"a": str(tile())}) == {"a": "1"}
