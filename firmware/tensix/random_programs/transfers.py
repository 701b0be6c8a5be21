"""Acts on the NoCs: reads, writes, puts, increments, multicasts, barriers and flags."""

from typing import NamedTuple

from waferlab.firmware.tensix.arch import DRAM_CHANNELS
from waferlab.firmware.tensix.cores import DATA_CORES, WORD_BYTES, Pending
from waferlab.firmware.tensix.flits import FLIT_BYTES, MAX_TRANSFER, SIZE, TARGET
from waferlab.firmware.tensix.floorplan import FIRST_VIRTUAL, Place
from waferlab.firmware.tensix.random_programs import scalar
from waferlab.firmware.tensix.random_programs.script import Script
from waferlab.firmware.tensix.random_programs.stage import (
    Hold,
    Stage,
    Worker,
    barrier_bits,
    overlap,
    place_in,
)

_MARGIN = 2 * FLIT_BYTES


class Aim(NamedTuple):
    """The fields of a target, and what is there."""

    fields: dict[str, int]
    receivers: list[Worker]
    dram: range | None = None  # the addresses to use, if it is a DRAM port

    @property
    def noc(self) -> int:
        return self.fields["noc"]

    def but(self, **fields: int) -> "Aim":
        return self._replace(fields=self.fields | fields)


def aim_at_worker(stage: Stage, receiver: Worker | None = None) -> Aim:
    dice = stage.dice
    receiver = receiver or (
        stage.favourite if dice.chance(stage.crowding) else dice.choice(stage.workers)
    )
    return Aim(_fields(stage, stage.floorplan.workers[receiver.pe]), [receiver])


def aim_at_dram(stage: Stage) -> Aim:
    dice, groups, span = stage.dice, stage.floorplan.dram_groups, stage.regions.dram
    port = dice.choice(groups[0] if dice.chance(stage.crowding) else dice.choice(groups))
    base = dice.randrange(DRAM_CHANNELS) * stage.floorplan.arch.dram_bytes
    return Aim(_fields(stage, port), [], range(base + span.start, base + span.stop))


def aim_at_many(stage: Stage, sender: Worker) -> Aim:
    dice, plan = stage.dice, stage.floorplan
    start, end = (dice.choice(dice.pick(plan.places, list(plan.workers.values()))) for _ in "se")
    fields = _fields(stage, end) | {"multicast": 1}
    fields["start_x"], fields["start_y"] = _coordinates(stage, start)
    low, high = (end, start) if fields["noc"] else (start, end)

    def gets_it(worker: Worker) -> bool:
        spans = zip(
            plan.workers[worker.pe], low, high, (plan.arch.columns, plan.arch.rows), strict=True
        )
        is_inside = all((at - a) % side <= (b - a) % side for at, a, b, side in spans)
        return is_inside and (worker is not sender or bool(fields["loopback"]))

    return Aim(fields, [each for each in stage.workers if gets_it(each)])


def start(
    worker: Worker, script: Script, name: str, aim: Aim, remote: int, local: int, length: int = 4
) -> None:
    """Start the transfer `noc.name`, and note what it obliges the core to."""
    dice, mover, posted = worker.dice, worker.movers[script.role], aim.fields["posted"]
    if (operands := (remote, TARGET.pack(**aim.fields))) != mover.aim:
        script.call("noc.remote", *operands)
        mover.aim = operands
    is_counted = aim.fields["multicast"] and not posted
    receivers = len(aim.receivers) if is_counted else dice.getrandbits(8)
    size = length if name in ("read", "write") else dice.getrandbits(24)
    reach = "multicast" if aim.fields["multicast"] else "dram" if aim.dram else "worker"
    script.call(f"noc.{name}", local, SIZE.pack(length=size, receivers=receivers))
    script.note("transfers", f"{name} {reach} {aim.noc:d}")

    if not length:
        return
    reads, unsent, atomics = (
        barrier_bits(each, aim.noc) for each in (Pending.READS, Pending.UNSENT, Pending.ATOMICS)
    )
    if name == "read":
        mover.landings.append(Hold(range(local, local + length), reads))
        mover.owed |= reads
    elif name == "write":
        mover.sources.append(Hold(range(local, local + length), unsent))
        mover.owed |= unsent
    else:
        mover.owed = mover.owed & ~unsent | atomics * (name == "add" and not posted)


