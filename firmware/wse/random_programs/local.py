"""Work that needs no other PE, and runs beside whatever threads are live."""

from waferlab.firmware.wse import registers as reg
from waferlab.firmware.wse.random_programs.fifos import fifo_code
from waferlab.firmware.wse.random_programs.mechanisms import Mechanism
from waferlab.firmware.wse.random_programs.scalar import fresh_register, scalar_code, straight
from waferlab.firmware.wse.random_programs.script import Script, task_entry
from waferlab.firmware.wse.random_programs.tensor import Request, tensor

_MECHANISMS = {
    reg.MAIN_PRIORITY: Mechanism.MAIN_PRIORITY,
    reg.HIGH_PRIORITY: Mechanism.HIGH_PRIORITY,
    reg.TIMER_CONTROL: Mechanism.STOPWATCH,
}


def local_work(script: Script) -> None:
    arch = script.arch
    kinds = {
        _in_memory: 10,
        scalar_code: 7,
        fifo_code: 2 * bool(arch.fifos),
        _read_register: 2,
        _write_register: 3,
        _refill: 2,
        _chore: 1,
        _give_way: 1,
        _flush: 0.5 * arch.flushing,
        _flush_inputs: 0.5 * arch.flushing,
        _block_threads: 0.5 * arch.priorities,
    }
    script.dice.weighted(kinds)(script)


def _in_memory(script: Script) -> None:
    tensor(script, Request(script.dice.length() if script.dice.chance(0.95) else 0))


def _refill(script: Script) -> None:
    """New values where the threads are busiest, since results decay to zero or NaN."""
    for _ in range(4):
        script.emit(f"sw {fresh_register(script)}, {script.dice.randrange(0, 96, 4)}(s0)")


def _read_register(script: Script) -> None:
    dice = script.dice
    present = [each for each in reg.REGISTERS if each.count(script.arch)]
    status = reg.QUEUES_EMPTY, reg.QUEUES_FULL
    changing = reg.CYCLE, reg.TIMESTAMP, reg.EVENTS, reg.RANDOM, *status
    register = dice.choice(dice.pick(present, [each for each in changing if each in present]))
    if register is reg.RANDOM:
        script.emit("rand.next")
    count = register.count(script.arch)
    for index in range(dice.pick(0, dice.randrange(count)), count)[:3]:
        load, target = dice.pick("lh", "lhu"), dice.choice(script.registers)
        script.emit(f"{load} {target}, {script.place(register, index)}  # {register.name}")
    script.note(Mechanism.REGISTER_READ)
    script.note(Mechanism.QUEUE_STATUS, register in status)


def _write_register(script: Script) -> None:
    """A write that nothing depends on, with any reserved bits, and a read of what it left."""
    dice = script.dice
    value, half = dice.getrandbits(16), dice.getrandbits(1)
    weights = {
        (reg.FLOAT_MODE, 0): 5,
        (reg.RANDOM, half): 1,
        (reg.TASK, script.spare): 1,
        (reg.CONTROL_TASK, reg.NO_TASK): 0.5
        * (("control task", reg.NO_TASK) not in script.holders),
        (reg.STACK_LIMIT, 0): 0.5,
        (reg.LENGTH_MODE, 0): 0.5,
        (reg.TRANSFORM_MASK, 0): 1,
        (reg.MAIN_PRIORITY, 0): 2,
        (reg.HIGH_PRIORITY, half): 4,
        (reg.TIMER_CONTROL, 0): 1,
        (reg.TIMESTAMP, dice.randrange(3)): 0.5,
        (dice.pick(reg.INJECT_HIGH, reg.INJECT_LOW), half): 1,
    }
    register, index = dice.weighted(
        {place: weight for place, weight in weights.items() if place[0].count(script.arch)}
    )
    if register is reg.STACK_LIMIT:
        value = dice.pick(0, script.arch.sram_bytes - 64)
    elif register is reg.FLOAT_MODE:
        script.bf16 = bool(value & 1)
    elif register is reg.LENGTH_MODE:
        value = value & ~1 | script.length_mode
    elif register is reg.TRANSFORM_MASK:
        script.transform_mask = value % (1 << reg.TRANSFORM_MASK_BITS)
    script.store(register, index, value)
    script.emit(script.load(register, index))
    script.note(Mechanism.REGISTER_WRITE)
    if register in _MECHANISMS:
        script.note(_MECHANISMS[register])


def _chore(script: Script) -> None:
    """A local task, which runs when the script next waits."""
    dice = script.dice
    with script.handler() as label, script.perhaps_skipped():
        dice.pick(_in_memory, scalar_code)(script)
    script.set(reg.TASK, script.chore, task_entry(label))
    verbs = ["activate", *["block", "unblock"] * dice.getrandbits(1)]
    dice.shuffle(verbs)
    for verb in verbs:
        part = dice.randint(0, 31)
        script.emit(f"li t6, {script.chore - part}", f"task.{verb} {part}(t6)")


def _give_way(script: Script) -> None:
    """End the task, which cancels any settings, and carry on in the next."""
    after = script.label()
    script.emit(f"li s11, {after}", f"task.activate {script.resume}")
    script.emit(*["t.async thread=0"] * script.dice.getrandbits(1), "task.end", f"{after}:")


def _flush(script: Script) -> None:
    queues = script.dice.randrange(1, 1 << len(script.arch.output_queues))
    script.store(reg.FLUSH, 0, queues)
    straight(script)
    script.wait_until(script.place(reg.FLUSHED), queues, is_set=True)
    script.store(reg.FLUSHED, 0, 0xFFFF)
    script.note(Mechanism.FLUSH)


def _flush_inputs(script: Script) -> None:
    """A bound queue may hold wavelets for code that lies ahead, so nothing waits for it."""
    dice = script.dice
    queues = dice.getrandbits(16)
    unbound = [q for q in range(len(script.arch.input_queues)) if q not in script.input_colors]
    awaited = [queue for queue in unbound if queues >> queue & 1][:1]
    for queue in awaited:  # the write also keeps the loader from binding it for later use
        script.store(
            reg.INPUT_QUEUE, queue, reg.QUEUE_BINDING.pack(color=dice.choice(script.colors))
        )
    script.store(reg.INPUT_FLUSH, 0, queues)
    straight(script)
    for queue in awaited:
        script.wait_until(script.place(reg.INPUT_FLUSHED), 1 << queue, is_set=True)
    script.emit(script.load(reg.INPUT_FLUSH), script.load(reg.INPUT_FLUSHED))
    script.store(reg.INPUT_FLUSHED, 0, dice.getrandbits(16))
    script.note(Mechanism.INPUT_FLUSH)


def _block_threads(script: Script) -> None:
    """Stop some microthreads for a while, wherever they are."""
    dice = script.dice
    script.store(reg.THREADS_BLOCKED, 0, dice.pick(0xFFFF, dice.getrandbits(16)))
    script.emit(script.load(reg.THREADS_BLOCKED))
    dice.pick(_in_memory, scalar_code)(script)
    script.store(reg.THREADS_BLOCKED, 0, 0)
