import math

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


def test_an_edit_to_the_source_outdates_a_recipe(tmp_path, monkeypatch):
    monkeypatch.setattr("waferlab.hdl.__path__", [str(tmp_path)])
    texts = set()
    for scale in (1, 2):
        (tmp_path / "counter.py").write_text(f"SCALE = {scale}")
        new_process(monkeypatch, math.inf)
        design = TwoCounters(lambda scale=scale: Counter(scale), recipe="a test's counter")
        texts.add(export_verilog(design).blocks[0].verilog)
    assert len(texts) == 2
