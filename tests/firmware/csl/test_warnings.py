"""Each program in mistakes/ gets the warnings that its comments name, and no others."""

import re
from pathlib import Path

import pytest

from tests.firmware.csl.support import compile_files, compile_pe
from waferlab.firmware.wse.arch import WSE2, WSE3

MISTAKES = sorted(Path(__file__).with_name("mistakes").glob("*.csl"))


@pytest.mark.parametrize("path", MISTAKES, ids=lambda path: path.stem)
def test_each_mistake_is_found_at_its_line(path):
    source = path.read_text()
    wanted = [
        (number, text.strip())
        for number, line in enumerate(source.splitlines(), 1)
        for text in line.split("// warning:")[1:]
    ]
    compiled = compile_pe(source, arch=WSE3 if "wse3" in path.stem else WSE2)
    places = [re.match(r"\S*pe\.csl:(\d+):\d+: warning: (.*)", each) for each in compiled.warnings]
    found = sorted(((int(each[1]), each[2]) for each in places), key=lambda each: each[0])
    assert [number for number, _ in found] == [number for number, _ in wanted], found
    for (_, cause), (_, text) in zip(found, wanted, strict=True):
        assert text in cause


def test_a_var_that_another_module_assigns_is_not_judged_by_its_first_value():
    library = """var a: [4]f32; var dsd = @get_dsd(mem1d_dsd, .{ .base_address = &a, .extent = 1 });
    const all = @get_dsd(mem1d_dsd, .{ .base_address = &a, .extent = 4 });
    fn copy() void { @fmovs(all, dsd); }"""
    source = 'const lib = @import_module("lib.csl"); fn main() void { %s lib.copy(); }'
    assert len(compile_pe(source % "", {"lib.csl": library}).warnings) == 1
    assert compile_pe(source % "lib.dsd = lib.all;", {"lib.csl": library}).warnings == []


def test_a_mistake_that_many_pes_share_is_reported_once():
    layout = """layout { @set_rectangle(3, 1);
      for (@range(u16, 3)) |x| @set_tile_code(x, 0, "pe.csl", .{ .count = 5 + x }); }"""
    source = """param count: u16; var a: [4]f32;
    const dsd = @get_dsd(mem1d_dsd, .{ .base_address = &a, .extent = count });
    export fn f() void { @fmovs(dsd, 1.0); }"""
    (warning,) = compile_files({"layout.csl": layout, "pe.csl": source}).warnings
    assert "reaches element 4 of a" in warning
