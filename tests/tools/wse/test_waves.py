"""`waferlab waves`."""

import json
import re
import shlex

import pytest
from click.testing import CliRunner

from tests.support import relay
from waferlab.cosim import Mismatch
from waferlab.cosim.wse.lockstep import Lockstep
from waferlab.firmware import WSE2, Rect
from waferlab.tools.cli import main


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("waves")
    relay.run(waves=folder / "a.vcd")
    relay.run(waves=folder / "a.fst")
    relay.run((1, 2, 3, 4), waves=folder / "b.fst")
    relay.run(waves=folder / "middle.vcd", pes=Rect(1, 0))
    return folder


@pytest.fixture(autouse=True)
def in_the_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)


def waves(*arguments, status=0):
    result = CliRunner().invoke(main, ["waves", *map(str, arguments)])
    assert result.exit_code == status, result.stderr
    return result


def listed(*arguments):
    return json.loads(waves(*arguments, "--json").stdout)["transactions"]


def test_transactions():
    assert listed("a.vcd") == listed("a.fst")
    arrivals = [
        each for each in listed("a.vcd", "--pe=2,0", "--color=1") if each["lane"] == "from west"
    ]
    assert [re.search(r"f32 (\d)", each["text"])[1] for each in arrivals] == [*"1224"]
    tasks = [
        each["text"]
        for each in listed("a.vcd", "--pe=0,0", "--only=tasks")
        if each["lane"] == "task"
    ]
    assert tasks == ["main (launch)", "sent (task 10)"]
    instructions = listed("a.fst", "--pe=1,0", "--only=instructions")
    assert re.fullmatch(
        r"t.mov32 vd0, vb0 +0x\w+  receiver.s:\d+: t.mov32 vd0, vb0", instructions[-3]["text"]
    )
    first = arrivals[0]["cycle"]
    assert {each["cycle"] for each in listed("a.vcd", f"--cycles={first}")} == {first}
    assert {each["color"] for each in listed("a.vcd")} == {None, 1}
    assert listed("a.vcd", f"--color={WSE2.command_color}")


def test_following_the_second_of_two_equal_wavelets():
    third = [each for each in listed("a.vcd", "--pe=1,0") if each["lane"] == "from west"][2][
        "cycle"
    ]
    way = listed("a.vcd", "--follow", "--pe=0,0", f"--cycles={third}")
    assert [(each["cycle"] - third, each["pe"][0], each["lane"]) for each in way] == [
        (-1, 0, "from ramp"),
        (0, 0, "to east"),
        (0, 1, "from west"),
        (1, 1, "to ramp"),
        (1, 1, "to east"),
        (1, 2, "from west"),
        (2, 2, "to ramp"),
    ]
    assert (
        "to the east of PE (1, 0), no PE is in the dump" in waves("middle.vcd", "--follow").stdout
    )


def test_the_first_difference():
    assert "the dumps agree" in waves("a.vcd", "--diff=a.fst").stdout
    assert "the dumps agree" in waves("a.vcd", "--diff=middle.vcd").stdout
    shown = waves("a.vcd", "--diff=b.fst", "--pe=2,0", status=1).stdout.splitlines()
    third = [each for each in listed("a.vcd", "--pe=2,0") if each["lane"] == "from west"][2]
    assert shown[:2] == [
        f"the first difference is in cycle {third['cycle']}",
        "  top.pe_2_0.trace.in_west.payload: 0x40000000 against 0x40400000",
    ]
    assert re.search(r"PE \(2, 0\) ran in a.vcd: receiver.s:\d+: t.mov32", shown[-1])


def test_a_diagram(tmp_path):
    waves("a.vcd", "--draw", tmp_path / "a.svg")
    assert "(2, 0) from west" in (tmp_path / "a.svg").read_text()
    waves("a.vcd", "--follow", "--draw", tmp_path / "a.png")
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("spare", [0, 1, 3, 12])
def test_a_dump_that_was_cut_off_gives_what_it_holds(folder, tmp_path, spare):
    everything, data = listed("a.vcd", "--only=wavelets"), (folder / "a.vcd").read_bytes()
    cycle = everything[8]["cycle"]
    stamp = f"\n#{10 * cycle}\n".encode()
    (cut := tmp_path / "cut.vcd").write_bytes(data[: data.index(stamp) + len(stamp) + 40 + spare])
    assert listed(cut, "--only=wavelets") == [each for each in everything if each["cycle"] < cycle]
    assert f"cut off after cycle {cycle - 1}" in waves(cut).stderr


def test_a_dump_from_windows(folder, tmp_path):
    (tmp_path / "a.vcd").write_bytes(
        b"\xef\xbb\xbf" + (folder / "a.vcd").read_bytes().replace(b"\n", b"\r\n")
    )
    assert listed(tmp_path / "a.vcd") == listed("a.vcd")


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("a.vcd", lambda data: data[:2000], "cut off in its header"),
        ("a.vcd", lambda data: b"", "holds no values"),
        ("a.vcd", lambda data: data.replace(b"complete", b"other"), "not written by waferlab"),
        ("a.vcd", lambda data: data + b"#soon\n", "it is damaged"),
        ("a.fst", lambda data: data[: len(data) // 2], "damaged or cut off"),
    ],
)
def test_a_bad_file(folder, tmp_path, name, change, message):
    (tmp_path / name).write_bytes(change((folder / name).read_bytes()))
    assert message in waves(tmp_path / name, status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.vcd", "No such file"),
        ("a.vcd --pe=7,7", "none of those PEs"),
        ("a.vcd --cycles=90000..", "none of those"),
        ("a.vcd --color=9 --follow", "no such wavelet"),
        ("a.vcd --diff=b.fst --follow", "--diff goes only with"),
        ("middle.vcd --diff=a.vcd --pe=0,0", "no PE in common"),
        ("a.vcd --draw=a.gif", "must end in .svg or .png"),
    ],
)
def test_bad_input(arguments, message):
    assert message in waves(*arguments.split(), status=2).stderr


def test_a_lockstep_failure_prints_the_command_that_dumps_it(tmp_path, monkeypatch):
    def step(self, cycle, traces):
        if cycle >= 250:
            raise Mismatch(cycle, (1, 0), "a planted difference", "1", "2", (0, 0, 0))
        sound(self, cycle, traces)

    sound = Lockstep.step
    monkeypatch.setattr(Lockstep, "step", step)
    monkeypatch.chdir(tmp_path)
    failed = CliRunner().invoke(main, ["run", "gemv", "--mesh", "2x1", "--lockstep"])
    program, *arguments = shlex.split(failed.stderr.partition("to see its waves: ")[2])
    assert (program, CliRunner().invoke(main, arguments).exit_code) == ("waferlab", 1)
    found = json.loads(waves("mismatch.vcd", "--json").stdout)
    cycle = int(re.search(r"in cycle (\d+)", failed.stderr)[1])
    assert (found["first_cycle"], found["last_cycle"]) == (cycle - 100, cycle)
