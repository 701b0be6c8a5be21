"""Acts of one core: RV32IM code drawn from the instruction table, and the simple extensions."""

from waferlab.firmware.riscv.isa import OPCODE_MASK
from waferlab.firmware.riscv.rv32 import RV32IM
from waferlab.firmware.tensix.cores import COMPUTE_CORES, RAM_BASE
from waferlab.firmware.tensix.random_programs.script import SP, Script
from waferlab.firmware.tensix.random_programs.stage import Stage, Worker, place_in


def _with_opcode(*opcodes: int) -> list[str]:
    return [each.name for each in RV32IM if each.match & OPCODE_MASK in opcodes]


LOADS, STORES, HALTING = _with_opcode(0x03), _with_opcode(0x23), _with_opcode(0x73)
_BRANCHES = _with_opcode(0x63)
_ARITHMETIC = _with_opcode(0x0F, 0x13, 0x17, 0x33, 0x37)


def size_of(access: str) -> int:
    return {"b": 1, "h": 2, "w": 4}[access[1]]


def access(script: Script, name: str, address: int) -> None:
    dice = script.dice
    if name in STORES and dice.chance(0.6):
        script.emit(name, rs2=script.set(script.second, dice.word()), **based(script, address))
    else:
        script.emit(name, **based(script, address))


def based(script: Script, address: int) -> dict[str, int]:
    """The operands `rs1` and `imm` that give that address."""
    offset = script.dice.pick(0, script.dice.randint(-2048, 2047))
    return {"rs1": script.set(script.first, address - offset), "imm": offset}


def scalar_code(_: Stage, worker: Worker) -> None:
    script, dice = worker.script(), worker.dice
    for _piece in range(dice.randint(1, 5)):
        dice.weighted({_straight: 6, _skip: 2, _loop: 1, _stack: 0.3})(worker, script)


def every_instruction(_: Stage, worker: Worker) -> None:
    """Each core has a decoder of its own, and chance alone would seldom try them all."""
    script, dice = worker.script(), worker.dice
    for name in dice.sample(names := _ARITHMETIC + LOADS + STORES + _BRANCHES, len(names)):
        script.set(dice.choice(script.registers), dice.word())
        if name in _BRANCHES:
            with script.skip(name):
                script.emit(dice.choice(_ARITHMETIC))
        elif name in _ARITHMETIC:
            script.emit(name)
        else:
            access(script, name, RAM_BASE + size_of(name) * dice.randrange(16))


def small_things(stage: Stage, worker: Worker) -> None:
    dice = worker.dice
    if dice.chance(0.3):
        worker.script(*COMPUTE_CORES).call("drain")
    elif dice.chance(0.3):
        worker.script().delay(dice.randint(1, 60))
    else:
        worker.script().call("host" if dice.chance(0.15) else "cycle")


def _straight(worker: Worker, script: Script) -> None:
    dice, regions = worker.dice, worker.regions
    for _ in range(dice.randint(1, 3)):
        if dice.chance(0.5):
            if dice.chance(0.5):  # since chains of results decay to zero
                script.set(dice.choice(script.registers), dice.word())
            script.emit(dice.choice(_ARITHMETIC))
            continue
        name = dice.choice(LOADS + STORES)
        ram = range(RAM_BASE, RAM_BASE + worker.arch.ram_bytes)
        places = [ram, ram, regions.busy, regions.busy[:64], regions.open]
        region = dice.choice(places + [regions.constants] * (name in LOADS))
        address = place_in(dice, region, size_of(name), size_of(name))
        access(script, name, address)
        if dice.chance(0.3):
            access(script, "lw", address & ~3)


def _loop(worker: Worker, script: Script) -> None:
    script.set(script.counter, worker.dice.randint(1, 8))
    top = script.pc
    _straight(worker, script)
    script.count_down(top)


def _skip(worker: Worker, script: Script) -> None:
    dice = worker.dice
    if dice.chance(0.15):
        script.emit("auipc", rd=script.first, imm=0)
        script.emit("jalr", rs1=script.first, imm=12 + dice.getrandbits(1))  # bit 0 is dropped
        script.words.append(0)
    else:
        with script.skip(dice.choice([*_BRANCHES, "jal"])):
            _straight(worker, script)


def _stack(worker: Worker, script: Script) -> None:
    """Use the stack down to its last byte."""
    frame = 16 * worker.dice.randint(1, 8)
    script.set(SP, RAM_BASE + frame)
    script.emit("addi", rd=SP, rs1=SP, imm=-frame)
    script.emit("sw", rs1=SP, imm=0)
    script.emit("lw", rs1=SP, imm=0)
