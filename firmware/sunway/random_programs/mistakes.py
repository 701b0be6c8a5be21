"""Last acts that will probably fault or stall. The model decides whether they do."""

from collections.abc import Callable

from waferlab.firmware.riscv import rv64, rvv
from waferlab.firmware.sunway.cores import FORBIDDEN, FORWARDING, ISA, OWN, Csr, Mode, Role
from waferlab.firmware.sunway.faults import Fault
from waferlab.firmware.sunway.memory_map import ADDRESS_BITS, WORD_BYTES, remote
from waferlab.firmware.sunway.random_programs import solo, transfers
from waferlab.firmware.sunway.random_programs.script import SP, Script
from waferlab.firmware.sunway.random_programs.stage import Stage
from waferlab.firmware.sunway.random_programs.together import wait_for

Act = Callable[[Stage, Script], None]
_ACCESSES = [*solo.OFFSET_ACCESSES, *rvv.MEMORY, *rv64.ATOMIC, *FORWARDING]


def _illegal_word(_: Stage, script: Script) -> None:
    """One bit away from an instruction. A change of the opcode is the easiest to notice."""
    dice = script.dice
    while True:
        script.emit(dice.choice(dice.pick(list(ISA), list(rv64.RV64), OWN)))
        word = script.words.pop() ^ 1 << dice.randrange(dice.pick(0, 7, 7), 32)
        if not ISA.decode(word):
            if dice.chance(0.5):  # so that it is the second of a pair
                script.emit("fence")
                script.emit("addi", rd=script.counter, rs1=0)
            script.words.append(word)
            return


