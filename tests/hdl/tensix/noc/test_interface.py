"""One interface. Its link loops back, so that it answers its own requests."""

import random
from collections import deque

import pytest
from amaranth import Value

from tests.hdl.tensix.noc.links import Sink, Source, run
from tests.hdl.tensix.noc.routes import tree
from tests.support.blocks import PACES, simulate
from waferlab.firmware.tensix.arch import SMALL, WORMHOLE
from waferlab.firmware.tensix.cores import Pending
from waferlab.firmware.tensix.faults import Fault
from waferlab.firmware.tensix.flits import FLIT, SIZE, TARGET, Kind, Transfer
from waferlab.firmware.tensix.floorplan import Floorplan
from waferlab.hdl.tensix.noc import Interface

READ, WRITE, PUT, ADD = Transfer
HERE, BYTES = (2, 1), 1 << 16


def site(plan, noc=0, place=HERE):
    columns, rows = plan.worker_masks
    return {
        "x": place[0],
        "y": place[1],
        "noc": noc,
        "worker_columns": columns,
        "worker_rows": rows,
    }


def transfer(kind, remote, local, length=0, receivers=0, **target):
    return {
        "transfer": kind,
        "target": TARGET.pack(**{"x": HERE[0], "y": HERE[1]} | target),
        "remote": remote,
        "local": local,
        "size": SIZE.pack(length=length, receivers=receivers),
    }


def offer(sim, port, fields):
    for name, value in fields.items():
        sim.set(Value.cast(getattr(port, name)), value)


class Core:
    """Starts its transfers one after another, and notes what is pending."""

    def __init__(self, transfers, idle=0):
        self.transfers, self.idle, self.pending, self.unsent = deque(transfers), idle, [0], []

    def drive(self, sim, port, cycle, dice):
        self.pending.append(sim.get(port.pending))
        if (span := sim.get(port.unsent)).valid:
            self.unsent.append((span.first, span.end))
        sim.set(port.valid, offers := bool(self.transfers) and dice.random() >= self.idle)
        if offers:
            offer(sim, port, self.transfers[0])
            assert sim.get(port.refusal.cause) == 0
            if sim.get(port.ready):
                self.transfers.popleft()

    @property
    def done(self):
        return not self.transfers and not self.pending[-1]


class L1:
    done = True

    def __init__(self, memory, stall):
        self.memory, self.stall, self.read, self.locked, self.words = memory, stall, 0, None, 0

    def drive(self, sim, port, cycle, dice):
        sim.set(port.read_data, self.read)
        sim.set(port.ready, ready := dice.random() >= self.stall)
        self.read = dice.getrandbits(256)
        if not (ready and sim.get(port.valid)):
            return
        first, size = 16 * sim.get(port.word), 16 * sim.get(port.count)
        self.words += size // 16
        if mask := hasattr(port, "write") and sim.get(port.write):
            assert self.locked in (None, first)
            assert mask & 0xFFFF
            assert 0 < mask >> size - 16 < 1 << 16
            self.locked, data = None, sim.get(port.write_data).to_bytes(32, "little")
            for at in (at for at in range(32) if mask >> at & 1):
                self.memory[first + at] = data[at]
        else:
            self.read = self.read << 8 * size & (1 << 256) - 1
            self.read |= int.from_bytes(self.memory[first : first + size], "little")
            if hasattr(port, "lock"):
                assert (sim.get(port.lock), self.locked) == (1, None)
                self.locked = first


class Loop(Sink):
    def __init__(self, arch, stall, back):
        super().__init__(arch, stall, late=2 * arch.interface_cycles - 2)  # as a router is
        self.back = back

    def step(self, cycle, dice, arrival):
        if arrival:
            self.back.add(arrival[1])
        return super().step(cycle, dice, arrival)


def loop(arch, transfers, idle=0, stall=0):
    """Returns L1 before and after, the cores, the link out, and the port that reads L1."""
    block, before = Interface(arch), random.Random(0).randbytes(BYTES)
    memory, back = bytearray(before), Source(arch, idle)
    cores, out, source = (
        [Core(each, idle) for each in transfers],
        Loop(arch, stall, back),
        L1(memory, stall),
    )
    ends = [*zip(cores, block.transfers, strict=False), (out, block.inject), (back, block.eject)]
    ends += (source, block.source), (L1(memory, stall), block.sink)
    run(block, ends, fixed=site(Floorplan(arch, 3, 3)))
    return before, memory, cores, out, source


