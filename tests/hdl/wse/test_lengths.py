"""How an instruction's length is found, with and without LENGTH_MODE."""

import pytest

from tests.support.directed import findings

TERMINATOR = "emit 1, %control(task=31), control=1"


@pytest.mark.parametrize(
    ("mode", "extents", "length"),
    [
        (0, (0, 3, 2), 0),
        (1, (4, 3, 2), 4),
        (1, (0, 3, 2), 3),
        (1, (0, 0, 2), 2),
        (1, (0, 0, 0), 0),
    ],
)
def test_an_extent_of_zero_may_be_passed_over(backend, mode, extents, length):
    src0, src1, dest = extents
    source = f"""
    main:
        poke LENGTH_MODE, {mode}
        vector va0, numbers + 2, {src0}
        vector vb0, numbers + 2, {src1}
        vector vd0, buffer, {dest}
        t.add16 vd0, va0, vb0
        finish
    """
    assert findings(source, backend).halves == [2, 4, 6, 8][:length]


def test_a_stepping_dsr_still_runs_out(backend):
    source = """
    main:
        poke LENGTH_MODE, 1
        vector vb0, numbers + 14, 1
        dsr.options vb0, step=1
        vector vd0, buffer, 1
        .rept 2
        t.mov16 vd0, vb0
        peek STOPPED
        .endr
        finish
    """
    found = findings(source, backend)
    assert (found.log, found.halves) == ([0, 1], [7])


@pytest.mark.parametrize(
    ("mode", "extent", "left"), [(1, 0x7FFF, 0x7FFF), (0, 0x7FFF, 0x7FFC), (1, 0x8000, 0x7FFD)]
)
def test_an_endless_instruction_never_counts_down(backend, mode, extent, left):
    source = f"""
    .route 1, RAMP, RAMP
    .task 9, ended
    main:
        poke LENGTH_MODE, {mode}
        fabric in, vb0, 1, 2, {extent}
        vector vd0, buffer, 1
        t.async on_control=activate, control_task=9
        t.mov32 vd0, vb0
        .irp value, 5, 6, 7
        emit 1, \\value
        .endr
        {TERMINATOR}
        task.end
    ended:
        peek THREAD_LEFT + 4
        finish
    """
    found = findings(source, backend)
    assert (found.log, found.words) == ([left], [5, 6, 7])


def test_loops_that_total_32767_elements_are_not_endless(backend):
    source = """
    main:
        poke LENGTH_MODE, 1
        vector vb0, numbers, 0x7FFF
        .irp count, 0, 7
        pair dsr.loop1, vb0, \\count, 0
        pair fifo.init, fifo0, buffer, 6
        queue vd0, 0, 1
        t.mov16 vd0, vb0
        peek UNDONE
        .endr
        finish
    """
    assert findings(source, backend).log == [0x7FFF, 0x7FFC]


def test_dfilt_counts_control_wavelets_and_discards_the_rest(backend):
    source = """
    .route 1, RAMP, RAMP
    .data_task 1, arrived
    .task 9, ended
    main:
        fabric in, vb0, 1, 2, 2
        vector vd0, buffer, 2
        t.async activate=9
        t.dfilt vd0, vb0
        emit 1, 5
        emit 1, %control(argument=1), control=1
        emit 1, 6
        emit 1, 7
        emit 1, %control(argument=2), control=1
        emit 1, 8
        finish
    ended:
        mark 9
        task.end
    arrived:
        note a0
        task.end
    """
    found = findings(source, backend)
    assert (sorted(found.log), found.words) == ([8, 9], [0x1F0001, 0x1F0002])


@pytest.mark.parametrize(("keep", "next_word"), [(0, 6), (1, 0x1F0000)])
def test_the_control_wavelet_that_ends_a_thread_may_be_kept(backend, keep, next_word):
    source = f"""
    .route 1, RAMP, RAMP
    .input_queue 0, 1
    .blocked 1
    .task 9, ended
    main:
        fabric in, vb0, 1, 0, 9
        vector vd0, buffer, 9
        t.async thread=3, on_control=activate, control_task=9, keep_control={keep}
        t.mov32 vd0, vb0
        emit 1, 5
        {TERMINATOR}
        emit 1, 6
        task.end
    ended:
        fabric in, vb0, 1, 0, 1
        vector vd0, buffer + 4, 1
        t.mov32 vd0, vb0
        finish
    """
    assert findings(source, backend).words == [5, next_word]
