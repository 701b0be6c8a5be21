"""Acts that make a worker fault or stall. Many are wrong by the least amount that can be."""

from collections.abc import Callable

from waferlab.firmware.tensix.arch import DRAM_CHANNELS
from waferlab.firmware.tensix.commands import (
    ISSUED,
    OPERANDS,
    SCRATCH,
    VECTOR_PROGRAM,
    Format,
    Function,
    Op,
    Shape,
    Src,
)
from waferlab.firmware.tensix.cores import (
    BUFFERS,
    COMPUTE_CORES,
    CORE,
    DATA_CORES,
    HANDLE,
    INSTRUCTIONS,
    RAM_BASE,
    WORD_BYTES,
    Core,
)
from waferlab.firmware.tensix.faults import Fault
from waferlab.firmware.tensix.flits import MAX_TRANSFER
from waferlab.firmware.tensix.floorplan import FIRST_VIRTUAL
from waferlab.firmware.tensix.random_programs import buffers, compute, scalar, transfers
from waferlab.firmware.tensix.random_programs.script import SP
from waferlab.firmware.tensix.random_programs.stage import Stage, Worker, place_in

Act = Callable[[Stage, Worker], None]


def _of_the_core(_: Stage, worker: Worker) -> None:
    dice, arch, script = worker.dice, worker.arch, worker.script()
    match dice.randrange(5):
        case 0:
            word = dice.pick(
                0,
                dice.getrandbits(32),
                dice.choice(INSTRUCTIONS).match ^ 1 << dice.randrange(7, 32),
            )
            script.words.append(0 if CORE.instructions.decode(word) else word)
        case 1:
            target = dice.pick(arch.code_bytes, script.pc + 2, RAM_BASE, 1 << dice.randint(20, 31))
            script.emit("jalr", **scalar.based(script, target))
        case 2:
            script.emit(dice.choice(scalar.HALTING))
        case 3:
            script.set(SP, RAM_BASE + 16)
            script.emit("addi", rd=SP, rs1=SP, imm=dice.pick(-17, -32))
        case 4:
            names = [each.name for each in INSTRUCTIONS if each.name.startswith("noc.")]
            script.emit(dice.choice(["issue", "drain"] if script.role in DATA_CORES else names))


def _address(_: Stage, worker: Worker) -> None:
    dice, arch, script = worker.dice, worker.arch, worker.script()
    outside = arch.l1_bytes, RAM_BASE - 4, RAM_BASE + arch.ram_bytes, 1 << dice.randint(22, 31)
    address = dice.pick(*outside, RAM_BASE ^ 1 << dice.randint(20, 31), RAM_BASE, 64)
    address += dice.pick(0, 0, 0, 1, 2)
    if dice.chance(0.4):
        script.call(dice.pick("wait.eq", "wait.ge"), address, 0)
    else:
        scalar.access(script, dice.choice(scalar.LOADS + scalar.STORES), address + (address == 64))


def _raised(_: Stage, worker: Worker) -> None:
    dice = worker.dice
    own = dice.randint(Fault.ASSERTION, max(Fault))
    unknown = dice.pick(0, max(Fault) + 1, own | 1 << dice.randint(5, 31))
    worker.script().call(
        "fault", dice.pick(own, own, own, dice.choice(list(Fault)), unknown), dice.word()
    )


def _pages(_: Stage, worker: Worker) -> None:
    dice, script = worker.dice, worker.script()
    channel = buffers.new_channel(worker, script.role, script.role)
    held = dice.randint(0, channel.capacity)
    script.call("cb.push", channel.handle, held)
    script.call("cb.wait", channel.handle, held)
    extra = dice.pick(1, 1, 0x1_0000, 1 << 31)
    match dice.randrange(3):
        case 0:
            script.call("cb.push", channel.handle, channel.capacity - held + extra)
        case 1:
            script.call("cb.pop", channel.handle, held + extra)
        case 2:
            name = dice.choice([each.name for each in INSTRUCTIONS if each.name.startswith("cb.")])
            script.call(
                name, HANDLE.pack(buffer=BUFFERS << dice.pick(0, dice.randrange(11)), capacity=4), 1
            )


