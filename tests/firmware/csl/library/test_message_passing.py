"""Messages cross the RTL's routers, in lockstep with the model."""

import numpy as np
import pytest

from tests.firmware.csl.support import check, compile_pe, refusal
from waferlab.cosim import Device, Faulted
from waferlab.firmware.wse.arch import WSE2, WSE3

WIDTH, HEIGHT = 4, 3
PES = WIDTH * HEIGHT
MESH = f"""layout {{
  @set_rectangle({WIDTH}, {HEIGHT});
  for (@range(u16, {HEIGHT})) |y| for (@range(u16, {WIDTH})) |x| @set_tile_code(x, y, "pe.csl");
  @export_name("main", fn() void);
}}"""
PRELUDE = f"""
const mp = @import_module("<message_passing>", .{{ .input_queue_id = 2, .output_queue_id = 3 }});
const place = @import_module("<layout>");
const WIDTH = {WIDTH};
const PES = {PES};
"""

# Each PE sends a message to every PE, itself too. A message starts with its sender's number.
ALL_TO_ALL = """
export var outgoing: [PES, 32]T;
export var lengths: [PES]u16;
export var incoming: [PES, 32]T;
var sent: u16 = 0;
var received: u16 = 0;
var finished: u16 = 0;

fn finish() void { finished += 1; if (finished == 2) done(); }

task send() void {
  if (sent == PES) return finish();
  const message = @ptrcast([*]T, &outgoing[sent, 0]);
  mp.send_message(sent % WIDTH, sent / WIDTH, message, lengths[sent], .{ .activate = send_id });
  sent += 1;
}

task receive() void {
  if (received == PES) return finish();
  @block(receive_id);
  @activate(receive_id);
  mp.recv_message(@ptrcast(*[32]T, &incoming[received, 0]), .{ .unblock = receive_id });
  received += 1;
}

fn main() void { mp.init(); @activate(send_id); @activate(receive_id); }

const send_id = @get_local_task_id(10);
const receive_id = @get_local_task_id(11);
comptime { @bind_local_task(send, send_id); @bind_local_task(receive, receive_id); }
"""


def mesh(source):
    compiled = compile_pe(PRELUDE + source, layout=MESH, arch=WSE3)
    assert compiled.warnings == []
    return Device(compiled.program, backend="tiled", lockstep=True)


@pytest.mark.parametrize(("name", "dtype"), [("u32", np.uint32), ("u16", np.uint16)])
def test_every_pe_sends_to_every_pe(name, dtype):
    random = np.random.default_rng(0)
    lengths = random.choice([1, 2, 3, 9, 32], (PES, PES)).astype(np.uint16)
    words = random.integers(1, np.iinfo(dtype).max, (PES, PES, 32), dtype, endpoint=True)
    words[..., 0] = np.arange(PES)[:, None]
    with mesh(f"const T = {name}; {ALL_TO_ALL}") as device:
        device.write("outgoing", words.reshape(HEIGHT, WIDTH, -1))
        device.write("lengths", lengths.reshape(HEIGHT, WIDTH, -1))
        device.launch("export.main")
        got = device.read("incoming", dtype).reshape(PES, PES, 32)
    by_sender = np.take_along_axis(got, got[..., :1].argsort(axis=1), axis=1)
    wanted = np.where(np.arange(32) < lengths[..., None], words, 0)
    np.testing.assert_array_equal(by_sender, wanted.transpose(1, 0, 2))


def test_a_data_task_gets_the_header_and_all_but_the_last_element():
    source = """
    var message = [4]f32{ 1.0, 2.0, 3.0, 4.0 };
    export var got: [9]f32;
    var count: u16 = 0;
    task arrived(word: f32) void { got[count] = word; count += 1; if (count == 8) done(); }
    fn main() void {
      mp.init();
      const number = place.get_y_coord() * WIDTH + place.get_x_coord();
      if (number == 0 or number == PES - 1) mp.send_message(2, 1, &message, 4, {});
      if (number != 6) done();
    }
    comptime { @bind_data_task(arrived, @get_data_task_id(mp.mp_input_queue)); }"""
    with mesh(source) as device:
        device.launch("export.main")
        got = device.read("got", np.float32)[1, 2]
    assert np.delete(got, [0, 4]).tolist() == [1, 2, 3, 1, 2, 3, 0]


@pytest.mark.parametrize(
    ("body", "line"),
    [
        ("mp.send_message(0, 0, &words, 1, .{});", "init must come first"),
        ("mp.init(); mp.send_message(0, 1, &words, 1, .{});", "dest_row <"),
        ("mp.init(); mp.send_message(0, 0, &words, 33, .{});", "len <= MAX_LENGTH"),
        ("mp.init(); for (words) |_| mp.recv_message(&words, .{});", "must have arrived"),
    ],
)
def test_misuse_halts_the_pe(body, line):
    with pytest.raises(Faulted, match=line):
        check(body, f"{PRELUDE} var words: [40]u32;", arch=WSE3)


@pytest.mark.parametrize(
    ("arch", "source", "message"),
    [
        (WSE2, "", "<message_passing> needs wse3"),
        (
            WSE3,
            "comptime { @set_local_color_config(@get_color(16), .{ .routes = .{} }); }",
            "color 16 is already configured, at <message_passing>",
        ),
        (
            WSE3,
            "var bytes: [4]u8; fn main() void { mp.recv_message(&bytes, .{}); }",
            "elements of 16 or 32 bits",
        ),
    ],
)
def test_what_the_manual_forbids(arch, source, message):
    assert message in refusal(PRELUDE + source, arch=arch).splitlines()[0]
