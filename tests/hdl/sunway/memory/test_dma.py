import random

import pytest

from tests.hdl.sunway.memory.bench import ARCH, REPLY, Bench, Refused
from waferlab.firmware.sunway.cores import Mode
from waferlab.firmware.sunway.faults import Fault
from waferlab.firmware.sunway.memory_map import CODE_BASE, LDM_BASE, MAIN_BASE

LDM_END, MAIN_END = LDM_BASE + ARCH.ldm_bytes, ARCH.memory_bytes


def pairs(memory, ldm, size, block, gap, columns=1):
    """Each byte's address in main memory, its column if it is dealt, and its place in an LDM."""
    for at in range(size):
        number, within = divmod(at, block or size)
        offset = ldm - LDM_BASE + number // columns * block + within
        yield memory + at + number * gap, number % columns, offset


@pytest.mark.parametrize("seed", range(2))
def test_random_transfers_of_all_cpes_at_once_move_just_their_bytes(seed):
    rng, bench, area, share = random.Random(seed), Bench(3, 2), 0x1000, 0x400
    (group,) = bench.groups
    main = bytearray(rng.randbytes(6 * area))
    ldms = [bytearray(rng.randbytes(6 * share)) for _ in group.cpes]
    replies = [0] * 6
    group.dram.write(MAIN_BASE, main)
    for cpe, ldm in zip(group.cpes, ldms, strict=True):
        cpe.memory.write(0, ldm)

    def core(number):
        """Each asker has a piece of main memory and of every LDM, so only its own order counts."""
        row = number // 3
        for _ in range(12):
            mode, rows = Mode(rng.choice([0, 0, 1, 2])), rng.randint(1, 3)
            name = "get" if mode == Mode.BROADCAST else rng.choice(["get", "put"])
            size = 4 * rng.choice([0, 1, rng.randrange(20), rng.randrange(100)])
            block = 4 * rng.choice([mode == Mode.ROW, rng.randint(1, 9), rng.randint(8, 40)])
            gap = 4 * rng.choice([0, rng.randint(-3, 3)])
            memory = number * area + area // 2 + 4 * rng.randrange(64)
            ldm = LDM_BASE + number * share + 4 * rng.randrange(64)
            reached = {
                Mode.PE: [number],
                Mode.BROADCAST: [at for at in range(6) if rows >> at // 3 & 1],
                Mode.ROW: range(3 * row, 3 * row + 3),
            }[mode]
            columns = 3 if mode == Mode.ROW else 1
            for address, column, offset in pairs(memory, ldm, size, block, gap, columns):
                for target in [reached[column]] if mode == Mode.ROW else reached:
                    if name == "get":
                        ldms[target][offset] = main[address]
                    else:
                        main[address] = ldms[target][offset]
            for target in {*reached, number}:
                replies[target] += 1
            yield from group.cpes[number].start(
                name, MAIN_BASE + memory, ldm, size, block=block, gap=gap, mode=mode, rows=rows | 8
            )

    bench.run(*map(core, range(6)))
    assert group.dram.read(MAIN_BASE, len(main)) == main
    for cpe, ldm, count in zip(group.cpes, ldms, replies, strict=True):
        assert cpe.memory.read(0, len(ldm)) == ldm
        assert cpe.memory.read(REPLY - LDM_BASE - 4, 12) == (count << 32).to_bytes(12, "little")


@pytest.mark.parametrize(
    ("changes", "cause", "detail"),
    [
        ({"mode": 3, "size": 1}, Fault.BAD_DMA_MODE, 3),
        ({"mode": 1, "rows": 1, "name": "put"}, Fault.BAD_DMA_MODE, 1),
        ({"mode": 1, "rows": 0x102}, Fault.BAD_DMA_MODE, 1),
        ({"mode": 2}, Fault.BAD_DMA_MODE, 2),
        ({"memory": MAIN_BASE + 2, "ldm": LDM_BASE + 1}, Fault.MISALIGNED_DMA, MAIN_BASE + 2),
        ({"size": 6, "block": 3}, Fault.MISALIGNED_DMA, 6),
        ({"gap": 1, "reply": 0}, Fault.MISALIGNED_DMA, 1),
        ({"reply": LDM_END, "ldm": 0}, Fault.BAD_REPLY, LDM_END),
        ({"reply": LDM_BASE + 2}, Fault.BAD_REPLY, LDM_BASE + 2),
        ({"ldm": LDM_END - 4, "memory": 0}, Fault.BAD_DMA_LDM, LDM_END - 4),
        ({"ldm": LDM_BASE + (1 << 40)}, Fault.BAD_DMA_LDM, LDM_BASE + (1 << 40)),
        ({"memory": CODE_BASE - 4}, Fault.BAD_DMA_MEMORY, CODE_BASE - 4),
        ({"memory": CODE_BASE, "name": "put"}, Fault.BAD_DMA_MEMORY, CODE_BASE),
        ({"memory": MAIN_END}, Fault.BAD_DMA_MEMORY, MAIN_END),
    ],
)
def test_a_bad_transfer_is_refused_for_its_first_fault(changes, cause, detail):
    bench = Bench()
    transfer = {"name": "get", "memory": MAIN_BASE, "ldm": LDM_BASE, "size": 8} | changes
    with pytest.raises(Refused) as refusal:
        bench.run(bench.groups[0].cpes[0].start(**transfer))
    assert refusal.value.args == (cause, detail, 0)


@pytest.mark.parametrize("name", ["get", "put"])
@pytest.mark.parametrize(
    ("memory", "ldm", "options", "cause", "detail"),
    [
        (MAIN_END - 36, LDM_BASE, {}, Fault.BAD_DMA_MEMORY, MAIN_END),
        (MAIN_BASE, LDM_BASE, {"block": 4, "gap": -MAIN_BASE - 12}, Fault.BAD_DMA_MEMORY, -8),
        (MAIN_END - 44, LDM_END - 40, {"mode": 2, "block": 64}, Fault.BAD_DMA_LDM, LDM_END),
        (MAIN_END - 40, LDM_END - 40, {"mode": 2, "block": 64}, Fault.BAD_DMA_LDM, LDM_END),
        (MAIN_END - 36, LDM_END - 40, {"mode": 2, "block": 64}, Fault.BAD_DMA_MEMORY, MAIN_END),
    ],
)
def test_a_transfer_that_leaves_its_memory_is_abandoned(name, memory, ldm, options, cause, detail):
    bench = Bench(2)
    other, asker = bench.groups[0].cpes
    bench.run(asker.start(name, memory, ldm, 64, reply=LDM_BASE + 256, pc=0x1234, **options))
    assert (other.late_fault, asker.late_fault) == (None, (cause, detail % 2**64, 0x1234))
    assert asker.memory.read(256, 4) == bytes(4)


def test_only_the_bytes_of_a_transfer_in_flight_are_out_of_bounds():
    bench = Bench(1, 2)
    cpe = bench.groups[0].cpes[0]

    def refusal(access):
        try:
            yield from access
        except Refused as refused:
            cause, _, pc = refused.args
            return pc if cause == Fault.DMA_IN_FLIGHT else cause

    def core():
        yield from cpe.start("get", MAIN_BASE, LDM_BASE, 1024, mode=Mode.BROADCAST, rows=2, pc=4)
        yield from cpe.start("put", MAIN_BASE, LDM_BASE + 12, 100, pc=8)
        yield from cpe.start("get", MAIN_BASE, LDM_BASE + 108, 12, pc=12)
        found = []
        for offset in (11, 12, 64, 107, 108, 111, 112, 119, 120):
            load = yield from refusal(cpe.load(LDM_BASE + offset, 1))
            found.append((load, (yield from refusal(cpe.store(LDM_BASE + offset, 0, 1)))))
        yield from cpe.drain()
        return found, (yield from refusal(cpe.store(LDM_BASE + 108, 0)))

    free, read, both, written = (None, None), (None, 8), (12, 8), (12, 12)
    assert bench.run(core()) == [
        ([free, read, read, read, both, both, written, written, free], None)
    ]


def test_a_transfer_is_as_quick_when_its_ends_are_aligned_differently():
    def cycles(name, offset):
        bench = Bench()
        bench.run(bench.groups[0].cpes[0].start(name, MAIN_BASE, LDM_BASE + offset, 4096))
        return bench.cycle

    taken = [cycles(name, offset) for name in ("get", "put") for offset in (0, 20)]
    assert taken == [233, 234, 265, 265]


def test_gaps_broadcasts_and_turnarounds_take_their_time():
    def cycles(*names, **options):
        bench = Bench(2)
        cpes = zip(bench.groups[0].cpes, names, strict=False)
        bench.run(*(cpe.start(name, MAIN_BASE, LDM_BASE, 1536, **options) for cpe, name in cpes))
        return bench.cycle

    alone, put = cycles("get"), cycles("put")
    assert cycles("get", block=128) == alone
    assert cycles("get", block=128, gap=128) == alone + 11 * ARCH.dma_cycles
    broadcast, mixed = cycles("get", mode=Mode.BROADCAST, rows=1), cycles("get", "put")
    assert (alone, put, broadcast, mixed) == (102, 114, 329, 219)
