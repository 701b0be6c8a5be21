"""The serial back end, against the whole board in Verilator."""

import random
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from tests.support import board
from tests.support.on_board import MESH, asked, check_reset, everywhere, run_csl, run_kernel
from tests.support.relay import RECEIVER
from waferlab.cosim import CycleLimit, Device, Faulted, Stalled
from waferlab.cosim.wse.backends.serial import line
from waferlab.firmware import InputError, Program, Rect, RunError, slip
from waferlab.firmware.wse.arch import TINY
from waferlab.firmware.wse.kernels import allreduce, gemv
from waferlab.firmware.wse.registers import CYCLE
from waferlab.tools.cli import main


@pytest.fixture
def cable():
    with board.plugged_in(board.rtl(TINY, *MESH)) as cable:
        yield cable


def test_gemv_is_bit_for_bit_the_models(cable):
    shape = {"rows": 13, "columns": 22}
    assert (
        run_kernel(gemv, shape, port=cable.port)[0] == run_kernel(gemv, shape, backend="model")[0]
    )


def test_a_launch_with_no_streams_takes_the_simulators_cycles(cable):
    size = {"words": 5}
    assert run_kernel(allreduce, size, port=cable.port) == run_kernel(allreduce, size)


@pytest.mark.parametrize(("way", "gap"), [("to_board", 100), ("to_host", 70)])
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
    shape = {"rows": 6, "columns": 6}
    assert (
        run_kernel(gemv, shape, port=cable.port)[0] == run_kernel(gemv, shape, backend="model")[0]
    )
    assert not faults


def test_streams_longer_than_any_buffer_overlap(cable):
    program, numbers = Program(*MESH, TINY), np.uint32([slip.END, slip.ESCAPE, *range(68)])
    program.stream_in(0)
    program.stream_out(0)
    with Device(program, port=cable.port) as device:
        device.send(0, numbers, Rect(1, 1))
        assert (device.receive(0, np.uint32, len(numbers), Rect(1, 1)) == numbers).all()


def test_a_hang_is_seen_and_reset(cable):
    assert asked(cable.port) | {"cycles": 0} == {
        "mesh": "2x2",
        "arch": "tiny",
        "clock_hz": 25_000_000,
        "asleep": True,
        "busy": False,
        "halted": False,
        "cycles": 0,
        "analyser": "idle",
    }
    with Device(everywhere("main: j main"), port=cable.port) as device:
        device.launch("main", wait=False)
    before, after = asked(cable.port), asked(cable.port)
    assert (after["asleep"], after["busy"]) == (False, True)
    assert after["cycles"] > before["cycles"]
    after = asked(cable.port, "--reset")
    assert (after["asleep"], after["busy"]) == (True, False)
    assert after["cycles"] < before["cycles"]


def test_a_program_sees_nothing_of_the_last(cable):
    check_reset(cable.port)


@pytest.mark.slow
def test_a_board_with_a_cache_and_control_tasks_but_no_analyser(tmp_path):
    arch = replace(TINY, cache_bytes=256, control_tasks=True)
    with board.plugged_in(board.rtl(arch, 1, 1, analyser=False)) as cable:
        check_reset(cable.port, arch, (1, 1))
        assert asked(cable.port)["analyser"] == "absent"
        with pytest.raises(InputError, match="without --no-analyser"):
            Device(Program(1, 1, arch), port=cable.port, waves=tmp_path / "a.vcd").__enter__()


def test_the_clock_stands_while_the_mesh_waits_for_the_host(cable):
    source = f"main: li t0, {CYCLE.address}; lhu t0, 0(t0); sw t0, now, t1; host.done; task.end"
    times = []
    with Device(everywhere(f"{source}\n.bss; now: .zero 4"), port=cable.port) as device:
        for pause in (0, 0, 0.1):
            time.sleep(pause)
            device.launch("main")
            times.append(device.read("now", np.uint32, timed=False)[0, 0, 0])
    assert 0 < times[1] - times[0] == times[2] - times[1] < 200


def test_an_old_bitstream_must_be_built_again(cable, monkeypatch):
    monkeypatch.setattr(line, "VERSION", line.VERSION + 1)
    with pytest.raises(InputError, match="build its bitstream again with `waferlab fpga`"):
        Device(Program(*MESH, TINY), port=cable.port).__enter__()


def test_failures_are_reported_as_in_simulation(cable):
    with (
        pytest.raises(Faulted, match=r"test\.s:1"),
        Device(everywhere("main: ebreak"), port=cable.port) as device,
    ):
        device.launch("main")
    with (
        pytest.raises(Stalled, match="color 1"),
        Device(everywhere(RECEIVER), port=cable.port) as device,
    ):
        device.launch("main", Rect(1, 1))
    spins = everywhere("main: j main")
    with (
        pytest.raises(CycleLimit, match="still running"),
        Device(spins, port=cable.port, max_cycles=99) as device,
    ):
        device.launch("main", Rect(0, 0))


def test_csl(cable, tmp_path):
    assert run_csl(tmp_path, port=cable.port) == run_csl(tmp_path, backend="model")


def test_a_program_for_another_board_is_refused(cable):
    for program, wanted in (
        (Program(1, 2, TINY), "1 x 2 of 'tiny'"),
        (Program(*MESH, replace(TINY, lanes=8)), "another"),
    ):
        with pytest.raises(InputError, match=f"the board has 2 x 2 PEs of 'tiny', but .*{wanted}"):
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
