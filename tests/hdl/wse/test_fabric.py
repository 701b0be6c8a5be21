"""Control wavelets, switches, filters, swap and teardown, on a row of whole tiles."""

import pytest

from tests.support.directed import LOG, findings, log
from tests.support.traced import MACROS, checked_device
from waferlab.firmware import Program, Rect
from waferlab.firmware.wse.arch import SMALL, WSE2, WSE3
from waferlab.firmware.wse.assembly import assemble

CONTROLLED = 1 << 31

# Notes each data wavelet of colors 0 and 1, and marks each run of control task 40.
LISTENER = f"""
.input_queue 0, 0
.input_queue 1, 1
.data_task 0, arrived
.data_task 1, arrived
.control_task 40, controlled
controlled:
    li t0, {CONTROLLED}
    or a0, a0, t0
arrived:
    note a0
    task.end
"""
ADVANCE = "emit 0, %control(op0=OP_ADVANCE), control=1"

every_preset = pytest.mark.parametrize("arch", [WSE2, WSE3, SMALL], ids=lambda arch: arch.name)


def _row(backend, *pes, arch=WSE2):
    """Each PE's log, in the top row of a 2 x 2 or 4 x 4 mesh. A PE is directives and code."""
    side = 2 if len(pes) <= 2 else 4
    program = Program(side, side, arch)
    for x, pe in enumerate(pes):
        source = f"{MACROS}{LOG}{LISTENER}\nmain:\n{pe}\nfinish"
        program.place(assemble(source, arch=arch), Rect(x, 0))
    with checked_device(program, backend) as device:
        device.launch("main")
        return [log(device, x) for x in range(len(pes))]


@every_preset
def test_a_control_task_gets_the_exact_payload_in_order_with_data(backend, arch):
    sender = ".route 0, RAMP, EAST; emit 0, 1; emit 0, 0x0028BEEF, control=1; emit 0, 2"
    logs = _row(backend, sender, ".route 0, WEST, RAMP", arch=arch)
    assert logs[1] == [1, CONTROLLED | 0x0028BEEF, 2]


def test_a_blocked_channel_holds_back_its_control_task(backend):
    source = f"""{LISTENER}
    .route 5, RAMP, RAMP
    .blocked 5
    .task 20, later
    main:
        emit 5, 40 << 16, control=1
        li s0, 20
        task.activate 20
        finish
    later:
        addi s0, s0, -1
        beqz s0, 1f
        task.activate 20
        task.end
    1:  mark 1
        task.unblock 5
        task.end
    """
    assert findings(source, backend).log == [1, CONTROLLED | 40 << 16]


@every_preset
@pytest.mark.parametrize(("ring", "logs"), [(0, [[2, 3], [1]]), (1, [[2], [1, 3]])])
def test_a_switch_stays_at_its_last_position_unless_it_is_a_ring(backend, arch, ring, logs):
    sender = f"""
        .route 0, RAMP, EAST
        .switch 0, tx1=RAMP, ring={ring}
        emit 0, 1; {ADVANCE}; emit 0, 2; {ADVANCE}; emit 0, 3
    """
    assert _row(backend, sender, ".route 0, WEST, RAMP", arch=arch) == logs


def test_a_reset_returns_a_switch_to_its_base(backend):
    sender = """
        .route 0, RAMP, EAST
        .switch 0, tx1=RAMP, position=1
        emit 0, 1; emit 0, %control(op0=OP_RESET), control=1; emit 0, 2
    """
    assert _row(backend, sender, ".route 0, WEST, RAMP") == [[1], [2]]


def test_senders_hand_a_color_on_by_advancing_their_own_switches(backend):
    sender = ".route 0, RAMP, EAST; .switch 0, rx1=WEST; emit 0, {0}; emit 0, {0} + 1, advance=1"
    logs = _row(backend, *map(sender.format, (30, 20, 10)), ".route 0, WEST, RAMP")
    assert logs[3] == [10, 11, 20, 21, 30, 31]


def test_on_generation_3_a_position_changes_both_sides_and_multicasts(backend):
    sender = ".route 0, RAMP, EAST; emit 0, 1; emit 0, 2"
    turning = ".route 0, RAMP, RAMP; .switch 0, rx1=WEST, tx1=RAMP|EAST; emit 0, 7, advance=1"
    logs = _row(backend, sender, turning, ".route 0, WEST, RAMP", arch=WSE3)
    assert logs == [[], [7, 1, 2], [1, 2]]


