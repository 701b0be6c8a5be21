import numpy as np
import pytest

from tests.hdl.tensix.compute.bench import BOTH, Bench, bits, command
from waferlab.firmware.tensix.arch import SMALL
from waferlab.firmware.tensix.commands import (
    SCRATCH,
    VECTOR_PROGRAM,
    Format,
    Function,
    Immediate,
    Op,
    Src,
)
from waferlab.firmware.tensix.faults import Fault
from waferlab.firmware.tensix.trace import Blocked

END = SMALL.l1_bytes
ONES = bits(np.ones((32, 32)))


def unpack(**fields):
    return "unpack", command(Op.UNPACK, **{"src": Src.A, **fields})


def pack(**fields):
    return "pack", command(Op.PACK, **fields)


def math(op, **fields):
    return "math", command(op, **fields)


def define(function, **fields):
    return math(Op.DEFINE, function=function, **fields)


def last_refusal(*commands):
    """All but the last must be accepted."""
    bench = Bench()
    for each in commands[:-1]:
        assert bench.refusal(*each) is None
        bench.run()
    return bench.refusal(*commands[-1])


@pytest.mark.parametrize(
    "commands",
    [
        [("unpack", 0)],
        [("math", 31)],
        [("unpack", command(Op.POP, buffer=1))],
        [("pack", command(Op.PUSH))],
        [("pack", command(Op.COMMIT))],
        [("math", command(Op.WAIT))],
        [("unpack", command(Op.GRANT, src=BOTH))],
        [unpack(src=0, address=1)],
        [unpack(format=5)],
        [unpack(format=Format.BFP8, stride=2)],
        [pack(format=Format.HIGH, tile=9)],
        [pack(format=Format.BFP8, stride=2)],
        [pack(format=Format.BFP8, accumulate=1)],
        [math(Op.COPY)],
        [math(Op.MOVE, src=BOTH)],
        [math(Op.MAX, tile=9)],
        [define(max(Function) + 1)],
        [define(Function.STORE, value=99)],
        [define(Function.INDEX), define(Function.ADD, b=1)],
        [define(Function.INDEX), define(Function.SELECT, c=1, immediate=Immediate.B)],
        [define(Function.INDEX), define(Function.STORE, d=1), define(Function.STORE, a=1)],
        [define(Function.INDEX), math(Op.RUN), define(Function.STORE)],
        [define(Function.INDEX), define(Function.INDEX, whole=1)],
        [define(Function.INDEX, wide=1), math(Op.RUN)],
        [define(Function.INDEX)] * (VECTOR_PROGRAM + 1),
    ],
)
def test_a_bad_command_is_refused(commands):
    assert last_refusal(*commands) == (Fault.BAD_COMMAND, commands[-1][1] % (1 << 32))


@pytest.mark.parametrize(
    "commands",
    [
        [("unpack", command(Op.GRANT, src=Src.B, format=7, address=0xFFFFFFFF))],
        [("pack", Op.RELEASE | 0xFFFFFFFF_FFFFFFE0)],
        [("math", Op.ACQUIRE | 0xFFFFFF00)],
        [math(Op.ADD, src=BOTH, tile=SCRATCH, wide=1)],
        [define(Function.TO_FLOAT, b=1, c=2, immediate=Immediate.A, value=99)],
        [define(Function.LOAD, value=SCRATCH), math(Op.RUN), math(Op.RUN, wide=1)],
    ],
)
def test_unused_fields_are_ignored(commands):
    assert last_refusal(*commands) is None


@pytest.mark.parametrize(("wide", "whole", "tiles"), [(0, 0, 8), (1, 0, 4), (0, 1, 16), (1, 1, 8)])
def test_a_tile_must_lie_in_its_half(wide, whole, tiles):
    for tile, refusal in ((tiles - 1, None), (tiles, (Fault.DST_RANGE, tiles))):
        assert last_refusal(pack(tile=tile, wide=wide, whole=whole)) == refusal
        assert last_refusal(math(Op.MATMUL, tile=tile, wide=wide, whole=whole)) == refusal
        assert last_refusal(define(Function.LOAD, value=tile, wide=wide, whole=whole)) == refusal


def test_the_scratch_tile_is_only_the_math_queues_and_has_no_alias():
    assert last_refusal(pack(tile=SCRATCH, address=1)) == (Fault.DST_RANGE, SCRATCH)
    assert last_refusal(define(Function.LOAD, value=63)) == (Fault.DST_RANGE, 63)


