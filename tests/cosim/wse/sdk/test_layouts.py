"""Programs that are laid out with SdkLayout, and the direct link to their streams."""

import json
from pathlib import Path

import numpy as np
import pytest

from waferlab.cosim.run.failures import Stalled
from waferlab.cosim.wse.sdk.artifacts import SdkCompileArtifacts
from waferlab.cosim.wse.sdk.layout import SdkLayout
from waferlab.cosim.wse.sdk.platform import SdkTarget, get_platform
from waferlab.cosim.wse.sdk.runtime import SdkRuntime
from waferlab.firmware import InputError
from waferlab.firmware.csl import folder
from waferlab.firmware.csl.sdklayout.parts import (
    FP16TYPE,
    Color,
    Edge,
    IntRectangle,
    IntVector,
    Route,
    RoutingPosition,
    get_edge_routing,
)

RAMP, EAST, WEST, NORTH, SOUTH = Route
WORDS = np.arange(1, 7, dtype=np.float32)

# Adds its `bias` to what passes. With `hands_over` it then moves the switch of its output.
STAGE = """
param size: u16;
param rx: u16;
param tx: u16;
param hands_over: bool = false;
const control = @import_module("<control>");
export var bias: [1]f32;

const to = @get_output_queue(2);
fn out(comptime extent: u16, comptime is_control: bool) fabout_dsd {
  const named = .{ .extent = extent, .output_queue = to, .control = is_control };
  if (@is_arch("wse3")) return @get_dsd(fabout_dsd, named);
  return @get_dsd(fabout_dsd, .{ .extent = extent, .output_queue = to, .control = is_control,
                                 .fabric_color = @get_color(tx) });
}
const in = @get_dsd(fabin_dsd, .{ .extent = size, .input_queue = @get_input_queue(2) });
const biases = @get_dsd(mem1d_dsd, .{ .tensor_access = |i|{size} -> bias[0] });

task start() void { @fadds(out(size, false), in, biases, .{ .async = true, .activate = end }); }
task end() void {
  const advance = control.encode_single_payload(control.opcode.SWITCH_ADV, true, {}, 0);
  if (hands_over) @mov32(out(1, true), advance);
}
comptime {
  @bind_local_task(start, @get_local_task_id(8));
  @bind_local_task(end, @get_local_task_id(9));
  @activate(start);
  @initialize_queue(@get_input_queue(2), .{ .color = @get_color(rx) });
  if (@is_arch("wse3")) @initialize_queue(to, .{ .color = @get_color(tx) });
}
"""
COUNTER = """
param turns: u16 = 0;
param tag: i16 = 0;
export var matrix: [6]i16;
export var seen = tag;
export var turned: u32;
const fixed = 3;
task turn() void {
  turned += 1;
  if (turned < turns) @activate(turn);
}
comptime {
  @bind_local_task(turn, @get_local_task_id(8));
  @activate(turn);
}
"""


def route(inputs=(), outputs=()):
    return RoutingPosition().set_input(list(inputs)).set_output(list(outputs))


SENDS, TAKES = [route([RAMP])], [route([], [RAMP])]


@pytest.fixture
def layout():
    Path("stage.csl").write_text(STAGE)
    Path("counter.csl").write_text(COUNTER)
    return SdkLayout(get_platform(None, target=SdkTarget.WSE2))


def stage(layout, name, size, biases):
    region = layout.create_code_region("stage.csl", name, 1, len(biases))
    rx, tx = region.color("rx"), region.color("tx")
    region.set_param_all("size", size)
    region.set_param_all(rx)
    region.set_param_all(tx)
    region.set_symbol_all("bias", np.array(biases, np.float32), 1, len(biases))
    return region, rx, tx


def ported(layout, name, size, biases):
    region, rx, tx = stage(layout, name, size, biases)
    return (
        region,
        region.create_input_port(rx, Edge.LEFT, TAKES, size),
        region.create_output_port(tx, Edge.RIGHT, SENDS, size),
    )


def counter(layout, name="counter", width=1, height=1):
    return layout.create_code_region("counter.csl", name, width, height)


def started(artifacts):
    runtime = SdkRuntime(artifacts, get_platform(), memcpy_required=False)
    runtime.load()
    runtime.run()
    return runtime


