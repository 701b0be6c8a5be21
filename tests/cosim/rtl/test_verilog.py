import re

from amaranth import Module
from amaranth.lib.wiring import In, Out

from tests.cosim.rtl.counters import Counter, TwoCounters
from waferlab.cosim.rtl import Port, export_verilog
from waferlab.hdl.lib.component import Component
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


def test_the_constant_bits_of_a_signal_that_has_cases_are_driven():
    class Partial(Component):
        def __init__(self):
            super().__init__({"choice": In(1), "word": Out(4, init=0b1000)})

        def elaborate(self, platform):
            m = Module()
            with m.If(self.choice):
                m.d.comb += self.word[:2].eq(3)
            m.d.comb += self.word[2].eq(self.choice)
            return m

    verilog = export_verilog(Partial()).verilog
    assert re.search(r"begin end\n +word\[3\] = 1'h1;", verilog)
