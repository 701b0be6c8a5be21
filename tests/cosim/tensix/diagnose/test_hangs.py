import pytest

from tests.cosim.tensix.diagnose.launches import (
    MODEL,
    RTL,
    copier,
    failure,
    likely_cause,
    marked,
    pipeline,
    program,
    reader,
    writer,
)
from waferlab.cosim.run.failures import CycleLimit, Endless, Stalled
from waferlab.cosim.tensix.device import Device

both = pytest.mark.parametrize("options", [RTL, MODEL], ids=["rtl", "model"])

HANDSHAKE = """
auto* const go = reinterpret_cast<volatile tt_l1_ptr uint32_t*>(get_semaphore(1));
if (x == 0) {{
    noc_semaphore_wait(word, {count});  // sender waits
    noc_semaphore_set(go, 1);
    const uint64_t others = get_noc_multicast_addr(19, 18, {last}, 18, get_semaphore(1));
    noc_semaphore_set_multicast(get_semaphore(1), others, {last} - 18);  // releases
    noc_async_write_barrier();
}} else {{
    noc_semaphore_inc(get_noc_addr(18, 18, flag), 1);  // adds
    noc_async_atomic_barrier();
    noc_semaphore_wait(go, 1);  // receiver waits
}}"""
REMOTE_POLL = (
    "do { noc_async_read(get_noc_addr(get_semaphore(1)), flag, 4); noc_async_read_barrier(); } "
    "while (!*word);"
)
IN_A_SWITCH = """
switch (word[8]) {
    case 1: word[1] = word[5]; break;
    case 2: cb_push_back(0, 1); break;
    case 3: word[3] += 9; break;
    case 4: word[2] *= 7; break;
    case 5: cb_pop_front(1, 1); break;
    case 0: while (*word != 1) {} }"""

# Each has a program, what its likely cause says, and the lines that it cites.
HANGS = {
    "a missing pop": (
        lambda: pipeline(compute=copier(5, pops="")),
        "no kernel pops buffer 0",
        ["waits", "reserves"],
    ),
    "a missing push": (
        lambda: pipeline(2, compute=copier(2, publishes="")),
        "no kernel pushes to buffer 16",
        ["finds_room", "writer waits"],
    ),
    "the wrong buffer": (
        lambda: pipeline(2, reader=reader(2, buffer=1)),
        "no kernel pushes to buffer 0",
        ["waits"],
    ),
    "a consumer that ends too soon": (
        lambda: pipeline(writer=writer(1)),
        "the writer ended after popping 1 page from buffer 16, so the pack core has no room",
        ["writer pops", "finds_room"],
    ),
    "a push that this worker skips": (
        lambda: program(reader="if (x) cb_push_back(16, 1);  // a", writer=writer(1)),
        "with this worker's arguments, no kernel pushes to buffer 16",
        ["a", "writer waits"],
    ),
    "a missing commit": (
        lambda: pipeline(compute=copier(5, commits="")),
        "the math core never commits Dst",
        ["awaits_dst"],
    ),
    "a missing release": (
        lambda: pipeline(compute=copier(5, releases="")),
        "the pack core never releases Dst",
        ["acquires"],
    ),
    "a commit that is skipped once": (
        lambda: pipeline(compute=copier(5, commits="if (page != 2) tile_regs_commit();")),
        "the math core commits Dst fewer times than the pack core waits for it",
        ["commits", "awaits_dst"],
    ),
    "a call that only math makes": (
        lambda: pipeline(compute=copier(5, copies="MATH((copy_tile(0, 0, 0)));")),
        "the unpack core ended without unpacking a tile into SrcA",
        ["copies"],
    ),
    "a wait for more than fits": (
        lambda: pipeline(compute=copier(5, waits="cb_wait_front(0, 3);")),
        "the unpack core waits for 3 pages of buffer 0, which can hold only 2",
        ["waits"],
    ),
    "a buffer too small for both": (
        lambda: program(
            pages=4,
            reader="for (;;) {\ncb_reserve_back(0, 3);  // a\ncb_push_back(0, 3);}",
            writer="cb_wait_front(0, 4);  // b\ncb_pop_front(0, 4);",
        ),
        "buffer 0 is too small for both its users",
        ["a", "b"],
    ),
    "a circle": (
        lambda: program(
            reader="cb_wait_front(1, 1);  // a\ncb_reserve_back(0, 1); cb_push_back(0, 1);",
            writer="cb_wait_front(0, 1);  // b\ncb_reserve_back(1, 1); cb_push_back(1, 1);",
        ),
        "the waits form a circle: writer -> reader -> writer",
        ["a", "b"],
    ),
    "a wait for one's own push": (
        lambda: program(reader="cb_wait_front(0, 1);  // a\ncb_push_back(0, 1);"),
        "the reader waits for what only it could do",
        ["a"],
    ),
    "a semaphore that nobody sets": (
        lambda: program(reader="noc_semaphore_wait(word, 1);  // a"),
        "no other core changes semaphore 0: it holds 0, and the reader waits for 1",
        ["a"],
    ),
    "a semaphore that overshoots": (
        lambda: program(
            mesh=(2, 1),
            reader="""
            if (x) noc_semaphore_inc(get_noc_addr(18, 18, flag), 2);  // a
            else noc_semaphore_wait(word, 1);  // b
            noc_async_atomic_barrier();""",
        ),
        "on worker (0, 0): semaphore 0 has overshot: it holds 2, and the reader waits for 1",
        ["a", "b"],
    ),
    "a sender that counts itself": (
        lambda: program(mesh=(3, 1), reader=f"for (;;) {{{HANDSHAKE.format(count=3, last=20)}}}"),
        "on worker (0, 0): semaphore 0 gets increments from only 2 cores: it holds 2",
        ["adds", "sender waits"],
    ),
    "a rectangle that is too small": (
        lambda: program(mesh=(3, 1), reader=HANDSHAKE.format(count=2, last=19)),
        "on worker (2, 0): no other core changes semaphore 1",
        ["releases", "receiver waits"],
    ),
    "a cause on another worker": (
        lambda: program(
            mesh=(3, 1),
            reader="if (x == 2) cb_wait_front(1, 1);  // a\n" + HANDSHAKE.format(count=2, last=20),
        ),
        "on worker (2, 0): no kernel pushes to buffer 1",
        ["a"],
    ),
    "unpack behind its mailbox": (
        lambda: program(compute="cb_wait_front(0, 1);  // a\nASSERT(read_tile_value(0, 0, 0));"),
        "no kernel pushes to buffer 0",
        ["a"],
    ),
}


