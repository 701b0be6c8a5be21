from tests.cosim.rtl.counters import Counter, TwoCounters
from waferlab.cosim.rtl import Port, export_verilog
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


def test_a_zeroed_memory_is_one_loop_and_the_text_names_no_source_file():
    text = export_verilog(Sram(rows=1536, word_bytes=4)).verilog
    assert "_row <= 1535" in text
    assert len(text.splitlines()) < 100
    assert ".py" not in text
