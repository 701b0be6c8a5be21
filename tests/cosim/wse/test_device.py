"""The host protocol. Tests that take `backend` run on the RTL as well as on the model."""

import asyncio

import numpy as np
import pytest

from waferlab.cosim import Device, Host, Mismatch
from waferlab.cosim.wse.backends.model import ModelBackend
from waferlab.cosim.wse.link import link
from waferlab.firmware import EAST, NORTH, RAMP, SOUTH, WSE2, InputError, Program, Rect, assemble

SOURCE = """
        .data_task 1, echo
        .task 8, spin
double: la t0, vector
        li t1, 4
        dsr.mem vd0, t0, t1
        dsr.mem va0, t0, t1
        dsr.mem vb0, t0, t1
        t.fadds vd0, va0, vb0
        host.done
        task.end
echo:   li t0, %channel(color=2, queue=0)
        li t1, 1
        dsr.out vd1, t0, t1
        addi a0, a0, 1
        t.mov32 vd1, a0
        task.end
clock:  li t0, CYCLE
        lhu t1, 0(t0)
        la t0, stamp
        sh t1, 0(t0)
        host.done
        task.end
restless:
        host.done
spin:   task.activate 8
        task.end
        .data
vector: .float 1, 2, 3, 4
stamp:  .half 0
before: .byte 0xAA
odd:    .byte 1, 2, 3, 4, 5, 6, 7, 8, 9, 10
after:  .byte 0xBB, 0xCC, 0xDD
"""
VECTORS = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


@pytest.fixture(params=["model", "tiled"])
def backend(request):
    return request.param


@pytest.fixture
def program():
    program = Program(3, 2)
    program.place(assemble(SOURCE))
    program.stream_in(1)
    program.stream_out(2)
    return program


@pytest.mark.parametrize("back_door", [True, False])
@pytest.mark.parametrize("backend", ["model", "tiled", "cocotb"])
def test_write_launch_read(program, backend, back_door):
    with Device(program, backend=backend, back_door=back_door) as device:
        assert (device.read("vector", np.float32) == [1, 2, 3, 4]).all()
        device.write("vector", np.asfortranarray(VECTORS).astype(">f4"))
        first = device.launch("double", Rect(1, 0, 2, 2))
        device.launch("double", Rect(2, 1), wait=False)
        factors = np.array([[1, 2, 2], [1, 2, 4]])[..., None]
        assert (device.read("vector", np.float32) == VECTORS * factors).all()
        assert device.read("vector", np.float32, 1, Rect(1, 1, 2)).tolist() == [[[32], [80]]]
        assert device.wait() == first
    if backend == "model":
        assert (first, device.cycles, device.checked) == (None, None, 0)
    else:
        assert device.cycles == 2 * first > 16
        assert device.checked > 100 if backend == "cocotb" else device.checked == 0


@pytest.mark.parametrize("back_door", [True, False])
def test_odd_sizes_and_addresses_leave_their_neighbours(program, back_door):
    expected = np.tile(np.arange(1, 11, dtype=np.uint8), (2, 3, 1))
    random = np.random.default_rng(0)
    with Device(program, backend="model", back_door=back_door) as device:
        for length in range(11):
            mask = random.random((2, 3)) < 0.7
            data = random.integers(0, 256, (2, 3, length) if length % 3 else length, np.uint8)
            device.write("odd", data, mask)
            expected[..., :length][mask] = np.broadcast_to(data, (2, 3, length))[mask]
            assert (device.read("odd", np.uint8) == expected).all()
            part = device.read("odd", np.uint8, length, mask)
            assert (part == expected[..., :length] * mask[..., None]).all()
        assert (device.read("before", np.uint8) == [0xAA]).all()
        assert (device.read("after", np.uint8, 3) == [0xBB, 0xCC, 0xDD]).all()


def test_without_the_backdoor_it_is_never_used(program, monkeypatch):
    monkeypatch.delattr(ModelBackend, "poke")
    monkeypatch.delattr(ModelBackend, "peek")
    with Device(program, backend="model", back_door=False) as device:
        device.write("stamp", np.uint16([7]))
        assert (device.read("stamp", np.uint16) == 7).all()


def test_a_mesh_that_never_sleeps_is_reached_through_the_fabric(program, backend, monkeypatch):
    monkeypatch.setattr(link, "SETTLE_CYCLES", 0)
    with Device(program, backend=backend) as device:
        device.launch("restless")
        device.write("vector", VECTORS)
        device.launch("double")
        assert (device.read("vector", np.float32) == 2 * VECTORS).all()


def test_a_launch_lands_behind_a_task_that_never_ends(monkeypatch):
    monkeypatch.setattr(link, "SETTLE_CYCLES", 0)
    program = Program(3, 1)
    program.place(assemble("main: host.done\nforever: j forever"), Rect(0, 0))
    program.place(assemble(SOURCE), Rect(2, 0))
    with Device(program, backend="model") as device:
        device.launch("main")
        device.launch("double")
        assert device.read("vector", np.float32)[0].tolist() == [[0] * 4, [0] * 4, [2, 4, 6, 8]]


@pytest.mark.parametrize("backend", ["tiled", "cocotb"])
def test_every_pe_starts_in_the_same_cycle(program, backend):
    with Device(program, backend=backend) as device:
        device.launch("clock")
        stamps = device.read("stamp", np.uint16)
    assert stamps.min() == stamps.max() > 0


