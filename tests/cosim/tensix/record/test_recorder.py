"""One run is recorded in every way, and the recordings are held against what its kernels do."""

import json
import shutil
from collections import defaultdict

import pytest
from click.testing import CliRunner
from playwright.sync_api import sync_playwright

from tests.cosim.tensix.diagnose.launches import (
    RTL,
    copier,
    failure,
    marked,
    pipeline,
    program,
    reader,
)
from waferlab.cosim.record import timeline
from waferlab.cosim.record.dump import Dump
from waferlab.cosim.run.failures import Faulted, Stalled
from waferlab.cosim.tensix.device import Device
from waferlab.firmware.grid import Rect
from waferlab.tools.cli import main

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
HOSTILE = "/* </script><b>x</b> */"

# Six workers are too many for the RTL's signals, which would need a build of their own.
COPIES = pipeline(3, mesh=(3, 2), compute=copier(3, copies=f"copy_tile(0, 0, 0); {HOSTILE}"))
SENDS = program(
    mesh=(3, 2),
    writer="""
    if (x == 0 && get_absolute_logical_y() == 0) {
        noc_async_write(0x10000, get_noc_addr(20, 18, 0x20000, 0), 1000, 0);  // sends
        noc_async_write_barrier(0);
    }""",
)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """The folder, and the cycles of the two launches."""
    folder = tmp_path_factory.mktemp("recorded")
    files = {"waves": folder / "w.vcd", "trace": folder / "t.json", "report": folder / "r.html"}
    with Device(COPIES.floorplan, **RTL, **files) as device:
        cycles = [device.launch(COPIES), device.launch(SENDS)]
    return folder, cycles


def listed(*arguments):
    result = CliRunner().invoke(main, ["waves", *map(str, arguments), "--json"])
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)["transactions"]


def lanes_of(path, worker="(0, 0)"):
    events = json.loads(path.read_bytes())["traceEvents"]
    names = {(e["name"], e["tid"]): e["args"]["name"] for e in events if e["ph"] == "M"}
    lanes = defaultdict(list)
    for each in events:
        if each["ph"] != "M" and names["process_name", each["tid"]] == f"PE {worker}":
            lanes[names["thread_name", each["tid"]]].append(each)
    return lanes


def test_waves_list_a_transfer_at_both_ends_with_its_line(recorded):
    rows = listed(recorded[0] / "w.vcd", "--only", "transfers")
    assert [(each["pe"], each["lane"], each["text"]) for each in rows] == [
        (
            [0, 0],
            "NoC 0 out",
            f"write of 1,000 bytes to worker (2, 0), at 0x20000  {marked(SENDS, 'sends')}",
        ),
        ([2, 0], "NoC 0 in", "write of 1,000 bytes from worker (0, 0), at 0x20000"),
        ([2, 0], "NoC 0 out", "acknowledgement to worker (0, 0)"),
        ([0, 0], "NoC 0 in", "acknowledgement from worker (2, 0)"),
    ]
    assert rows[0]["cycle"] > recorded[1][0]


def test_waves_give_each_cores_instructions_their_own_launchs_lines(recorded):
    rows = listed(recorded[0] / "w.vcd", "--only", "instructions", "--pe", "0,0")

    def lines(lane, name):
        texts = [each["text"] for each in rows if each["lane"] == f"{lane} instruction"]
        return [text.rpartition("0x")[2][6:] for text in texts if text.startswith(name)]

    assert lines("unpack", "cb.pop") == [marked(COPIES, "pops")] * 3
    assert lines("writer", "cb.pop") == [marked(COPIES, "writer pops")] * 3
    assert any(marked(SENDS, "sends") in each["text"] for each in rows)


def test_the_trace_shows_work_waits_and_fills(recorded):
    lanes = lanes_of(recorded[0] / "t.json")
    assert {each["name"] for each in lanes["packer"]} == {
        "waits for Dst",
        f"PACK: {marked(COPIES, 'packs')}",
    }
    waits = [each["name"] for each in lanes["writer"] if each["name"].startswith("waits for pages")]
    assert waits == [f"waits for pages in buffer 16: {marked(COPIES, 'writer waits')}"] * 3
    assert [each["args"]["fill"] for each in lanes["buffer_0"]] == [1, 2, 1, 2, 1, 0]
    assert [each["args"]["fill"] for each in lanes["buffer_16"]] == [1, 0] * 3
    assert max(each["ts"] + each["dur"] for each in lanes["writer"]) <= sum(recorded[1])


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH")
def test_the_report(recorded):
    trouble = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page(offline=True)
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("request", lambda each: each.is_navigation_request() or trouble.append(each))
        page.goto((recorded[0] / "r.html").as_uri())
        assert page.inner_text("#summary").startswith(f"{sum(recorded[1]):,} cycles")
        # 32 flits go two places to the right, and the acknowledgement goes on round the ring.
        loads = page.locator("svg path:not([data-flits='0']) title").all_text_contents()
        assert [each.partition(" flits")[0] for each in loads] == [
            "(0, 0) to (1, 0): 1",
            "(1, 0) to (2, 0): 32",
            "(2, 0) to (3, 0): 32",
            "(3, 0) to (0, 0): 1",
        ]
        assert HOSTILE in page.inner_text("#lines tr:nth-child(2)")
        assert "writer waits" in page.inner_text("#waits")
        assert page.locator("b").count() == 0
        page.hover("#timeline", position={"x": 176, "y": 8})
        assert page.inner_text("#span").startswith("PE (0, 0) reader, cycles 1 to")
    assert trouble == []


def test_a_hang_is_recorded_for_the_chosen_workers_and_cycles(tmp_path):
    made = pipeline(mesh=(2, 2), reader=reader(4))
    chosen = {"pes": Rect(1, 0), "window": range(100, 10_000)}
    files = {"trace": tmp_path / "t.json", "report": tmp_path / "r.html"}
    failure(Stalled, made, RTL | chosen | files)
    assert not lanes_of(files["trace"])
    lanes = lanes_of(files["trace"], "(1, 0)")
    assert min(each["ts"] for lane in lanes.values() for each in lane) == 100
    assert lanes["unpack"][-1]["name"] == f"waits for pages in buffer 0: {marked(made, 'waits')}"
    assert "the reader ended after pushing 4 pages" in files["report"].read_text("utf-8")


def test_a_fault_ends_the_timeline(tmp_path):
    made = program(reader="cb_pop_front(1, 2);  // here")
    failure(Faulted, made, RTL | {"trace": tmp_path / "t.json"})
    last = lanes_of(tmp_path / "t.json")["reader"][-1]
    assert last["name"] == f"halted, NO_DATA: {marked(made, 'here')}"


def test_a_full_timeline_stops_and_says_so(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(timeline, "MOST_SPANS", 20)
    with Device(COPIES.floorplan, **RTL, trace=tmp_path / "t.json") as device:
        device.launch(COPIES)
    events = json.loads((tmp_path / "t.json").read_bytes())["traceEvents"]
    assert 0 < sum(each["ph"] == "X" for each in events) <= 20
    assert "is full at cycle" in capsys.readouterr().err


@pytest.mark.slow
def test_a_chosen_workers_waves_have_its_rtl(tmp_path):
    with Device(SENDS.floorplan, **RTL, waves=tmp_path / "w.fst", pes=Rect(2, 0)) as device:
        device.launch(SENDS)
    dump = Dump(tmp_path / "w.fst", lambda name: ".tile." in name)
    assert dump.pes == [(2, 0)]
    assert sum(len(each.cycles) > 2 for each in dump.waves.values()) > 100
