"""The training report, in headless Chromium."""

from dataclasses import replace

import numpy as np
import pytest

from tests.cosim.wse.cluster.plans import cluster, inputs, layers
from tests.support.browser import browsing, needs_chromium
from waferlab.cosim.wse.cluster.history import History, Pass, Record, Tally
from waferlab.cosim.wse.cluster.losses import MOST_POINTS, curves, points
from waferlab.cosim.wse.cluster.report import save_report
from waferlab.cosim.wse.cluster.settings import ClusterSettings
from waferlab.firmware.errors import RunError

HOSTILE = "</td><script>oops()</script><b>{{ 1 }}"


@pytest.fixture(scope="module")
def opened():
    with browsing() as opens:
        yield opens


@pytest.fixture
def shown(opened, tmp_path):
    def show(records, layers=None, failure=None):
        history = History(records, layers or {}, meshes=[(3, 2)])
        save_report(tmp_path / "r.html", history, ClusterSettings(), failure)
        return opened(tmp_path / "r.html")

    return show


def rows(page):
    return [each.split() for each in page.locator("#layers tbody tr").all_inner_texts()]


@needs_chromium
def test_a_cluster_saves_its_report(opened, tmp_path):
    with cluster(2, {"report": tmp_path / "r.html"}) as machine:
        compiled = machine.compile(replace(layers(2), bytes_used=12_345))
        for loss in (2.5, 1.25):
            machine.run(compiled, inputs())
            machine.note_loss(loss)
    page, history = opened(tmp_path / "r.html"), machine.history
    cycles = sum(each.cycles for each in history.steps)
    assert page.inner_text("h1") == "2 wafers of wse2"
    assert page.inner_text("#summary").startswith(f"2 training steps took {cycles:,} cycles")
    assert "12,345 of 49,152 bytes" in page.inner_text("#facts")
    assert f"FMAC utilisation\t{history.total.utilisation:.1%}" in page.inner_text("#facts")
    assert page.inner_text("#losses") == "The training loss went from 2.5 to 1.25."
    assert page.evaluate("document.images[0].naturalWidth") > 0
    tally = history.layers[Pass("a", backward=True)]
    assert rows(page)[2][0] == "backward"
    assert rows(page)[2][2:5] == [
        f"{n:,.0f}" for n in (tally.compute, tally.streaming, tally.waiting)
    ]
    assert "timed models, and not RTL" in page.inner_text("body")


@needs_chromium
def test_a_layers_name_stays_text_and_the_model_shows_no_time(shown):
    page = shown([Record(None, True)], {Pass(HOSTILE, False): Tally(multiply_adds=1200)})
    assert rows(page) == [[*HOSTILE.split(), "forward", "1,200"]]
    assert page.locator("b, script, #models").count() == 0
    assert page.inner_text("#losses") == "No step gave a loss."


@needs_chromium
def test_a_failure_is_shown(shown):
    assert shown([Record(9, True)], failure=RunError(HOSTILE)).inner_text("#failure") == HOSTILE


@needs_chromium
@pytest.mark.parametrize(
    ("losses", "text"),
    [
        ([np.nan], "from nan to nan. It was NaN or infinite in 1 step, first at step 1."),
        ([1e-30, 3e38, np.inf, np.nan], "in 2 steps, first at step 3."),
        ([0, -1], "from 0 to -1."),
    ],
)
def test_any_loss_can_be_shown(shown, losses, text):
    assert shown([Record(9, True, each) for each in losses]).inner_text("#losses").endswith(text)


def test_a_long_run_makes_a_small_page_that_keeps_its_spikes(tmp_path):
    losses = np.random.default_rng(0).uniform(1, 2, 100_000)
    losses[54_321], losses[::7] = 50, np.nan
    records = [Record(9, step % 10 > 0, loss) for step, loss in enumerate(losses)]
    save_report(tmp_path / "r.html", History(records, meshes=[(3, 2)]), ClusterSettings())
    assert (tmp_path / "r.html").stat().st_size < 300_000
    training, evaluation = map(points, curves(records))
    assert len(training.steps) <= MOST_POINTS
    assert (training.highest.max(), evaluation.highest.max() < 2) == (50, True)


def test_an_evaluation_is_put_at_the_training_step_before_it():
    kinds = [(True, 4), (True, None), (False, 1), (False, 2), (True, 3)]
    training, evaluation = map(points, curves([Record(9, *each) for each in kinds]))
    assert np.array(training).tolist() == [[1, 3], [4, 3], [4, 3], [4, 3]]
    assert np.array(evaluation).tolist() == [[2], [1.5], [1], [2]]
    (alone,) = curves([Record(9, False, 1)] * 3)
    assert alone.steps.tolist() == [1, 2, 3]
