import json

import pytest
from click.testing import CliRunner

from waferlab.firmware import InputError
from waferlab.tools.cli import main
from waferlab.tools.wse.defect_map import read_defects

SMALL = ("--mesh", "8x4", "--spares", "2", "--trials", "20")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def repair(*arguments):
    return CliRunner().invoke(main, ["repair", *arguments])


@pytest.mark.parametrize(
    "text",
    [
        "3,1\n5,2",
        "\ufeffX,Y\r\n3,1\r\n\r\n5,2\r\n,\r\n",
        "Lot 7, wafer 2\ny;kind;x\n1;short;3\n2;open;5\n",
        "x\ty\n3\t1\n5.0\t2.0\n",
        '"x", "y"\n"3", 1\n 5 , 2\n',
        "3 1\n5   2 \n",
        "# x y\n3.000e+00 1.000e+00\n5.000e+00 2.000e+00\n",
    ],
)
def test_maps_as_people_save_them(tmp_path, text):
    (tmp_path / "map.csv").write_bytes(text.encode())
    assert read_defects(tmp_path / "map.csv") == [(3, 1), (5, 2)]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"x,y\n1,2\n3,-4\n", "map.csv:3: expected x and y"),
        (b"\n", "is empty"),
        (b"x,y\n1.5,2\n", "map.csv:2: expected x and y"),
        (b"1,2,3\n", "a header that names them"),
        (b"row,column\n1,2\n", "map.csv:1: expected just x and y"),
        ("x,y\n1,2".encode("utf-16"), "not CSV in UTF-8"),
    ],
)
def test_a_wrong_map(tmp_path, data, message):
    (tmp_path / "map.csv").write_bytes(data)
    with pytest.raises(InputError, match=message):
        read_defects(tmp_path / "map.csv")


def test_a_map_with_its_fuses_and_picture(tmp_path):
    (tmp_path / "map.csv").write_text("3,1\n3,1\n")
    result = repair("map.csv", *SMALL, "--fuses", "fuses.csv", "--picture", "wafer.svg", "--json")
    report = json.loads(result.stdout)
    assert (report["ok"], report["defects"], report["spares_used"]) == (True, 1, 1)
    assert [each for each in read_defects(tmp_path / "fuses.csv") if each[1] == 1] == [
        (3, 1),
        (9, 1),
    ]
    assert "12 x 7 dies, 1 dead tiles: repaired" in (tmp_path / "wafer.svg").read_text()


def test_no_repair(tmp_path):
    (tmp_path / "map.csv").write_text("3,1\n4,1\n")
    result = repair("map.csv", *SMALL, "--fuses", "fuses.csv", "--picture", "wafer.png")
    assert result.exit_code == 1
    assert "there is no repair: in row 1" in result.stderr
    assert (tmp_path / "wafer.png").exists()
    assert not (tmp_path / "fuses.csv").exists()
    assert repair("map.csv", *SMALL, "--reach", "2").exit_code == 0


def test_a_random_wafer():
    report = json.loads(repair("--density", "0.001", "--trials", "100", "--json").stdout)
    assert (report["mesh"], report["spares"]) == ("757x996", 8)
    assert 30 < report["defects"] < 65  # 46 on average
    assert report["yield"] == sorted(report["yield"])
    assert report["yield"][0] == 0
    assert report["yield"][-1] > 0.95


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "either a map of defects or --density"),
        (("--density", "10"), "the most is 20,000"),
        (("--density", "nan"), "the most is 20,000"),
        (("--density", "0", "--picture", "a.gif"), "must end in .svg or .png"),
        (("absent.csv",), "absent.csv"),
    ],
)
def test_bad_input(arguments, message):
    result = repair(*arguments)
    assert result.exit_code == 2
    assert message in result.stderr
