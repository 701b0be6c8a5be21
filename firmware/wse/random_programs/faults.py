"""Code that faults on purpose. A PE runs it last, while the others may still be busy."""

from collections.abc import Callable

from waferlab.firmware.wse import registers as reg
from waferlab.firmware.wse.arch import CACHE_BASE, Arch
from waferlab.firmware.wse.fabric import NO_COLOR, RAMP, Direction, route_word
from waferlab.firmware.wse.instructions import CHANNEL, DSR_FILES, instruction_set
from waferlab.firmware.wse.random_programs.lacking import (
    lacking_instruction,
    lacking_instructions,
    lacking_register,
    lacking_registers,
)
from waferlab.firmware.wse.random_programs.mechanisms import can_combine
from waferlab.firmware.wse.random_programs.scalar import (
    ACCESSES,
    HALTING,
    access_size,
    fill,
    straight,
)
from waferlab.firmware.wse.random_programs.script import Script, task_entry
from waferlab.firmware.wse.random_programs.tensor import tensor_instructions
from waferlab.firmware.wse.registers import Fault

_NEVER_DONE = 3000  # more wavelets than a program leaves on any color


def causes_of(arch: Arch) -> dict[Fault, int]:
    """The faults that a tile can have, each with how often to plant it."""
    causes = {cause: 1 for cause in Fault if cause and (arch.fifos or cause is not Fault.FIFO_MISS)}
    return causes | {
        Fault.BAD_DESCRIPTOR: 4,
        Fault.BAD_ADDRESS: 7 if lacking_registers(arch) else 3,
        Fault.ILLEGAL_INSTRUCTION: 6 if lacking_instructions(arch) else 1,
    }


def misbehave(script: Script, cause: Fault, edges: list[Direction]) -> None:
    if cause is Fault.WAVELET_LOST:
        _lose_wavelet(script, edges)
    else:
        _MAKERS[cause](script)
    straight(script)  # so that an instruction behind the fault would show


def _load(script: Script, kind: str, dsr: str, base: int | str, extent: int) -> None:
    script.emit(f"li t5, {base}", f"li t6, {extent}", f"dsr.{kind} {dsr}, t5, t6")


def _channel(script: Script, color: int) -> int:
    return CHANNEL.pack(
        color=color, queue=script.output_queues[color] % len(script.arch.input_queues)
    )


def _out(script: Script, color: int, extent: int) -> None:
    _load(
        script, "out", "vd0", CHANNEL.pack(color=color, queue=script.output_queues[color]), extent
    )


def _all_in_memory(script: Script, extent: int) -> None:
    for file in DSR_FILES:
        _load(script, "mem", f"{file}0", "arena", extent)


def _any_operation(script: Script, *, needs: str = "dest") -> None:
    table = tensor_instructions(script.arch)
    instruction = script.dice.choice([each for each in table if needs in each.syntax] or table)
    fill(script, instruction, dest="vd0", src0="va0", src1="vb0")


def _stuck_reader(script: Script) -> tuple[int, int]:
    """Start a microthread that never ends, and give its number and its color."""
    script.wait_for_all()
    thread, color = (
        script.dice.randrange(script.arch.microthreads),
        script.dice.choice(script.colors),
    )
    _all_in_memory(script, 1)
    _load(script, "in", "vb0", _channel(script, color), _NEVER_DONE)
    script.emit("dsr.stride vd0, zero", f"t.async thread={thread}", "t.mov16 vd0, vb0")
    return thread, color


def _illegal_instruction(script: Script) -> None:
    dice, isa = script.dice, instruction_set(script.arch)
    if lacking_instructions(script.arch) and dice.chance(0.85):
        lacking_instruction(script)
        return
    word = dice.choice(list(isa)).match
    while isa.decode(word):
        word ^= 1 << dice.randrange(32)
    script.emit(f".word {word:#x}")


def _bad_fetch(script: Script) -> None:
    dice = script.dice
    if dice.chance(0.3):
        script.store(reg.TASK, script.spare, task_entry("arena"))
        script.emit(f"task.activate {script.spare}")
    elif dice.chance(0.3):
        script.emit(f"beq zero, zero, . + {dice.pick(2, 6)}")
    else:
        script.emit(f"li t5, {dice.pick('arena', 'main + 2', CACHE_BASE, 0x1_0000, -4)}", "jalr t5")


