"""Waves, the report's figures and Perfetto's trace."""

import json
import re

import numpy as np
import pytest
from amaranth.lib.wiring import In

from tests.support import relay
from waferlab.cosim import Device, Stalled
from waferlab.cosim.record.dump import Dump
from waferlab.cosim.run.ranges import FOREVER, parse_cycles, parse_pes
from waferlab.cosim.wse.backends.tiled.tile import mesh_engine
from waferlab.firmware import WSE2, InputError, Program, Rect
from waferlab.firmware.wse.kernels import gemv, stream_gemm
from waferlab.hdl.lib.block import flat_ports
from waferlab.hdl.wse.ports import tile_signature
from waferlab.hdl.wse.tile import Tile
from waferlab.tools import jobs


def whole(path):
    return Dump(path, lambda _: True)


def page_data(path):
    return json.loads(re.search(r'id="data">(.*?)</script>', path.read_text())[1])


@pytest.mark.slow
def test_both_back_ends_give_the_same_signals_under_the_same_names(tmp_path, monkeypatch):
    monkeypatch.setenv("SIM", "icarus")
    for backend in ("tiled", "cocotb"):
        relay.run(width=2, backend=backend, waves=tmp_path / f"{backend}.vcd")
    tiled, cocotb = whole(tmp_path / "tiled.vcd"), whole(tmp_path / "cocotb.vcd")
    signals = [name for name in tiled.waves if ".tile." in name and ".word" not in name]
    shared = [name for name in tiled.waves if name in cocotb.waves]
    assert len(set(signals) & set(shared)) > 0.98 * len(signals) > 4000
    assert tiled.cycles == cocotb.cycles
    (kind,) = mesh_engine(WSE2, Tile, 1, trace=True, probed=True).kinds
    registers = {label for label, _ in kind.map.state}
    inputs = [
        name
        for name, (flow, _) in flat_ports(tile_signature(WSE2, trace=False).create()).items()
        if flow == In
    ]

    def differing(name):
        """The cycles in which it differs, and cocotb's value in each cycle."""
        ours, theirs = (
            [value for span, value in each.waves[name].spans(tiled.cycles) for _ in span]
            for each in (tiled, cocotb)
        )
        pairs = enumerate(zip(ours, theirs, strict=True))
        return {cycle for cycle, (a, b) in pairs if a != b}, theirs

    # The cocotb bench drives an input in the middle of its cycle, and leaves old wavelets there.
    unlike = {
        pe: set().union(*(differing(f"top.{pe}.tile.{port}")[0] for port in inputs))
        for pe in ("pe_0_0", "pe_1_0")
    }
    assert len(unlike["pe_1_0"]) < len(tiled.cycles) / 4
    for name in shared:
        _, pe, path = name.split(".", 2) if name.count(".") > 1 else ("", "", "")
        cycles, theirs = differing(name)
        if path.startswith("tile.") and path not in registers and ".word" not in path:
            # Icarus has an x where a wire comes from past the end of a memory.
            cycles = {cycle for cycle in cycles - unlike[pe] if isinstance(theirs[cycle], int)}
        assert not cycles, name


def test_a_window_of_one_pe_is_that_part_of_the_whole_in_either_format(tmp_path):
    relay.run(waves=tmp_path / "all.vcd")
    everything = whole(tmp_path / "all.vcd")
    started = everything.wave((1, 0), "decoded", "task").cycles[1]
    window = range(started + 3, started + 20)
    for name in ("part.vcd", "part.FST"):
        relay.run(waves=tmp_path / name, pes=Rect(1, 0), window=window)
        part = whole(tmp_path / name)
        assert (part.pes, part.cycles, part.is_cut_off) == ([(1, 0)], window, False)
        assert part.wave((1, 0), "decoded", "task").at(window.start) == "main (launch)"
        lasting = [name for name in part.waves if ".tile." in name or name.endswith(".valid")]
        assert len(lasting) > 300
        for name in lasting:
            assert [*part.waves[name].spans(window)] == [*everything.waves[name].spans(window)]


def test_one_pe_of_ten_thousand(tmp_path):
    program = Program(100, 100)
    program.place(relay.relay().images[0], Rect(60, 70))
    with pytest.raises(InputError, match="1 to 256 PEs, not 10,000"):
        Device(program, waves=tmp_path / "a.vcd").__enter__()
    with Device(program, waves=tmp_path / "a.vcd", pes=Rect(60, 70)) as device:
        device.launch("main", wait=False)
        device.catch_up()
    assert (
        "t.mov32 vd0, vb0"
        in whole(tmp_path / "a.vcd").wave((60, 70), "decoded", "instruction").values
    )


