"""Where a file that is named by a path is looked for."""

import pytest

from tests.firmware.csl.support import compile_files
from waferlab.firmware import InputError
from waferlab.firmware.csl import compile_layout

LAYOUT = 'layout { @set_rectangle(1, 1); @set_tile_code(0, 0, "src/pe.csl"); }'
PE = 'comptime { @comptime_print(@import_module("lib/outer.csl").place); }'
PLACES = ["src/lib/", "", "src/"]  # beside the file, then the layout's folder, then inwards


@pytest.mark.parametrize("first", range(len(PLACES)))
@pytest.mark.parametrize(
    ("expression", "form"),
    [
        ('@import_module("parts/inner").place', 'const place = "{}";'),
        ('@import_comptime_value(comptime_string, "parts/inner")', '"{}"'),
    ],
    ids=["module", "json"],
)
def test_the_order_of_the_search(first, expression, form):
    files = {
        "layout.csl": LAYOUT,
        "src/pe.csl": PE,
        "src/lib/outer.csl": f"const place = {expression};",
        **{f"{each}parts/inner": form.format(each) for each in PLACES[first:]},
    }
    assert compile_files(files).printed == [PLACES[first]]


def test_a_layouts_module_places_a_file_from_the_root():
    files = {
        "layout.csl": 'layout { @set_rectangle(1, 1); @import_module("lib/place.csl").place(); }',
        "lib/place.csl": 'fn place() void { @set_tile_code(0, 0, "lib/pe.csl"); }',
        "lib/pe.csl": 'comptime { @comptime_print("placed"); }',
    }
    assert compile_files(files).printed == ["placed"]


def test_the_working_directory_is_last(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "src").mkdir()
    (tmp_path / "src/layout.csl").write_text(LAYOUT)
    (tmp_path / "src/pe.csl").write_text('const a = @import_module("lib/a.csl");')
    with pytest.raises(InputError, match=r"pe.csl:1:11: .* no file src/lib/a.csl or lib/a.csl\n"):
        compile_layout("src/layout.csl")
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/a.csl").write_text('comptime { @comptime_print("found"); }')
    assert compile_layout("src/layout.csl").printed == ["found"]
