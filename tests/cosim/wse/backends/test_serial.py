"""The serial back end, against the whole board in Verilator."""

import json
import os
import random
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from tests.support import board
from tests.support.kernels import solve
from waferlab.cosim import CycleLimit, Device, Faulted, Stalled
from waferlab.cosim.wse.backends.serial import line
from waferlab.firmware import WSE2, InputError, Program, Rect, RunError, assemble, slip
from waferlab.firmware.csl import Options, compile_layout
from waferlab.firmware.wse.kernels import allreduce, gemv
from waferlab.firmware.wse.registers import CONTROL_TASK
from waferlab.tools import jobs
from waferlab.tools.cli import main

GALLERY = Path(__file__).parents[3] / "gallery"
MESH = 2, 1


@pytest.fixture
def cable():
    with board.plugged_in(board.rtl(WSE2, *MESH)) as cable:
        yield cable


def job_of(module, **settings):
    return jobs.make_job(module.KERNEL, MESH, WSE2, {k: str(v) for k, v in settings.items()}, {}, 0)


def everywhere(source):
    program = Program(*MESH)
    program.place(assemble(source, name="test.s"))
    return program


def asked(cable, *options):
    return json.loads(
        CliRunner().invoke(main, ["board", "--port", cable.port, "--json", *options]).stdout
    )


def test_gemv_is_bit_for_bit_the_models(cable):
    job = job_of(gemv, rows=13, columns=22)
    assert (
        solve(gemv, job, port=cable.port)[0].tobytes()
        == solve(gemv, job, backend="model")[0].tobytes()
    )


def test_a_launch_with_no_streams_takes_the_simulators_cycles(cable):
    job = job_of(allreduce, words=5)
    assert solve(allreduce, job, port=cable.port)[1] == solve(allreduce, job)[1]


@pytest.mark.parametrize(("way", "gap"), [("to_board", 300), ("to_host", 70)])
def test_lost_and_spoilt_bytes_change_nothing(cable, way, gap):
    dice = random.Random(1)
    faults = 2 * [
        lambda byte: [],
        lambda byte: [byte ^ 1 << dice.randrange(8)],
        lambda byte: [slip.END],
        lambda byte: [byte, byte],
    ]

    def passed(byte):
        return faults.pop()(byte) if faults and dice.randrange(gap) == 0 else [byte]

    setattr(cable, way, lambda data: bytes(each for byte in data for each in passed(byte)))
    job = job_of(gemv, rows=6, columns=6)
    found, _, events = solve(gemv, job, port=cable.port)
    assert found.tobytes() == solve(gemv, job, backend="model")[0].tobytes()
    assert events["multiply_adds"].sum() == 36
    assert not faults


def test_streams_longer_than_any_buffer_overlap(cable):
    program, numbers = Program(*MESH), np.uint32([slip.END, slip.ESCAPE, *range(68)])
    program.stream_in(0)
    program.stream_out(0)
    with Device(program, port=cable.port) as device:
        device.send(0, numbers)
        assert (device.receive(0, np.uint32, len(numbers)) == numbers).all()


def test_a_hang_is_seen_and_reset(cable):
    assert asked(cable) | {"cycles": 0} == {
        "mesh": "2x1",
        "arch": "wse2",
        "clock_hz": 25_000_000,
        "asleep": True,
        "busy": False,
        "halted": False,
        "cycles": 0,
    }
    with Device(everywhere("main: j main"), port=cable.port) as device:
        device.launch("main", wait=False)
    before, after = asked(cable), asked(cable)
    assert (after["asleep"], after["busy"]) == (False, True)
    assert after["cycles"] > before["cycles"]
    after = asked(cable, "--reset")
    assert (after["asleep"], after["busy"]) == (True, False)
    assert after["cycles"] < before["cycles"]


def test_a_program_does_not_inherit_control_tasks(cable):
    binds = everywhere(f"""
        main: li t0, {CONTROL_TASK.at(63)}; lhu t1, 0(t0); sw t1, found, t2
        li t1, 5; sh t1, 0(t0); host.done; task.end
        .data; found: .word 1""")
    for _ in range(2):
        with Device(binds, port=cable.port) as device:
            device.launch("main")
            assert not device.read("found", np.uint32).any()


def test_failures_are_reported_as_in_simulation(cable):
    with (
        pytest.raises(Faulted, match=r"test\.s:1"),
        Device(everywhere("main: ebreak"), port=cable.port) as device,
    ):
        device.launch("main")
    program = compile_layout(GALLERY / "short_sender.csl", Options()).program
    with pytest.raises(Stalled, match="finished short"), Device(program, port=cable.port) as device:
        device.launch("export.main")
    spins = everywhere("main: j main")
    with (
        pytest.raises(CycleLimit, match="still running"),
        Device(spins, port=cable.port, max_cycles=99) as device,
    ):
        device.launch("main", Rect(0, 0))


def test_csl(cable, tmp_path):
    tools, environment = Path(sys.executable).parent, os.environ | {"WAFERLAB_PORT": cable.port}
    subprocess.run([tools / "cslc", GALLERY / "left_unread.csl"], cwd=tmp_path, check=True)
    printed = subprocess.check_output(
        [tools / "cs_python", GALLERY / "run.py"], cwd=tmp_path, env=environment
    )
    assert b"[2. 3. 4. 5. 6. 7. 8. 9.]" in printed


def test_a_program_for_another_board_is_refused(cable):
    for program, wanted in (
        (Program(1, 2), "1 x 2 of 'wse2'"),
        (Program(*MESH, replace(WSE2, lanes=8)), "another"),
    ):
        with pytest.raises(InputError, match=f"the board has 2 x 1 PEs of 'wse2', but .*{wanted}"):
            Device(program, port=cable.port).__enter__()


def test_a_board_that_restarts_or_falls_silent_is_an_error(cable, monkeypatch):
    program = everywhere("main: host.done; task.end")
    with (  # noqa: PT012
        pytest.raises(RunError, match="was reset or lost power"),
        Device(program, port=cable.port) as device,
    ):
        cable.power_up()
        device.launch("main")
    monkeypatch.setattr(line, "PATIENCE", 0.3)
    cable.to_host = lambda data: b""
    with pytest.raises(RunError, match="no sound reply"):
        Device(program, port=cable.port).__enter__()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--backend", "serial"), "needs --port"),
        (("--port", "absent"), "cannot open absent: No such file"),
        (("--port", "plain"), "cannot open plain: it is no serial port"),
        (("--port", "plain", "--lockstep"), "the serial back end has no lockstep"),
    ],
)
def test_bad_input(options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("plain").write_text("kept")
    result = CliRunner().invoke(main, ["run", "gemv", *options])
    assert (result.exit_code, Path("plain").read_text()) == (2, "kept")
    assert message in result.stderr
