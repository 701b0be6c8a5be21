import json
from contextlib import nullcontext
from pathlib import Path

import pytest
from click.testing import CliRunner

from waferlab.firmware import SMALL, WSE3, InputError, Program
from waferlab.firmware.csl import Compiled, Options, folder, limits
from waferlab.firmware.wse.host_io import HostIo
from waferlab.tools.wse import cslc

LAYOUT = """
param width: u16;
layout {
  @comptime_print("width", width);
  @set_rectangle(width, 1);
  for (@range(u16, width)) |x| @set_tile_code(x, 0, "pe.csl", .{ .unheard = 1 });
}
"""


@pytest.fixture(autouse=True)
def _project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("layout.csl").write_text(LAYOUT)
    Path("pe.csl").write_text("")


@pytest.fixture
def told(monkeypatch):
    """The options that reach the compiler."""
    options = []
    monkeypatch.setattr(
        cslc,
        "compile_layout",
        lambda _, given, __: options.append(given) or Compiled(Program(1, 1)),
    )
    return options


def run(line):
    return CliRunner().invoke(cslc.main, line.split(), catch_exceptions=False)


def test_it_prints_warns_and_writes_the_folder():
    result = run("layout.csl --params=width:2 --fabric-dims=9,3 --fabric-offsets=4,1 --verbose")
    assert result.exit_code == 0, result.output
    assert result.stdout.splitlines()[0] == "width 2"
    assert "out: 2 x 1 PEs of wse2" in result.stdout
    assert "warning: there is no param unheard" in result.stderr
    output = folder.load(Path("out"))
    assert (output.program.width, output.params) == (2, {"width": "2"})
    assert (output.fabric_dims, output.fabric_offsets) == ((9, 3), (4, 1))


@pytest.mark.parametrize(
    "line",
    [
        "layout.csl --arch=wse3 -o=a/b --params=M:4,N:-0x10 --params=f:0.5 --colors=red:3 "
        "--memcpy --channels=2 --width-west-buf=0 --width-east-buf=3",
        "--arch WSE3 --params M:04, --params N:-16,f:5e-1,M:4 --colors red:3 --channels 2 "
        "-o a/b ./layout.csl --width-east-buf 3 --memcpy",
        "-oa/b layout.csl --arch wse3 --params=M:4,N:-16,f:.5 --colors=red:3 --params= "
        "--memcpy --channels=2 --width-east-buf=3",
    ],
)
def test_every_spelling_means_the_same(told, line):
    assert run(line).exit_code == 0
    params, host_io = {"M": 4, "N": -16, "f": 0.5}, HostIo(2, 0, 3)
    assert told == [Options(WSE3, params, {"red": 3}, memcpy=True, host_io=host_io)]
    written = json.loads(Path("a/b/out.json").read_text())
    assert written["params"] == {"M": "4", "N": "-16", "f": "0.5"}
    assert written["colors"] == {"red": "3"}


def test_the_other_flags(told):
    run("layout.csl --arch small --fp16-format=bf16 --import-path . --max-parallelism 3")
    assert told == [Options(arch=SMALL, bf16=True, import_paths=(Path(),), processes=3)]


def test_the_limit_on_comptime_only_rises(told):
    for turns in (50, 1_000_000):
        run(f"layout.csl --max-inlined-iterations={turns}")
    assert [each.steps for each in told] == [limits.STEPS, 1_000_000 * limits.STEPS_OF_A_FUNCTION]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--link-section-start-address-bytes=.a", "SECTION:ADDRESS, not '.a'"),
        ("--link-section-start-address-bytes=.a:8,.b:8", "cannot start at one address"),
        ("--channels=0", "0 is not in the range 1<=x<=16"),
        ("--channels=17", "17 is not in the range"),
        ("--width-west-buf=-1", "-1 is not in the range"),
        ("--params=width:1 --colors=width:1", "width is given in both --params and --colors"),
        ("--params=width:1 --warnings-as-errors", "there are warnings"),
        ("--fp16-format=cb16", "cb16 is not supported"),
        ("--made-up", "--made-up"),
        ("--arch=wse1", "no preset is named 'wse1'"),
        ("--arch=absent.toml", "absent.toml"),
        ("--params=width=2", "NAME:VALUE, not 'width=2'"),
        ("--params=width:", "width must be a number, not ''"),
        ("--params=width:nan", "width must be a number, not 'nan'"),
        ("--params=width:1 --params=width:2", "width is given as both 1 and 2"),
        ("--colors=red:1.5", "red must be a color's number"),
        ("--fabric-dims=9x3", "WIDTH,HEIGHT, not '9x3'"),
        ("--params=width:2 --fabric-dims=5,3 --fabric-offsets=4,1", "does not fit"),
        ("--params=width:2 --fabric-dims=8,3 --fabric-offsets=4,1 --memcpy", "dims=9,3"),
        ("--params=width:1 -o pe.csl/out", "pe.csl/out: Not a directory"),
        ("-o pe.csl", "pe.csl is not a folder"),
        ("", "error: the param width has no value"),
    ],
)
def test_bad_input_has_status_2_and_writes_nothing(flags, message):
    result = run(f"layout.csl {flags}")
    assert result.exit_code == 2
    assert message in result.stderr
    assert sorted(map(str, Path().iterdir())) == ["layout.csl", "pe.csl"]


