"""Data and control tasks that take what is forecast to arrive on a color."""

from waferlab.firmware.wse import registers as reg
from waferlab.firmware.wse.features import HALVES
from waferlab.firmware.wse.random_programs.circuits import Wavelet
from waferlab.firmware.wse.random_programs.mechanisms import Mechanism
from waferlab.firmware.wse.random_programs.scalar import straight
from waferlab.firmware.wse.random_programs.script import Resource, Script, task_entry
from waferlab.firmware.wse.random_programs.tensor import Port


def by_tasks(script: Script, port: Port, kept: list[Wavelet], control_task: int) -> None:
    """Unblock the channel until its tasks have counted the wavelets down."""
    assert port.color is not None
    channel = port.color if script.arch.generation == 2 else port.number
    left, since = script.countdown(port.color), len(script.notes)
    unknown = any(each.any_number for each in kept)
    data = [each for each in kept if not each.commands]
    controls = [each for each in kept if each.task != reg.NO_TASK]
    base = _choose_base(script, channel, control_task)
    slot = (base + control_task) % reg.CONTROL_TASKS
    held: list[Resource] = [("color", port.color), ("input", port.number)]
    held += [("control task", slot), ("control task", base)]
    if data:
        label = _handler(script, channel, None if unknown else left)
        script.set(reg.TASK, channel, task_entry(label, data=True))
        # Where the two share an entry, a rotation would count data that is not to be counted.
        if reg.ROTATION.count(script.arch) and not (unknown and slot == base):
            if rotations := _perhaps_rotate(script, channel, left):
                script.set(reg.CONTROL_TASK, base, task_entry(label))
            held += rotations
    if controls:
        script.set(reg.CONTROL_TASK, slot, task_entry(_handler(script, channel, left)))
    script.note(Mechanism.DATA_TASK, data and not unknown)
    script.note(Mechanism.CONTROL_TASK, controls)
    script.note(Mechanism.CONTROL_BASE, controls and base)
    count = len(controls) + len(data) * (not unknown)
    script.emit(f"li t6, {count}", f"sh t6, {left}", f"task.unblock {channel}")
    script.hold(left, held, since=since)


def _choose_base(script: Script, queue: int, task: int) -> int:
    """A `CONTROL_BASE` that puts the task, and task 0, where no live channel has its own."""
    if not reg.CONTROL_BASE.count(script.arch):
        return 0
    taken = {slot for kind, slot in script.holders if kind == "control task"}
    bases = [
        base
        for base in range(reg.CONTROL_TASKS)
        if not taken & {base, (base + task) % reg.CONTROL_TASKS}
    ]
    # Entry 31 means no task only without a base, so it is the one most worth reaching.
    corners = [base for base in bases if base in (0, (reg.NO_TASK - task) % reg.CONTROL_TASKS)]
    base = script.dice.choice(script.dice.pick(bases, corners or bases))
    script.set(reg.CONTROL_BASE, queue, script.dice.getrandbits(10) * reg.CONTROL_TASKS + base)
    return base


def _perhaps_rotate(script: Script, queue: int, holder: str) -> list[Resource]:
    """Turn on some free rotations, until the holder has been waited for."""
    dice = script.dice
    free = [each for each in range(reg.ROTATIONS) if ("rotation", each) not in script.holders]
    chosen = [each for each in free if dice.chance(0.4)]
    for number in chosen:
        limit = dice.randint(0, 4)
        script.store(reg.ROTATION_LIMIT, number, limit)
        script.store(reg.ROTATION_COUNT, number, dice.pick(0, limit, limit + 1, 0xFFFF))
        script.store(reg.ROTATION, number, reg.ROTATION_SETTINGS.pack(queue=queue, on=1))
        script.afterwards.setdefault(holder, []).extend(
            [
                script.load(reg.ROTATION_COUNT, number),
                f"sh zero, {script.place(reg.ROTATION, number)}",
            ]
        )
    script.note(Mechanism.ROTATION, chosen)
    return [("rotation", number) for number in chosen]


def _accumulate(script: Script) -> None:
    """As a sparse kernel does, with the wavelet's index and value, as far as the tile can."""
    arch = script.arch
    script.emit(*["srli t6, a0, 16", "andi t6, t6, 15", "t.index t6"] * arch.indexing)
    script.emit("li t6, 3", "dsr.mem va0, s0, t6", *["dsr.options va0, indexed=1"] * arch.indexing)
    script.emit("t.faddh va0, va0, a0" if arch.has(HALVES) else "t.mov16 va0, a0")


def _handler(script: Script, channel: int, left: str | None) -> str:
    dice = script.dice
    with script.handler() as label, script.perhaps_skipped():
        script.emit(f"sw a0, {dice.randrange(0, 64, 4)}(s0)")
        if dice.chance(0.3):
            _accumulate(script)
        straight(script)
        if left:
            more = script.label()
            script.emit(f"lhu t6, {left}", "addi t6, t6, -1", f"sh t6, {left}")
            script.emit(f"bnez t6, {more}", f"task.block {channel}", f"{more}:")
    return label