def _command(_: Stage, worker: Worker) -> None:
    dice, engine = worker.dice, worker.engine
    unpack, math, pack = map(worker.script, COMPUTE_CORES)
    mode = {"wide": engine.wide, "whole": engine.whole}
    tiled = {"stride": 0, "address": worker.regions.busy.start}
    match dice.randrange(9):
        case 0:
            script = worker.script(*COMPUTE_CORES)
            op = dice.choice([each for each in range(32) if each not in ISSUED[script.role]])
            script.call("issue", dice.pick(0x80, dice.getrandbits(27) << 5) | op, 0)
        case 1:
            unpack.issue(dice.pick(Op.UNPACK, Op.GRANT), src=dice.pick(0, 3), format=0, **tiled)
        case 2:
            fmt = dice.pick(Format.BFP8, dice.randint(5, 7))
            unpack.issue(Op.UNPACK, src=Src.B, format=fmt, **tiled | {"stride": fmt == Format.BFP8})
        case 3:
            wrong = dice.pick({"format": dice.randint(3, 7)}, {"stride": 4}, {"accumulate": 1})
            pack.issue(Op.PACK, tile=0, **tiled | {"format": Format.BFP8, "accumulate": 0} | wrong)
        case 4:
            op, src = dice.pick((Op.COPY, 0), (Op.MOVE, 0), (Op.MOVE, 3), (Op.MAX, 1))
            math.issue(op, src=src, shape=Shape.WHOLE)
        case 5:
            math.issue(Op.DEFINE, function=dice.randint(len(Function), 31), a=0, immediate=1)
        case 6:  # a store writes no register
            math.issue(Op.DEFINE, function=Function.INDEX, d=3, **mode)
            math.issue(Op.DEFINE, function=Function.STORE, a=3, d=5, value=0, **mode)
            function = dice.choice([each for each in Function if OPERANDS[each]])
            operands = dict.fromkeys("abc", 3) | {dice.choice(OPERANDS[function]): dice.pick(5, 11)}
            math.issue(Op.DEFINE, function=function, immediate=0, value=0, **operands | mode)
        case 7:
            math.issue(Op.DEFINE, function=Function.INDEX, **mode)
            mode[dice.choice(list(mode))] ^= 1
            if dice.chance(0.5):
                math.issue(Op.RUN, **mode)
            math.issue(Op.DEFINE, function=Function.INDEX, **mode)
        case 8:
            math.set(math.counter, VECTOR_PROGRAM + 1)
            top = math.pc
            math.issue(Op.DEFINE, function=Function.INDEX, **mode)
            math.count_down(top)


def _tile(_: Stage, worker: Worker) -> None:
    dice, engine, l1_bytes = worker.dice, worker.engine, worker.arch.l1_bytes
    unpack, math, pack = map(worker.script, COMPUTE_CORES)
    mode = {"wide": engine.wide, "whole": engine.whole}
    beyond = dice.pick(compute.tiles_in_half(worker), compute.tiles_in_half(worker), SCRATCH - 1)
    fmt = dice.pick(Format.BF16, Format.FP32, Format.BFP8)
    stride = 0 if fmt is Format.BFP8 else dice.pick(0, 1, 9, 1 << dice.randrange(15))
    last = max(l1_bytes - compute.tile_bytes(fmt, stride), 0)
    address = dice.pick(
        last + WORD_BYTES,
        last + WORD_BYTES,
        2**32 - WORD_BYTES,
        1 << dice.randint(22, 31),
        last + dice.pick(1, 2, 4, 8),
    )
    place = {"format": fmt, "stride": stride, "address": address}
    match dice.randrange(5):
        case 0:
            math.issue(Op(dice.randint(Op.MATMUL, Op.MOVE)), tile=beyond, src=1, shape=1, **mode)
        case 1:
            function = dice.pick(Function.LOAD, Function.STORE, Function.STORE_RAW)
            tile = dice.pick(beyond, SCRATCH | 32 << dice.randrange(27), 32 << dice.randrange(27))
            math.issue(Op.DEFINE, function=function, immediate=1, value=tile, **mode)
        case 2:
            pack.issue(Op.PACK, tile=dice.pick(beyond, SCRATCH), accumulate=0, **mode | place)
        case 3:
            pack.issue(Op.PACK, tile=0, accumulate=0, **mode | place)
        case 4:
            unpack.issue(Op.UNPACK, src=dice.choice(list(Src)), **place)


