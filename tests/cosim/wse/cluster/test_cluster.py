import json
from copy import copy
from dataclasses import replace

import numpy as np
import pytest

from tests.cosim.wse.cluster.plans import SHAPE, cluster, echo, gradients, inputs, layers, ran
from tests.support.marks import slow
from tests.support.random_graphs import random_graph
from waferlab.cosim.run.statistics import is_statistics
from waferlab.cosim.wse.cluster.history import Pass
from waferlab.cosim.wse.cluster.marks import MARK_PACKET_WORDS, mark
from waferlab.cosim.wse.cluster.settings import LEAST_BUFFER, ClusterSettings
from waferlab.firmware import InputError
from waferlab.firmware.graph.nodes import mask_name

TINY = 3, 3, 2


@pytest.mark.parametrize("wafers", [1, 2, 6])  # the last of six has no sample
def test_any_number_of_wafers_gives_the_same_results(wafers):
    given = inputs()
    np.testing.assert_equal(ran(echo(wafers))[0].outputs, {"y": given["x"]})
    np.testing.assert_equal(ran(layers(wafers))[0].gradients, gradients(given))


@pytest.mark.parametrize("seed", [1, 2, *map(slow, range(3, 40))])
def test_the_smallest_buffers_change_no_result(seed):
    (graph, given), found = random_graph(seed), []
    for settings in ({}, {"link_gbps": 3, "latency_us": 0.1, "level_latency_us": 0}):
        with cluster(1 + seed % 3, mesh=(3, 2), **settings) as machine:
            found.append(machine.run(machine.compile(graph), given))
    assert machine.settings.link(3).buffer == LEAST_BUFFER
    np.testing.assert_equal(*found)


def test_a_mask_leaves_zeros_and_saves_replies():
    given, mask = inputs(), np.eye(SHAPE[0], dtype=np.float32)[None]
    results, history = ran(layers(2), given | {mask_name("a"): mask})
    assert (results.gradients["a"] == gradients(given)["a"] * mask).all()
    assert history.step_cycles[-1] < history.step_cycles[-2]


def test_cycles_are_exact_on_any_threads():
    one, three = (ran(echo(3), options={"threads": each}, link_gbps=20)[1] for each in (1, 3))
    assert one == three
    assert one.steps[0].cycles == 33_000


def test_a_step_that_needs_a_reply_waits_a_round_trip():
    latency = ClusterSettings().link(3).latency
    _, history = ran(echo())
    assert 4 * latency < history.steps[0].cycles < 6 * latency
    assert history.latest[2].streaming > 2 * latency > history.step_cycles[2]


def test_a_slow_link_stalls_the_pes_that_reply():
    quick, held = (ran(echo(), link_gbps=rate)[1].latest[1] for rate in (1200, 0.1))
    assert quick.waiting < 20
    link = ClusterSettings(link_gbps=0.1).link(3)
    assert held.waiting > (np.prod(SHAPE) - 3 * link.buffer) / link.rate


def test_words_that_are_alike_cross_the_link_once():
    def loading(wafers, batched):
        shape = (6, 10 * wafers, 12) if batched else SHAPE
        plan = echo(wafers, shape=shape, batched=batched)
        only_load = replace(plan, steps=plan.steps[:1], outputs={})
        settings = {"link_gbps": 0.5, "level_latency_us": 0}
        return ran(only_load, inputs(shape), **settings)[1].step_cycles[0]

    assert loading(3, batched=False) == loading(1, batched=False)
    assert loading(3, batched=True) == pytest.approx(3 * loading(1, batched=True), rel=0.05)


def second_step_cycles(sizes, after_all=False):
    with cluster(update_gb_per_second=1.1, latency_us=0.1) as machine:  # a byte a cycle
        compiled = machine.compile(layers())
        machine.run(compiled, inputs())
        machine.update(sizes, after_all)
        machine.run(compiled, inputs())
        first, second = (each.cycles for each in machine.history.steps)
        assert machine.seconds == pytest.approx((first + second) / 1.1e9)
        return second - first


def test_an_update_overlaps_the_backward_pass_unless_it_needs_all_gradients():
    assert second_step_cycles({}) == 0
    hidden, exposed = (second_step_cycles({"b": 2500}, after_all) for after_all in (False, True))
    assert hidden == 0 < exposed < 2500  # the first layer's forward pass hides a part


def test_a_long_update_passes_at_once():
    assert second_step_cycles({"a": 10**9}) == pytest.approx(10**9, abs=1000)


def test_a_wait_that_outlasts_the_pes_counters_is_counted_in_full():
    with cluster(update_gb_per_second=1.1) as machine:  # a byte a cycle
        compiled, histories = machine.compile(layers()), []
        for _ in range(2):
            machine.run(compiled, inputs())
            machine.update({"a": 10**10})
            histories.append(copy(machine.history))
    prompt, delayed = histories
    assert delayed.step_cycles == pytest.approx(prompt.step_cycles, abs=100)
    assert delayed.latest[1].streaming == pytest.approx(10**10, abs=10_000)
    assert delayed.latest[1].compute == pytest.approx(prompt.latest[1].compute, abs=10)