@pytest.mark.parametrize(
    ("dims", "offsets", "buffers", "fits"),
    [
        ((9, 3), (4, 1), (0, 0), True),
        ((8, 3), (4, 1), (0, 0), False),
        ((9, 2), (4, 1), (0, 0), False),
        ((20, 9), (3, 1), (0, 0), False),
        ((20, 9), (4, 0), (0, 0), False),
        ((20, 9), (0, 0), (0, 0), False),
        ((9, 3), (5, 1), (0, 0), False),
        ((14, 3), (6, 1), (2, 3), True),
        ((13, 3), (6, 1), (2, 3), False),
        ((14, 3), (5, 1), (2, 3), False),
        (None, (0, 0), (2, 3), True),
        (None, (3, 1), (0, 0), False),
    ],
)
def test_memcpy_needs_room_round_the_rectangle(dims, offsets, buffers, fits):
    given = {"fabric_dims": dims, "fabric_offsets": offsets, "host_io": HostIo(1, *buffers)}
    Options(**given).check_fabric(2, 1)
    with nullcontext() if fits else pytest.raises(InputError, match="needs at least --fabric-dims"):
        Options(**given, memcpy=True).check_fabric(2, 1)


def test_the_environment_adds_to_the_import_path(told, monkeypatch):
    monkeypatch.setenv("CSL_IMPORT_PATH", "a::b")
    run("layout.csl --import-path . --dump-dsr-alloc-graph")
    assert told[0].import_paths == (Path(), Path("a"), Path("b"))


def test_it_prints_the_routes():
    Path("routes.csl").write_text("""
layout {
  @set_rectangle(3, 1);
  for (@range(u16, 3)) |x| @set_tile_code(x, 0);
  const c = @get_color(2);
  @set_color_config(0, 0, c, .{ .routes = .{ .rx = RAMP, .tx = EAST },
                                .switches = .{ .pos1 = .{ .tx = RAMP } } });
  @set_color_config(1, 0, c, .{ .routes = .{ .rx = WEST, .tx = .{ EAST, RAMP } } });
}""")
    assert sorted(run("routes.csl --out-routes").stdout.splitlines()) == [
        "color 2, 1 x 1 PEs from (0, 0): RAMP -> EAST, then RAMP -> RAMP",
        "color 2, 1 x 1 PEs from (1, 0): WEST -> EAST+RAMP",
    ]


def test_a_section_gets_its_address():
    Path("pe.csl").write_text("""
export var exact: [10]f32 linksection(".first");
export var next: u16 linksection(".second") = 0xabcd;
export var free: u16 linksection(".other");
""")
    flag = "layout.csl --params=width:1 --link-section-start-address-bytes="
    assert run(f"{flag}.first:40960,.second:41000").exit_code == 0
    (image,) = folder.load(Path("out")).program.images
    addresses = [image.symbols[name].address for name in ("exact", "next", "free")]
    assert (addresses[:2], addresses[2] < 100) == ([40960, 41000], True)
    assert image.data[41000:] == b"\xcd\xab"
    assert "ends at 41,000" in run(f"{flag}.first:40960,.second:40998").stderr


def test_another_programs_out_json_stays():
    Path("out.json").write_text('{"params": {}}')
    result = run("layout.csl --params=width:1 -o .")
    assert (result.exit_code, "would replace out.json" in result.stderr) == (2, True)
    assert Path("out.json").read_text() == '{"params": {}}'


def test_a_missing_layout():
    result = run("absent.csl")
    assert (result.exit_code, "absent.csl" in result.stderr) == (2, True)