@pytest.mark.parametrize("make", [unpack, pack])
@pytest.mark.parametrize(
    ("format", "stride", "size"),
    [
        (Format.BF16, 0, 2048),
        (Format.FP32, 0, 4096),
        (Format.BFP8, 0, 1088),
        (Format.BF16, 100, 31 * 1600 + 64),
        (Format.FP32, 1, 31 * 16 + 128),
    ],
)
def test_a_tile_must_be_aligned_and_lie_in_l1(make, format, stride, size):
    def refusal(address):
        return last_refusal(make(format=format, stride=stride, address=address))

    assert refusal(END - size) is None
    assert refusal(END + 8) == (Fault.MISALIGNED, END + 8)
    for address in (END - size + 16, 0xFFFFFFF0):
        assert refusal(address) == (Fault.OUTSIDE_L1, address)


def test_a_refused_command_does_not_enter():
    bench = Bench()
    assert bench.refusal(*math(Op.COPY))
    assert bench.run()
    assert not bench.log


def test_each_queue_says_what_it_waits_for():
    bench = Bench()
    bench.add(Op.WAIT)
    bench.add(Op.ADD)
    assert not bench.run()
    assert bench.blocked() == [Blocked.NO, Blocked.SRC_A, Blocked.DST]
    for _ in range(3):
        bench.add(Op.GRANT, src=Src.A)
    assert not bench.run()
    assert bench.blocked() == [Blocked.SRC_A, Blocked.SRC_B, Blocked.DST]


def test_math_waits_for_a_half_until_it_is_released():
    bench = Bench()
    for op in (Op.COMMIT, Op.ACQUIRE, Op.COMMIT, Op.DEFINE, Op.ACQUIRE):
        bench.add(op)
    assert not bench.run()
    assert bench.blocked() == [Blocked.NO, Blocked.DST, Blocked.NO]
    assert bench.log[Op.DEFINE]
    bench.add(Op.RELEASE)
    assert bench.run()


def test_the_halves_are_apart_and_a_release_clears_only_its_own():
    bench = Bench()
    bench.load(ONES, tile=SCRATCH)
    bench.load(ONES, tile=1)
    bench.add(Op.COMMIT)
    bench.load(ONES, tile=2)
    assert bench.run()
    bench.add(Op.RELEASE)
    assert np.array_equal(bench.results(1, 2), [0 * ONES, ONES])
    bench.add(Op.DEFINE, function=Function.LOAD, value=SCRATCH)
    bench.add(Op.DEFINE, function=Function.STORE, value=2)
    bench.add(Op.RUN, faces=15)
    assert np.array_equal(bench.results(1, 2), [0 * ONES, ONES])


def test_a_whole_dst_is_one_half():
    bench = Bench()
    bench.load(ONES, tile=15, whole=1)
    assert np.array_equal(bench.results(7, 15, whole=1), [0 * ONES, ONES])
    assert np.array_equal(bench.results(15, whole=1), [0 * ONES])
    bench.add(Op.COMMIT, whole=1)
    bench.add(Op.ACQUIRE, whole=1)
    assert not bench.run()


def test_a_wide_tile_is_two_slots():
    bench = Bench()
    words = bench.rng.integers(1 << 32, size=(32, 32), dtype=np.uint32)
    bench.load(words, tile=1, wide=1)
    assert np.array_equal(bench.results(2, 3), [words & 0xFFFF0000, words << 16])


def test_pages_change_hands_after_the_last_access():
    bench = Bench(stalls=0.5)
    bench.unpack(Src.A, ONES)
    bench.unpack(Src.B, ONES, Format.BF16)
    bench.add(Op.POP, buffer=3, pages=2)
    bench.add(Op.COMMIT)
    bench.add(Op.PACK, address=bench.allocate())
    bench.add(Op.PUSH, buffer=31, pages=0xFFFF)
    assert bench.run()
    log = bench.log
    assert (log["pop"], log["push"]) == ([(3, 2)], [(31, 0xFFFF)])
    assert log[Op.POP][0] > max(log["unpacker_a"] + log["unpacker_b"])
    assert log[Op.PUSH][0] > max(log["packer"])


def test_a_halt_stops_the_queues_and_a_reset_starts_afresh():
    bench = Bench()
    bench.load(ONES)
    bench.add(Op.COMMIT)
    bench.add(Op.DEFINE, function=Function.INDEX, wide=1)
    bench.add(Op.GRANT, src=Src.A)
    assert bench.run()
    bench.pins[bench.engine.halt] = 1
    bench.add(Op.RELEASE)
    assert not bench.run()

    bench.pins[bench.engine.reset] = 1
    assert not bench.tick()
    bench.pins[bench.engine.reset] = bench.pins[bench.engine.halt] = 0
    bench.add(Op.RUN, faces=15)
    bench.load(ONES, tile=1)
    assert np.array_equal(bench.results(0, 1), [0 * ONES, ONES])
    assert len(bench.log[Op.RELEASE]) == 1
