"""Each mistake in bugs_slave.c is reported with its cause and its line."""

import re
from functools import cache
from pathlib import Path

import pytest

from waferlab.cosim.run.failures import Endless, Faulted, Stalled
from waferlab.cosim.sunway.device import Device
from waferlab.cosim.sunway.job import Job
from waferlab.cosim.sunway.toolchain.building import build
from waferlab.firmware.sunway.arch import SMALL
from waferlab.firmware.sunway.floorplan import Floorplan
from waferlab.firmware.sunway.program import Program

HERE, PLAN = Path(__file__).parent, Floorplan(SMALL, 2, 2)
BUGS = re.findall(r"[A-Z_]+", (HERE / "bugs.h").read_text())


@cache
def executable():
    return build(Program(PLAN, [HERE / "bugs.c"], [HERE / "bugs_slave.c"]))


def launch(bug, backend="tiled", **settings):
    job = Job(executable(), PLAN, 1, ["bugs", str(BUGS.index(bug.upper()))], **settings)
    with Device(job, backend=backend, max_cycles=2_000_000) as device:
        return device.launch()


def report(kind, bug, **settings):
    """With each quoted line that ends in a comment cut down to that, as `at <comment>`."""
    with pytest.raises(kind) as caught:
        launch(bug, **settings)
    text = re.sub(r"\S+\.c:\d+: .*/\* (\w+) \*/.*", r"<\1>", str(caught.value))
    return re.sub(r"\n +called from [^<].*", "", text)  # such as the call that picks the bug


HANGS = {
    "never_counted": "`reply` stays at 1, and is compared with 2\n    every transfer has ended",
    "not_zeroed": "`reply` stays at 6, and is compared with 1",
    "not_volatile": "a local variable in the LDM stays at 1, and is compared with 2",
    "missed_barrier": "the array's barrier is missed: CPE 2 has returned",
    "other_barrier": "the row's barrier is missed: CPE 1 is at <column>",
    "no_put": "no put is on its way to it along its row\n    CPE 1 has returned",
    "wrong_bus": "it has 1 message from its column that it has not got",
    "wrong_place": "CPE 3 has 1 message from its column that it has not got",
    "no_get": "a queue is full with 4 messages: CPE 1 has returned",
}


@pytest.mark.parametrize("backend", ["tiled", "model"])
@pytest.mark.parametrize("bug", HANGS)
def test_a_hang(bug, backend):
    text = report(Stalled, bug, backend=backend)
    assert "the MPE waits at <join>" in text
    assert f"at <{bug}>\n" in text
    assert HANGS[bug] in text


def test_a_barrier_names_the_cpes_that_were_not_started():
    assert "CPE 3 was never started" in report(Stalled, "missed_barrier", cpes=3)


@pytest.mark.parametrize(
    ("bug", "words"),
    [
        ("held_lock", "0..3 spins at <held_lock>\n    `lock` stays at 1, and is compared with 0"),
        ("counting_poll", "spins at <counting_poll>\n    `reply` stays at 0, and is compared"),
        ("slow_poll", "0..3 spins at <slow_poll>\n    `flag` stays at 0\n"),
        ("mpe_polls", "the MPE spins at <is_set>\n    `flag` stays at 0"),
    ],
)
def test_a_loop_that_cannot_park(bug, words):
    assert words in report(Endless, bug)


@pytest.mark.parametrize("name", ["long_count", "slow_flag", "taking_turns"])
def test_a_wait_that_is_merely_long_is_left_alone(name):
    assert launch(name) > 200_000


FAULTS = {
    "in_flight": ("DMA_IN_FLIGHT", "byte 480 of `buffer`", "the transfer began at <get>"),
    "source_changed": ("DMA_IN_FLIGHT", "byte 504 of `buffer`", "the transfer began at <put>"),
    "odd_size": ("MISALIGNED_DMA", "with 6, which is no multiple of 4"),
    "odd_address": ("MISALIGNED_DMA", "the address of byte 2 of `data`"),
    "swapped": ("BAD_DMA_LDM", "whose LDM side is `data`", "the source comes before"),
    "too_long": ("BAD_DMA_LDM", "does not fit in the LDM"),
    "global_reply": ("BAD_REPLY", "has `flag` as a reply word"),
    "reply_by_value": ("BAD_REPLY", "gave 0 as the address of a reply word", "as in &reply"),
    "broadcast_put": ("BAD_DMA_MODE", "a broadcast must be a get"),
    "odd_vector": ("MISALIGNED", "byte 8 of `buffer`, which is not aligned to 32", "simd_loadu"),
    "large_frame": ("STACK_OVERFLOW", "needs 80,0", "of the LDM's 65,536 bytes"),
    "ldm_full": ("LDM_FULL", "30,000 more bytes", "40,000 by ldm_malloc"),
    "bad_free": ("BAD_LDM_FREE", "gave ldm_free `buffer`"),
    "null_pointer": ("BAD_ADDRESS", "a null pointer"),
    "put_to_self": ("BAD_TARGET", "no other CPE on that bus"),
    "bad_call": ("BAD_FETCH", "jumped to 0x0"),
}


@pytest.mark.parametrize("bug", FAULTS)
def test_a_fault_of_a_cpe(bug):
    text, (cause, *words) = report(Faulted, bug), FAULTS[bug]
    assert text.startswith("CPE 0 ")
    assert [
        each for each in (f"\n  at <{bug}>\n", f"with {cause} ", *words) if each not in text
    ] == []


@pytest.mark.parametrize(
    ("bug", "words"),
    [
        ("no_init", "before it had called athread_init\n  at <spawn>"),
        ("spawn_twice", "which is still running\n  at <again>"),
        ("mpe_stack", "overflowed its stack\n  at <deep>"),
    ],
)
def test_a_fault_of_the_mpe(bug, words):
    assert words in report(Faulted, bug, mpe_stack_bytes=1 << 20)


@pytest.mark.parametrize(
    ("kind", "bug", "lines"),
    [
        (Stalled, "in_helpers", ["await", "awaits", "in_helpers"]),
        (Faulted, "fault_in_helpers", ["fetch", "fault_in_helpers"]),
        (Faulted, "mpe_null", ["set", "clear", "last"]),
    ],
)
def test_a_line_in_a_helper_comes_with_the_calls_that_led_there(kind, bug, lines):
    assert "at " + "\n    called from ".join(f"<{each}>" for each in lines) in report(kind, bug)


def test_a_reply_word_on_a_stack_in_main_memory_names_the_flag_that_is_missing():
    assert "only if bsub is given -b" in report(Faulted, "not_volatile", stacks_in_ldm=False)