def _bad_vector(stage: Stage, script: Script) -> None:
    dice = script.dice
    if dice.chance(0.3):
        script.emit("vsetivli", vtype=dice.getrandbits(dice.pick(6, 6, 10)))
        return
    bits = dice.pick(8, 16, 32, 64)
    solo.set_type(script, bits, 256 // bits)
    for operation in dice.sample(list(rvv.OPERATIONS.values()), 3):
        script.emit(operation.instruction)
    script.access("vle64.v", stage.tables[0])


def _bad_control(_: Stage, script: Script) -> None:
    dice = script.dice
    if dice.chance(0.4):
        script.emit("csrrwi", csr=Csr.FRM, imm=dice.randint(5, 7))
        solo.set_type(script, 64, 4)
        for name in dice.sample(["fadd.d", "fcvt.w.s", "fdiv.s", "vfadd.vv", "vfmv.v.f"], 3):
            script.emit(name)
    else:
        number = dice.choice(list(Csr)) ^ dice.pick(0, 1 << dice.randrange(12))
        script.emit(dice.pick("csrrw", "csrrs", "csrrci"), csr=number)


def _edge(stage: Stage) -> int:
    """An aligned address beside the start or the end of a region, or far from any."""
    dice = stage.dice
    region = dice.pick(stage.ldm, stage.code, stage.main)
    edge = dice.pick(region.start, region.stop) - dice.pick(0, WORD_BYTES)
    far = dice.pick(
        0, edge | 1 << dice.randrange(ADDRESS_BITS - 4, 64), edge ^ 1 << dice.randrange(16, 33)
    )
    return dice.pick(edge, edge, far, remote(dice.randrange(4), edge % 2**33))


def _bad_jump(stage: Stage, script: Script) -> None:
    dice = stage.dice
    if dice.chance(0.3):
        script.emit(dice.pick("jal", "beq", "bge"), target=dice.pick(2, 6, -2))
        return
    inside = dice.choice(stage.code[::4])
    target = dice.pick(
        stage.code.stop, stage.code.start - 4, inside + 2, inside | 1 << dice.randrange(25, 64), 0
    )
    script.access("jalr", target)


def _bad_access(stage: Stage, script: Script) -> None:
    dice, access = stage.dice, stage.dice.choice(_ACCESSES)
    solo.set_type(script, 64, 4)
    address = _edge(stage)
    if dice.chance(0.4):
        address = dice.pick(address, stage.busy(script)[0]) + (1 << dice.randrange(5))
    script.access(access, address)


def _halt(_: Stage, script: Script) -> None:
    dice = script.dice
    if dice.chance(0.3):
        script.emit("ebreak")
        return
    script.call("fault", dice.pick(*Fault, 0, 31, 33), dice.getrandbits(64))


def _overflow(stage: Stage, script: Script) -> None:
    solo.stack(stage, script)
    script.emit("addi", rd=SP, rs1=script.dice.pick(SP, SP, 0), imm=-script.dice.pick(1, 16, 2048))


def _wrong_core(_: Stage, script: Script) -> None:
    script.emit(script.dice.choice(FORBIDDEN[script.core.role]))


def _endless_wait(stage: Stage, script: Script) -> None:
    if script.dice.chance(0.2):
        script.emit("jal", rd=0, target=0)
        return
    in_ldm = script.core.role is Role.CPE and script.dice.chance(0.7)
    wait_for(script, stage.ldm_flag() if in_ldm else stage.main_flag(), stage.initial + 1)


def _bad_put(_: Stage, script: Script) -> None:
    dice = script.dice
    name, target = (
        dice.pick("putr", "putc"),
        dice.pick(0, 1, dice.randrange(10), 1 << dice.randrange(64)),
    )
    for _turn in range(dice.pick(1, 40)):
        script.call(name, target)


def _lonely(_: Stage, script: Script) -> None:
    script.call(script.dice.pick("getr", "getc", "sync.row", "sync.column", "sync.array"), -1)


def _bad_transfer(stage: Stage, script: Script) -> None:
    dice = stage.dice
    good = transfers.drawn(stage, stage.ldm_flag(), dice.choice(list(Mode)))
    field = dice.pick("memory", "ldm", "size", "reply", "block", "gap")
    changes = [
        {field: getattr(good, field) + dice.pick(1, 2)},
        {dice.pick("memory", "ldm", "reply"): _edge(stage)},
        {"mode": dice.pick(3, 4, 1 << dice.randrange(2, 32))},
        {"mode": Mode.BROADCAST, "mask": dice.pick(0, 256, 1 << stage.floorplan.height, 1)},
        {"mode": Mode.ROW, "block": 0},
        {"memory": stage.main.stop - 4 * dice.randint(1, 20)},
        {"memory": stage.main.start, "block": 8, "gap": -dice.pick(12, 2**24 + 64)},
        {"ldm": stage.ldm.stop - 4 * dice.randint(1, 20)},
    ]
    transfers.start(script, good._replace(**dice.choice(changes)))


def _too_soon(stage: Stage, script: Script) -> None:
    dice = stage.dice
    for _ in range(dice.pick(1, 1, 2, 5)):
        transfers.start(script, transfer := transfers.drawn(stage, stage.ldm_flag()))
    address = transfer.ldm + dice.pick(0, transfer.size - 1, dice.randint(0, transfer.size))
    name = dice.pick("lb", "sb", "sb", "vldd", "vstd")
    script.access(name, address & -solo.alignment(ISA[name]))


def _bad_spawn(stage: Stage, script: Script) -> None:
    dice = stage.dice
    address = dice.pick(stage.code.stop, stage.code.start + 2, stage.code.start - 4)
    if dice.chance(0.7):
        address = stage.code.start  # which holds a table, so someone had better be absent
    absent = 1 << dice.randrange(stage.floorplan.cpes, 65) if address == stage.code.start else 0
    if absent != 1 << 64:
        script.call("spawn", address, absent | dice.getrandbits(stage.floorplan.cpes) | 1)


_BOTH: dict[Act, float] = {
    _illegal_word: 4,
    _bad_vector: 2,
    _bad_control: 1.5,
    _bad_jump: 1,
    _bad_access: 5,
    _halt: 1,
    _overflow: 0.7,
    _wrong_core: 0.7,
    _endless_wait: 0.5,
}
MISTAKES: dict[Role, dict[Act, float]] = {
    Role.MPE: _BOTH | {_bad_spawn: 2, _wrong_core: 2, _illegal_word: 10},
    Role.CPE: _BOTH | {_bad_put: 1.5, _lonely: 0.7, _bad_transfer: 5, _too_soon: 2},
}
