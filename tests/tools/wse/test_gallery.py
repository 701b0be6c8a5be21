"""Each program in tests/gallery has a mistake that people make. The report must point at it."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from waferlab.cosim import CycleLimit, Device, Race, Stalled
from waferlab.firmware.csl import Options, compile_layout

GALLERY = Path(__file__).parents[2] / "gallery"

SENDS_3 = "the task waits to send on color 3 (output queue 0)"
# The waits and then the cause, each with a piece of the line that it must be at.
STALLS = {
    "short_sender": [
        ("PE (1, 0): the task waits to receive color 3: 6 of 8 wavelets seen", "@fadds"),
        ("PE (0, 0): a sender that finished short: it last sent 6 wavelets of color 3", "@fmovs"),
    ],
    "short_receiver": [
        (f"PE (0, 0): {SENDS_3}: 16 of 80 wavelets sent", "@fmovs"),
        (
            "PE (1, 0): a receiver that finished short: "
            "it last read 8 wavelets of color 3, and more have come",
            "@fadds",
        ),
    ],
    "wrong_side": [
        (f"PE (0, 0): {SENDS_3}: 4 of 8 wavelets sent", "@fmovs"),
        ("PE (1, 0): no route: color 3 arrives from the west, but is not routed from there", None),
    ],
    "unrouted_sender": [
        (f"PE (0, 0): {SENDS_3}: 2 of 8 wavelets sent", "@fmovs"),
        ("PE (0, 0): no route: it sends color 3, which is not routed from the ramp", None),
    ],
    "wrong_color": [
        ("PE (1, 0): the task waits to receive color 4: 0 of 8 wavelets seen", "@fadds"),
        ("PE (1, 0): no route: color 4 is not routed down the ramp", None),
    ],
    "both_send_first": [
        (f"PE (0, 0): {SENDS_3}: 8 of 40 wavelets sent", "output(pair.EASTWARD"),
        (f"PE (1, 0): {SENDS_3.replace('3', '4')}: 8 of 40 wavelets sent", "output(pair.WESTWARD"),
        ("PE (0, 0): a cycle of full queues: 2 PEs wait for each other to read colors 3, 4", None),
    ],
    "both_read_first": [
        ("PE (0, 0): the task waits to receive color 4: 0 of 8 wavelets seen", "input(pair.WEST"),
        ("PE (1, 0): the task waits to receive color 3: 0 of 8 wavelets seen", "input(pair.EAST"),
        ("PE (0, 0): a cycle: 2 PEs wait for each other on colors 3, 4", None),
    ],
    "blocked_task": [
        ("PE (1, 0): the task waits to receive color 3: 0 of 8 wavelets seen", "pair.input"),
        ("PE (0, 0): a blocked task: task 10 (send) is activated, but blocked", "task send"),
    ],
    "blocked_data_task": [
        (f"PE (0, 0): {SENDS_3}: 9 of 40 wavelets sent", "@fmovs"),
        (
            "PE (1, 0): a blocked task: color 3 has unread wavelets, but task 3 (add) is blocked",
            "task add",
        ),
    ],
    "no_unblock": [
        ("PEs (0..1, 0): unblock_cmd_stream is never called, so main does not end", "fn main"),
    ],
    "early_return": [
        (
            "PE (0, 0): nothing is left to run, but main has not led to unblock_cmd_stream",
            "fn main",
        ),
    ],
}
WARNINGS = {
    "activated_twice": (
        "PEs (0..1, 0): task 10 (double) is activated again before it starts, so it runs only once",
        "// again",
    ),
    "left_unread": ("PE (1, 0): wavelets of color 3 are left unread, after this read", "@fadds"),
    "overrun": ("PEs (0..1, 0): a descriptor runs past v, of 32 bytes: it reads byte 32", "@fadds"),
}
on_both = pytest.mark.parametrize("backend", ["model", "tiled"])


def run(name, **options):
    with Device(compile_layout(GALLERY / f"{name}.csl", Options()).program, **options) as device:
        device.write("v", np.arange(1, 9, dtype=np.float32))
        device.launch("export.main")
        device.read("v", np.float32)
    return device


def located(name, text, piece):
    """As a report gives it, with the only line of the program that has that piece."""
    if piece is None:
        return text
    path = GALLERY / f"{name}.csl"
    ((number, line),) = (
        each for each in enumerate(path.read_text().splitlines(), 1) if piece in each[1]
    )
    return f"{text}\n      at {path}:{number}: {line.strip()}"


def any_slack(text):
    """The RTL's queues take up to three results more than the model's."""

    def counts(found):
        return f"({'|'.join(str(int(found[0]) + more) for more in range(4))})"

    return re.sub(r"\d+(?=\\ of\\ \d+\\ wavelets\\ sent)", counts, re.escape(text))


@on_both
@pytest.mark.parametrize("name", STALLS)
def test_a_stall(name, backend):
    with pytest.raises(Stalled) as caught:
        run(name, backend=backend)
    *waits, cause = (located(name, *each) for each in STALLS[name])
    assert f"the likely cause:\n  {cause}" in str(caught.value)
    if waits:
        chain = "\n  ".join(["who waits, each for the next:", *waits])
        assert re.search(any_slack(chain), str(caught.value))


@on_both
def test_a_spin(backend):
    with pytest.raises(CycleLimit) as caught:
        run("polling", backend=backend, max_cycles=500)
    assert located("polling", "PE (1, 0): still running", "while (") in str(caught.value)


@on_both
@pytest.mark.parametrize("name", WARNINGS)
def test_a_warning(name, backend, capsys):
    expected = located(name, *WARNINGS[name])
    assert run(name, backend=backend, warn=True).warnings == [expected]
    assert f"warning: {expected}" in capsys.readouterr().err
    assert run(name, backend=backend).warnings == []


def test_a_race():
    with pytest.raises(Race) as caught:
        run("buffer_reused", races=10)
    _, seen, first, at = str(caught.value).splitlines()
    assert re.match(r"  element \d that the host reads from v on PE \(1, 0\) is 0x", seen)
    assert re.match(
        r"  the first value that depends on timing is byte \d+ of v on PE \(1, 0\)", first
    )
    assert f"\n{at}" == located("buffer_reused", "", "@fadds")


def test_every_program_is_tried():
    tried = {*STALLS, *WARNINGS, "polling", "buffer_reused", "pair"}
    assert {each.stem for each in GALLERY.glob("*.csl")} == tried


def test_the_variables_of_cs_python(tmp_path, monkeypatch):
    def tool(name, *arguments):
        command = [Path(sys.executable).with_name(name), *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    settings = {"WAVES": "a.fst", "REPORT": "a.html", "TRACE": "a.json", "PE": "1,0", "WARN": "1"}
    for name, value in (settings | {"RACES": "10"}).items():
        monkeypatch.setenv(f"WAFERLAB_{name}", value)
    tool("cslc", GALLERY / "short_sender.csl")
    ended = tool("cs_python", GALLERY / "run.py")
    assert ended.returncode == 1
    assert "a sender that finished short" in ended.stderr
    assert "the host script was at" in ended.stderr
    assert "a sender that finished short" in (tmp_path / "a.html").read_text()
    assert "main (launch)" in (tmp_path / "a.json").read_text()
    assert tool("waferlab", "waves", "a.fst", "--color=3").stdout.count("from west") == 6
    tool("cslc", GALLERY / "buffer_reused.csl")
    assert "that the host reads from v on PE (1, 0)" in tool("cs_python", GALLERY / "run.py").stderr