def _bad_address(script: Script) -> None:
    dice, arch = script.dice, script.arch
    ends = [CACHE_BASE + arch.cache_bytes, *[arch.sram_bytes] * (arch.sram_bytes < CACHE_BASE)]
    if lacking_registers(arch) and dice.chance(0.6):
        lacking_register(script)
    elif dice.chance(0.2):
        target = dice.pick("arena - 4", reg.PE_X.address, reg.CODE_END.address)
        script.emit(f"li t5, {target}", "sh t6, 0(t5)")
    elif dice.chance(0.3):
        script.emit(f"li t5, {dice.pick(*ends, 0x1_0000, -4, reg.RANDOM.address)}")
        fill(
            script,
            dice.choice([each for each in ACCESSES if access_size(each) != 2]),
            rs1="t5",
            imm=0,
        )
    else:
        script.wait_for_all()
        _all_in_memory(script, 24)
        slot, dsr = dice.pick(
            ("dest", "vd0"), *[("src0", "va0")] * can_combine(arch), ("src1", "vb0")
        )
        if slot == "dest" and dice.chance(0.5):
            _load(script, "mem", dsr, f"arena + {2 * dice.randint(0, 12)}", 24)
            script.emit("li t6, -1", f"dsr.stride {dsr}, t6")
        else:
            _load(script, "mem", dsr, dice.choice(ends) - 2 * dice.randint(0, 20), 24)
        _any_operation(script, needs=slot)


def _misaligned(script: Script) -> None:
    instruction = script.dice.choice([each for each in ACCESSES if access_size(each) > 1])
    fill(script, instruction, rs1="s0", imm=script.dice.randrange(1, access_size(instruction)))


def _breakpoint(script: Script) -> None:
    fill(script, script.dice.choice(HALTING))


def _stack_overflow(script: Script) -> None:
    script.store(reg.STACK_LIMIT, 0, script.arch.sram_bytes - 64)
    script.emit("li t6, 65", "li t5, -65")
    script.emit(script.dice.pick("addi sp, sp, -65", "sub sp, sp, t6", "add sp, sp, t5"))


def _bad_task(script: Script) -> None:
    dice = script.dice
    if dice.chance(0.3):
        _unbound_control_task(script)
    elif dice.chance(0.5):
        verb = dice.pick("activate", "block", "unblock")
        script.emit(f"li t6, {dice.pick(30, 31, 63, -2, 0x1_0000)}", f"task.{verb} 1(t6)")
    else:
        script.store(reg.TASK, script.spare, dice.pick("0", task_entry("waker", data=True)))
        script.emit(f"task.activate {script.spare}")


def _unbound_control_task(script: Script) -> None:
    color, task = script.dice.choice(script.colors), script.dice.pick(0, 30, 32, 63)
    script.wait_for_all()
    base = 0
    if reg.CONTROL_BASE.count(script.arch):
        base = script.dice.randrange(reg.CONTROL_TASKS)
        script.store(reg.CONTROL_BASE, 0, base)
    if script.arch.control_tasks:
        script.store(reg.CONTROL_TASK, (task + base) % reg.CONTROL_TASKS, 0)
    script.store(reg.INPUT_QUEUE, 0, reg.QUEUE_BINDING.pack(color=color, bound=1))
    _reroute(script, color, [RAMP])
    _out(script, color, 1)
    script.emit("dsr.options vd0, control=1", f"li t6, %control(task={task})", "t.mov32 vd0, t6")
    script.emit(f"task.unblock {color if script.arch.generation == 2 else 0}")


def _reroute(script: Script, color: int, ways: list[Direction]) -> None:
    if script.arch.switches:
        script.store(reg.SWITCHES, color, 0)
    script.store(reg.ROUTES, color, route_word([RAMP], ways))


