"""Each bit of each count, address and bound matters, though programs mostly use the low ones."""

import numpy as np
import pytest

from tests.support.directed import LOG, findings, log
from tests.support.traced import MACROS, checked_device, one_pe
from waferlab.cosim import Device
from waferlab.cosim.run.failures import Faulted
from waferlab.cosim.wse.link.packets import MAX_COUNT
from waferlab.firmware import WSE2
from waferlab.firmware.wse import registers

ARENA, HALVES = 0x4000, 0x4000  # the SRAM above the code
LENGTH = 5


def _walk(start, stride, loops, length):
    """The index of each element, as the specification has it."""
    at, counted = start, [0] * len(loops)
    for _ in range(length):
        yield at
        step = stride
        for level, (count, its_step) in enumerate(loops):
            counted[level] += 1
            if counted[level] != count:
                break
            counted[level], step = 0, its_step
        at += step


def _scattered(rng, dsr, level, count):
    """Code for a DSR whose loop `level` has that count, and the places that it visits."""
    counts = [*rng.integers(1, 3, level), count, *rng.integers(1, 3, 2 - level)]
    while True:
        start, stride, *steps = rng.integers(-HALVES // 2, HALVES // 2, 5)
        loops = list(zip(counts, steps, strict=True))
        places = list(_walk(start % HALVES, stride, loops, 2 * LENGTH))
        if min(places) >= 0 and max(places) < HALVES:
            break
    lines = [f"vector {dsr}, {ARENA + 2 * places[0]}, {LENGTH}, {stride}"]
    lines += [f"pair dsr.loop{n}, {dsr}, {c}, {step}" for n, (c, step) in enumerate(loops, 1)]
    return "\n".join([*lines, f"dsr.options {dsr}, save=1"]), places


@pytest.mark.parametrize("number", range(max(WSE2.dsrs)))
def test_a_long_loop_does_not_turn_early(number):
    """Were the count's high bit lost, it would be 1. The second instruction resumes the first."""
    rng = np.random.default_rng(number)
    dsrs = [f"v{file}{number % size}" for file, size in zip("dab", WSE2.dsrs, strict=True)]
    data = rng.integers(1 << 16, size=HALVES).astype(np.uint16)
    expected, lines = data.tolist(), ["main:"]
    for level, bit in np.ndindex(3, 15):
        code, places = zip(*(_scattered(rng, d, level, (2 << bit) + 1) for d in dsrs), strict=True)
        lines += [*code, *[f"t.xor16 {', '.join(dsrs)}"] * 2]
        for dest, src0, src1 in zip(*places, strict=True):
            expected[dest] = expected[src0] ^ expected[src1]
    with checked_device(one_pe(MACROS + LOG + "\n".join([*lines, "finish"]))) as device:
        device.write(ARENA, data)
        device.launch("main")
        assert device.read(ARENA, np.uint16, HALVES).ravel().tolist() == expected


@pytest.mark.parametrize("operands", ["vd0, x0", "va0, x0", "vd1, vb0"])
def test_a_step_leaves_the_rest_of_a_long_extent(backend, operands):
    extents, dsr = [(1 << bit) + 2 for bit in range(24)], operands.replace("vd1, ", "")[:3]
    source = f"""
    main:
        vector vd1, spare, 0
        .irp extent, {", ".join(map(str, extents))}
        vector {dsr}, buffer, \\extent
        dsr.options {dsr}, step=1
        t.mov16 {operands}
        t.mov16 {operands}
        peek UNDONE
        peek UNDONE + 2
        .endr
        finish
    """
    assert findings(source, backend).log == (np.uint32(extents) - 2).view(np.uint16).tolist()


@pytest.mark.parametrize("number", range(WSE2.fifos))
def test_a_fifo_may_lie_anywhere(number):
    rng, lines = np.random.default_rng(number), ["main: vector vd0, buffer, 0"]
    lines += ["vector vb0, numbers + 2, 3", "dsr.options vd0, save=1", "dsr.options vb0, save=1"]
    for bit in range(2, 15):  # a size that lost this bit would hold one element, and not three
        size = (1 << bit) + 2
        start = ARENA + 2 * rng.integers(HALVES - size // 2)
        lines += [f"pair fifo.init, fifo{number}, {start}, {size}"]
        lines += [f"queue {dsr}, {number}, 3" for dsr in ("vd1", "vb1")]
        lines += ["t.mov16 vd1, vb0", "t.mov16 vd0, vb1"] * 2
    assert findings("\n".join([*lines, "finish"]), "tiled").halves == list(range(1, 13 * 6 + 1))


@pytest.mark.parametrize("number", range(WSE2.filters))
@pytest.mark.parametrize("kind", ["KIND_RANGE", "KIND_COUNTER", "KIND_SPARSE"])
def test_a_filter_compares_all_of_its_numbers(number, kind):
    """A range passes three indices. A counter passes two wavelets, drops one and starts again."""
    color, lines, expected = 3 * number + 1, [], []
    for bit in range(2, 16):
        low = 1 << bit
        numbers = {"LIMIT": low, "MAX": low + 2}
        if kind != "KIND_RANGE":
            numbers = {"COUNT": low, "MAX": low + 1, "LIMIT": low + 2, "RELOAD": low}
        settings = f"%filter(color={color}, kind={kind}, count_data=1, reload=1)"
        lines += [f"poke FILTER_{name} + {2 * number}, {each}" for name, each in numbers.items()]
        lines += [f"poke FILTER + {2 * number}, {settings}"]
        indices = [low, low + 1, low + 3, low + 2] + [1, low - 1, low] * (kind == "KIND_RANGE")
        kept = [low, low + 1, low + 2] + [low] * (kind == "KIND_RANGE")
        lines += [f"emit {color}, {each << 16 | bit}" for each in indices]
        lines += [f"fabric in, vb0, {color}, 0, {len(kept)}", "t.mov32 vd0, vb0"]
        expected += [each << 16 | bit for each in kept]
    head = f".route {color}, RAMP, RAMP\n.input_queue 0, {color}\nmain: vector vd0, buffer, 0"
    source = "\n".join([head, "dsr.options vd0, save=1", *lines, "finish"])
    assert findings(source, "tiled").words == expected


@pytest.mark.parametrize(
    ("register", "count", "mask"),
    [
        (registers.INPUT_QUEUE, len(WSE2.input_queues), 0x3F),
        (registers.OUTPUT_QUEUE, len(WSE2.output_queues), 0x3F),
        (registers.TASK, registers.TASKS, 0xFFFF),
        (registers.CONTROL_TASK, registers.CONTROL_TASKS, 0xFFFF),
        (registers.FILTER, WSE2.filters, 0x7FF),
        (registers.FILTER_COUNT, WSE2.filters, 0xFFFF),
        (registers.FILTER_LIMIT, WSE2.filters, 0xFFFF),
        (registers.FILTER_MAX, WSE2.filters, 0xFFFF),
        (registers.FILTER_RELOAD, WSE2.filters, 0xFFFF),
        (registers.ROUTES, WSE2.program_colors, 0x7FFF),
        (registers.SWITCHES, WSE2.program_colors, 0x7FFF),
        (registers.RANDOM, 2, 0xFFFF),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_a_register_keeps_what_is_written(backend, register, count, mask):
    words = np.random.default_rng(register.address).integers(1 << 16, size=count)
    rounds = [words, words ^ 0xFFFF, words, words * 0 + 1]
    lines = ["main: la s2, buffer"]
    for each in rounds:
        lines += [f"poke {register.at(at)}, {word}" for at, word in enumerate(each)]
        for at in range(count):
            lines += [f"li a0, {register.at(at)}; lhu a0, 0(a0); sh a0, 0(s2); addi s2, s2, 2"]
    found = findings("\n".join([*lines, "finish"]), backend).halves
    assert found == (np.concatenate(rounds) & mask).tolist()


@pytest.mark.parametrize("level", [1, 2, 3])
def test_the_longest_loop_turns_again_after_as_long(level):
    """The second turn is counted from the DSR's count, and the first from a copy."""
    dsrs, count = {"vd0": "buffer", "va0": "numbers + 32", "vb0": "numbers + 2"}, 0xFFFF
    lines = ["main:"]
    for dsr, address in dsrs.items():
        lines += [f"vector {dsr}, {address}, {2 * count - 1}, 0", f"dsr.options {dsr}, save=1"]
        lines += [f"pair dsr.loop{inner}, {dsr}, 1, 0" for inner in range(1, level)]
        lines += [f"pair dsr.loop{level}, {dsr}, {count}, 1"]
    add = "t.add16 vd0, va0, vb0"
    lines += [add, "la t0, buffer; sw x0, 0(t0); sw x0, 4(t0)", "li t0, 2; dsr.extent va0, t0", add]
    with Device(one_pe(MACROS + LOG + "\n".join([*lines, "finish"]))) as device:
        device.launch("main")
        assert device.read("buffer", np.uint16, 4).ravel().tolist() == [0, 17 + 2, 18 + 3, 0]


@pytest.mark.parametrize(("pc", "address"), [(0x7FFC, 0xDFFE), (0x8000, 0xE000)])
@pytest.mark.parametrize("culprit", ["lb x0, 0(s0)", "t.mov16 vd0, a0"])
def test_a_fault_records_all_of_its_pc_and_detail(pc, address, culprit):
    source = f"""{MACROS}
    main: li s0, {address}; vector vd0, {address}, 1; j there
    .org {pc}
    there: {culprit}
    task.end"""
    with checked_device(one_pe(source)) as device, pytest.raises(Faulted) as caught:
        device.launch("main")
    assert caught.value.detail == address
    assert culprit in str(caught.value)


@pytest.mark.parametrize("base", [0x7F00, 0x80F0])
def test_a_task_of_each_kind_may_start_anywhere(backend, base):
    source = f"""
    .route 0, RAMP, RAMP; .data_task 0, arrived; .control_task 40, controlled; .task 20, local
    .org {base}
    arrived: note a0; task.end
    controlled: mark 3; task.activate 20; task.end
    local: mark 4; finish
    main: mark 1; emit 0, 2; emit 0, 40 << 16, control=1; task.end
    """
    assert findings(source, backend).log == [1, 2, 3, 4]


def test_the_host_port_counts_the_longest_packets():
    halves = np.random.default_rng(0).integers(1 << 16, size=0x5800).astype(np.uint16)
    words = np.arange(MAX_COUNT, dtype=np.uint32)
    program = one_pe(".text", streams_in=[0], streams_out=[0])
    with Device(program, back_door=False) as device:
        device.write(0x800, halves)
        assert (device.read(0x800, np.uint16, len(halves)) == halves).all()
        device.send(0, words)
        assert (device.receive(0, np.uint32, len(words)) == words).all()


@pytest.mark.parametrize("delay", [20, 21])
def test_the_timestamp_is_one_instant_across_a_carry(delay):
    stamp = f"peek CYCLE; {'nop; ' * delay} peek CYCLE + 2; peek CYCLE + 4"
    source = f"""{MACROS}{LOG}
    main: li s0, CYCLE; li s1, 0xFFE0
    1:  lhu a0, 0(s0); bltu a0, s1, 1b
        {stamp}; {stamp}; finish"""
    with Device(one_pe(source)) as device:
        device.launch("main")
        before, after = np.reshape(log(device), (2, 3)).tolist()
    assert (before[0] >> 5, before[1:]) == (0xFFE0 >> 5, [0, 0])
    assert (after[0] >> 7, after[1:]) == (0, [1, 0])
