"""The logic analyser, in the whole board in Verilator."""

from contextlib import closing

import pytest

from tests.support import board
from tests.support.on_board import (
    MESH,
    asked,
    check_same_waves,
    everywhere,
    listed,
    run_relay,
    waferlab,
)
from waferlab.cosim import Device, Faulted
from waferlab.cosim.record.dump import Dump
from waferlab.cosim.wse.backends.serial import Line
from waferlab.cosim.wse.backends.serial.analyser import Capture
from waferlab.cosim.wse.backends.serial.choices import Choices
from waferlab.firmware import InputError, Rect
from waferlab.firmware.wse.analyser import MOST_ROWS, Plan
from waferlab.firmware.wse.arch import TINY

LAUNCHES = (1, 2, 3, 4), (5, 6, 7, 8)
PLAN = Plan(TINY, *MESH)


@pytest.fixture
def port(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with board.plugged_in(board.rtl(TINY, *MESH)) as cable:
        yield cable.port


def trigger_in(path):
    wave = Dump(path, lambda name: name == "top.trigger").waves["top.trigger"]
    return wave.cycles[-1] if wave.values[-1] else None


def test_a_run_on_a_board_has_the_simulators_waves(port):
    run_relay(*LAUNCHES, port=port, waves="board.vcd")
    run_relay(*LAUNCHES, waves="same.fst")
    check_same_waves("board.vcd", "same.fst", launches=2)
    way = [(each["pe"], each["lane"]) for each in listed("board.vcd", "--follow")]
    assert way[2:5] == [([1, 0], "from west"), ([1, 0], "to south"), ([1, 1], "from north")]
    run_relay(LAUNCHES[0], (5, 6, 9, 8), waves="other.fst")
    said = waferlab("waves", "other.fst", "--diff", "board.vcd", status=1).stdout
    assert said.count("agree") == 1
    assert "top.pe_0_0.trace.in_ramp.payload: 0x41100000 against 0x40e00000" in said


@pytest.mark.parametrize(
    ("trigger", "lane", "nth"),
    [
        (("--trigger=in_north=1@1,1", "--launch=2"), "from north", 4),
        (("--trigger=task=10",), "task", 1),
    ],
)
def test_it_is_armed_before_a_run_and_read_after_a_reset(port, tmp_path, trigger, lane, nth):
    watch = "--watch=out_south@1,0", "--watch=tasks@0,0"
    assert asked(port, "--arm", *watch, *trigger)["analyser"] == "armed"
    run_relay(*LAUNCHES, port=port)
    assert asked(port, "--reset")["analyser"] == "triggered"
    assert not waferlab("board", "--port", port, "--waves", "board.fst").stderr
    found = listed("board.fst")
    lanes = {"to south", "from north", "task", "microthread0"}
    assert {each["lane"] for each in found} == lanes
    cycle = [each["cycle"] for each in found if each["lane"] == lane][nth]
    # A task's lane starts with its first instruction.
    assert cycle - trigger_in(tmp_path / "board.fst") == (3 if lane == "task" else 0)


def test_the_buffer_is_shared_round_the_trigger(port):
    asked(port, "--arm", "--watch=instructions@0,0", "--trigger=task=10", "--before=25")
    spins = "li t0, 300; 1: addi t0, t0, -1; bnez t0, 1b"
    source = f".task 10, next; main: {spins}; task.activate 10(zero); task.end\n"
    with Device(everywhere(f"{source}next: {spins}; host.done; task.end"), port=port) as device:
        device.launch("main", Rect(0, 0))
    assert asked(port)["analyser"] == "full"
    with closing(Line(port)) as line:
        marks = Capture(line, PLAN)["trigger"]
    assert (len(marks), sum(marks), marks.index(1)) == (MOST_ROWS, 1, 128)


def test_a_fault_is_a_trigger_and_a_missed_one_is_told(port, tmp_path):
    asked(port, "--arm", "--watch=instructions@1,0", "--trigger=fault")
    program = everywhere("main: nop; ebreak")
    with pytest.raises(Faulted), Device(program, port=port, waves="fault.vcd") as device:
        device.launch("main", Rect(1, 0))
    (nop,) = listed("fault.vcd")
    assert "test.s:1" in nop["text"]
    assert trigger_in(tmp_path / "fault.vcd") == nop["cycle"] + 1

    asked(port, "--reset", "--arm", "--watch=in_west@0,0", "--trigger=fault", "--host-colors")
    Device(program, port=port).__enter__().close()
    assert "never came" in waferlab("board", "--port", port, "--waves", "none.vcd").stderr
    assert listed("none.vcd", f"--color={TINY.command_color}")
    assert trigger_in(tmp_path / "none.vcd") is None


def test_what_cannot_be_done_is_refused(port):
    for options, message in (
        (("--waves", "a.vcd"), "has not been armed"),
        (("--waves", "a.txt"), "ends in .vcd or .fst"),
        (("--before", 0), "--before goes only with --arm"),
        (("--arm", "--arch", "small"), "'tiny', is not small"),
    ):
        assert message in waferlab("board", "--port", port, *options, status=2).stderr
    with pytest.raises(InputError, match="round a trigger, not by cycles"):
        run_relay(port=port, waves="a.vcd", window=range(5))


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"watch": ["east"]}, "one of these names: tasks, instructions, links, out_west"),
        ({"watch": ["links=1"]}, "only a trigger takes a number"),
        ({"watch": ["links@2,0"]}, "2 x 2|2x2"),
        ({"watch": ["links@"]}, "write PEs as X,Y"),
        ({"trigger": f"links={TINY.colors}"}, f"a color is 0 to {TINY.colors - 1}"),
        ({"trigger": "task=33"}, "a task's ID is 0 to 32"),
        ({"trigger": "launch=2"}, "--launch chooses"),
        ({"trigger": "launch@0,0"}, "belongs to no PE"),
        ({"launch": 1 << 16}, "a launch is 1 to 65,535"),
    ],
)
def test_bad_choices(choices, message):
    with pytest.raises(InputError, match=message):
        Choices(**choices).settings(PLAN)