def test_graphs_on_different_meshes_share_one_clock():
    with cluster(2) as machine:
        plans = [machine.compile(each) for each in (layers(2), echo(2, mesh=(2, 4)))]
        for compiled in plans * 2:
            machine.run(compiled, inputs())
        machine.note_loss(0.5)
    history = machine.history
    assert history.meshes == [(3, 2), (2, 4)]
    assert [(each.training, each.loss) for each in history.steps[2:]] == [
        (True, None),
        (False, 0.5),
    ]
    cycles = [each.cycles for each in history.steps]
    assert cycles[:2] == cycles[2:]
    assert history.total.cycles == pytest.approx(sum(cycles))
    assert machine.seconds == pytest.approx(sum(cycles) / 1.1e9)


def test_each_layer_gets_its_multiply_adds():
    _, history = ran(layers(2, mesh=(3, 1)))
    assert history.layers[Pass("", False)].multiply_adds == 0
    for name in "ab":
        forward = history.layers[Pass(name, False)]
        assert forward.multiply_adds == pytest.approx(SHAPE[0] * np.prod(SHAPE), rel=0.2)
        assert forward.products == forward.cycles
        assert forward.utilisation == pytest.approx(forward.multiply_adds / forward.cycles / 6)
    assert history.total.multiply_adds == pytest.approx(history.events["multiply_adds"])


def test_a_plan_without_steps_gives_its_inputs():
    plan = echo()
    results, _ = ran(replace(plan, steps=(), outputs={"y": plan.steps[0].result.node}))
    assert (results.outputs["y"] == inputs()["x"]).all()


def test_the_model_has_no_clock():
    given = inputs(TINY)
    with cluster(2, {"backend": "model"}) as machine:
        results = machine.run(machine.compile(layers(2, (2, 1), TINY)), given)
    np.testing.assert_equal(results.gradients, gradients(given))
    assert machine.seconds is machine.history.steps[0].cycles is None
    assert machine.history.total.multiply_adds > 0


@pytest.mark.parametrize("options", [{"lockstep": True, "lanes": 16}, slow({"backend": "cocotb"})])
def test_checked_runs_take_the_same_cycles(options):
    shape, histories = (2, 2, 50), []
    for chosen in ({"lanes": 16}, options):
        with cluster(1, chosen, link_gbps=8, latency_us=0.1) as machine:
            compiled = machine.compile(echo(1, (2, 1), shape))
            for _ in range(2):
                machine.run(compiled, inputs(shape))
        histories.append(machine.history)
    plain, checked = histories
    assert plain.latest[1].waiting > 20  # so the edges did hold replies back
    assert (checked.steps, checked.latest) == (plain.steps, plain.latest)
    assert checked.checked > 0 == plain.checked


def test_statistics_have_a_launch_for_each_step(tmp_path, monkeypatch):
    monkeypatch.setenv("WAFERLAB_STATISTICS", str(path := tmp_path / "figures.json"))
    _, history = ran(layers(2))
    assert is_statistics(path.read_bytes())
    saved, cycles = json.loads(path.read_text()), history.steps[0].cycles
    assert (saved["launches"], saved["cycle_count"]) == ([cycles], cycles)
    assert (saved["wafers"], saved["mesh"], saved["tile_count"]) == (2, [3, 2], 12)
    assert saved["multiply_adds"] == saved["events"]["multiply_adds"]
    assert saved["utilisation"] == pytest.approx(saved["multiply_adds"] / 12 / cycles)
    loading, *products = (each["cycles"] for each in saved["layers"])
    assert loading + sum(products) == pytest.approx(cycles, abs=2)
    assert saved["product_cycles"] == pytest.approx(sum(history.step_cycles[1:]), rel=0.05)


def test_a_trace_records_the_first_wafer(tmp_path):
    ran(echo(2, shape=TINY), inputs(TINY), {"trace": tmp_path / "trace.json"})
    assert "PE (2, 1)" in (tmp_path / "trace.json").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"races": 2}, "a cluster has no races option"),
        ({"warn": True}, "a cluster has no warn option"),
        ({"backend": "serial", "port": "board"}, "a cluster has no port option"),
        ({"report": "report.html", "window": range(9)}, "only for waves or a trace"),
    ],
)
def test_options_that_cannot_work_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        cluster(1, options)


def test_bad_inputs_are_refused_and_do_no_harm():
    with cluster() as machine:
        with pytest.raises(InputError, match="is for 2 x wse2, and the cluster is 1 x wse2"):
            machine.compile(echo(2))
        compiled = machine.compile(echo())
        with pytest.raises(InputError, match="the input x has no value"):
            machine.run(compiled, {})
        with pytest.raises(InputError, match=r"shape \[6, 10, 12\], not \[3, 3, 2\]"):
            machine.run(compiled, inputs(TINY))
        assert (machine.run(compiled, inputs()).outputs["y"] == inputs()["x"]).all()
    with pytest.raises(InputError, match="the cluster is closed"):
        machine.run(compiled, inputs())


def test_the_estimate_knows_the_size_of_a_mark():
    assert len(mark(echo())) == MARK_PACKET_WORDS