def test_views_name_real_signals_and_spare_the_users_own(tmp_path):
    relay.run(waves=tmp_path / "a.vcd")
    names = set(whole(tmp_path / "a.vcd").names)
    for suffix in ("gtkw", "sucl"):
        shown = re.findall(r"top\.\S+", (tmp_path / f"a.{suffix}").read_text())
        assert {"top.pe_0_0.decoded.microthread0", "top.pe_2_0.trace.in_west.valid"} <= set(shown)
        assert {re.sub(r"\[\d+:0\]$", "", each) for each in shown} <= names
    (tmp_path / "a.gtkw").write_text("mine")
    relay.run(waves=tmp_path / "a.vcd", pes=Rect(1, 0))
    assert (tmp_path / "a.gtkw").read_text() == "mine"
    assert "pe_0_0" not in (tmp_path / "a.sucl").read_text()


@pytest.mark.parametrize("module", [gemv, stream_gemm], ids=["gemv", "stream-gemm"])
def test_the_reports_counts_are_the_tiles_own(module, tmp_path):
    job = jobs.make_job(module.KERNEL, (3, 2), WSE2, {}, {}, seed=0)
    with Device(module.build(job), report=tmp_path / "r.html") as device:
        module.run(job, device)
        events = {name: counts.ravel().tolist() for name, counts in device.events().items()}
    data = page_data(tmp_path / "r.html")
    assert (data["busy"], data["stalled"]) == (events["awake_cycles"], events["stalled_cycles"])
    assert np.sum(data["links"], axis=0).tolist() == events["hops"]


def test_a_stalled_run_leaves_its_files(tmp_path):
    files = {
        "waves": tmp_path / "a.vcd",
        "report": tmp_path / "a.html",
        "trace": tmp_path / "a.json",
    }
    with pytest.raises(Stalled), Device(relay.relay(), **files) as device:
        device.launch("main", Rect(1, 0))
    assert not whole(files["waves"]).is_cut_off
    assert "PE (0, 0): it should send color 1" in files["report"].read_text()
    assert "receiver.s" in files["trace"].read_text()


def test_perfettos_trace(tmp_path):
    cycles, _ = relay.run(trace=tmp_path / "t.json", pes=Rect(0, 0))
    events = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    assert {each["args"]["name"] for each in events if each["ph"] == "M"} == {
        "PE (0, 0)",
        "task",
        "microthread0",
    }
    main, sent, thread = (each for each in events if each["ph"] == "X")
    assert (main["name"], sent["name"]) == ("main (launch)", "sent (task 10)")
    assert thread["dur"] == 5  # the cycle in which it starts, and one for each element
    assert main["ts"] < thread["ts"] < sent["ts"] < main["ts"] + cycles


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"waves": "a.txt"}, "ends in .vcd or .fst"),
        ({"waves": "a.vcd", "trace": "a.vcd"}, "a file of its own"),
        ({"pes": Rect(0, 0)}, "only for waves, a report or a trace"),
        ({"trace": "a.json", "pes": Rect(3, 0)}, "does not lie within"),
        ({"trace": "a.json", "window": (1, 2)}, "must be a range"),
        ({"report": "a.html", "backend": "model"}, "the model back end has no report"),
        ({"warn": True, "lockstep": False}, "need lockstep"),
        ({"races": 1}, "races must be 2 to 10000"),
    ],
)
def test_refusals(options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        relay.run(**options)
    assert not [*tmp_path.iterdir()]


def test_pes_and_cycles_as_people_write_them():
    written = ["3,4", " (0..3, 2), (5, 7..6)", "1,1;2,2 3,3"]
    assert parse_pes(written) == [
        (3, 4, 1, 1),
        (0, 2, 4, 1),
        (5, 6, 1, 2),
        (1, 1, 1, 1),
        (2, 2, 1, 1),
        (3, 3, 1, 1),
    ]
    found = [parse_cycles(each) for each in ("7", "1,000..2_000", "5:", "..9", "3-4")]
    assert found == [range(7, 8), range(1000, 2001), range(5, FOREVER), range(10), range(3, 5)]
    for text in ("", "3", "1,2,3", "-1,2", "a,b", "123456,1"):
        with pytest.raises(InputError, match="write PEs"):
            parse_pes([text])
    for text in ("", "9..3", "1 2", "1e3", "9" * 30):
        with pytest.raises(InputError, match="cycles"):
            parse_cycles(text)
