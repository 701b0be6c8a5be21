"""The registers that say how full the queues are, and flushes of input queues."""

from tests.support.directed import findings

SETTLE = "li t0, 20; 1: addi t0, t0, -1; bnez t0, 1b"


def test_the_status_follows_the_queues_as_a_color_backs_up():
    """Color 1 fills input queue 4, then the router, and then output queue 0: two wavelets each."""
    source = f"""
    .route 1, RAMP, RAMP
    .input_queue 4, 1
    main:
        .irp count, 0, 1, 1, 3, 1
        .rept \\count
        emit 1, 7
        .endr
        {SETTLE}
        .irp register, QUEUES_EMPTY, QUEUES_EMPTY + 2, QUEUES_FULL, QUEUES_FULL + 2
        peek \\register
        .endr
        .endr
        finish
    """
    log = findings(source, "tiled").log
    assert [log[at : at + 4] for at in range(0, len(log), 4)] == [
        [0xFF, 0x3F, 0x00, 0],
        [0xEF, 0x3F, 0x00, 0],
        [0xEF, 0x3F, 0x10, 0],
        [0xEF, 0x3E, 0x10, 0],
        [0xEF, 0x3E, 0x10, 1],
    ]


def test_an_input_queues_flush_waits_until_it_has_been_read(backend):
    source = f"""
    .route 1, RAMP, RAMP
    .input_queue 3, 1
    .task 29, flushed
    main:
        emit 1, 7
    2:  li t0, QUEUES_EMPTY
        lhu t0, 0(t0)
        andi t0, t0, 1 << 3
        bnez t0, 2b
        poke INPUT_FLUSH, 1 << 3
        {SETTLE}
        peek INPUT_FLUSH
        peek INPUT_FLUSHED
        fabric in, vb0, 1, 3, 1
        vector vd0, buffer, 1
        t.mov32 vd0, vb0
        task.end
    flushed:
        peek INPUT_FLUSH
        peek INPUT_FLUSHED
        poke INPUT_FLUSHED, 1 << 3
        peek INPUT_FLUSHED
        finish
    """
    found = findings(source, backend)
    assert (found.log, found.words) == ([8, 0, 0, 8, 0], [7])