@pytest.mark.parametrize(
    ("backend", "target"),
    [("model", SdkTarget.WSE3), ("tiled", SdkTarget.WSE2)],
    indirect=["backend"],
)
def test_a_stream_is_spread_over_a_bus_and_gathered_by_switches(layout, backend, target):
    layout = SdkLayout(target)
    spread, rx, tx = stage(layout, "spread", 6, [10, 20, 30])
    spread.paint_all(
        rx,
        [route([NORTH], [RAMP, SOUTH])],
        [get_edge_routing(Edge.BOTTOM, [route([NORTH], [RAMP])])],
    )
    into = spread.create_input_port(rx, Edge.TOP, [route([], [RAMP, SOUTH])], 6)
    bus_out = spread.create_output_port(tx, Edge.RIGHT, SENDS, 18)
    gather, rx, tx = stage(layout, "gather", 6, [100, 200, 300])
    gather.set_param_all("hands_over", 1)
    gather.paint_all(tx, [route([RAMP], [NORTH]), route([SOUTH], [NORTH])])
    bus_in = gather.create_input_port(rx, Edge.LEFT, TAKES, 18)
    out = gather.create_output_port(tx, Edge.TOP, [route([RAMP]), route([SOUTH])], 18)
    spread.place(1, 2)
    gather.place(5, 0)
    layout.connect(bus_out, bus_in)
    source, sink = layout.create_input_stream(into), layout.create_output_stream(out)

    runtime, result = started(layout.compile("out")), np.zeros((3, 6), np.float32)
    runtime.receive(sink, result, 18, nonblock=True)
    runtime.send(source, WORDS, nonblock=True)
    runtime.stop()
    assert result.tolist() == [(WORDS + bias).tolist() for bias in (110, 220, 330)]
    assert runtime.output.program.arch.name == target.name.lower()


def test_the_direct_link(layout, capsys):
    region, into, out = ported(layout, "only", 6, [0])
    region.place(2, 1)
    source = layout.create_input_stream(into, IntVector(0, 3), io_buffer_size=16)
    sink = layout.create_output_stream(out, io_loc=IntVector(4, 0))
    runtime = started(layout.compile("out"))
    runtime.report_port_infos()
    assert capsys.readouterr().out.splitlines() == [
        "port 0: only_rx_port, input, color 0, at PE (0, 3)",
        "port 1: only_tx_port, output, color 1, at PE (4, 0)",
    ]
    for call, message in [
        (lambda: runtime.get_port_id("x"), "no port 'x': its ports are only_rx_port, only_tx_port"),
        (lambda: runtime.send(2, WORDS), "no port 2"),
        (lambda: runtime.send(sink, WORDS), r"an output port, so it is for receive\(\)"),
        (lambda: runtime.receive(source, WORDS, 1), r"an input port, so it is for send\(\)"),
        (lambda: runtime.send(source, WORDS.astype(float)), "float64.*give n_wavelets"),
        (lambda: runtime.send(source, [1, 2], 2), "src must be a numpy array"),
        (lambda: runtime.send(source, WORDS, -1), "n_wavelets must be a whole number"),
        (lambda: runtime.receive(sink, WORDS, 7), "dest has 24 bytes, and 7 wavelets take 28"),
        (lambda: runtime.receive(sink, np.broadcast_to(WORDS, 6), 6), "read-only"),
    ]:
        with pytest.raises(InputError, match=message):
            call()

    halves, spaced = np.zeros(5, np.uint16), np.zeros(8, np.float32)
    task = runtime.receive(runtime.get_port_id(sink), halves, 2, nonblock=True)
    assert not runtime.is_task_done(task)
    runtime.send(runtime.get_port_id(source), WORDS.view(np.uint16), 2)
    assert runtime.is_task_done(task)
    runtime.send(source, WORDS[::2])
    runtime.receive(sink, spaced[::2], 3)
    assert halves.tolist() == [*WORDS[:2].view(np.uint16), 0]
    assert spaced.tolist() == [1, 0, 3, 0, 5, 0, 0, 0]
    with pytest.raises(Stalled, match=r"stage\.csl"):
        runtime.receive(sink, spaced, 1)