def barrier(worker: Worker, script: Script, bits: int) -> None:
    dice, mover = worker.dice, worker.movers[script.role]
    if dice.chance(0.3):
        script.poll("noc.done", dice.pick(bits, dice.getrandbits(8)))
    if dice.chance(0.15):  # the poll alone must do all that a barrier does
        script.set(script.first, bits)
        script.emit("noc.done", rd=script.second, rs1=script.first)
        script.emit("beq", rs1=script.second, rs2=0, target=-4)
    else:
        script.call("noc.barrier", bits | dice.pick(0, dice.getrandbits(24) << 8))
    if dice.chance(0.15):
        script.insist("noc.done", bits)
    landed = [each.span for each in mover.landings if each.barrier & bits]
    mover.landings = [each for each in mover.landings if not each.barrier & bits]
    for span in landed if dice.chance(0.6) else ():  # the core must have forgotten each
        if not any(overlap(span, each.span) for each in mover.landings):
            script.call("noc.check", span.start, len(span))
    mover.sources = [each for each in mover.sources if not each.barrier & bits]
    mover.owed &= ~(bits | (bits & 0x44) >> 1)  # acknowledgements flush writes too


def clear(worker: Worker, script: Script, span: range, *, to_write: bool) -> None:
    """Pass whatever barrier the core needs before it uses those bytes."""
    mover = worker.movers[script.role]
    holds = mover.sources if to_write else mover.landings
    if needed := {each.barrier for each in holds if overlap(each.span, span)}:
        barrier(worker, script, sum(needed))


def length_of(stage: Stage) -> int:
    dice = stage.dice
    if dice.chance(stage.long_share):
        return dice.pick(256, 1024, 2048, dice.randint(1, 3000), dice.pick(MAX_TRANSFER, 500, 700))
    return dice.pick(dice.randint(0, 70), dice.randint(1, 200), dice.pick(1, 4, 16, 32, 64))


def read(stage: Stage, worker: Worker) -> None:
    dice, regions, script = stage.dice, stage.regions, worker.script(*DATA_CORES)
    own, local = regions.own[script.role], None
    aim = _some_reader_aim(stage)
    for _ in range(dice.pick(1, 1, 2, 6)):
        length = length_of(stage)
        if local is None or local + length > own.stop or dice.chance(0.4):
            local = place_in(dice, own, length, dice.pick(1, 16, 32))
        if dice.chance(0.4):
            aim = _some_reader_aim(stage)
        region = aim.dram or dice.pick(
            regions.constants, regions.constants, regions.busy, regions.open
        )
        remote = place_in(dice, region, length, FLIT_BYTES if aim.dram else WORD_BYTES, local)
        clear(worker, script, range(local, local + length), to_write=True)
        start(worker, script, "read", aim, remote, local, length)
        local += length


def write(
    stage: Stage, worker: Worker, script: Script | None = None, aim: Aim | None = None
) -> None:
    dice, regions, script = stage.dice, stage.regions, script or worker.script(*DATA_CORES)
    for _ in range(dice.pick(1, 1, 2, 4)):
        to, length = aim or _some_writer_aim(stage, worker), length_of(stage)
        source = dice.pick(regions.constants, regions.own[script.role])
        local = place_in(dice, source, length, dice.pick(1, 16, 32))
        region = to.dram or dice.pick(regions.busy, regions.busy, regions.open)
        remote = place_in(dice, region, length, WORD_BYTES, local)
        clear(worker, script, range(local, local + length), to_write=False)
        start(worker, script, "write", to, remote, local, length)


def words(stage: Stage, worker: Worker) -> None:
    """Puts and increments, which race for a few words."""
    dice, script, busy = stage.dice, worker.script(*DATA_CORES), stage.regions.busy
    aim = _some_writer_aim(stage, worker)
    remote = place_in(dice, aim.dram or dice.pick(busy[:16], busy[:64], stage.regions.open), 4, 4)
    for _ in range(dice.pick(1, 2, 5)):
        name = "put" if aim.dram else dice.pick("put", "add", "add")
        start(worker, script, name, aim, remote, dice.word())


def some_barrier(stage: Stage, worker: Worker) -> None:
    dice = stage.dice
    barrier(
        worker, worker.script(*DATA_CORES), dice.pick(1 << dice.randrange(8), dice.getrandbits(8))
    )