@pytest.mark.parametrize(
    ("pop", "commands", "receiver"),
    [
        ("NEVER", "op0=OP_NOP, op1=OP_ADVANCE", 3),
        ("ALWAYS", "op0=OP_NOP, op1=OP_ADVANCE", 2),
        ("ON_ADVANCE", "op0=OP_NOP, op1=OP_ADVANCE", 3),
        ("ON_ADVANCE", "op0=OP_ADVANCE", 1),
        ("ON_ADVANCE_OR_NOP", "op0=OP_NOP, op1=OP_ADVANCE", 2),
    ],
)
def test_popping_shows_each_router_its_own_command(backend, pop, commands, receiver):
    sender = f".route 0, RAMP, EAST; emit 0, %control({commands}), control=1; emit 0, 5"
    between = f".route 0, WEST, EAST, pop=POP_{pop}; .switch 0, tx1=RAMP"
    logs = _row(backend, sender, between, between, ".route 0, WEST, RAMP")
    assert logs == [[5] if x == receiver else [] for x in range(4)]


def test_a_hidden_command_skips_the_ramp(backend):
    sender = """
        .route 0, RAMP, EAST
        emit 0, %control(task=40, hide0=1), control=1
    """
    logs = _row(
        backend, sender, ".route 0, WEST, RAMP|EAST, pop=POP_ALWAYS", ".route 0, WEST, RAMP"
    )
    assert logs == [[], [], [CONTROLLED | 40 << 16]]


@pytest.mark.parametrize(
    ("settings", "kept"),
    [
        ("kind=counter, count_data=1, limit=3, max=1", [0, 1, 4, 5, 8, 9]),
        ("kind=counter, count_data=1, limit=3, max=0, count=2", [2, 6, 10]),
        ("kind=sparse, count_data=1, limit=2, max=0, reload=4", [0, 3, 8, 9, 10, 11]),
        ("kind=range, min=4, max=6", [4, 5, 6]),
    ],
)
def test_a_filter_acts_on_the_ramp_alone(backend, settings, kept):
    sender = ".route 0, RAMP, EAST\n" + "\n".join(f"emit 0, {n} << 16" for n in range(12))
    filtering = f".route 0, WEST, RAMP|EAST; .filter 5, 0, {settings}"
    logs = _row(backend, sender, filtering, ".route 0, WEST, RAMP")
    assert logs[1:] == [[n << 16 for n in kept], [n << 16 for n in range(12)]]


def test_swapping_lets_every_pe_send_on_one_color_and_receive_on_the_other(backend):
    pe = ".route 0, RAMP, EAST; .route 1, WEST, RAMP, swap_ew=1; emit 0, {}"
    last = ".route 1, WEST, RAMP, swap_ew=1"
    assert _row(backend, *map(pe.format, (7, 8, 9)), last) == [[], [7], [8], [9]]


@every_preset
def test_teardown_holds_a_color_until_its_handler_has_rerouted_it(backend, arch):
    sender = """
        .route 0, RAMP, EAST
        .task 29, handler
        emit 0, 1
        emit 0, %control(op0=OP_TEARDOWN), control=1
        emit 0, 2
        finish
    handler:
        peek TORN_DOWN
        poke TORN_DOWN, 1
        poke ROUTES, %route(rx=RAMP, tx=RAMP)
        peek TORN_DOWN
    """
    assert _row(backend, sender, ".route 0, WEST, RAMP", arch=arch) == [[1, 0, 2], [1]]


def test_a_wavelet_waits_until_a_task_gives_its_color_a_route(backend):
    receiver = "li t0, 30; 1: addi t0, t0, -1; bnez t0, 1b; poke ROUTES, %route(rx=WEST, tx=RAMP)"
    assert _row(backend, ".route 0, RAMP, EAST; emit 0, 4", receiver) == [[], [4]]


def test_a_flush_calls_task_29_only_when_the_queue_is_empty(backend):
    source = f"""{LISTENER}
    .task 29, handler
    .blocked 0
    main:
        emit 0, 1
        poke FLUSH, 1
        .rept 8
        nop
        .endr
        peek FLUSH
        poke ROUTES, %route(rx=RAMP, tx=RAMP)
        finish
    handler:
        peek FLUSH
        peek FLUSHED
        poke FLUSHED, 1
        peek FLUSHED
        task.end
    """
    assert findings(source, backend, arch=WSE3).log == [1, 0, 1, 0]


def test_on_generation_3_a_data_task_belongs_to_a_queue(backend):
    source = """
    .route 17, RAMP, RAMP
    .input_queue 6, 17
    .data_task 6, arrived
    main:
        emit 17, 99
        finish
    arrived:
        note a0
        task.end
    """
    assert findings(source, backend, arch=WSE3).log == [99]