def test_streams_from_locations_and_into_files(layout):
    painted, rx, tx = stage(layout, "painted", 6, [1])
    painted.paint_all(rx, [route([WEST], [RAMP])])
    painted.paint_all(tx, [route([RAMP], [EAST])])
    bare, bare_rx, bare_tx = stage(layout, "bare", 5, [2])
    sized, into, out = ported(layout, "sized", 6, [3])
    assert layout.hstack([painted, bare, sized], IntVector(0, 1)) == 3
    streams = [
        (
            layout.create_input_stream_from_loc(IntVector(x, 1), colors[0], prefix="in"),
            layout.create_output_stream_from_loc(IntVector(x, 1), colors[1]),
        )
        for x, colors in enumerate([(rx, tx), (bare_rx, bare_tx)])
    ] + [(layout.create_input_stream(into), layout.create_output_stream(out))]
    assert streams[0] == ("in_painted_rx_port", "painted_tx_port")
    layout.compile("build/out", save_port_map=True)

    runtime = started(SdkCompileArtifacts("build").add_port_mapping("build/out_port_map.json"))
    for number, (source, sink) in enumerate(streams):
        runtime.receive_tofile(sink, f"{number}.bin", nonblock=True)
        runtime.send(source, WORDS[: 5 if number == 1 else 6])
    runtime.stop()
    saved = [np.fromfile(f"{number}.bin", "<f4").tolist() for number in range(3)]
    assert saved == [(WORDS + 1).tolist(), (WORDS[:5] + 2).tolist(), (WORDS + 3).tolist()]
    Path("other.json").write_text('{"buses": [{"port_name": "gone"}]}')
    with pytest.raises(InputError, match="has the port gone"):
        SdkCompileArtifacts("build/out").add_port_mapping("other.json")


def test_params_symbols_and_stacks(layout):
    first, second = counter(layout, "first", 1, 2), counter(layout, "second", 2, 2)
    first.place(1, 0)
    assert layout.vstack([first, second]) == 4
    second.set_param_all("tag", -1)
    second.set_param_range(IntRectangle(IntVector(1, 0), IntVector(2, 2)), "tag", 5)
    second.set_param(IntVector(1, 1), name="tag", value=Color("c", 7))
    second.set_symbol_all("matrix", np.arange(24, dtype=np.int16).reshape(4, 6), 6, 4)
    runtime = started(layout.compile("out"))
    runtime.stop()
    tags = [runtime.read_symbol(x, y, "seen", "int16")[0] for y in (2, 3) for x in (1, 2)]
    assert tags == [-1, 5, -1, 7]
    assert runtime.read_symbol(2, 2, "matrix", np.int16).tolist() == [3, 4, 5, 9, 10, 11]
    assert runtime.read_symbol(1, 3, "matrix", np.int16).tolist() == [12, 13, 14, 18, 19, 20]
    assert not runtime.read_symbol(1, 0, "matrix").any()
    assert json.loads(Path("colors.json").read_text())["colors"] == {"c": 7}


@pytest.mark.parametrize("backend", ["tiled"], indirect=True)
def test_stop_lets_a_long_program_finish(layout, backend):
    counter(layout).set_param_all("turns", 5000)
    runtime = started(layout.compile("out"))
    runtime.stop()
    assert runtime.read_symbol(0, 0, "turned", np.uint32) == [5000]


@pytest.mark.parametrize("backend", ["tiled"], indirect=True)
def test_a_stream_of_halves_that_never_ends(layout, backend):
    Path("pe.csl").write_text("""
param tx: u16;
var pair = [2]u16{ 1, 2 };
const to = .{ .extent = 2, .fabric_color = @get_color(tx), .output_queue = @get_output_queue(2) };
task next() void {
  @mov16(@get_dsd(fabout_dsd, to), @get_dsd(mem1d_dsd, .{ .base_address = &pair, .extent = 2 }));
  for (@range(u16, 2)) |i| pair[i] += 2;
  @activate(next);
}
comptime {
  @bind_local_task(next, @get_local_task_id(8));
  @activate(next);
}""")
    region = layout.create_code_region("pe.csl", "pe", 1, 1)
    region.set_param_all(Color("tx"))
    sink = layout.create_output_stream(region.create_output_port(Color("tx"), Edge.TOP, SENDS, 3))
    runtime, halves = started(layout.compile("out")), np.zeros(6, np.uint16)
    runtime.receive(sink, halves, 3, nonblock=True)
    runtime.stop()
    assert halves.tolist() == [1, 2, 3, 4, 5, 6]


