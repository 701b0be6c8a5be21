from pathlib import Path

import pytest
from click.testing import CliRunner

from waferlab.firmware.wse.assembly import assemble
from waferlab.firmware.wse.program import Program
from waferlab.tools.cli import main

SOURCE = ".route 1, RAMP, EAST\nmain: li a0, 5\ntask.end\n.data\n.byte 7\n.bss\n.space 8\n"
BYTES = bytes.fromhex("13055000 5b300000 07")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("k.s").write_text(SOURCE)


def waferlab(command):
    return CliRunner().invoke(main, command.split(), catch_exceptions=False)


def test_a_program_has_the_image_on_every_pe_and_its_routes_are_checked():
    result = waferlab("asm k.s -o k.wlp --mesh 3x2")
    assert (result.exit_code, result.stdout) == (0, "")
    assert "warning: color 1" in result.stderr
    program = Program.load("k.wlp")
    assert program.image_index.tolist() == [[0] * 3] * 2
    assert program.images[0].data == BYTES
    listing = waferlab("disasm k.wlp").stdout
    assert "6 of 3x2 PEs" in listing
    assert "main:" in listing
    assert assemble(listing).notes == program.images[0].notes


def test_bin_is_the_raw_image():
    result = waferlab("asm k.s -o k.bin --format bin")
    assert (result.exit_code, Path("k.bin").read_bytes()) == (0, BYTES)
    assert "leaves out .config" in result.stderr
    listing = waferlab("disasm k.bin").stdout
    assert "task.end" in listing
    assert assemble(listing).data == BYTES


def test_defines_and_include_folders():
    Path("lib").mkdir()
    Path("lib/a.inc").write_text(".byte A, B")
    Path("k.s").write_text('.include "a.inc"')
    assert waferlab("asm k.s -o out --format bin -D A=0x10 -DB=-1 -I lib").exit_code == 0
    assert Path("out").read_bytes() == b"\x10\xff"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("asm bad.s -o out", "bad.s:2:8: error: x is not defined\n    li a0, x\n           ^\n"),
        ("asm absent.s -o out", "cannot read absent.s"),
        ("asm empty -o out", "empty holds no code"),
        ("asm k.s -o out -D A=one", "-D A needs an integer"),
        ("asm k.s -o nowhere/out", "nowhere/out: No such file"),
        ("asm k.s -o k.s", "k.s is the input k.s"),
        ("disasm absent", "absent: No such file"),
        ("disasm empty", "empty is empty"),
        ("disasm huge", "larger than 49,152 bytes"),
        ("disasm cut", "cut off"),
    ],
)
def test_bad_input_gets_a_message_and_loses_nothing(command, message):
    waferlab("asm k.s -o cut")
    files = {"bad.s": b"nop\nli a0, x", "out": b"old", "empty": b"", "huge": bytes(50_000)}
    for name, data in (files | {"cut": Path("cut").read_bytes()[:99]}).items():
        Path(name).write_bytes(data)
    result = waferlab(command)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert (Path("out").read_text(), Path("k.s").read_text()) == ("old", SOURCE)