@PACES
def test_two_cores_copy_put_and_add_at_once(idle, stall):
    dice, transfers = random.Random(1), [[], []]
    wanted = bytearray(random.Random(0).randbytes(BYTES))
    for number in range(60):
        kind, skew = dice.choice([*Transfer]), dice.randrange(16)
        source = 16 * dice.randrange(200) + skew
        goal = 8192 + 256 * number + 16 * dice.randrange(2) + skew
        length, word = (
            dice.choice([0, 1, 16, 32, *dice.choices(range(200), k=4)]),
            dice.getrandbits(32),
        )
        if kind in (READ, WRITE):
            wanted[goal : goal + length] = wanted[source : source + length]
            arguments = (source, goal) if kind is READ else (goal, source)
        else:
            goal = goal & ~3 if kind is PUT else 4096 + 4 * dice.randrange(8)
            old = int.from_bytes(wanted[goal : goal + 4], "little") if kind is ADD else 0
            wanted[goal : goal + 4] = ((old + word) % 2**32).to_bytes(4, "little")
            arguments = goal, word
        dice.choice(transfers).append(
            transfer(kind, *arguments, length, posted=dice.getrandbits(1))
        )
    assert loop(SMALL, transfers, idle, stall)[1] == wanted


def test_a_write_is_cut_at_the_receivers_blocks_and_reads_only_its_own_words():
    _, _, (core,), out, source = loop(SMALL, [[transfer(WRITE, 0x1015, 0x25, 60)]])
    cuts = [(each.address, each.size, each.last) for each in out.flits if each.kind == Kind.WRITE]
    assert cuts == [(0x1015, 11, 0), (0x1020, 32, 0), (0x1040, 17, 1)]
    assert (core.unsent, source.words) == ([(0x25, 0x61), (0x30, 0x61), (0x50, 0x61)], 5)
    assert [each.kind for each in out.flits[3:]] == [Kind.WRITE_ACK]


@pytest.mark.parametrize(
    ("fields", "stages"),
    [
        (transfer(READ, 0, 256, 40, posted=1), [Pending.READS]),
        (transfer(WRITE, 256, 0, 40), [Pending.UNSENT | Pending.ACKS, Pending.ACKS]),
        (transfer(WRITE, 256, 0, 40, posted=1), [Pending.UNSENT]),
        (transfer(PUT, 256, 7), [Pending.ACKS]),
        (transfer(ADD, 256, 7), [Pending.ATOMICS]),
        (transfer(ADD, 256, 7, posted=1), []),
        (transfer(WRITE, 256, 0, 40, multicast=1, start_x=2, start_y=1), []),  # to nobody
    ],
)
def test_what_is_pending_is_so_for_one_core_alone(fields, stages):
    other, core = loop(SMALL, [[], [fields]])[2]
    assert list(dict.fromkeys(core.pending)) == [0, *stages]
    assert not any(other.pending)


@pytest.mark.parametrize("arch", [SMALL, WORMHOLE])
def test_streams_and_queued_reads_fill_the_link(arch):
    out = loop(arch, [[transfer(WRITE, 4096, 0, 1024, posted=1)]])[3]
    assert out.cycles == list(range(3, 35))
    out = loop(arch, [[transfer(READ, 0, 4096 + 320 * at, 320) for at in range(4)]])[3]
    first = [each.kind for each in out.flits].index(Kind.DATA)
    assert out.cycles[-1] - out.cycles[first] + 1 == len(out.got) - first >= 40


