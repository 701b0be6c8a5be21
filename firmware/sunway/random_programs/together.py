"""Acts in which cores wait for one another: flags, barriers, messages and calls to the host."""

from collections import Counter

from waferlab.firmware.sunway.cores import EVERYONE, FORWARDING, Role
from waferlab.firmware.sunway.floorplan import MPE, Core
from waferlab.firmware.sunway.memory_map import remote
from waferlab.firmware.sunway.random_programs.script import A0, A1, A7, Script
from waferlab.firmware.sunway.random_programs.solo import OFFSET_ACCESSES, alignment, fill
from waferlab.firmware.sunway.random_programs.stage import Stage

_STORES = [each for each in OFFSET_ACCESSES if each.match & 0x20]


def wait_for(script: Script, address: int, value: int) -> None:
    """Spin until that word has that value, in one of the ways in which compilers write it."""
    dice, got, wanted = script.dice, script.counter, script.second
    script.set(wanted, value % 2**32)
    if dice.chance(0.6):
        script.set(script.first, address)
        top = script.pc
        script.emit("lwu", rd=got, rs1=script.first, imm=0)
    else:
        top = script.pc
        script.access("lwu", address, rd=got)
    if dice.chance(0.1):
        script.emit("fence")
    if dice.chance(0.7):
        script.emit("bne", rs1=got, rs2=wanted, target=top - script.pc)
    else:
        with script.skip("beq", rs1=got, rs2=wanted):
            script.emit("jal", rd=0, target=top - script.pc)


def flag(stage: Stage, script: Script) -> None:
    """It sets a word of main memory, on which others of its group spin."""
    dice, address = stage.dice, stage.main_flag()
    others = [each for each in (stage.mpe(script), *stage.cpes(script)) if each is not script]
    script.delay(dice.randint(1, 40))
    if dice.chance(0.7):
        script.access("sw", address, rs2=script.set(script.second, stage.initial + 1))
    else:
        script.call("amoadd.w", address, 1)
    for other in dice.sample(others, dice.randint(1, min(3, len(others)))):
        wait_for(other, address, stage.initial + 1)


def to_another_group(stage: Stage, script: Script) -> None:
    dice, sender = stage.dice, stage.mpe(script)
    if others := [each for each in range(stage.floorplan.groups) if each != script.core.group]:
        group, address = dice.choice(others), stage.main_flag()
        for store in dice.choices(_STORES, k=dice.randint(0, 12)):
            place = stage.place(stage.main_busy[0], alignment(store), alignment(store))
            sender.access(store, remote(group, place))
        value = sender.set(sender.second, stage.initial + 1)
        sender.access("sw", remote(group, address), rs2=value)
        wait_for(stage.scripts[Core(group, MPE)], address, stage.initial + 1)


def host_call(stage: Stage, script: Script) -> None:
    """The host writes the low word of a1 at a0, in the main memory or in the LDM of the CPE a7."""
    dice = stage.dice
    waiter = dice.choice([script, stage.mpe(script), dice.choice(stage.cpes(script))])
    in_ldm = waiter.core.role is Role.CPE and dice.chance(0.5)
    address = stage.ldm_flag() if in_ldm else stage.main_flag()
    if dice.chance(0.5):
        script.access("lw", stage.main_flags[0] if in_ldm else address)  # into the cache
    for register, value in ((A0, address), (A1, stage.initial + 1), (A7, waiter.core.number)):
        script.set(register, value)
    script.emit("ecall")
    wait_for(waiter, address, stage.initial + 1)


def _barrier(stage: Stage, kind: str, everyone: list[Script], members: list[Script]) -> None:
    dice = stage.dice
    for script in members:
        junk = dice.getrandbits(64) * dice.getrandbits(1) >> len(everyone) << len(everyone)
        named = [each for each in members if each is not script or dice.chance(0.8)]
        script.call(f"sync.{kind}", junk | sum(1 << everyone.index(each) for each in named))


def _sets(stage: Stage, script: Script) -> dict[str, list[Script]]:
    lines = {"row": stage.line(script, True), "column": stage.line(script, False)}
    return lines | {"array": stage.cpes(script)}


def barrier(stage: Stage, script: Script) -> None:
    dice = stage.dice
    kind, everyone = dice.choice(list(_sets(stage, script).items()))
    if dice.chance(0.6):
        for _ in range(dice.pick(1, 1, 3)):
            _barrier(stage, kind, everyone, everyone)
        return
    some = [each for each in everyone if dice.chance(0.5)]
    _barrier(stage, kind, everyone, some)
    _barrier(stage, kind, everyone, [each for each in everyone if each not in some])
    # Another kind must come next, or a CPE that is ahead would be taken for one that is behind.
    for other in ("row", "column") if kind == "array" else ("array",):
        for each in stage.cpes(script):
            each.call(f"sync.{other}", -1)


def messages(stage: Stage, script: Script) -> None:
    dice, along_row = stage.dice, stage.dice.chance(0.5)
    line = stage.line(script, along_row)
    if len(line) == 1:
        return
    # A get names no sender, so it could otherwise take a message of a later act.
    if (bus := tuple(each.core for each in line)) in stage.unsettled:
        _barrier(stage, "row" if along_row else "column", line, line)
    stage.unsettled.add(bus)
    # Several senders put no more than their queues hold, since each also has to get.
    senders = dice.sample(line, dice.pick(1, dice.randint(1, len(line))))
    most = 2 * stage.arch.receive_depth + 8 if len(senders) == 1 else stage.arch.send_depth - 1
    owed, letter = Counter[Script](), "r" if along_row else "c"
    for sender in senders:
        fill(stage, sender, "v", ["i64", "f32"], 0.5)
        others = [each for each in line if each is not sender]
        for _ in range(dice.randint(1, dice.randint(1, most))):
            owed.update(_put(stage, sender, letter, line, dice.pick(others, [dice.choice(others)])))
    for receiver, count in owed.items():
        if dice.chance(0.5):
            receiver.delay(dice.randint(1, 60))
        for _ in range(count):
            receiver.emit(f"get{letter}")


def _put(
    stage: Stage, sender: Script, letter: str, line: list[Script], receivers: list[Script]
) -> list[Script]:
    dice = stage.dice
    to_all = len(receivers) == len(line) - 1 and (len(line) > 2 or dice.chance(0.5))
    if to_all and dice.chance(0.5):
        load = dice.choice([each for each in FORWARDING if each.name.endswith(letter)])
        sender.access(load, stage.place(stage.ldm_busy, alignment(load), alignment(load)))
    else:
        sender.call(f"put{letter}", EVERYONE if to_all else line.index(receivers[0]))
    return receivers
