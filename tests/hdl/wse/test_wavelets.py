"""How elements become wavelets, and the reverse. Each PE sends to itself."""

import pytest

from tests.support.directed import findings
from waferlab.firmware.wse.arch import SMALL, WSE2, WSE3

# Color 0 runs a task that notes each payload; on either generation its ID is 0.
NOTED = """
.route 0, RAMP, RAMP
.input_queue 0, 0
.data_task 0, arrived
arrived:
    note a0
    task.end
"""

every_preset = pytest.mark.parametrize("arch", [WSE2, WSE3, SMALL], ids=lambda arch: arch.name)


@every_preset
def test_packing_sends_two_halves_a_wavelet(backend, arch):
    source = f"""{NOTED}
    main:
        vector vb0, numbers + 2, 5, 2
        fabric out, vd0, 0, 0, 5
        dsr.options vd0, wavelets=packed
        t.async
        t.mov16 vd0, vb0
        finish
    """
    assert findings(source, backend, arch=arch).log == [0x0003_0001, 0x0007_0005, 9]


@every_preset
def test_unpacking_drops_the_unused_half_of_a_last_wavelet(backend, arch):
    source = """
    .route 1, RAMP, RAMP
    .input_queue 1, 1
    main:
        vector vb0, numbers + 2, 16
        fabric out, vd0, 1, 0, 16
        dsr.options vd0, wavelets=packed
        t.async
        t.mov16 vd0, vb0
        fabric in, vb0, 1, 1, 7
        dsr.options vb0, wavelets=packed
        vector vd0, buffer, 7
        dsr.options vd0, save=1
        t.mov16 vd0, vb0
        t.mov16 vd0, vb0
        finish
    """
    assert findings(source, backend, arch=arch).halves == [*range(1, 8), *range(9, 16)]


def test_an_index_fills_the_high_half(backend):
    source = f"""{NOTED}
    main:
        vector vb0, numbers + 2, 2
        fabric out, vd0, 0, 0, 2
        dsr.options vd0, indexed=1
        li a0, 0x77
        t.index a0
        t.mov16 vd0, vb0
        finish
    """
    assert findings(source, backend).log == [0x77_0001, 0x77_0002]


@every_preset
def test_a_sparse_sender_skips_zeros_and_the_receiving_task_uses_the_index(backend, arch):
    source = """
    .route 0, RAMP, RAMP
    .input_queue 0, 0
    .data_task 0, arrived
    main:
        poke spare + 2 * 1, 5
        poke spare + 2 * 6, 9
        vector vb0, spare, 20
        fabric out, vd0, 0, 0, 20
        dsr.options vd0, wavelets=sparse
        li a0, 2
        t.index a0
        t.async
        t.mov16 vd0, vb0
        vector vd1, buffer, 1
        dsr.options vd1, indexed=1
        finish
    arrived:
        note a0
        srli a1, a0, 16
        t.index a1
        t.mov16 vd1, a0
        task.end
    """
    found = findings(source, backend, arch=arch)
    assert found.log == [0x3_0005, 0x8_0009]
    assert found.halves == [0, 0, 0, 5, 0, 0, 0, 0, 9]


def test_a_source_is_zeroed_as_it_is_sent(backend):
    source = f"""{NOTED}
    main:
        vector va0, buffer, 5
        vector vb0, numbers + 2, 5
        t.mov16 va0, vb0
        vector va0, buffer + 2, 3
        fabric out, vd0, 0, 0, 3
        dsr.options vd0, zero=src0
        t.async
        t.add16 vd0, va0, vb0
        finish
    """
    found = findings(source, backend)
    assert (found.log, found.halves) == ([3, 5, 7], [1, 0, 0, 0, 5])


@pytest.mark.parametrize("mask", [0, 0b100011])
def test_transform_relays_a_control_wavelet_through_a_fifo(backend, mask):
    source = f"""{NOTED}
    .route 1, RAMP, RAMP
    .control_task 50 ^ {mask}, controlled
    main:
        poke TRANSFORM_MASK, {mask}
        pair fifo.init, fifo0, buffer, 16
        fabric in, vb0, 1, 1, 3
        dsr.options vb0, wavelets=transform
        queue vd0, 0, 3
        t.async thread=4
        t.mov32 vd0, vb0
        queue vb0, 0, 3
        fabric out, vd0, 0, 1, 3
        dsr.options vd0, wavelets=transform
        t.async thread=5
        t.mov32 vd0, vb0
        emit 1, 0xC0000011
        emit 1, %control(task=50, argument=7), control=1
        emit 1, 0x22
        finish
    controlled:
        neg a0, a0
        note a0
        task.end
    """
    found, payload = findings(source, backend), 50 << 16 | 7
    assert found.words == [0x11, 1 << 31 | payload, 0x22]
    assert found.log == [0x11, -(payload ^ mask << 16) % 2**32, 0x22]


def test_an_output_queue_gives_its_color_to_an_operation_that_names_none(backend):
    source = f"""{NOTED}
    .output_queue 0, 0
    main:
        emit 31, 123
        finish
    """
    assert findings(source, backend, arch=WSE3).log == [123]
