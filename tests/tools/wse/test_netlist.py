"""The netlist that nextpnr is given for 2 x 2 of `tiny`, from its pins, at the real baud rate."""

import json

import pytest

from tests.support import board, netlist
from tests.support.on_board import (
    MESH,
    asked,
    check_reset,
    check_same_waves,
    everywhere,
    listed,
    run_csl,
    run_kernel,
    waferlab,
)
from waferlab.cosim import Device
from waferlab.cosim.wse.backends.serial import line
from waferlab.firmware import Rect
from waferlab.firmware.wse.analyser import MOST_ROWS
from waferlab.firmware.wse.arch import TINY
from waferlab.firmware.wse.bridge import BAUD
from waferlab.firmware.wse.kernels import allreduce, gemv
from waferlab.hdl.boards.platforms import CLOCK_HZ, TARGETS
from waferlab.tools.fpga import project


@pytest.fixture(scope="module")
def simulator(tmp_path_factory):
    folder = tmp_path_factory.mktemp("netlist")
    project.synthesise(TARGETS["ulx3s-85f"], TINY, MESH, folder)
    return netlist.simulator_of(folder / "top.json")


@pytest.fixture
def port(simulator, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(line, "FIRST_WAIT", 30)
    monkeypatch.setattr(line, "PATIENCE", 300)
    with board.plugged_in(simulator, CLOCK_HZ // BAUD) as cable:
        yield cable.port


@pytest.mark.slow
def test_gemv(port):
    shape = {"rows": 9, "columns": 7}
    assert run_kernel(gemv, shape, port=port)[0] == run_kernel(gemv, shape, backend="model")[0]


@pytest.mark.slow
def test_allreduce_and_its_waves(port):
    found, cycles = run_kernel(allreduce, {"words": 5}, port=port, waves="board.vcd")
    assert found == run_kernel(allreduce, {"words": 5}, backend="model")[0]
    assert cycles == run_kernel(allreduce, {"words": 5}, waves="simulator.vcd")[1]
    check_same_waves("board.vcd", "simulator.vcd", launches=1)


@pytest.mark.slow
def test_csl_that_turns_corners_and_its_waves(port, tmp_path):
    assert run_csl(tmp_path, port=port, waves="board.vcd") == run_csl(tmp_path, backend="model")
    run_csl(tmp_path, waves="simulator.vcd")
    check_same_waves("board.vcd", "simulator.vcd", launches=1)


@pytest.mark.slow
def test_a_second_program_sees_nothing_of_the_first(port):
    check_reset(port)


@pytest.mark.slow
def test_a_window_in_the_middle_of_a_launch_is_the_simulators(port):
    spins = "li t0, 300; 1: addi t0, t0, -1; bnez t0, 1b"
    source = f".task 10, next; main: {spins}; task.activate 10(zero); task.end\n"
    program = everywhere(f"{source}next: {spins}; host.done; task.end")
    asked(port, "--arm", "--watch=instructions@1,1", "--trigger=task=10@1,1")
    for options in ({"port": port}, {"waves": "simulator.vcd"}):
        with Device(program, **options) as device:
            device.launch("main", Rect(1, 1))
    assert "rows were full" in waferlab("board", "--port", port, "--waves", "board.vcd").stderr
    assert "agree" in waferlab("waves", "board.vcd", "--diff", "simulator.vcd").stdout
    assert len(listed("board.vcd")) == MOST_ROWS - 1  # and the trigger


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ({"type": "ALU54B"}, "ALU54B"),
        ({"type": "MULT18X18D", "parameters": {"REG_INPUTA_CLK": "CLK0"}}, "with REG_INPUTA_CLK"),
        ({"type": "DP16KD", "parameters": {"REGMODE_A": "OUTREG"}}, "REGMODE_A = OUTREG"),
        ({"type": "TRELLIS_FF", "connections": {"CLK": [9]}}, "TRELLIS_FF with a pin"),
    ],
)
def test_a_cell_that_has_no_model_is_refused(cell, message, tmp_path):
    pins = netlist.CLOCK, netlist.BUTTON, netlist.RX, netlist.TX
    top = {
        "ports": {pin: {"bits": [2 + at]} for at, pin in enumerate(pins)},
        "cells": {"odd": {"parameters": {}, "connections": {}} | cell},
    }
    (tmp_path / "top.json").write_text(json.dumps({"modules": {"top": top}}))
    with pytest.raises(netlist.Unmodelled, match=message):
        netlist.simulator_of(tmp_path / "top.json")
