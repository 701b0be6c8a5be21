import math

import pytest

from tests.cosim.rtl.counters import Counter, TwoCounters
from waferlab.cosim.rtl import Port, export_verilog, verilog
from waferlab.hdl.lib.sram import Sram


def test_the_manifest_lists_every_port():
    assert export_verilog(Counter()).ports == {
        "clk": Port("input", 1),
        "rst": Port("input", 1),
        "step": Port("input", 4),
        "trace_port": Port("output", 8),
    }


def test_a_block_is_made_once_for_all_its_copies():
    made = []
    design = export_verilog(TwoCounters(lambda: made.append(1) or Counter()))
    assert [module.name for module in design.modules()] == ["top", "counter"]
    assert len(made) == 1


@pytest.mark.parametrize(("started", "expected"), [(math.inf, "ab"), (0, "aab")])
def test_a_recipe_skips_elaboration_unless_the_source_changed_under_us(
    started, expected, tmp_path, monkeypatch
):
    monkeypatch.setenv("WAFERLAB_CACHE", str(tmp_path))
    monkeypatch.setattr(verilog, "_PROCESS_STARTED", started)
    made = []
    for recipe in "aab":
        export_verilog(TwoCounters(lambda recipe=recipe: made.append(recipe) or Counter(), recipe))
    assert "".join(made) == expected


def test_an_edit_to_the_source_outdates_a_recipe(tmp_path, monkeypatch):
    monkeypatch.setattr(verilog, "_PROCESS_STARTED", math.inf)
    monkeypatch.setattr("waferlab.hdl.__path__", [str(tmp_path)])
    texts = set()
    for scale in (1, 2):
        (tmp_path / "counter.py").write_text(f"SCALE = {scale}")
        design = TwoCounters(lambda scale=scale: Counter(scale), recipe="a test's counter")
        texts.add(export_verilog(design).blocks[0].verilog)
    assert len(texts) == 2


def test_a_zeroed_memory_is_one_loop_and_the_text_names_no_source_file():
    text = export_verilog(Sram(rows=1536, word_bytes=4)).verilog
    assert "_row <= 1535" in text
    assert len(text.splitlines()) < 100
    assert ".py" not in text