L1_END, BANK = SMALL.l1_bytes, SMALL.dram_bytes
DRAM = {"x": 0, "y": 3}
ALL = {"multicast": 1, "start_x": 0, "start_y": 0, "x": 3, "y": 3}
REFUSALS = [
    (transfer(READ, 0, 0, 8192), None),
    (transfer(READ, 1, L1_END, 8193, x=9), Fault.BAD_LENGTH),
    (transfer(WRITE, 0, 0, 1 << 14), Fault.BAD_LENGTH),
    (transfer(PUT, 0, 1 << 31, 9000, start_x=40), None),
    (transfer(READ, 0, 0, 4, x=19, y=19), None),
    *((transfer(READ, 0, 0, 0, x=x), Fault.BAD_TARGET) for x in (3, 4, 17, 20, 21, 34)),
    (transfer(PUT, 0, 0, x=0, y=2), Fault.BAD_TARGET),
    (transfer(ADD, 0, 0, **DRAM), Fault.BAD_TARGET),
    (transfer(READ, 0, 0, 4, 3, **ALL), Fault.BAD_TARGET),
    (transfer(PUT, 0, 0, 0, 3, **ALL | {"start_y": 20}), Fault.BAD_TARGET),
    (transfer(WRITE, 1 << 31, L1_END + 1, 0, 9, **ALL), None),
    (transfer(WRITE, L1_END - 8, L1_END - 8, 8), None),
    (transfer(WRITE, L1_END, L1_END - 8, 9), Fault.OUTSIDE_L1),
    (transfer(READ, 0, 2**32 - 16, 32), Fault.OUTSIDE_L1),
    (transfer(READ, L1_END - 8, 1, 9), Fault.BAD_REMOTE_ADDRESS),
    (transfer(ADD, 2**32 - 4, 0), Fault.BAD_REMOTE_ADDRESS),
    (transfer(WRITE, 2 * BANK - 16, 0, 16, **DRAM), None),
    (transfer(WRITE, BANK - 16, 0, 17, **DRAM), Fault.BAD_REMOTE_ADDRESS),
    (transfer(PUT, 2 * BANK, 0, **DRAM), Fault.BAD_REMOTE_ADDRESS),
    (transfer(PUT, L1_END, 0, 0, 3, **ALL | DRAM), Fault.BAD_REMOTE_ADDRESS),
    (transfer(READ, 19, 3, 4), None),
    (transfer(READ, 19, 3, 4, **DRAM), Fault.MISALIGNED_TRANSFER),
    (transfer(WRITE, 8, 0, 4, 9, **ALL), Fault.MISALIGNED_TRANSFER),
    (transfer(ADD, 2, 2), Fault.MISALIGNED_TRANSFER),
    (transfer(ADD, 4, 2, 0, 3, **ALL), None),
    (transfer(ADD, 4, 2, 0, 4, **ALL), Fault.WRONG_RECEIVERS),
    (transfer(ADD, 4, 2, 0, 4, **ALL, loopback=1), None),
    (transfer(ADD, 4, 2, 0, 9, **ALL, posted=1), None),
]


def test_each_refusal_has_its_cause_and_its_detail():
    block = Interface(SMALL)

    async def bench(sim, dice):
        offer(sim, block, site(Floorplan(SMALL, 2, 2)))
        sim.set((port := block.transfers[1]).valid, 1)
        for fields, cause in REFUSALS:
            offer(sim, port, fields)
            detail = {
                None: 0,
                Fault.BAD_LENGTH: SIZE.unpack(fields["size"]).length,
                Fault.BAD_TARGET: fields["target"],
                Fault.OUTSIDE_L1: fields["local"],
                Fault.WRONG_RECEIVERS: 3,
            }.get(cause, fields["remote"])
            refusal = sim.get(port.refusal)
            assert (refusal.cause, refusal.detail) == (cause or 0, detail), fields
            assert sim.get(block.asleep) or not cause

    simulate(block, bench)


@pytest.mark.parametrize("noc", [0, 1])
def test_it_counts_the_receivers_of_any_rectangle(noc):
    block, plan = Interface(WORMHOLE), Floorplan(WORMHOLE, 7, 8)

    async def bench(sim, dice):
        offer(sim, block, site(plan, noc))
        for _ in range(150):
            places, given = {"multicast": 1, "loopback": dice.getrandbits(1)}, {}
            for corner in ("", "start_"):
                names, pe = (f"{corner}x", f"{corner}y"), dice.choice(list(plan.workers))
                if dice.getrandbits(1):
                    places |= zip(names, plan.workers[pe], strict=True)
                    given |= zip(names, plan.virtual(pe), strict=True)
                else:
                    places |= zip(names, dice.choice(plan.places), strict=True)
            offer(sim, block.transfers[0], transfer(PUT, 0, 0, 0, 255, **places | given))
            _, receivers = tree(plan, noc, FLIT.pack(source_x=HERE[0], source_y=HERE[1], **places))
            refusal = sim.get(block.transfers[0].refusal)
            assert (refusal.cause, refusal.detail) == (Fault.WRONG_RECEIVERS, len(receivers))

    simulate(block, bench)