def test_one_color_at_two_ports_does_not_order_their_streams(layout):
    streams = []
    for y in range(2):
        region, rx, _ = stage(layout, f"row{y}", 6, [y])
        region.place(0, y)
        region.set_param_all("tx", tx := Color("shared"))
        into = region.create_input_port(rx, Edge.LEFT, TAKES, 6)
        out = region.create_output_port(tx, Edge.RIGHT, SENDS, 6)
        streams.append((layout.create_input_stream(into), layout.create_output_stream(out)))
    runtime, results = started(layout.compile("out")), np.zeros((2, 6), np.float32)
    runtime.receive(streams[0][1], results[0], 6, nonblock=True)
    runtime.send(streams[1][0], WORDS)
    runtime.receive(streams[1][1], results[1], 6)
    runtime.send(streams[0][0], WORDS)
    runtime.stop()
    assert results.tolist() == [WORDS.tolist(), (WORDS + 1).tolist()]


def test_the_options_of_compile(layout, capsys):
    Path("libs").mkdir()
    Path("libs/mine.csl").write_text("const half = @fp16();")
    Path("pe.csl").write_text('comptime { @comptime_print(@import_module("<mine>").half); }')
    layout.create_code_region("pe.csl", "pe", 1, 1)
    layout.compile(out_prefix="out", libs=["libs"], cslc_prefix="", f16_type=FP16TYPE.BF16)
    assert capsys.readouterr().out == "bf16\n"


def test_warnings_give_the_scripts_line(layout, capsys):
    region = layout.create_code_region("counter.csl", "counter", 1, 1)
    region.set_param_all("turn", 1)
    region.create_input_port(Color("c"), Edge.TOP, TAKES, 1)
    region.set_symbol_all("matrix", np.zeros(2, np.int16), 2, 1)
    Path("colors.json").write_text("mine")
    layout.compile("out")
    said = capsys.readouterr().err
    for text in (
        "there is no param turn to set",
        "the input port c_port of counter is not connected",
        "matrix holds 12 bytes on PE (0, 0) of counter, and is given 4",
        "colors.json was not written by waferlab",
        'region = layout.create_code_region("counter.csl"',
    ):
        assert text in said
    assert Path("colors.json").read_text() == "mine"
    assert folder.load(Path("out")).ports == ()


def two(layout, sizes=(1, 1), heights=(1, 1), colors=("a", "b")):
    """An output port and an input port, on regions that lie apart."""
    left, right = counter(layout, "left", 1, heights[0]), counter(layout, "right", 1, heights[1])
    right.place(3, 0)
    tx, rx = (Color(each) if isinstance(each, str) else each for each in colors)
    return (
        left.create_output_port(tx, Edge.RIGHT, SENDS, sizes[0]),
        right.create_input_port(rx, Edge.LEFT, TAKES, sizes[1]),
    )


def loop(layout, region):
    layout.connect(
        region.create_output_port(Color("a"), Edge.RIGHT, SENDS, 1),
        region.create_input_port(Color("b"), Edge.LEFT, TAKES, 1),
    )


def twice(action, *arguments):
    return action(*arguments), action(*arguments)


def painted_alike(region):
    for name in "ab":
        region.paint_all(Color(name, 3), SENDS)


