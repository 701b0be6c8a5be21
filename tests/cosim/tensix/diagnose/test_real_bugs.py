"""Eight bugs that Wormhole's programmers really had, by their numbers in tt-metal's tracker."""

import pytest

from tests.cosim.tensix.diagnose.launches import (
    RTL,
    copier,
    failure,
    likely_cause,
    marked,
    pipeline,
    program,
    reader,
)
from waferlab.cosim.run.failures import Faulted, Stalled
from waferlab.cosim.tensix.device import Device
from waferlab.firmware.tensix.faults import Fault
from waferlab.firmware.tensix.formats import DataFormat
from waferlab.firmware.tensix.program import PageFormat


def test_44366_two_consumers_share_a_buffer():
    made = program(
        reader=reader(1) + "\nnoc_semaphore_set(word, 1);",
        writer="""
        noc_semaphore_wait(word, 1);
        cb_wait_front(0, 1);
        cb_pop_front(0, 1);  // too soon
        cb_reserve_back(1, 1);
        cb_push_back(1, 1);""",
        compute="cb_wait_front(1, 1);\n" + copier(1),
    )
    cause = likely_cause(failure(Stalled, made))
    assert "buffer 0 has two consumers: the writer popped pages that the unpack core" in cause
    assert f"the writer pops at {marked(made, 'too soon')}" in cause
    assert f"the unpack core waits at {marked(made, 'waits')}" in cause


def test_42100_a_multicast_names_the_wrong_number_of_receivers():
    made = program(
        mesh=(3, 1),
        reader="""
        if (x == 0) {
            const uint32_t at = get_write_ptr(0);
            const uint64_t others = get_noc_multicast_addr(19, 18, 20, 18, at);
            noc_async_write_multicast(at, others, 64, 3);  // sends
            noc_async_write_barrier();
        }""",
    )
    error = failure(Faulted, made)
    assert (error.pe, error.cause) == ((0, 0), Fault.WRONG_RECEIVERS)
    assert (
        f"wrong number of receivers, 3: its rectangle holds 2\n  at {marked(made, 'sends')}"
        in str(error)
    )


@pytest.mark.slow
def test_26452_a_reserve_still_waits_after_65536_pages():
    """The consumer lags, so that the producer always has to wait, and checks each page."""
    made = program(
        page=PageFormat(DataFormat.UInt32, 16),
        reader="""
        for (uint32_t page = 0; page < 70000; page++) {
            cb_reserve_back(0, 1);
            *reinterpret_cast<volatile uint32_t*>(get_write_ptr(0)) = page;
            cb_push_back(0, 1);
        }
        cb_reserve_back(0, 1);  // reserves""",
        writer="""
        for (uint32_t page = 0; page < 69998; page++) {
            cb_wait_front(0, 2);
            ASSERT(*reinterpret_cast<volatile uint32_t*>(get_read_ptr(0)) == page);
            cb_pop_front(0, 1);
        }""",
    )
    error = failure(Stalled, made, {"threads": 1})
    assert f"the reader waits at {marked(made, 'reserves')}" in likely_cause(error)
    assert "waits for room for 1 page in buffer 0 (0 of 2 free)" in str(error)


def test_26452_a_reserve_still_waits_where_silicon_counts_wrap():
    """The same, quickly: 4,096 pages at a time, and the seventeenth reserve is the one to wait."""
    made = program(
        pages=4096,
        page=PageFormat(DataFormat.UInt32, 16),
        reader="""
        for (int round = 0; round < 17; round++) {
            cb_reserve_back(0, 4096);  // reserves
            cb_push_back(0, 4096);
        }""",
        writer="for (int n = 0; n < 15; n++) { cb_wait_front(0, 4096); cb_pop_front(0, 4096); }",
    )
    cause = likely_cause(failure(Stalled, made))
    assert "the writer ended after popping 61,440 pages from buffer 0" in cause
    assert f"the reader waits at {marked(made, 'reserves')}" in cause


def test_40879_a_kernel_ends_with_atomics_in_flight():
    made = program(writer="noc_semaphore_inc(get_noc_addr(flag), 1);  // adds")
    error = failure(Faulted, made)
    assert error.cause == Fault.IN_FLIGHT
    assert "the writer ended with increments on NoC 1 still in flight" in str(error)
    assert f"was started at {marked(made, 'adds')}" in str(error)


@pytest.mark.parametrize(
    "use", ["cb_push_back(0, 1);", "*word = *reinterpret_cast<volatile uint32_t*>(at + 64);"]
)
def test_50973_data_is_used_before_its_read_barrier(use):
    made = program(
        reader=f"""
        cb_reserve_back(0, 1);
        const uint32_t at = get_write_ptr(0);
        noc_async_read(get_noc_addr_from_bank_id<true>(0, 0), at, 2048);  // reads
        {use}  // uses
        noc_async_read_barrier();"""
    )
    error = failure(Faulted, made)
    assert error.cause == Fault.READ_BEFORE_BARRIER
    assert "(in buffer 0) before the barrier of the read that brings it" in str(error)
    lines = f"  at {marked(made, 'uses')}\n  the read was started at {marked(made, 'reads')}"
    assert lines in str(error)


def test_27979_a_multicasts_source_is_changed_in_flight():
    def multicast(flush):
        return program(
            mesh=(3, 1),
            reader=f"""
            if (x == 0) {{
                const uint32_t at = get_write_ptr(0);
                const uint64_t others = get_noc_multicast_addr(19, 18, 20, 18, at);
                noc_async_write_multicast(at, others, 2048, 2);  // sends
                {flush}
                *reinterpret_cast<volatile uint32_t*>(at + 2044) = 7;  // changes
                noc_async_write_barrier();
            }}""",
        )

    error = failure(Faulted, made := multicast(""))
    assert error.cause == Fault.SOURCE_CHANGED
    assert "the reader changed the source of a write" in str(error)
    lines = f"  at {marked(made, 'changes')}\n  the write was started at {marked(made, 'sends')}"
    assert lines in str(error)
    with Device(made.floorplan, **RTL) as device:
        assert device.launch(multicast("noc_async_writes_flushed();"))


def test_21373_unpack_hangs_while_math_looks_well():
    made = pipeline(reader=reader(4))
    error = failure(Stalled, made)
    cause = likely_cause(error)
    assert "the reader ended after pushing 4 pages to buffer 0, but the unpack core waits" in cause
    assert f"the last push is at {marked(made, 'pushes')}" in cause
    assert f"the unpack core waits at {marked(made, 'waits')}" in cause
    assert "who waits for whom: writer -> pack -> math -> unpack" in cause
    assert (
        "  math    has reached its end, but its queue has not\n"
        f"          its queue is held by the COPY from {marked(made, 'copies')}\n"
        "          which waits for the unpack core to fill SrcA\n"
    ) in str(error)


def test_38055_buffer_calls_are_compiled_for_the_wrong_core():
    made = pipeline(compute=copier(5, pops="MATH((cb_pop_front(0, 1)));"))
    error = failure(Stalled, made)
    place = marked(made, "pops").partition(": ")[0]
    assert f"{place}: this buffer call does nothing" in likely_cause(error)
    assert "compiled only for the math core" in likely_cause(error)
    assert "no kernel pops buffer 0" in str(error)
