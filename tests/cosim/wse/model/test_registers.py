import pytest

from tests.cosim.wse.model.rig import Rig
from waferlab.firmware.wse import registers
from waferlab.firmware.wse.arch import PRESETS, TINY, WSE3
from waferlab.firmware.wse.registers import Event


@pytest.mark.parametrize("arch", PRESETS.values(), ids=PRESETS)
def test_every_register_answers(arch):
    rig, places = Rig("task.end", arch=arch), registers.register_map(arch)
    values = dict(zip(range(0xFC00, 0x10000, 2), rig.read(0xFC00, 512), strict=True))
    optional = () if arch is TINY else ("QUEUES_EMPTY", "RANDOM", "SWITCHES")
    assert {places[address][0].name for address, value in values.items() if value} == {
        *("CODE_END", "CYCLE", "ROUTES", *optional)
    }


@pytest.mark.parametrize(
    ("register", "bits"),
    [
        (registers.OUTPUT_QUEUE, 6),
        (registers.FLOAT_MODE, 1),
        (registers.FILTER, 11),
        (registers.FILTER_MAX, 16),
        (registers.ROUTES, 15),
        (registers.SWITCHES, 15),
        (registers.SWITCH_TX, 15),
        (registers.UNDONE, 0),
        (registers.LENGTH_MODE, 1),
        (registers.TRANSFORM_MASK, 6),
        (registers.THREADS_BLOCKED, 8),
        (registers.MAIN_PRIORITY, 2),
        (registers.CONTROL_BASE, 6),
        (registers.ROTATION, 5),
        (registers.ROTATION_LIMIT, 16),
        (registers.MESSAGES, 1),
        (registers.TIMER_CONTROL, 3),
        (registers.QUEUES_FULL, 0),
    ],
)
def test_undefined_bits_read_as_zero(register, bits):
    rig = Rig("task.end", arch=WSE3)
    rig.write(register.address, 0xFFFF)
    assert rig.register(register) == 2**bits - 1


def test_the_generator_starts_by_position_and_is_xorshift():
    source = """
        log_register RANDOM; log_register RANDOM + 2
        set_register RANDOM, 1; set_register RANDOM + 2, 0
        rand.next; rand.next; log_register RANDOM; log_register RANDOM + 2
        task.end
    """
    rig = Rig(source, source)
    rig.launch()
    # From 1, the published sequence is 270,369 and 67,634,689.
    assert rig.log(1) == [0xBEEE, 0xDEAD, *reversed(divmod(67_634_689, 65_536))]


def test_reading_the_cycles_low_half_latches_the_rest():
    rig = Rig("task.end")
    rig.backend.mesh.cycle = 0x2_0001_0000
    rig.register(registers.CYCLE)
    rig.backend.mesh.cycle = 0x4_0003_0000
    assert rig.read(registers.CYCLE.at(1), 2) == [1, 2]
    assert rig.read(registers.CYCLE.address, 3)[1:] == [3, 4]


def test_the_counts_that_need_no_clock():
    sender = """
        .route 1, RAMP, EAST|RAMP; .input_queue 0, 1
        dsr mem, va0, 0x100, 3; dsr mem, vb0, 0x100, 3; dsr out, vd0, 1, 0
        t.fmacs vd0, va0, vb0, a0; t.mac8 va0, va0, vb0, a0; t.fadds va0, va0, vb0
        ebreak
    """
    rig = Rig(sender, ".route 1, WEST, RAMP; .input_queue 0, 1; task.end", arch=WSE3)
    rig.launch()
    counts = dict(zip(Event, rig.read(registers.EVENTS.address, 14)[::2], strict=True))
    assert {event: count for event, count in counts.items() if count} == {
        Event.INSTRUCTIONS: 12,
        Event.MULTIPLY_ADDS: 3 + 3 * 4,
        Event.HOPS: 3,
    }


def test_the_stopwatch_counts_while_it_is_on_and_a_write_to_its_low_half_clears_it():
    rig = Rig("task.end")
    tile = rig.backend.mesh.tiles[0, 0]

    def at(cycle, register=None, index=0, value=0):
        tile.clock = lambda: cycle
        if register:
            rig.write(register.at(index), value)
        return rig.read(registers.TIMESTAMP.address, 3)

    assert at(100, registers.TIMER_CONTROL, value=8) == [0, 0, 0]
    assert at(200, registers.TIMER_CONTROL, value=4) == [0, 0, 0]
    assert at(0x2_0001_0000 + 205, registers.TIMER_CONTROL) == [5, 1, 2]
    assert rig.register(registers.CYCLE, 2) == 2  # they share the latch
    assert at(0x3_0000_0000, registers.TIMESTAMP, 1) == [5, 1, 2]
    assert at(0x3_0000_0000, registers.TIMESTAMP, 0, 9) == [0, 0, 0]
    assert rig.register(registers.CYCLE, 2) == 0


@pytest.mark.parametrize("word", [0x8330_000F, 0xFFFF_8F8F, 0x0000_000F])
def test_any_fence_does_nothing(word):
    rig = Rig(f"li t6, 5; .word {word}; log t6; task.end")
    assert not rig.launch().fault
    assert rig.log() == [5]