C, AT = Color("c"), IntVector(0, 0)
MISTAKES = {
    "no code region": lambda _: None,
    "absent.csl, the code of r, is not a file": lambda s: s.create_code_region(
        "absent.csl", "r", 1, 1
    ),
    "already a region named counter": lambda s: twice(counter, s),
    "width must be at least 1, not 0": lambda s: counter(s, width=0),
    "do not fit in the largest fabric": lambda s: counter(s, width=10**9),
    "x must be at least 0": lambda s: counter(s).place(-1, 0),
    r"region a and .* region b overlap on PE \(0, 0\)": lambda s: (
        counter(s, "a"),
        counter(s, "b", 2),
    ),
    "each of them once": lambda s: s.hstack([counter(s)] * 2),
    "belongs to another layout": lambda s: s.vstack([counter(SdkLayout(SdkTarget.WSE3))]),
    r"PE \(1, 0\) is outside": lambda s: counter(s).set_param(IntVector(1, 0), "tag", 1),
    "is empty or outside": lambda s: counter(s).paint_range(IntRectangle(AT, (1, 2)), C, SENDS),
    "the param tag must be an integer, not 0.5": lambda s: counter(s).set_param_all("tag", 0.5),
    "give a Color, or a name and its value": lambda s: counter(s).set_param_all("tag"),
    r"(?s)counter\.csl:\d+.*70000": lambda s: counter(s).set_param_all("tag", 70000),
    "the param .* has no value": lambda s: s.create_code_region("stage.csl", "s", 1, 1),
    "color 24": lambda s: counter(s).set_param_all(Color("tag", 24)),
    "both the values 1 and 2": lambda s: two(s, colors=(Color("a", 1), Color("a", 2))),
    "color must be of type Color, not 3": lambda s: counter(s).paint_all(3, SENDS),
    "routes must be a list of RoutingPosition": lambda s: counter(s).paint_all(C, SENDS[0]),
    "1 to 4 routing positions, not 5": lambda s: counter(s).paint_all(C, SENDS * 5),
    "needs an input or an output": lambda s: counter(s).paint_all(C, [route()]),
    "not both": lambda s: counter(s).paint_all(C, [route([RAMP], [EAST]), route([WEST], [RAMP])]),
    "two of them are painted": lambda s: painted_alike(counter(s)),
    "must have no outputs": lambda s: counter(s).create_output_port(C, Edge.TOP, TAKES, 1),
    "must have no inputs": lambda s: counter(s).create_input_port(C, Edge.TOP, SENDS, 1),
    "has a port c_port": lambda s: twice(counter(s).create_input_port, C, Edge.TOP, TAKES, 1),
    "tx must be an output": lambda s: s.connect(*two(s)[::-1]),
    "differ in their data_size: 1 and 2": lambda s: s.connect(*two(s, sizes=(1, 2))),
    "differ in their number of PEs: 2 and 3": lambda s: s.connect(*two(s, heights=(2, 3))),
    "is already connected": lambda s: twice(s.connect, *two(s)),
    "cannot have the values 1 and 2": lambda s: s.connect(
        *two(s, colors=(Color("a", 1), Color("b", 2)))
    ),
    "would need two routes for one color": lambda s: loop(s, counter(s)),
    "port must be an input": lambda s: s.create_input_stream(two(s)[0]),
    "needs a port of one PE": lambda s: s.create_output_stream(two(s, heights=(2, 2))[0]),
    "lies in the 1 x 1 region left": lambda s: s.create_input_stream(two(s)[1], AT),
    "there is no code region": lambda s: (counter(s), s.create_input_stream_from_loc((1, 1), C)),
    "already a stream named c_port": lambda s: twice(s.create_input_stream_from_loc, AT, C),
    "must have 16 or 32 bits": lambda s: counter(s).set_symbol_all("matrix", np.zeros(1), 1, 1),
    "has 6 elements, not 2 x 2": lambda s: counter(s).set_symbol_all("matrix", WORDS, 2, 2),
    "do not divide among": lambda s: counter(s, width=2).set_symbol_all("matrix", WORDS, 3, 2),
    "holds 12 bytes .* is given 24": lambda s: counter(s).set_symbol_all("matrix", WORDS, 3, 2),
    "no variable matrx .*matrix": lambda s: counter(s).set_symbol_all("matrx", WORDS, 3, 2),
    "needs a var": lambda s: counter(s).set_symbol_all("fixed", WORDS, 3, 2),
    "cb16 is not supported": lambda s: s.compile("out", f16_type=FP16TYPE.CB16),
    "gone, which is in libs": lambda s: s.compile("out", libs=["gone"]),
    "stage.csl is not a folder": lambda s: s.compile("stage.csl"),
    "fabric file was never published": lambda _: SdkLayout("fabric.json"),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named_and_nothing_is_written(layout, message):
    def attempt():
        MISTAKES[message](layout)
        layout.compile("out")

    with pytest.raises(InputError, match=message):
        attempt()
    assert sorted(map(str, Path().iterdir())) == ["counter.csl", "stage.csl"]
