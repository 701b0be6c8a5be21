"""What only the headers can see is a fault too, and every fault has the user's line."""

import pytest

from tests.cosim.tensix.host.programs import ORIGIN, device, kernel, line_of, program, ring
from waferlab.cosim.run.failures import CycleLimit, Endless, Faulted, Stalled
from waferlab.firmware.errors import RunError
from waferlab.firmware.tensix.faults import Fault
from waferlab.firmware.tensix.program import Role, Semaphore

MISTAKES = """\
#include <cassert>
#include "api/compute/reg_api.h"
void kernel_main() {
    auto* flag = reinterpret_cast<volatile uint32_t*>(get_semaphore(0));
    auto* missing = reinterpret_cast<volatile uint32_t*>(get_semaphore(9));
    const uint32_t nowhere = get_write_ptr(5), choice = get_arg_val<uint32_t>(0);
    const uint64_t dram = get_noc_addr_from_bank_id<true>(0, 0);
    switch (choice) {
    case 1: ASSERT(choice == 0); break;
    case 2: ASSERT(choice == 1, "with a reason"); break;
    case 3: *flag = get_arg_val<uint32_t>(1); break;
    case 4: *flag = get_common_arg_val<uint32_t>(0); break;
    case 5: cb_wait_front(5, 1); break;
    case 6: cb_reserve_back(choice + 26, 1); break;
    case 7: noc_semaphore_wait(missing, 1); break;
    case 8: cb_push_back(0, 2); cb_pop_front(0, 2); cb_push_back(0, 2); break;
    case 9: cb_push_back(0, 4); break;
    case 10: noc_async_read(dram, get_write_ptr(0), 32); cb_push_back(0, 1); break;
    case 11: noc_async_read(dram, nowhere, 32); break;
    case 12: noc_async_read_one_packet(dram, get_write_ptr(0), 8224); break;
    case 13: noc_semaphore_inc(get_noc_addr(get_semaphore(1)), 1); break;
    case 14: std::memset(reinterpret_cast<void*>(nowhere), 0, *flag + 99); break;
    case 15: assert(choice == 0); break;
    case 16: ckernel::tile_regs_acquire(); break;
    case 22: while (*flag == 0) {} break;
    case 23: riscv_wait(20000); break;
    }
}
"""


def mistake(choice):
    return program(
        kernel(MISTAKES, runtime_args={ORIGIN: [choice]}),
        buffers=[ring(0, 3, 32)],
        semaphores=[Semaphore(number=0, workers=[ORIGIN])],
    )


def place(choice):
    return rf"reader.cpp:{line_of(MISTAKES, f'case {choice}:')}\b"


@pytest.mark.parametrize(
    ("choice", "cause", "detail"),
    [
        (1, Fault.ASSERTION, 0),
        (2, Fault.ASSERTION, 0),
        (3, Fault.NO_SUCH_ARGUMENT, 1),
        (4, Fault.NO_SUCH_ARGUMENT, 0),
        (5, Fault.NO_SUCH_BUFFER, 5),
        (6, Fault.NO_SUCH_BUFFER, 32),
        (7, Fault.NO_SUCH_SEMAPHORE, 9),
        (8, Fault.POINTER_OVERRUN, 0),
        (9, Fault.NO_ROOM, 0),
        (10, Fault.READ_BEFORE_BARRIER, 0x8000),
        (11, Fault.OUTSIDE_L1, 0x0C05_0000),
        (12, Fault.BAD_LENGTH, 8224),
        (13, Fault.NO_SUCH_SEMAPHORE, 1),
        (14, Fault.BAD_ADDRESS, 0x0C05_0000),
        (15, Fault.ASSERTION, 0),
        (16, Fault.WRONG_CORE, 0),
    ],
)
def test_a_fault_names_its_line(choice, cause, detail):
    with device() as chip, pytest.raises(Faulted, match=place(choice)) as caught:
        chip.launch(mistake(choice))
    assert (caught.value.cause, caught.value.detail) == (cause, detail)


@pytest.mark.parametrize(("argument", "line"), [(1, 3), (0, 6)])
def test_waits_that_are_alike_keep_their_own_lines(argument, line):
    text = """void kernel_main() {
        if (get_arg_val<bool>(0)) {
            cb_wait_front(0, 1);
            cb_pop_front(0, 1);
        } else {
            cb_wait_front(0, 1);
        }
    }"""
    alike = program(kernel(text, runtime_args={ORIGIN: [argument]}), buffers=[ring(0, 1, 32)])
    with device() as chip, pytest.raises(Stalled, match=rf"reader +reader.cpp:{line}\b"):
        chip.launch(alike)


def test_to_name_what_does_not_exist_is_no_fault():
    with device() as chip:
        assert chip.launch(mistake(0)) is None


def test_an_endless_poll_is_reported_long_before_the_limit():
    with device(max_cycles=100_000) as chip, pytest.raises(Endless, match=place(22)):
        chip.launch(mistake(22))


def test_a_long_wait_is_left_alone_until_the_limit():
    with device() as chip:
        chip.launch(mistake(23))
    with device(max_cycles=5000) as chip:
        with pytest.raises(CycleLimit, match=place(23)):
            chip.launch(mistake(23))
        with pytest.raises(RunError, match="an earlier launch did not finish"):
            chip.launch(mistake(0))


def test_ctrl_c_says_where_each_core_is(monkeypatch):
    with device() as chip:
        run = chip.chip.run

        def interrupted(cycles):
            run(cycles)
            raise KeyboardInterrupt

        monkeypatch.setattr(chip.chip, "run", interrupted)
        with pytest.raises(KeyboardInterrupt, match=place(23)):
            chip.launch(mistake(23))


def test_a_buffer_call_for_the_wrong_core_is_named(capsys):
    feeder = (
        "void kernel_main() { for (int n : {1, 1}) cb_reserve_back(0, n), cb_push_back(0, n); }"
    )
    compute = """void kernel_main() {
        cb_wait_front(0, 1);
    #ifdef TRISC_PACK
        cb_pop_front(0, 1);
    #endif
    }"""
    wrong = program(kernel(feeder), kernel(compute, Role.COMPUTE), buffers=[ring(0, 1, 32)])
    expected = (
        "compute.cpp:4: this buffer call does nothing, because it is compiled only for the pack"
    )
    with device() as chip, pytest.raises(Stalled, match=expected):
        chip.launch(wrong)
    assert len(chip.warnings) == 1
    assert expected in capsys.readouterr().err
