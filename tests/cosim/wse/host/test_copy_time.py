"""A copy's cycles: by the fabric, by the backdoor, and through shared channels and buffers."""

import numpy as np
import pytest

from waferlab.cosim import Device
from waferlab.firmware import InputError, Program, Rect, assemble
from waferlab.firmware.wse.host_io import HostIo

SOURCE = """
stamp:  li t0, CYCLE; lhu t1, 0(t0); sh t1, now, t0
        host.done; task.end
busy:   li t0, 2000
1:      addi t0, t0, -1; bnez t0, 1b
        host.done; task.end
take:   li t0, %channel(color=0, queue=0); li t1, 1000; dsr.in vb0, t0, t1
        la t0, v; dsr.mem vd0, t0, t1; t.mov32 vd0, vb0
        host.done; task.end
give:   li t0, %channel(color=1, queue=0); li t1, 1000; dsr.out vd0, t0, t1
        la t0, v; dsr.mem vb0, t0, t1; t.mov32 vd0, vb0
        host.done; task.end
        .bss
now:    .zero 4
        .zero SHIFT
v:      .zero 40000
"""
WORDS = 1000


def mesh(width, height):
    program = Program(width, height)
    program.place(assemble(SOURCE, defines={"SHIFT": 0}))
    program.stream_in(0)
    program.stream_out(1)
    return program


def took(device, *actions):
    device.settle()
    before = device.clock
    for action in actions:
        action()
    return device.clock - before


def random_copies(device, seed):
    """The clock and the data after each of many copies, to PEs on which `v` lies differently."""
    random, seen = np.random.default_rng(seed), []
    shape = device.program.image_index.shape
    for _ in range(12):
        mask, length = random.random(shape) < random.random(), int(random.integers(1, 30))
        dtype = random.choice([np.uint8, np.uint16, np.uint32])
        repeated = [1 if random.random() < 0.3 else each for each in shape]
        array = random.integers(0, 250, (*repeated, length)).astype(dtype)
        device.write("v", np.broadcast_to(array, (*shape, length)), mask)
        seen.append(device.clock)
        back = device.read("v", dtype, length, mask)
        assert (back == array * mask[..., None]).all()
        device.launch("stamp")
        seen += [device.clock, device.read("now", np.uint16, 1).tolist()]
    return seen


@pytest.mark.parametrize(
    ("size", "host_io"),
    [((1, 1), None), ((9, 2), None), ((4, 5), HostIo(2)), ((3, 4), HostIo(1, 2, 1))],
)
def test_the_backdoor_takes_the_cycles_that_the_fabric_does(size, host_io):
    program = mesh(*size)
    for shift in (1, 2, 3):
        chosen = np.random.default_rng(shift).random(size[::-1]) < 0.3
        program.place(assemble(SOURCE, defines={"SHIFT": shift}), chosen)
    runs, work = [], []
    for back_door in (True, False):
        with Device(program, host_io=host_io, back_door=back_door, threads=1) as device:
            engine = device._host.backend
            loaded = engine.evaluated
            runs.append(random_copies(device, seed=sum(size)))
            work.append(engine.evaluated - loaded)
    assert runs[0] == runs[1]
    assert work[0] < work[1] / 1.5


def test_a_link_takes_a_word_a_cycle_in_and_a_halfword_out():
    with Device(mesh(1, 1)) as device:
        sizes = 2, 2002
        writes = [took(device, lambda n=n: device.write("v", np.ones(n, "u4"))) for n in sizes]
        halves = [took(device, lambda n=n: device.write("v", np.ones(n, "u2"))) for n in sizes]
        reads = [took(device, lambda n=n: device.read("v", "u4", n)) for n in sizes]
        assert (writes, halves, reads) == ([7, 2007], [7, 2007], [22, 4022])
        assert took(device, lambda: device.write("v", np.ones(9, "u4"), timed=False)) == 0
        assert device.cycles == 0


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
