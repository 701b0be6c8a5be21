"""One run is recorded in every way, and the recordings are held against what its program does."""

import json
import re
import shutil
from collections import defaultdict
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from playwright.sync_api import sync_playwright

from waferlab.cosim.record.dump import Dump
from waferlab.cosim.run.failures import Faulted, Stalled
from waferlab.cosim.sunway.device import Device
from waferlab.cosim.sunway.job import Job
from waferlab.cosim.sunway.record import recorder
from waferlab.cosim.sunway.record.bins import BINS, Bins
from waferlab.cosim.sunway.toolchain.building import build
from waferlab.firmware.grid import Rect
from waferlab.firmware.sunway.arch import SMALL
from waferlab.firmware.sunway.floorplan import Floorplan
from waferlab.firmware.sunway.program import Program
from waferlab.tools.cli import main

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
HERE = Path(__file__).parent
# Six CPEs are too many for the RTL's signals, which would need a build of their own.
PROGRAM = Program(Floorplan(SMALL, 3, 2), [HERE / "host.c"], [HERE / "slave.c"])
FILES = {"waves": "w.vcd", "trace": "t.json", "report": "r.html"}
OPERATIONS = 100 * 11 + 19


def record(folder, *kinds, program=PROGRAM, flag=None, raises=None, **options):
    files = {kind: folder / FILES[kind] for kind in kinds}
    with Device(program, **{"threads": 1, **files, **options}) as device:
        if flag:
            device.write(flag, b"\1")
        with pytest.raises(raises) if raises else nullcontext():
            device.launch()
    return device


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    return folder, record(folder, *FILES)


def marked(mark, file="slave.c"):
    lines = (HERE / file).read_text().splitlines()
    (number,) = (n for n, text in enumerate(lines, 1) if f"/* {mark} */" in text)
    return f"{file}:{number}: {lines[number - 1].strip()}"


def listed(folder, *arguments):
    result = CliRunner().invoke(main, ["waves", str(folder / "w.vcd"), *arguments, "--json"])
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)["transactions"]


def lanes_of(folder):
    events = json.loads((folder / "t.json").read_bytes())["traceEvents"]
    names = {(e["name"], e["tid"]): e["args"]["name"] for e in events if e["ph"] == "M"}
    lanes = defaultdict(list)
    for each in events:
        if each["ph"] == "X":
            lane = names["process_name", each["tid"]], names["thread_name", each["tid"]]
            lanes[lane].append((each["ts"], each["dur"], each["name"]))
    return lanes


def work_of(folder):
    """The cycles, operations and bytes of the whole run, and then those of the CPEs."""
    table = (folder / "r.html").read_text("utf-8").partition('id="work"')[2]
    rows = (re.findall(r">([\d,]+)</td>", row)[:3] for row in table.split("<tr>")[2:4])
    return [[int(each.replace(",", "")) for each in row] for row in rows]


@pytest.mark.parametrize(
    ("core", "wait"),
    [
        ("MPE", f"waits for CPEs: {marked('joins', 'host.c')}"),
        ("CPE 1", f"waits for a message: {marked('gets')}"),
        ("CPE 2", f"waits for DMA: {marked('spins')}"),
        ("CPE 3", f"waits at a barrier: {marked('meets')}"),
    ],
)
def test_each_wait_is_one_span_with_its_line(recorded, core, wait):
    (length,) = (n for _, n, text in lanes_of(recorded[0])[core, "core"] if text == wait)
    assert length > 200


def test_a_dma_is_in_flight_while_its_cpe_waits(recorded):
    lanes = lanes_of(recorded[0])
    ((start, length, text),) = lanes["CPE 2", "transfers"]
    assert text == f"get of 4,096 bytes: {marked('fetches')}"
    ((first, waited, _),) = (each for each in lanes["CPE 2", "core"] if "for DMA" in each[2])
    assert (first, first + waited) == pytest.approx((start, start + length), abs=8)
    assert f"waits for main memory: {marked('loads')}" in [n for *_, n in lanes["CPE 4", "core"]]


def test_the_work_is_what_the_program_does_and_the_rtl_counts(recorded):
    folder, device = recorded
    whole, of_cpes = work_of(folder)
    assert whole == [device.cycles, OPERATIONS, device.event_totals()["dram_bytes"]]
    assert of_cpes[1:] == [OPERATIONS, 4096 + 3 * 8]
    spans = [span for (core, _), own in lanes_of(folder).items() if core != "MPE" for span in own]
    assert of_cpes[0] == max(at + n for at, n, _ in spans) - min(spans)[0]


def test_waves_list_every_instruction_and_transfer(recorded):
    folder, device = recorded
    rows = listed(folder, "--only", "instructions")
    assert len(rows) == device.event_totals()["instructions"]
    assert {each["lane"] for each in rows} == {"first instruction", "second instruction"}
    (join,) = (each for each in rows if each["text"].startswith("join"))
    assert join["pe"] == [3, 0]
    assert join["text"].endswith(marked("joins", "host.c"))

    found = defaultdict(list)
    for each in listed(folder, "--only", "transfers"):
        found[*each["pe"], each["lane"]].append(each["text"])
    own, far = (device.executable.symbols[name].address for name in ("own", "far"))
    assert found[2, 0, "DMA"] == [f"4,096 bytes into the LDM at {own:#x}, for CPE 2"]
    assert found[1, 0, "row in"] == ["message from CPE 0"]
    assert [each.partition("  ")[2] for each in found[0, 0, "row out"]] == [marked("puts")]
    assert found[1, 1, "direct access"] == [f"load of 8 bytes at {far:#x}  {marked('loads')}"]


