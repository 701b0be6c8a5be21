import random

import pytest

from tests.hdl.sunway.memory.bench import ARCH, Bench, Refused
from waferlab.firmware.sunway.cores import Atomic
from waferlab.firmware.sunway.faults import Fault
from waferlab.firmware.sunway.memory_map import CODE_BASE, LDM_BASE, MAIN_BASE, remote
from waferlab.hdl.sunway.ports import STALE


def number(data):
    return int.from_bytes(data, "little")


def after_atomic(atomic, old, operand, expected, bits):
    def signed(value):
        return value - (value >> bits - 1 << bits)

    return {
        Atomic.ADD: (old + operand) % 2**bits,
        Atomic.SWAP: operand,
        Atomic.XOR: old ^ operand,
        Atomic.OR: old | operand,
        Atomic.AND: old & operand,
        Atomic.MIN: min(old, operand, key=signed),
        Atomic.MAX: max(old, operand, key=signed),
        Atomic.MINU: min(old, operand),
        Atomic.MAXU: max(old, operand),
        Atomic.COMPARE_AND_SWAP: operand if old == expected else old,
    }[atomic]


def test_cores_that_share_lines_each_see_their_own_accesses():
    rng, bench = random.Random(1), Bench(2)
    (group,) = bench.groups
    sides, memory = [group.mpe, *group.cpes], bytearray(rng.randbytes(2 * ARCH.cache_bytes))
    group.dram.write(MAIN_BASE, memory)

    def core(at, side):
        for _ in range(100 if at else 400):
            kind = rng.choice(["load", "store", "atomic"] + ["load", "store"] * (not at))
            size = rng.choice([4, 8] if kind == "atomic" else [1, 2, 4, 8])
            place = rng.randrange(0, len(memory), 32) + 8 * at + rng.randrange(0, 8, size)
            old, value = number(memory[place : place + size]), rng.getrandbits(8 * size)
            if kind == "load":
                assert (yield from side.load(MAIN_BASE + place, size)) == old
                continue
            if kind == "store":
                yield from side.store(MAIN_BASE + place, value, size)
            else:
                atomic, expected = rng.choice(list(Atomic)), old ^ rng.choice([0, 1])
                rubbish = rng.getrandbits(32) << 32 if size == 4 else 0
                operands = value | rubbish, expected | rubbish
                assert (yield from side.atomic(atomic, MAIN_BASE + place, size, *operands)) == old
                value = after_atomic(atomic, old, value, expected, 8 * size)
            memory[place : place + size] = value.to_bytes(size, "little")

    bench.run(*(core(*each) for each in enumerate(sides)))
    assert group.dram.read(MAIN_BASE, len(memory)) == memory


@pytest.mark.parametrize("writer", ["store", "atomic", "put"])
def test_the_mpe_sees_a_write_as_soon_as_its_writer_knows_of_it(writer):
    bench = Bench()
    mpe, (cpe,) = bench.groups[0].mpe, bench.groups[0].cpes

    def cores():
        before = yield from mpe.load(MAIN_BASE + 100)
        if writer == "store":
            yield from cpe.store(MAIN_BASE + 100, 7)
            yield from cpe.fence()
        elif writer == "atomic":
            yield from cpe.atomic(Atomic.ADD, MAIN_BASE + 100, 4, 7)
            yield
        else:
            yield from cpe.store(LDM_BASE, 7)
            yield from cpe.start("put", MAIN_BASE + 100, LDM_BASE, 4)
            yield from cpe.drain()
        return before, (yield from mpe.load(MAIN_BASE + 100))

    assert (bench.run(cores()), mpe.disturbances) == ([(0, 7)], 1)


@pytest.mark.parametrize("delay", range(0, 24, 3))
@pytest.mark.parametrize("size", [4, 1 << 20])
def test_a_write_of_the_host_is_seen_even_if_its_line_was_on_the_way(delay, size):
    bench = Bench()
    group, mpe = bench.groups[0], bench.groups[0].mpe

    def host():
        yield from [None] * delay
        group.dram.write(MAIN_BASE + 512, b"\7")
        for first, last in ((MAIN_BASE + 512, MAIN_BASE + 511 + size), (CODE_BASE, CODE_BASE)):
            mpe.pins[mpe.ports.stale] = STALE.const(
                {"valid": 1, "first": first, "last": last}
            ).as_bits()
            yield
        mpe.pins[mpe.ports.stale] = 0

    bench.run(host(), mpe.load(MAIN_BASE + 512))
    assert bench.run(mpe.load(MAIN_BASE + 512)) == [7]


def test_a_write_disturbs_just_the_rows_that_have_loaded_since_the_last():
    bench = Bench(1, 2)
    (group,) = bench.groups
    bench.run(group.cpes[1].load(MAIN_BASE))
    for _ in range(2):
        bench.run(group.mpe.store(MAIN_BASE + 4096, 1))
        assert [cpe.disturbances for cpe in group.cpes] == [0, 1]


def test_direct_accesses_are_served_one_at_a_time_and_in_turn():
    bench = Bench(2, 2)

    def core(cpe):
        times = []
        for _ in range(3):
            yield from cpe.load(MAIN_BASE)
            times.append(bench.cycle)
        return times

    times = bench.run(*map(core, bench.groups[0].cpes))
    turns = [(time - times[0][0]) / ARCH.direct_cycles for each in times for time in each]
    assert turns == [0, 4, 8, 1, 5, 9, 2, 6, 10, 3, 7, 11]


def test_stores_to_other_groups_arrive_in_order_and_drop_their_lines():
    bench = Bench(groups=3)

    def core(own):
        mpe = bench.groups[own].mpe
        yield from mpe.load(MAIN_BASE)
        for value in range(40):
            for other in {0, 1, 2} - {own}:
                yield from mpe.store(remote(other, MAIN_BASE + 32 * own), value + own, 32)

    bench.run(*map(core, range(3)))
    for own, group in enumerate(bench.groups):
        seen = [bench.run(group.mpe.load(MAIN_BASE + 32 * other))[0] for other in range(3)]
        assert seen == [0 if other == own else 39 + other for other in range(3)]


@pytest.mark.parametrize(
    ("role", "kind", "address"),
    [
        ("mpe", "load", LDM_BASE),
        ("mpe", "store", CODE_BASE),
        ("mpe", "load", CODE_BASE + ARCH.code_bytes),
        ("mpe", "load", ARCH.memory_bytes),
        ("mpe", "load", remote(1, MAIN_BASE)),
        ("mpe", "store", remote(0, MAIN_BASE)),
        ("mpe", "store", remote(2, MAIN_BASE)),
        ("mpe", "store", remote(1, CODE_BASE)),
        ("cpe", "load", LDM_BASE + ARCH.ldm_bytes),
        ("cpe", "atomic", LDM_BASE),
        ("cpe", "store", CODE_BASE),
        ("cpe", "load", MAIN_BASE - 4),
        ("cpe", "store", remote(1, MAIN_BASE)),
    ],
)
def test_a_bad_address_is_refused(role, kind, address):
    bench = Bench(groups=2)
    side = bench.groups[0].mpe if role == "mpe" else bench.groups[0].cpes[0]
    arguments = {"load": [address], "store": [address, 0], "atomic": [Atomic.ADD, address, 4, 0]}
    with pytest.raises(Refused) as refusal:
        bench.run(getattr(side, kind)(*arguments[kind]))
    assert refusal.value.args == (Fault.BAD_ADDRESS, address, 0)
