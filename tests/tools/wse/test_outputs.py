"""No command destroys a file that it did not write, and each can replace its own."""

import shlex
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from waferlab.tools.cli import main

RUN = "run broadcast --mesh 1x1"
MODEL = f"{RUN} --backend model --input x=x.npy"
REPAIR = "repair map.csv --mesh 4x4 --spares 1 --trials 1"
WRITERS = [
    ("asm k.s -o out", "out"),
    ("asm k.s --format bin -o out", "out"),
    (f"{MODEL} --output y=y.npy", "y.npy"),
    (f"{RUN} --waves a.vcd", "a.vcd"),
    (f"{RUN} --report a.html", "a.html"),
    (f"{RUN} --trace a.json", "a.json"),
    (f"{REPAIR} --fuses fuses.csv", "fuses.csv"),
    (f"{REPAIR} --picture a.svg", "a.svg"),
    ("fuzz --mesh 1x1 --backend model --seed 1 --save .", "seed_1/arch.toml"),
    ("extrapolate broadcast --mesh 2x2 --report a.html", "a.html"),
    ("export --arch small --block core.decoder -o .", "README.md"),
    ("export --arch small --block core.decoder -o rtl", "rtl/core_decoder.v"),
]


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("k.s").write_text("task.end\n")
    Path("map.csv").write_text("x,y\n1,0\n")
    np.save("x.npy", np.ones(3))


def waferlab(line):
    return CliRunner().invoke(main, shlex.split(line))


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def refused(line, message):
    before, result = files(), waferlab(line)
    assert (result.exit_code, message in result.stderr) == (2, True), result.output
    assert files() == before


@pytest.mark.parametrize(("line", "name"), WRITERS)
def test_a_command_replaces_its_own_output_and_no_other(line, name):
    for _ in range(2):
        result = waferlab(line)
        assert result.exit_code == 0, result.output
    with Path(name).open("ab") as file:
        file.write(b"my notes")
    refused(line, f"{name}, whose contents waferlab did not write")


@pytest.mark.parametrize(
    ("line", "name"), [("fpga -o .", "top.json"), ("waves a.vcd --draw a.png", "a.png")]
)
def test_the_refusal_comes_before_the_work(line, name):
    Path(name).write_text("mine")
    refused(line, "did not write")


def test_an_earlier_output_that_is_now_an_input_is_kept():
    assert waferlab(f"{REPAIR} --fuses fuses.csv").exit_code == 0
    Path("link.csv").symlink_to("fuses.csv")
    refused(f"{REPAIR.replace('map', 'fuses')} --fuses link.csv", "is the input fuses.csv")
    assert waferlab(f"{MODEL} --output y=y.npy").exit_code == 0
    refused("run allreduce --mesh 1x1 --input x=y.npy --output y=./y.npy", "is the input y.npy")


@pytest.mark.parametrize(
    "line", [f"{REPAIR} --fuses a.svg --picture ./a.svg", f"{RUN} --output y=a --report a"]
)
def test_two_outputs_cannot_share_a_file(line):
    refused(line, "are one file")
