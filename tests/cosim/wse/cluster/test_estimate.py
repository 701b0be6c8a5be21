import pytest

from tests.cosim.wse.cluster.plans import cluster, echo, inputs, layers, ran
from waferlab.cosim.wse.cluster.estimate import Demand, Resource, estimate
from waferlab.cosim.wse.cluster.needs import Needs, needs_of
from waferlab.cosim.wse.cluster.settings import ClusterSettings
from waferlab.firmware.wse.streaming.encoding import cost
from waferlab.firmware.wse.streaming.traffic import Cost

SHAPE = 24, 12, 10
SIZES = {"a": 20_000, "b": 30_000}


@pytest.mark.parametrize(
    ("make", "wafers", "settings", "bottleneck"),
    [
        (layers, 1, {"latency_us": 1}, Resource.WAFERS),
        (layers, 2, {"latency_us": 30}, Resource.LATENCY),
        (layers, 3, {"link_gbps": 2}, Resource.LINK_DOWN),
        (layers, 2, {"update_gb_per_second": 0.5}, Resource.UPDATE),
        (layers, 4, {"link_gbps": 3, "latency_us": 1}, Resource.LINK_DOWN),
        (echo, 2, {"link_gbps": 1}, Resource.LINK_DOWN),
        (echo, 3, {"link_gbps": 10, "latency_us": 1}, Resource.LINK_DOWN),
    ],
)
def test_it_follows_the_timed_model(make, wafers, settings, bottleneck):
    plan, given = make(wafers, shape=SHAPE), inputs(SHAPE)
    costs = [cost(step, plan.target) for step in plan.steps]
    demands = [*map(Demand, ran(plan, given)[1].step_cycles, costs, needs_of(plan))]
    with cluster(wafers, **settings) as machine:
        for _ in range(2):
            machine.run(machine.compile(plan), given)
            machine.update(SIZES)
    found = estimate(demands, machine.settings, plan.target.width, SIZES)
    assert found.cycles == pytest.approx(machine.history.steps[1].cycles, rel=0.03)
    assert sum(found.critical.values()) == pytest.approx(found.cycles, rel=0.01)
    assert found.bottleneck is bottleneck


@pytest.mark.parametrize(("summed", "passes"), [(True, 1), (False, 2048)])
def test_replies_of_many_wafers_cost_their_time_unless_they_are_summed(summed, passes):
    demand = Demand(1e6, Cost({}, 0, replies=3e9), Needs(summed=summed))
    found = estimate([demand] * 10, ClusterSettings(2048), 762)
    assert found.seconds == pytest.approx(10 * 3e9 * 32 / 1.2e12 * passes, rel=1e-3)
    assert found.bottleneck is Resource.LINK_UP


def test_the_link_runs_ahead_of_the_wafers_by_only_a_buffer():
    settings = ClusterSettings()
    link = settings.link(100)
    working, loading = Demand(1e7, Cost({}, 0), Needs()), Demand(10, Cost({}, 1e8), Needs())
    expected = 1e7 + (1e8 - 100 * link.buffer) / link.rate + 4 * link.latency
    assert estimate([working, loading], settings, 100).cycles == pytest.approx(expected, abs=3000)
