"""The report, in headless Chromium."""

import pytest

from tests.support import relay
from tests.support.browser import browsing, needs_chromium
from waferlab.cosim import Device
from waferlab.firmware import WSE2
from waferlab.firmware.wse.kernels import allreduce
from waferlab.tools import jobs

pytestmark = needs_chromium


@pytest.fixture
def opened():
    with browsing() as opens:
        yield opens


def picture(page, name):
    return page.evaluate("(name) => document.getElementById(name).toDataURL()", name)


def test_a_small_run(opened, tmp_path):
    relay.run(report=tmp_path / "r.html")
    page = opened(tmp_path / "r.html")
    pictures = [picture(page, "mesh")]
    for control, value in (("#metric", "stalled"), ("#metric", "load"), ("#color", "1")):
        page.select_option(control, value)
        pictures.append(picture(page, "mesh"))
    assert len(set(pictures)) == 4
    page.hover("#mesh")
    assert page.inner_text("#pe").startswith("PE (1, 0): busy")
    assert "east 4, south 0, north 0. Color 1 is routed from west to east, ramp" in page.inner_text(
        "#pe"
    )
    page.hover("#timeline", position={"x": 200, "y": 8})
    assert page.inner_text("#span").endswith("main (launch)")
    assert "receiver.s" in page.inner_text("#lines tr:nth-child(2)")
    assert "<i>sender.s" in page.inner_text("#lines")
    assert page.locator("b, i").count() == 0


def test_ten_thousand_pes(opened, tmp_path):
    job = jobs.make_job(allreduce.KERNEL, (100, 100), WSE2, {}, {}, seed=0)
    with Device(allreduce.build(job), report=tmp_path / "r.html") as device:
        allreduce.KERNEL.run(job, device)
    assert (tmp_path / "r.html").stat().st_size < 1_000_000
    page = opened(tmp_path / "r.html")
    page.select_option("#color", "4")
    page.hover("#mesh", position={"x": 514, "y": 242})
    assert page.inner_text("#pe").startswith("PE (50, 50)")
    before = picture(page, "mesh")
    page.mouse.wheel(0, -1000)
    page.wait_for_function(
        "(before) => document.getElementById('mesh').toDataURL() != before", arg=before
    )
    page.hover("#mesh", position={"x": 554, "y": 242})
    assert page.inner_text("#pe").startswith("PE (51, 50)")
