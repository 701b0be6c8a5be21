"""The host's work on a large mesh: few calls, in bounded pieces, and short reports."""

from collections import Counter

import numpy as np
import pytest

from waferlab.cosim import Device, Faulted, Stalled
from waferlab.cosim.run import progress
from waferlab.cosim.wse.backends.tiled.backend import TiledBackend
from waferlab.cosim.wse.link import backdoor, host_ports, rectangles
from waferlab.firmware import Program, Rect, assemble

WIDTH, HEIGHT = 40, 30
Y, X = np.indices((HEIGHT, WIDTH))
COUNT = """
main:   lw t0, value; addi t0, t0, {step}; sw t0, value, t1; host.done; task.end
idle:   task.end
wild:   lw t0, value; lw t0, 0(t0); task.end
        .data
        .zero {step} * 4
value:  .word 0
"""


@pytest.fixture
def calls(monkeypatch):
    """How often the host calls the back end."""
    counts = Counter()

    def count(name, method):
        def counted(*arguments):
            counts[name] += 1
            return method(*arguments)

        monkeypatch.setattr(TiledBackend, name, counted)

    for name in ("poke", "peek", "ask", "send"):
        count(name, getattr(TiledBackend, name))
    return counts


@pytest.fixture
def checkerboard(monkeypatch):
    monkeypatch.setattr(rectangles, "FEW_RECTANGLES", 100)
    program = Program(WIDTH, HEIGHT)
    for parity in (0, 1):
        program.place(assemble(COUNT.format(step=1 + parity)), parity == (X + Y) % 2)
    return program


def test_a_checkerboard_is_loaded_and_copied_in_few_calls(checkerboard, calls):
    values = np.int32(100 * Y + X)
    with Device(checkerboard) as device:
        device.write("value", values[..., None])
        device.launch("main")
        assert (device.read("value", np.int32)[..., 0] == values + 1 + (X + Y) % 2).all()
    assert (calls["poke"], calls["peek"]) == (4, 6 + 5)  # five are for timing copies


def test_long_transfers_go_in_pieces_and_show_progress(checkerboard, calls, monkeypatch, capsys):
    monkeypatch.setattr(host_ports, "PIECE_HALFWORDS", 5000)
    monkeypatch.setattr(backdoor, "PIECE_BYTES", 2000)
    monkeypatch.setattr(progress, "FIRST_SECONDS", 0)
    monkeypatch.setattr(progress, "LONGEST_GAP", 0)
    chosen = X < Y
    with Device(checkerboard) as device:
        device.launch("main", chosen)
        assert (device.read("value", np.int32)[..., 0] == chosen * (1 + (X + Y) % 2)).all()
        calls.clear()
        assert (device.events()["instructions"] == 7 * chosen).all()
    assert calls == {"ask": 4}
    shown = capsys.readouterr().err
    for news in ("loading: ", "running: cycle ", "reading value: 480 of 1,200 PEs"):
        assert news in shown
    assert "reading event counts: 320 of 1,200 PEs" in shown


def test_a_fault_of_its_own_on_every_pe_gives_a_short_report(checkerboard, calls):
    with Device(checkerboard) as device:
        device.write("value", np.int32(4 * (WIDTH * Y + X) + 1)[..., None])
        device.launch("wild", wait=False)
        calls.clear()
        with pytest.raises(Faulted) as caught:
            device.wait()
    assert calls == {"ask": 3}
    lines = str(caught.value).splitlines()
    assert lines[1] == "  PE (0, 0): MISALIGNED: a misaligned access to address 0x0001"
    assert lines[-2] == "  and 244 more findings"
    assert lines[-1].startswith("  and others, on PEs ")


def test_a_stall_is_reported_without_the_fabric(checkerboard, calls):
    with Device(checkerboard) as device:
        device.launch("idle", wait=False)
        calls.clear()
        with pytest.raises(Stalled, match=r"PEs \(0..39, 0..29\): nothing is left to run"):
            device.wait()
    assert set(calls) == {"ask"}


def test_a_fault_is_read_once_the_few_pes_that_still_run_are_asleep(calls):
    program = Program(WIDTH, HEIGHT)
    program.place(assemble("main: ebreak"), Rect(39, 29))
    program.place(
        assemble("main: li t0, 500; 1: addi t0, t0, -1; bnez t0, 1b; task.end"), X + Y < 1
    )
    with Device(program) as device:
        device.launch("main", wait=False)
        calls.clear()
        with pytest.raises(Faulted, match=r"PE \(39, 29\): BREAKPOINT"):
            device.wait()
    assert calls == {"ask": 3}
