import pytest

from tests.cosim.tensix.diagnose.launches import copier, failure, marked, pipeline, program
from waferlab.cosim.run.failures import Faulted
from waferlab.cosim.tensix.diagnose.faults import WORDS
from waferlab.firmware.tensix.faults import Fault

DRAM = "get_noc_addr_from_bank_id<true>(0, 0)"

# The last line of each is at fault.
MISUSES = [
    (
        "cb_push_back(0, 2);\ncb_push_back(0, 1);",
        Fault.NO_ROOM,
        "pushed 1 page to buffer 0 without room for them: 2 of its 2 were already in use",
    ),
    ("cb_pop_front(1, 2);", Fault.NO_DATA, "popped 2 pages from buffer 1, which held only 0"),
    (
        "cb_push_back(0, 1); cb_pop_front(0, 1); cb_reserve_back(0, 2);\ncb_push_back(0, 2);",
        Fault.POINTER_OVERRUN,
        "ran its pointer off the end of buffer 0, which has 2 pages",
    ),
    (
        "*reinterpret_cast<volatile uint32_t*>(0x80000) = 1;",
        Fault.BAD_ADDRESS,
        "used the address 0x80000, which is outside L1",
    ),
    (
        f"noc_async_read({DRAM}, 0x7FFC0, 128);",
        Fault.OUTSIDE_L1,
        "used bytes from 0x7ffc0 that do not all lie in L1",
    ),
    (
        "noc_async_write(0x10000, get_noc_addr(0x80000), 64);",
        Fault.BAD_REMOTE_ADDRESS,
        "remote bytes, from 0x80000, lie outside the memory there",
    ),
    (
        f"noc_async_read({DRAM}, get_write_ptr(5), 64);",
        Fault.OUTSIDE_L1,
        "used buffer 5, which this worker does not have",
    ),
    (
        "noc_async_write(0x10000, get_noc_addr(19, 18, 0x10000), 64);",
        Fault.BAD_TARGET,
        "aimed a transfer at (19, 18)",
    ),
    (f"noc_async_read({DRAM}, 0x10010, 64);", Fault.MISALIGNED_TRANSFER, "a misaligned transfer"),
    (f"noc_async_read({DRAM}, 0x10000, 64);", Fault.IN_FLIGHT, "reads on NoC 0 still in flight"),
    (f"noc_async_write(0x10000, {DRAM}, 512);", Fault.IN_FLIGHT, "writes on NoC 0 still in flight"),
    ("*word = get_arg_val<uint32_t>(3);", Fault.NO_SUCH_ARGUMENT, "read runtime argument 3"),
    ("ASSERT(*word == 1);", Fault.ASSERTION, "failed an assertion"),
]


@pytest.mark.parametrize(("body", "cause", "words"), MISUSES, ids=[e[1].name for e in MISUSES])
def test_misuse_is_a_fault_with_its_line(body, cause, words):
    made = program(reader=f"{body}  // here")
    error = failure(Faulted, made)
    headline, line, *_ = str(error).splitlines()
    assert (error.pe, error.cause) == ((0, 0), cause)
    assert headline.startswith("worker (0, 0) halted in cycle ")
    assert f"({cause.name}): the reader " in headline
    assert words in headline
    assert line.endswith(f" at {marked(made, 'here')}")


def test_a_compute_cores_fault_on_every_worker_is_told_once():
    made = pipeline(mesh=(2, 2), compute=copier(5, copies="copy_tile(0, 0, 8);"))
    headline, line, remedy, others = str(failure(Faulted, made)).splitlines()
    assert headline.endswith("the math core named tile 8 of Dst, which is out of range")
    assert line == f"  at {marked(made, 'copies')}"
    assert "An acquire gives 8 tiles" in remedy
    assert others == "  likewise on workers (1, 0), (0..1, 1)"


def test_a_source_that_a_read_overwrites_names_the_write():
    made = program(
        reader="""
        noc_async_write(0x10000, get_noc_addr(0x20000), 8192);  // sends
        noc_async_read(get_noc_addr(0x30000), 0x11FC0, 64, 1);
        noc_async_full_barrier();"""
    )
    headline, line, _ = str(failure(Faulted, made)).splitlines()
    assert "had the source of a write overwritten, by the packer or by a transfer" in headline
    assert line == f"  the write was started at {marked(made, 'sends')}"


def test_every_fault_has_words():
    assert set(WORDS) == set(Fault)