@both
@pytest.mark.parametrize("name", HANGS)
def test_the_likely_cause(name, options):
    make, summary, marks = HANGS[name]
    error = failure(Stalled, made := make(), options)
    assert summary in likely_cause(error)
    assert [mark for mark in marks if marked(made, mark) not in likely_cause(error)] == []
    assert "\nalso" not in str(error)


@both
def test_a_launch_whose_cores_have_all_stopped_hangs_if_a_queue_is_stuck(options):
    made = program(reader=reader(1), compute=copier(1, commits=""))
    cause = likely_cause(failure(Stalled, made, options))
    assert "the math core never commits Dst" in cause
    assert marked(made, "awaits_dst") in cause


def test_the_pipeline_that_those_spoil_ends():
    with Device((made := pipeline()).floorplan, **RTL) as device:
        assert device.launch(made)


def test_alike_workers_are_shown_once_with_all_five_cores():
    made = pipeline(mesh=(2, 2), reader=reader(4))
    report = str(failure(Stalled, made))
    assert "the likely cause, on workers (0..1, 0..1): the reader ended" in report
    assert report.count(":\n  reader  has ended\n") == 1
    assert (
        f"  unpack  {marked(made, 'waits')}\n"
        "          waits for 1 page in buffer 0 (0 of 2 filled)\n"
    ) in report
    assert f"its queue is held by the WAIT from {marked(made, 'awaits_dst')}" in report
    assert report.endswith(
        f"  writer  {marked(made, 'writer waits')}\n"
        "          waits for 1 page in buffer 16 (0 of 2 filled), and so for the pack core"
    )


@both
@pytest.mark.parametrize(
    ("loop", "summary"),
    [
        ("while (*word != 1) {}", "no other core changes semaphore 0: it holds 0"),
        ("uint32_t n = 0; while (!(*word & 4)) n++; word[4] = n;", "no other core changes"),
        ("while (!cb_pages_available_at_front(1, 1)) {}", "no kernel pushes to buffer 1"),
        (REMOTE_POLL, "the reader is in a loop for ever"),
        (IN_A_SWITCH, "no other core changes semaphore 0"),
        ('for (;;) asm volatile("nop");', "the reader is in a loop for ever"),
    ],
)
def test_a_polling_loop_that_never_ends_needs_no_limit(loop, summary, options):
    made = program(reader=f"{loop}  // loops")
    error = failure(Endless, made, options)
    assert f"on worker (0, 0), the reader loops for ever at {marked(made, 'loops')}" in str(error)
    assert summary in likely_cause(error)


@both
@pytest.mark.parametrize("loop", ["while (*word != 1) {}", REMOTE_POLL], ids=["own", "remote"])
def test_a_polling_loop_may_wait_long_for_a_core_that_only_counts(loop, options):
    made = program(
        reader=loop,
        writer='for (int n = 0; n < 3000; n++) asm volatile("nop");\nword[4] = word[0] = 1;',
    )
    with Device(made.floorplan, **options) as device:
        device.launch(made)


def test_a_loop_that_works_is_reported_by_place_at_the_limit():
    made = program(reader="for (;;) *word = *word + 1;  // loops", writer=writer(1))
    error = failure(CycleLimit, made, RTL | {"max_cycles": 500})
    assert not isinstance(error, Endless)
    assert "still running at the limit after 500 cycles" in str(error)
    assert f"  reader  {marked(made, 'loops')}\n          is running" in str(error)