def touch_own(stage: Stage, worker: Worker) -> None:
    """Use bytes at the very edge of a transfer, where a guard that is off by one would fault."""
    dice, script = stage.dice, worker.script(*DATA_CORES)
    own, mover = stage.regions.own[script.role], worker.movers[script.role]
    for _ in range(dice.randint(1, 3)):
        name = dice.choice([*scalar.LOADS, *scalar.STORES, "noc.check"])
        size = dice.randint(0, 100) if name == "noc.check" else scalar.size_of(name)
        holds = mover.sources if name in scalar.STORES else mover.landings
        near = dice.choice([each.span for each in holds[-3:]] or [own])
        address = dice.pick(near.start - size, near.stop, near.stop, near.start, near.stop - 1)
        if name != "noc.check":
            address -= address % size
        if own.start <= address <= own.stop - size:
            clear(worker, script, range(address, address + size), to_write=name in scalar.STORES)
            if name == "noc.check":
                script.call(name, address, size)
            else:
                scalar.access(script, name, address)


def beside_source(stage: Stage, worker: Worker) -> None:
    """Reads land right against both ends of a source that is being sent."""
    dice, script = stage.dice, worker.script(*DATA_CORES)
    own, length = stage.regions.own[script.role], dice.randint(400, 1200)
    first = place_in(dice, own[_MARGIN:-_MARGIN], length)
    around = range(first - _MARGIN, first + length + _MARGIN)
    for to_write in (False, True):
        clear(worker, script, around, to_write=to_write)
    aim = aim_at_dram(stage)
    assert aim.dram
    remote = place_in(dice, aim.dram, length, WORD_BYTES, first)
    start(worker, script, "write", aim, remote, first, length)
    size = dice.randint(1, _MARGIN)
    for local in dice.sample((first - size, first + length), 2):
        remote = place_in(dice, stage.regions.constants, size, WORD_BYTES, local)
        start(worker, script, "read", aim_at_worker(stage, worker), remote, local, size)


def signal(stage: Stage, worker: Worker) -> None:
    """Some cores wait for a flag, which is stored, put or counted up, often after data."""
    dice = stage.dice
    if len(stage.free_flags) < 8:
        return
    flag, value = stage.free_flags.pop(), dice.word() or 1
    if dice.chance(0.2):
        script, receivers = worker.script(), [worker]
        script.emit("sw", rs2=script.set(script.second, value), **scalar.based(script, flag))
    else:
        script = worker.script(*DATA_CORES)
        aim = aim_at_many(stage, worker) if dice.chance(0.4) else aim_at_worker(stage)
        if dice.chance(0.5):
            write(stage, worker, script, aim)
        if dice.chance(0.5):
            start(worker, script, "put", aim, flag, value)
        else:
            for part in (share := dice.randint(0, value), value - share):
                start(worker, script, "add", aim, flag, part)
        receivers = aim.receivers
    for receiver in dice.choices(receivers, k=min(len(receivers) + 1, 4)) if receivers else ():
        if dice.chance(0.5):
            receiver.script().call("wait.eq", flag, value)
        else:
            receiver.script().call("wait.ge", flag, dice.pick(value, dice.randint(0, value)))


def _some_reader_aim(stage: Stage) -> Aim:
    return aim_at_dram(stage) if stage.dice.chance(0.4) else aim_at_worker(stage)


def _some_writer_aim(stage: Stage, sender: Worker) -> Aim:
    return aim_at_many(stage, sender) if stage.dice.chance(0.35) else _some_reader_aim(stage)


def _fields(stage: Stage, place: Place) -> dict[str, int]:
    """Of a target for that place. The fields that it should ignore are random."""
    dice = stage.dice
    x, y = _coordinates(stage, place)
    fields = {name: dice.getrandbits(width) for name, width in TARGET.widths.items()}
    chosen = {"noc": dice.chance(stage.noc_1_share), "posted": dice.chance(0.3), "multicast": 0}
    return fields | chosen | {"x": x, "y": y}


def _coordinates(stage: Stage, place: Place) -> list[int]:
    plan = stage.floorplan
    lines = plan.arch.worker_columns[: plan.width], plan.arch.worker_rows[: plan.height]
    return [
        FIRST_VIRTUAL + line.index(at) if at in line and stage.dice.chance(0.5) else at
        for at, line in zip(place, lines, strict=True)
    ]
