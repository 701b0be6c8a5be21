"""The rules of the manual's page on the host that the other files here do not try."""

from dataclasses import replace

import numpy as np
import pytest

from tests.cosim.wse.sdk.projects import build, started
from waferlab.firmware import InputError
from waferlab.firmware.csl import folder
from waferlab.firmware.wse.host_io import HostIo

CODE = """
var data = @zeros([500]u32);
var data_pointer: [*]u32 = &data;
const CYCLE = @tile_register("CYCLE");

fn tic() void {
  data[0] = @get_config(CYCLE);
  host.unblock_cmd_stream();
}
fn dawdle() void {
  const start = @get_config(CYCLE);
  while (@get_config(CYCLE) - start < 3000) {}
  host.unblock_cmd_stream();
}
comptime {
  @export_symbol(data_pointer, "data");
  @export_symbol(tic);
  @export_symbol(dawdle);
}
"""
LAYOUT = """
  @export_name("data", [*]u32, true);
  @export_name("tic", fn() void);
  @export_name("dawdle", fn() void);
"""
ROWS, WORDS = 4, 500
EVERYWHERE = 0, 0, 1, ROWS, WORDS
# Each of the four colors in comes straight back out.
STREAMS = ", ".join(f".MEMCPY{way}_{n} = {n}" for way in ("H2D", "D2H") for n in (1, 2, 3, 4))
on_the_rtl = pytest.mark.parametrize("backend", ["tiled"], indirect=True)


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return build(tmp_path_factory.mktemp("rules"), CODE, LAYOUT, size=(1, ROWS), streams=STREAMS)


def with_flags(out, tmp_path, host_io):
    folder.save(replace(folder.load(out), host_io=host_io), tmp_path / "out")
    return started(tmp_path / "out")


def stamp(runner):
    runner.launch("tic")
    return int(runner.read_symbol(0, 0, "data", np.uint32)[0])


@on_the_rtl
@pytest.mark.parametrize("channels", [1, 2, 4])
def test_a_program_that_times_a_copy_sees_its_channels(backend, out, tmp_path, channels):
    runner, tensor = with_flags(out, tmp_path, HostIo(channels)), np.zeros(ROWS * WORDS, "u4")
    stamps = [stamp(runner)]
    runner.memcpy_h2d(0, tensor, *EVERYWHERE)
    stamps.append(stamp(runner))
    runner.memcpy_d2h(tensor, 0, *EVERYWHERE)
    expected = [tensor.size / channels, 2 * tensor.size / channels]
    assert np.diff([*stamps, stamp(runner)]) == pytest.approx(expected, abs=50)


@on_the_rtl
@pytest.mark.parametrize(
    ("width", "nonblock", "turns"), [(0, True, 4), (1, False, 4), (1, True, 1)]
)
def test_a_buffer_prefetches_behind_a_nonblocking_launch(
    backend, out, tmp_path, width, nonblock, turns
):
    runner = with_flags(out, tmp_path, HostIo(width_west_buf=width))
    start = stamp(runner)
    runner.launch("dawdle", nonblock=nonblock)
    runner.memcpy_h2d(0, np.zeros(ROWS * WORDS, "u4"), *EVERYWHERE)
    assert stamp(runner) - start == pytest.approx(3000 + turns * WORDS, abs=100)


@on_the_rtl
@pytest.mark.parametrize(
    ("width", "nonblock", "turns"), [(0, True, 4), (1, False, 4), (1, True, 1)]
)
def test_a_buffer_lets_a_launch_follow_a_nonblocking_copy_out(
    backend, out, tmp_path, width, nonblock, turns
):
    runner = with_flags(out, tmp_path, HostIo(width_east_buf=width))
    start = stamp(runner)
    runner.memcpy_d2h(np.zeros(ROWS * WORDS, "u4"), 0, *EVERYWHERE, nonblock=nonblock)
    assert stamp(runner) - start == pytest.approx(2 * turns * WORDS, abs=50)


def test_there_are_four_streams_each_way(out, tmp_path):
    runner, back = started(out), np.zeros(1, "u4")
    for color in (1, 2, 3, 4):
        runner.memcpy_h2d(color, np.uint32([10 * color]), 0, 2, 1, 1, 1, streaming=True)
        runner.memcpy_d2h(back, color, 0, 2, 1, 1, 1, streaming=True)
        assert back.item() == 10 * color
    with pytest.raises(InputError, match="MEMCPYH2D_5"):
        build(tmp_path, "", "const fifth = memcpy.get_params(0).MEMCPYH2D_5;", streams=STREAMS)


def test_a_function_may_be_launched_by_its_symbol(out):
    runner = started(out)
    runner.launch(runner.get_symbol("tic"), nonblock=False)
    assert runner.read_symbol(0, 0, "data", np.uint32)[0] > 0


def test_two_nonblocking_copies_into_one_tensor_are_a_race(out, capsys):
    runner, tensor = started(out), np.zeros(4, "u4")
    for part in (tensor[:2], tensor[2:]):
        task = runner.memcpy_d2h(part, 0, 0, 0, 1, 1, 2, nonblock=True)
    runner.task_wait(task)
    runner.memcpy_d2h(tensor, 0, 0, 0, 1, 1, 4, nonblock=True)
    assert not capsys.readouterr().err
    runner.memcpy_d2h(tensor[1:], 0, 0, 0, 1, 1, 3, nonblock=True)
    assert "two nonblocking copies fill one host tensor" in capsys.readouterr().err
