"""The folder that cslc writes."""

import json

import pytest

from waferlab.firmware import InputError, Program
from waferlab.firmware.csl import folder
from waferlab.firmware.csl.compiled import ExportedName

EXPORTS = ExportedName("A", "[*]f32"), ExportedName("go", "fn(i16) void", (("n", "i16"),))


def output(width=2):
    told = {"M": "4"}, {"red": "1"}, (9, 3), (4, 1)
    ports = (folder.Port("p", True, 3, 1, 0, None),)
    return folder.Output(Program(width, 1), EXPORTS, *told, ports=ports)


def names(out):
    return sorted(each.name for each in out.iterdir())


@pytest.fixture
def out(tmp_path):
    folder.save(output(), tmp_path / "a" / "out")
    return tmp_path / "a" / "out"


def test_version_2(out):
    program, _ = names(out)
    assert json.loads((out / "out.json").read_text()) == {
        "format": "waferlab cslc output",
        "version": 2,
        "program": program,
        "arch": "wse2",
        "params": {"M": "4"},
        "colors": {"red": "1"},
        "fabric": {"dims": [9, 3], "offsets": [4, 1]},
        "host": {"channels": 1, "width_west_buf": 0, "width_east_buf": 0},
        "exports": [
            {"name": "A", "type": "[*]f32", "parameters": None},
            {"name": "go", "type": "fn(i16) void", "parameters": [["n", "i16"]]},
        ],
        "ports": [{"name": "p", "is_input": True, "color": 3, "x": 1, "y": 0, "data_size": None}],
    }
    loaded = folder.load(out)
    assert vars(loaded) | {"program": None} == vars(output()) | {"program": None}
    assert loaded.program.width == 2


def test_saving_again_replaces_the_program_and_keeps_other_files(out):
    (out / "sim.log").write_text("mine")
    for width in (3, 3):
        folder.save(output(width), out)
    assert folder.load(out).program.width == 3
    assert names(out)[1:] == ["out.json", "sim.log"]


@pytest.mark.parametrize("width", [2, 3])
def test_a_failed_save_leaves_what_was_there(out, monkeypatch, width):
    def fail(*_):
        raise OSError("the disk is full")

    before = names(out)
    monkeypatch.setattr(folder, "write_atomically", fail)
    for target in (out, out.with_name("new")):
        with pytest.raises(OSError, match="full"):
            folder.save(output(width), target)
    assert (names(out), names(out.parent)) == (before, ["out"])
    assert folder.load(out).program.width == 2


def test_only_its_own_files_are_replaced_even_when_they_are_cut_off(out):
    manifest, alike = out / "out.json", out / "out-0123456789abcdef.program"
    alike.write_text("mine")
    for length in (0, 9, 60):
        manifest.write_bytes(manifest.read_bytes()[:length])
        folder.save(output(), out)
    manifest.write_text('{"format": "mine"}')
    with pytest.raises(InputError, match=r"would replace .*out\.json"):
        folder.save(output(3), out)
    assert (manifest.read_text(), alike.read_text()) == ('{"format": "mine"}', "mine")
    assert len(names(out)) == 3


def test_a_byte_order_mark_and_crlf_change_nothing(out):
    path = out / "out.json"
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert folder.load(out).exports == EXPORTS


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:50], "cut off or damaged"),
        (lambda text: text.replace(" 9,", " Infinity,"), "cut off or damaged"),
        (lambda text: "[]", "cut off or damaged"),
        (lambda text: text.replace('"out-', '"../out-'), "cut off or damaged"),
        (lambda text: '{"params": {}}', "not written by waferlab's cslc"),
        (lambda text: text.replace('"version": 2', '"version": 3'), "version 3.*upgrade waferlab"),
    ],
)
def test_a_bad_manifest_is_refused(out, change, message):
    (out / "out.json").write_text(change((out / "out.json").read_text()))
    with pytest.raises(InputError, match=message):
        folder.load(out)


def test_what_is_missing_is_named(out):
    (out / names(out)[0]).unlink()
    cases = (out, "program is missing"), (out.parent, "has no out"), (out / "x", "is not a folder")
    for path, message in cases:
        with pytest.raises(InputError, match=message):
            folder.load(path)
