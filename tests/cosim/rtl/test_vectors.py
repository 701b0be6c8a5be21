import pytest
from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from waferlab.cosim.rtl.vectors import VectorBench
from waferlab.firmware.errors import RunError


class Accumulator(wiring.Component):
    def __init__(self, width):
        terms = wiring.Signature({"step": Out(width), "goal": Out(width)})
        super().__init__({"terms": In(terms), "total": Out(width), "reached": Out(1)})

    def elaborate(self, platform):
        m = Module()
        m.d.sync += self.total.eq(self.total + self.terms.step)
        m.d.comb += self.reached.eq(self.total >= self.terms.goal)
        return m


@pytest.fixture(scope="module")
def bench():
    return VectorBench(Accumulator(64))


def test_outputs_are_sampled_before_each_edge(bench):
    totals = bench.run({"terms__step": [1 << 62, 2, 3]}).outputs["total"]
    assert totals.tolist() == [0, 1 << 62, (1 << 62) + 2]


def test_a_row_is_held_until_an_output_rises(bench):
    response = bench.run({"terms__step": 1, "terms__goal": [3, 0, 9]}, until="reached")
    assert response.outputs["total"].tolist() == [3, 4, 9]
    assert response.cycles.tolist() == [4, 1, 5]


def test_waiting_has_a_limit(bench):
    with pytest.raises(RunError, match="reached stayed low for 7 cycles in row 1"):
        bench.run({"terms__goal": [0, 1, 0]}, until="reached", limit=7)


@pytest.mark.parametrize(
    ("inputs", "until", "message"),
    [
        ({"total": 1}, None, "total is not one of the inputs"),
        ({"rst": 2}, None, "does not fit 1 bits"),
        ({"terms__step": -1}, None, "does not fit 64 bits"),
        ({"rst": 0}, "rst", "rst is not one of the outputs"),
    ],
)
def test_bad_requests_are_refused(bench, inputs, until, message):
    with pytest.raises(ValueError, match=message):
        bench.run(inputs, until=until)


def test_a_port_wider_than_a_word_is_refused():
    with pytest.raises(ValueError, match="has 65 bits"):
        VectorBench(Accumulator(65))