def _target(stage: Stage, worker: Worker) -> None:
    dice, plan, script = stage.dice, stage.floorplan, worker.script(*DATA_CORES)
    name, aim = dice.pick("read", "write", "put", "add"), transfers.aim_at_worker(stage)
    match dice.randrange(4):
        case 0:
            if name != "read" and dice.chance(0.5):
                aim = transfers.aim_at_many(stage, worker)
            field = dice.choice(["x", "y"] + ["start_x", "start_y"] * aim.fields["multicast"])
            side, workers = (
                (plan.arch.columns, plan.width) if "x" in field else (plan.arch.rows, plan.height)
            )
            aim = aim.but(
                **{
                    field: dice.pick(
                        side, 16, 17, FIRST_VIRTUAL + workers, 32 + aim.fields[field] % 32
                    )
                }
            )
        case 1:
            taken = {
                *plan.workers.values(),
                *(port for ports in plan.dram_groups for port in ports),
            }
            x, y = dice.choice([each for each in plan.places if each not in taken] or [(17, 17)])
            aim = aim.but(x=x, y=y)
        case 2:
            name, aim = dice.pick(
                ("add", transfers.aim_at_dram(stage)),
                ("read", transfers.aim_at_many(stage, worker)),
            )
        case 3:
            name, aim = (
                dice.pick("write", "put", "add"),
                transfers.aim_at_many(stage, worker).but(posted=0),
            )
            count = len(aim.receivers)
            aim = aim._replace(
                receivers=[worker] * dice.pick(count + 1, abs(count - 1), count ^ 128)
            )
    local = stage.regions.constants.start
    transfers.start(
        worker, script, name, aim, stage.regions.busy.start, local, dice.pick(4, 4, 64, 0)
    )


def _span(stage: Stage, worker: Worker) -> None:
    """Of a transfer. With two mistakes at once, the order of the checks shows."""
    dice, arch, script = stage.dice, worker.arch, worker.script(*DATA_CORES)
    aim = dice.pick(transfers.aim_at_worker, transfers.aim_at_dram)(stage)
    name = dice.pick(
        "read", "read", "write", "write", "put" if aim.dram else dice.pick("put", "add")
    )
    length = 1 + 32 * dice.randrange(8) if name in ("read", "write") else 4
    remote, local = (aim.dram or stage.regions.busy).start, stage.regions.own[script.role].start
    end = dice.randint(1, DRAM_CHANNELS) * arch.dram_bytes if aim.dram else arch.l1_bytes
    for mistake in dice.sample(range(4), dice.pick(1, 1, 2)):
        if mistake == 0:
            length = dice.pick(MAX_TRANSFER + 1, 1 << dice.randint(14, 23))
        elif mistake == 1:
            local = (
                dice.pick(arch.l1_bytes + 1 - length, 2**32 - 32, 1 << dice.randint(22, 31)) % 2**32
            )
        elif mistake == 2:
            remote = (
                dice.pick(end + 1 - length, end + 1 - length, 2**32 - 32, remote | 1 << 31) % 2**32
            )
        else:
            remote ^= dice.pick(1, 2, 4, 8, 16)
    transfers.start(worker, script, name, aim, remote, local, length)


def _early_use(stage: Stage, worker: Worker) -> None:
    """The core may have forgotten the read, if it has started more than four."""
    dice, script = stage.dice, worker.script(*DATA_CORES)
    mover = worker.movers[script.role]
    while len(mover.landings) < dice.pick(1, 3, 6):
        transfers.read(stage, worker)
    if dice.chance(0.3):  # a barrier on something else is no help
        transfers.barrier(worker, script, dice.pick(0xEE, 0x01, 0x10))
    span = dice.choice([each.span for each in mover.landings] or [stage.regions.busy])
    address = dice.pick(span[0], span[-1], dice.choice(span))
    before = min(dice.pick(0, 40), address)
    match dice.randrange(3):
        case 0:
            name = dice.choice(scalar.LOADS)
            scalar.access(script, name, address - address % scalar.size_of(name))
        case 1:
            script.call("noc.check", address - before, before + 1)
        case 2:
            aim, first = transfers.aim_at_worker(stage), address - before
            remote = stage.regions.busy.start + first % WORD_BYTES
            transfers.start(worker, script, "write", aim, remote, first, before + 1)