def _bad_descriptor(script: Script) -> None:
    """Descriptors of any kind, with any options. Most are malformed somehow."""
    dice, isa = script.dice, instruction_set(script.arch)
    script.wait_for_all()
    _all_in_memory(script, 4)
    if script.arch.fifos:
        script.emit(f"li t6, {dice.pick(6, 8)}", "fifo.init fifo0, s0, t6")
    if dice.chance(0.15):  # the last DSRs are often still empty
        dests, _, sources = script.arch.dsrs
        dest, src1 = f"vd{dests - 1}", f"vb{sources - 1}"
        adds = script.arch.integer_ops
        script.emit(f"t.add16 {dest}, va0, {src1}" if adds else f"t.mov16 {dest}, {src1}")
    for file in dice.sample(DSR_FILES, dice.pick(1, 1, 2)):
        color = dice.choice(script.colors)
        channel = dice.pick(color, color, NO_COLOR, script.arch.reply_color, color | 0x1E0, 0x200)
        bases: dict[str, int | str] = {
            "mem": "arena + 1",
            "in": channel,
            "out": channel,
            "fifo": dice.pick(0, script.arch.fifos),
        }
        kind = dice.choice([each for each in bases if each != "fifo" or script.arch.fifos])
        _load(script, kind, f"{file}0", bases[kind], 4)
        if dice.chance(0.6):
            fill(script, isa["dsr.options"], dsr=f"{file}0")
    _any_operation(script, needs="src0")


def _bad_thread(script: Script) -> None:
    script.wait_for_all()
    _all_in_memory(script, 4)
    threads = range(script.arch.microthreads, 15)
    if threads and script.dice.chance(0.5):
        _out(script, script.dice.choice(script.colors), 4)
    script.emit(f"t.async thread={script.dice.choice(threads or [0])}")
    _any_operation(script)


def _thread_in_use(script: Script) -> None:
    thread, color = _stuck_reader(script)
    _out(script, color, 1)
    script.emit(f"t.async thread={thread}", "t.mov16 vd0, t6")


def _color_in_use(script: Script) -> None:
    _stuck_reader(script)
    _any_operation(script, needs="src1")


def _queue_in_use(script: Script) -> None:
    """A thread waits on an empty FIFO, or else on a color, with an output queue in hand."""
    script.wait_for_all()
    if not script.arch.fifos:
        color = script.dice.choice(script.colors)
        _out(script, color, 4)
        _load(script, "in", "vb0", _channel(script, color), _NEVER_DONE)
        script.emit("t.async thread=0", "t.mov16 vd0, vb0", "t.mov16 vd0, t6")
        return
    script.emit("li t6, 8", "fifo.init fifo0, s0, t6")
    _out(script, script.dice.choice(script.colors), 4)
    _load(script, "fifo", "vb0", 0, 4)
    script.emit("t.async thread=0", "t.mov16 vd0, vb0")
    _load(script, "mem", "va0", "arena", 4)
    script.emit(script.dice.pick("fifo.init fifo0, s0, t6", "t.mov16 va0, vb0", "t.mov16 vd0, t6"))


def _fifo_miss(script: Script) -> None:
    dice = script.dice
    script.wait_for_all()
    fifo, (slot, dsr) = (
        dice.randrange(script.arch.fifos),
        dice.pick(("dest", "vd0"), ("src1", "vb0")),
    )
    script.emit("li t6, 8", f"fifo.init fifo{fifo}, s0, t6")
    script.emit(f"fifo.mode fifo{fifo}, empty=fault, full=fault")
    _all_in_memory(script, 6)
    _load(script, "fifo", dsr, fifo, 6)
    script.emit(*["t.async thread=0"] * dice.getrandbits(1))
    _any_operation(script, needs=slot)


def _lose_wavelet(script: Script, edges: list[Direction]) -> None:
    dice, color = script.dice, script.dice.choice(script.colors)
    script.wait_for_all()
    _reroute(script, color, dice.sample(edges, dice.randint(0, len(edges))))
    _out(script, color, 2)
    script.emit("t.mov32 vd0, t6")


_MAKERS: dict[Fault, Callable[[Script], None]] = {
    Fault.ILLEGAL_INSTRUCTION: _illegal_instruction,
    Fault.BAD_FETCH: _bad_fetch,
    Fault.BAD_ADDRESS: _bad_address,
    Fault.MISALIGNED: _misaligned,
    Fault.BREAKPOINT: _breakpoint,
    Fault.STACK_OVERFLOW: _stack_overflow,
    Fault.BAD_TASK: _bad_task,
    Fault.BAD_DESCRIPTOR: _bad_descriptor,
    Fault.BAD_THREAD: _bad_thread,
    Fault.THREAD_IN_USE: _thread_in_use,
    Fault.COLOR_IN_USE: _color_in_use,
    Fault.QUEUE_IN_USE: _queue_in_use,
    Fault.FIFO_MISS: _fifo_miss,
}