def test_streams_in_and_out_overlap(program, backend):
    words = np.arange(120, dtype=np.uint32).reshape(2, 3, 20) * 0x01010101
    with Device(program, backend=backend) as device:
        device.send(1, words)
        device.send(1, np.int16([-2]))
        assert (device.receive(2, np.uint32, 5, Rect(1, 1)) == words[1, 1, :5] + 1).all()
        assert (device.receive(2, np.uint32, 15, Rect(1, 1)) == words[1, 1, 5:] + 1).all()
        others = ~program.select(Rect(1, 1))
        assert (device.receive(2, np.uint32, 20, others)[others] == words[others] + 1).all()
        assert (device.receive(2, np.uint32, 1) == 0xFFFF).all()


def test_edge_links_carry_streams_past_pes_with_no_image(backend):
    program = Program(3, 2)
    program.route(0, rx=NORTH, tx=SOUTH)
    program.route(0, rx=NORTH, tx=(SOUTH, EAST, RAMP), where=Rect(2, 1))
    program.stream_out(0, Rect(0, 1, 3))
    halves = np.arange(30, dtype=np.float16).reshape(1, 3, 10)
    with Device(program, backend=backend) as device:
        device.send(0, halves, Rect(0, 0, 3))
        assert (device.receive(0, np.float16, 10, Rect(0, 1, 3)) == halves).all()
        device.send(0, np.float16([99]))
        assert (device.receive(0, np.float16, 1)[1] == 99).all()


def test_symbols_may_differ_between_images_and_start_runs_once():
    start = """
_start: la t0, value
        lw t1, 0(t0)
        addi t1, t1, 1
        sw t1, 0(t0)
        host.done
        task.end
        .data
value:  .word 10
    """
    program = Program(2, 1)
    program.place(assemble(start), Rect(0, 0))
    program.place(assemble(".data\nvalue: .word 20, 30"), Rect(1, 0))
    with Device(program, backend="model") as device:
        assert device.read("value", np.int32, 1).tolist() == [[[11], [20]]]
        with pytest.raises(InputError, match="differs between PEs"):
            device.read("value", np.int32)
        with pytest.raises(InputError, match=r"no symbol _start on PE \(1, 0\)"):
            device.launch("_start", Rect(0, 0, 2))


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda d: d.write("vector", np.zeros(6, np.float32)), "holds 16 bytes.*8 too many"),
        (lambda d: d.read("vector", np.float16, 9), "2 too many"),
        (lambda d: d.write("vectr", VECTORS), "no symbol vectr; did you mean vector"),
        (lambda d: d.write("vector", VECTORS[0]), r"shape \(2, 3, l\)"),
        (lambda d: d.write("vector", [1.0]), "at most 32 bits.*not float64"),
        (lambda d: d.read("vector", np.int8, -1), "count must be"),
        (lambda d: d.launch("vector"), "vector is not a function"),
        (lambda d: d.send(5, VECTORS), "Program.stream_in"),
        (lambda d: d.send(WSE2.stream_color, VECTORS), "belongs to the host"),
        (lambda d: d.receive(1, np.int32, 1), "Program.stream_out"),
    ],
)
def test_refusals(program, action, message):
    with Device(program, backend="model") as device, pytest.raises(InputError, match=message):
        action(device)


def test_misuse_of_the_device_itself(program, tmp_path):
    with pytest.raises(InputError, match="choose from tiled, cocotb, model"):
        Device(program, backend="gpu")
    with pytest.raises(InputError, match="the model back end has no waves option"):
        Device(program, backend="model", waves=tmp_path / "waves.vcd")
    with pytest.raises(InputError, match="not open"):
        Device(program, backend="model").wait()


def test_a_host_can_be_awaited(program):
    async def bench():
        host = Host(program, ModelBackend(WSE2, 3, 2))
        await host.load()
        await host.launch("double")
        return await host.read("vector", np.float32)

    assert (asyncio.run(bench()) == [2, 4, 6, 8]).all()


def test_a_mismatch_gets_its_source_line(program, monkeypatch):
    async def run(*_):
        raise Mismatch(5, (0, 0), "a value", "1", "2", (1, 1, program.images[0].code_end - 4))

    monkeypatch.setattr(ModelBackend, "run", run)
    with pytest.raises(Mismatch, match=r":27: task.end"), Device(program, backend="model"):
        pass


def test_an_address_may_stand_for_a_symbol(program):
    start = program.images[0].symbols["vector"].address
    with Device(program, backend="model") as device:
        device.write(np.array([[start, start + 8]]), np.float32([[[7], [8]]]), Rect(1, 1, 2))
        assert device.read(start, np.float32, 3)[1].tolist() == [[1, 2, 3], [7, 2, 3], [1, 2, 8]]
        for arguments, message in (
            ((start, np.uint8), "give a count"),
            ((WSE2.sram_bytes, np.uint8, 1), "no memory at 0xc000"),
            ((WSE2.sram_bytes - 2, np.uint8, 3), "holds 2 bytes"),
            ((np.array([start]), np.uint8, 1), r"addresses of shape \(2, 3\)"),
        ):
            with pytest.raises(InputError, match=message):
                device.read(*arguments)


@pytest.mark.parametrize(("interleave", "arrives"), [(False, False), (True, True)])
def test_interleaving_reaches_a_pe_behind_one_that_does_not_read(interleave, arrives):
    program = Program(2, 1)
    program.place(assemble(SOURCE), Rect(1, 0))
    program.stream_in(1)
    program.stream_out(2)
    with Device(program, backend="model") as device:
        device.send(1, np.zeros((1, 2, 40), np.uint32), interleave=interleave)
        assert not device.catch_up()
        assert device.arrives(2, 1, Rect(1, 0)) == arrives


def test_the_clock_is_the_one_that_pes_read(program):
    with Device(program, backend="tiled") as device:
        device.launch("double")
        device.settle()
        before, cycles = device.clock, device.launch("clock")
        assert before < device.read("stamp", np.uint16)[0, 0, 0] < before + cycles <= device.clock