def _changed_source(stage: Stage, worker: Worker) -> None:
    """Whether it faults is a race, which the two cores start together."""
    dice, busy, script = stage.dice, stage.regions.busy, worker.script(*DATA_CORES)
    writer = worker.script(*dice.pick(DATA_CORES, tuple(Core), (Core.PACK,), (Core.PACK,)))
    length = dice.pick(MAX_TRANSFER, dice.randint(300, 4000))
    first = place_in(dice, busy, length)
    last, aim = first + length - 1, transfers.aim_at_dram(stage)
    ready, gate = (buffers.new_channel(worker).handle for _ in range(2))
    writer.call("cb.push", ready, 1)
    script.call("cb.wait", ready, 1)
    assert aim.dram
    transfers.start(
        worker, script, "write", aim, aim.dram.start + first % WORD_BYTES, first, length
    )
    script.call("cb.push", gate, 1)
    writer.call("cb.wait", gate, 1)
    if writer.role is Core.PACK and not worker.engine.committed and dice.chance(0.8):
        compute.math(worker, Op.COMMIT)
        worker.engine.committed.append([0])
        address = max(last - dice.pick(2047, 0, -WORD_BYTES, dice.randrange(64)), busy.start) & ~15
        writer.issue(
            Op.PACK, whole=worker.engine.whole, tile=0, format=0, stride=0, address=address
        )
    elif writer.role in DATA_CORES and dice.chance(0.7):
        aim = transfers.aim_at_worker(stage, worker)
        if dice.chance(0.4):
            local = dice.pick(last, last - dice.randrange(32))
            transfers.start(worker, writer, "read", aim, local, local, dice.pick(1, 32))
        else:
            transfers.start(worker, writer, dice.pick("put", "add"), aim, last & ~3, 1)
    else:
        scalar.access(writer, "sb", dice.pick(last, last, dice.randint(first, last)))


def _early_stop(stage: Stage, worker: Worker) -> None:
    for _ in range(stage.dice.randint(1, 4)):
        stage.dice.pick(transfers.read, transfers.write, transfers.words)(stage, worker)
    for mover in worker.movers.values():
        mover.owed &= stage.dice.pick(0, 0, stage.dice.getrandbits(8))


def _stall(stage: Stage, worker: Worker) -> None:
    dice, script, channel = worker.dice, worker.script(), buffers.new_channel(worker)
    match dice.randrange(6):
        case 0:
            script.call(
                dice.pick("wait.eq", "wait.ge"), stage.free_flags[0], 1 << dice.randrange(32)
            )
        case 1:
            script.call("cb.wait", channel.handle, 1 << dice.randrange(32))
        case 2:
            script.call("cb.reserve", channel.handle, dice.pick(channel.capacity + 1, 0x1_0000))
        case 3:
            for _ in range(3):
                worker.script(Core.UNPACK).issue(Op.GRANT, src=1 + script.role % 2)
            worker.script(Core.UNPACK).call("drain")
        case 4:
            for _ in range(worker.arch.queue_depth + 3):
                worker.script(Core.PACK).issue(Op.RELEASE, whole=worker.engine.whole)
        case 5:
            for _ in range(3):
                if dice.chance(0.5):
                    compute.math(worker, Op.COMMIT)
                else:
                    compute.math(worker, dice.pick(Op.ADD, Op.COPY), tile=0, keep=0, src=Src.B)
            worker.script(Core.MATH).call("drain")


MISTAKES: dict[Act, float] = {
    _of_the_core: 4,
    _address: 2.5,
    _raised: 4,
    _pages: 3,
    _command: 5,
    _tile: 4,
    _target: 4,
    _span: 5,
    _early_use: 4,
    _changed_source: 5,
    _early_stop: 3,
    _stall: 4,
}
