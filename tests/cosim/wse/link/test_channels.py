"""The cycles of copies and streams through shared channels and their buffers."""

import numpy as np
import pytest

from tests.cosim.wse.host.timing import WORDS, mesh, random_copies, took
from waferlab.cosim import Device
from waferlab.firmware import InputError, Rect
from waferlab.firmware.wse.host_io import HostIo


@pytest.mark.parametrize("channels", [1, 2, 4, 8, 16])
def test_bandwidth_follows_the_channels(channels):
    data, turns = np.arange(8 * WORDS, dtype="u4").reshape(8, 1, -1), -(-8 // channels)
    with Device(mesh(1, 8), host_io=HostIo(channels), threads=1) as device:
        cycles = [
            took(device, lambda: device.write("v", data)),
            took(device, lambda: device.read("v", "u4", WORDS)) / 2,
            took(device, lambda: device.send(0, data + 1), lambda: device.launch("take")),
            took(device, lambda: device.launch("give")) / 2,
        ]
        assert (device.receive(1, "u4", WORDS) == data + 1).all()
    # A stream's word crosses a PE's ramp twice on its way in, and three times on its way out.
    expected = [turns, turns, max(turns, 2), max(turns, 1.5)]
    assert cycles == pytest.approx([each * WORDS for each in expected], rel=0.08)


def test_a_broadcast_crosses_its_channel_once():
    with Device(mesh(4, 6), host_io=HostIo(1)) as device:
        cycles = [
            took(device, lambda d=data: device.write("v", np.broadcast_to(d, (6, 4, 100))))
            for data in (np.ones((*each, 100), "u4") for each in ((6, 4), (6, 1), (1, 4), (1, 1)))
        ]
    assert cycles == [packets * 102 + 6 for packets in (24, 6, 4, 1)]


@pytest.mark.parametrize(("width", "rounds"), [(0, 4), (1, 1)])
def test_a_west_buffer_fills_while_the_mesh_is_busy(width, rounds):
    data = np.ones((4, 1, WORDS), "u4")
    with Device(mesh(1, 4), host_io=HostIo(1, width_west_buf=width), threads=1) as device:
        blocking = took(device, lambda: device.launch("busy"))
        assert took(device, lambda: device.write("v", data)) == 4 * 1002 + 3 + width
        device.run_ahead()
        device.launch("busy")
        assert took(device, lambda: device.write("v", data)) == rounds * 1002 + 3 + width
        device.fall_back()
        device.send(0, data)
        assert device.launch("busy") == pytest.approx(blocking, abs=10)
        assert device.launch("take") == pytest.approx(max(rounds, 2) * WORDS, rel=0.15)


@pytest.mark.parametrize("width", [0, 1, 2])
def test_each_buffer_pe_holds_46_kb_for_its_row(width):
    with Device(mesh(6, 2), host_io=HostIo(1, width)) as device:
        device.run_ahead()
        device.read("v", "u4", 10_000)  # long enough to fill any buffer
        cycles = took(device, lambda: device.write("v", np.ones((2, 6, 10_000), "u4")))
    assert cycles == 2 * (6 * 10_002 - width * 46 * 256) + 8 + width


@pytest.mark.parametrize(("width", "rounds"), [(0, 4), (1, 1)])
def test_an_east_buffer_frees_the_mesh_before_the_host_has_the_data(width, rounds):
    with Device(mesh(1, 4), host_io=HostIo(1, width_east_buf=width), threads=1) as device:
        device.run_ahead()
        freed = took(device, lambda: device.read("v", "u4", WORDS))
        assert freed == pytest.approx(rounds * 2 * WORDS, abs=25)
        assert freed + took(device, device.fall_back) == pytest.approx(8 * WORDS, abs=25)
        sent = device.launch("give")
        assert sent == pytest.approx(max(2 * rounds, 3) * WORDS, rel=0.08)
        rest = took(device, lambda: device.receive(1, "u4", WORDS))
        assert sent + rest == pytest.approx(8 * WORDS, rel=0.05)


def test_a_row_that_does_not_read_holds_up_no_other():
    with Device(mesh(1, 3), host_io=HostIo(1), threads=1) as device:
        device.send(0, np.arange(WORDS, dtype="u4"))
        assert not device.catch_up()
        for y in (2, 0, 1):
            device.launch("take", Rect(0, y))
        assert (device.read("v", "u4", WORDS) == np.arange(WORDS)).all()


@pytest.mark.slow
def test_cocotb_has_the_same_channels():
    runs = []
    for backend in ("tiled", "cocotb"):
        with Device(mesh(1, 2), host_io=HostIo(1), backend=backend) as device:
            copies = random_copies(device, seed=0)
            device.send(0, np.arange(WORDS, dtype="u4"))
            runs.append((copies, device.launch("take"), device.launch("give"), device.clock))
    assert runs[0] == runs[1]


def test_there_are_at_most_16_channels():
    with (
        pytest.raises(InputError, match="1 to 16 channels"),
        Device(mesh(1, 1), host_io=HostIo(17)),
    ):
        pass
