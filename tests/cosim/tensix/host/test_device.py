import pytest

from tests.cosim.tensix.host.programs import MESH, ORIGIN, device, kernel, program, ring
from waferlab.cosim.tensix.backend import Memory
from waferlab.cosim.tensix.device import Device
from waferlab.firmware.errors import InputError
from waferlab.firmware.riscv.assembler import assemble
from waferlab.firmware.tensix.arch import SMALL
from waferlab.firmware.tensix.cores import CORE, Core
from waferlab.firmware.tensix.program import Program

COPY = """
void kernel_main() {
    constexpr auto from_args = TensorAccessorArgs<0>();
    constexpr auto to_args = TensorAccessorArgs<from_args.next_compile_time_args_offset()>();
    const auto from = TensorAccessor(from_args, get_arg_val<uint32_t>(0), 64);
    const auto to = TensorAccessor(to_args, get_arg_val<uint32_t>(1), 64);
    for (uint32_t page = 0; page < 7; ++page) {
        noc_async_read_page(page, from, get_write_ptr(0));
        noc_async_read_barrier();
        noc_async_write_tile(6 - page, to, get_write_ptr(0));
        noc_async_write_barrier();
    }
}
"""


@pytest.mark.parametrize("backend", ["model", "tiled"])
def test_a_kernel_copies_between_buffers(backend):
    pages = [bytes([n]) * 64 for n in range(1, 8)]
    with device(backend) as chip:
        source, target = (chip.allocator.allocate(7, 64, kind) for kind in ("dram", "l1"))
        copier = kernel(
            COPY,
            compile_args=source.accessor_args() + target.accessor_args(),
            runtime_args={ORIGIN: [source.address, target.address]},
        )
        chip.write(source, b"".join(pages))
        cycles = [chip.launch(program(copier, buffers=[ring(0, 1, 64)])) for _ in range(2)]
        assert chip.read(target) == b"".join(reversed(pages))
    assert chip.event_totals()["instructions"] > 100
    if backend == "model":
        assert (cycles, chip.cycles, chip.checked) == ([None, None], None, 0)
    else:
        assert chip.cycles == sum(cycles)
        assert chip.checked > 100


def test_bare_code_may_wait_for_the_host():
    code = assemble("li a1, 7; host; sw a1, 64(zero); stop", CORE.instructions).data
    with device() as chip:
        chip.load_images({(1, 1): {Core.PACK: code}})
        chip.run_loaded()
        assert chip.peek(Memory("l1", (1, 1)), 64, 1) == b"\7"
        with pytest.raises(InputError, match="nothing is loaded"):
            chip.run_loaded()


def test_buffers_stay_below_the_tensors_in_l1():
    with device() as chip:
        chip.allocator.allocate(4, SMALL.l1_bytes // 2, "l1")
        with pytest.raises(
            InputError, match="clash with the tensors there, which begin at 262,144"
        ):
            chip.launch(program(buffers=[ring(0, 128, 2048)]))


def test_misuse_of_a_device():
    with pytest.raises(InputError, match="not open"):
        device().launch(program())
    with pytest.raises(InputError, match="the Tensix machine has no races option"):
        Device(MESH, races=2)
    with device() as chip:
        with pytest.raises(InputError, match="for 1 x 1 workers of wormhole-small, and the device"):
            chip.launch(Program(SMALL, 1, 1))
        with pytest.raises(InputError, match="do not lie within the l1"):
            chip.poke([Memory("l1", ORIGIN)], SMALL.l1_bytes - 1, b"ab")
        with pytest.raises(InputError, match="this chip has no"):
            chip.peek(Memory("dram", 2), 0, 4)