@pytest.mark.parametrize("options", [{}, {"lockstep": True}])
def test_the_size_of_a_batch_changes_nothing(recorded, tmp_path, monkeypatch, options):
    monkeypatch.setattr(recorder, "_ROWS", 1)
    monkeypatch.setattr("waferlab.cosim.rtl.engine.hosted._MOST_ROWS", 50)
    record(tmp_path, *FILES, **options)
    for name in FILES.values():
        assert (tmp_path / name).read_bytes() == (recorded[0] / name).read_bytes()


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH")
def test_the_report(recorded):
    trouble = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page(offline=True)
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("request", lambda each: each.is_navigation_request() or trouble.append(each))
        page.goto((recorded[0] / "r.html").as_uri())
        assert page.inner_text("#summary").startswith(f"{recorded[1].cycles:,} cycles")
        assert "/* meets */" in page.inner_text("#cpe_lines tr:nth-child(2)")
        assert "/* </script><b>x</b> */" in page.inner_text("#cpe_lines")
        assert "/* joins */" in page.inner_text("#mpe_lines tr:nth-child(2)")
        assert (page.locator("b").count(), page.locator("#roofline circle").count()) == (0, 2)
        page.hover("#overview", position={"x": 700, "y": 22 + 2 * 30 + 8})
        assert re.fullmatch(r"CPE 1, cycles .*: waits for a message 100%", page.inner_text("#bin"))
    assert trouble == []


def test_a_hang_is_recorded_for_the_chosen_cores_and_cycles(tmp_path):
    chosen = {"pes": [Rect(1, 0, 3, 1), Rect(0, 1, 3, 1)], "window": range(300, 10_000)}
    device = record(tmp_path, "trace", "report", flag="hangs", raises=Stalled, **chosen)
    lanes = lanes_of(tmp_path)
    assert {core for core, _ in lanes} == {"MPE", *(f"CPE {n}" for n in range(1, 6))}
    assert lanes["CPE 1", "core"] == [
        (300, device.cycles - 300, f"waits for a message: {marked('gets')}")
    ]
    assert work_of(tmp_path)[0][0] == device.cycles - 300
    assert 'id="failure"' in (tmp_path / "r.html").read_text("utf-8")


def test_waves_start_with_what_each_core_was_doing(tmp_path):
    record(tmp_path, "waves", window=range(300, 310))
    (row,) = listed(tmp_path, "--pe", "1,0")
    assert (row["cycle"], row["cycles"]) == (300, 10)
    assert row["text"] == f"waits for a message: {marked('gets')}"


def test_a_fault_ends_its_cores_lane(tmp_path):
    record(tmp_path, "trace", flag="faults", raises=Faulted)
    assert lanes_of(tmp_path)["CPE 0", "core"][-1][2] == f"halted: {marked('faults')}"


def test_the_first_chip_is_recorded(tmp_path):
    job = Job(build(PROGRAM), Floorplan(SMALL, 3, 2, groups=2), ranks=3)
    record(tmp_path, "trace", "report", program=job)
    assert {"rank 0 MPE", "rank 1 CPE 5"} < {core for core, _ in lanes_of(tmp_path)}
    assert work_of(tmp_path)[0][1] == 2 * OPERATIONS
    assert "2 of the job's 3 ranks" in (tmp_path / "r.html").read_text("utf-8")


def test_a_full_timeline_leaves_the_rest_of_the_report_whole(recorded, tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "PAGE_SPANS", 20)
    record(tmp_path, "report")
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "after 20 spans" in page
    assert "waits for CPEs: host.c" in page  # which had not ended
    assert work_of(tmp_path) == work_of(recorded[0])


def test_cycles_after_the_end_give_an_empty_report(tmp_path, capsys):
    record(tmp_path, *FILES, window=range(10**6, 10**7))
    assert '"summary">0 cycles' in (tmp_path / "r.html").read_text("utf-8")
    assert "before the cycles asked for" in capsys.readouterr().err


def test_bins_hold_the_area_under_a_level_however_they_grow():
    edges = np.sort(np.random.default_rng(0).integers(0, 9000, 41))
    bins, level = Bins(1), np.zeros(9001, int)
    for number, cycle in enumerate(edges):
        bins.add(np.array([0]), np.array([cycle]), (-1) ** number)
        level[cycle:] += (-1) ** number
    areas = bins.areas(len(level))[0]
    assert BINS // 2 < len(areas) <= BINS
    assert areas.tolist() == np.add.reduceat(level, range(0, len(level), bins.width)).tolist()


@pytest.mark.slow
def test_cocotb_records_what_the_engine_does(tmp_path):
    program = Program(Floorplan(SMALL, 2, 2), PROGRAM.host, PROGRAM.slave)
    (other := tmp_path / "cocotb").mkdir()
    record(tmp_path, *FILES, program=program)
    record(other, *FILES, program=program, backend="cocotb", threads=None)
    for name in ("t.json", "r.html"):
        assert (tmp_path / name).read_bytes() == (other / name).read_bytes()
    # What an SRAM shows after a cycle with no read is undefined, and the back ends differ in it.
    is_defined = re.compile(r"(?!.*(read_data|fetch__word))").match
    ours, theirs = (Dump(each / "w.vcd", is_defined) for each in (tmp_path, other))
    shared = ours.waves.keys() & theirs.waves.keys()
    assert "top.pe_1_0.tile.core.pc" in shared
    for name in shared:
        one, another = ([*each.waves[name].spans(ours.cycles)] for each in (ours, theirs))
        assert one == another, name
