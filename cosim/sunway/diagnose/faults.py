"""What a core did to halt, and what to do about it."""

from collections.abc import Iterator
from contextlib import suppress

from waferlab.cosim.riscv.operations import signed
from waferlab.cosim.sunway.diagnose import places
from waferlab.cosim.sunway.diagnose.scene import Scene
from waferlab.cosim.sunway.space import BadPointer
from waferlab.cosim.sunway.state import Halt
from waferlab.firmware.diagnostics import printable
from waferlab.firmware.riscv.disassembler import disassemble_word
from waferlab.firmware.sunway.cores import ACCESSES, EVERYONE, ISA, Mode
from waferlab.firmware.sunway.faults import Fault
from waferlab.firmware.sunway.floorplan import MPE
from waferlab.firmware.sunway.memory_map import CODE_BASE, LDM_BASE

_NEEDS_B = "a local variable is in the LDM only if bsub is given -b"


def explain(scene: Scene, number: int, halt: Halt) -> tuple[str, list[str]]:
    """What the core did, as the rest of a sentence, and further lines."""
    what, *notes = _sayings(scene, number, halt)
    return what, notes


def _sayings(scene: Scene, number: int, halt: Halt) -> Iterator[str]:
    detail, space = halt.detail, scene.rank.space(number)
    match halt.cause:
        case Fault.ILLEGAL_INSTRUCTION | Fault.WRONG_CORE:
            (word,) = space.unpack("I", halt.pc)
            yield f"cannot run the instruction `{disassemble_word(word, halt.pc, ISA)}`"
            if halt.cause is Fault.WRONG_CORE:
                yield f"only {'a CPE' if number == MPE else 'the MPE'} has it"
        case Fault.BAD_FETCH:
            yield f"jumped to {detail:#x}, where there is no code"
            yield "a function pointer may be wrong, or a local array may have been overrun"
        case Fault.BAD_ADDRESS:
            yield from _bad_address(scene, number, detail)
        case Fault.MISALIGNED:
            yield from _misaligned(scene, number, detail)
        case Fault.BREAKPOINT:
            yield "reached a trap, which the compiler puts where a program's behaviour is undefined"
        case Fault.STACK_OVERFLOW:
            yield from _overflow(scene, number, signed(detail, 64))
        case Fault.BAD_TARGET:
            yield f"put a message to {signed(detail, 64)}, which is no other CPE on that bus"
            yield f"the target is a column for putr and a row for putc, or {EVERYONE} for all"
        case Fault.BAD_SPAWN:
            named = [each for each in range(64) if detail >> each & 1]
            state = "still running" if named[0] in scene.cpes else "not in the mesh"
            yield f"started {scene.names(named)}, which is {state}"
        case Fault.LDM_FULL:
            yield f"has no room in its LDM for {detail:,} more bytes"
            yield _ldm_use(scene, number)
        case Fault.BAD_LDM_FREE:
            yield f"gave ldm_free {scene.memory(detail)}, which is no block of ldm_malloc's"
        case Fault.NOT_INITIALISED:
            yield "started CPEs before it had called athread_init"
        case Fault.UNSUPPORTED:
            text = b"something"
            with suppress(BadPointer):
                text = space.string(detail, 200)
            yield f"used what is not supported: {printable(text.decode(errors='replace'))}"
        case _:
            yield from _transfer(scene, number, halt)


def _bad_address(scene: Scene, number: int, address: int) -> Iterator[str]:
    if address < LDM_BASE // 16:
        yield f"used a null pointer, at the address {address:#x}"
    elif address in scene.ldm:
        yield f"cannot use {scene.memory(address)} in that way"
        yield "only a CPE can reach its LDM" if number == MPE else "atomics need main memory"
    elif number != MPE and 0 <= address - scene.ldm.stop < len(scene.ldm):
        yield f"went {address - scene.ldm.stop:,} bytes past the end of its LDM"
    elif CODE_BASE <= address < scene.main.start:
        yield f"cannot use the address {address:#x} in that way, since it is among the code"
    else:
        yield f"used the address {address:#x}, where there is no memory"


def _misaligned(scene: Scene, number: int, address: int) -> Iterator[str]:
    name = scene.instruction(number)[0]
    if name in (each.name for each in ACCESSES if each.name.startswith("v")):
        size = 16 if name.endswith("s") else 32
        yield f"used a vector at {scene.memory(address)}, which is not aligned to {size} bytes"
        yield "align the array and the index, or use simd_loadu and simd_storeu"
    else:
        yield f"used {scene.memory(address)}, which is not aligned to the size of the access"


def _overflow(scene: Scene, number: int, sp: int) -> Iterator[str]:
    if number == MPE:
        yield "overflowed its stack"
        yield "if the recursion is meant, give bsub a larger -host_stack"
    elif scene.launched.job.stacks_in_ldm:
        yield f"overflowed its stack, which needs {scene.ldm.stop - sp:,} bytes or more"
        yield _ldm_use(scene, number)
    else:
        yield f"overflowed its stack of {scene.launched.job.cpe_stack_bytes:,} bytes"


def _ldm_use(scene: Scene, number: int) -> str:
    static = scene.symbol("__sw_ldm_end") or LDM_BASE
    parts = [f"{static - LDM_BASE:,} by __thread_local variables"]
    if scene.launched.job.stacks_in_ldm and (limit := scene.symbol("__sw_stack_limit")):
        heap = scene.rank.space(number).word(limit) - static
        parts += [f"{heap:,} by ldm_malloc"] * (heap > 0)
        parts.append(f"{scene.ldm.stop - scene.state(number).registers[2]:,} by the stack so far")
    return f"of the LDM's {len(scene.ldm):,} bytes, it has taken {', '.join(parts)}"


def _transfer(scene: Scene, number: int, halt: Halt) -> Iterator[str]:
    detail, is_local = halt.detail, not scene.launched.job.stacks_in_ldm
    match halt.cause:
        case Fault.DMA_IN_FLIGHT:
            yield f"used {scene.memory(detail, number)} while a transfer of it was in flight"
            yield f"the transfer began at {places.address(scene.launched, halt.other_pc)}"
            yield from (f"  {line}" for line in places.calls(scene.launched, [halt.other_pc]))
            yield "wait for its reply word first; or if it should not reach there, check its size"
        case Fault.MISALIGNED_DMA:
            shown = f"the address of {scene.memory(detail)}" if detail >= LDM_BASE else detail
            yield f"started a transfer with {shown}, which is no multiple of 4"
            yield "both addresses, the size, the block size and the stride must be multiples of 4"
        case Fault.BAD_DMA_MODE:
            yield f"started a transfer that the mode {detail} cannot make"
            if detail == Mode.BROADCAST:
                yield "a broadcast must be a get, and its mask must name a row"
            elif detail == Mode.ROW:
                yield "row mode needs a block size"
        case Fault.BAD_REPLY if detail < LDM_BASE:
            yield f"gave {detail} as the address of a reply word"
            yield "pass the address and not the value, as in &reply; a dma_desc needs dma_set_reply"
        case Fault.BAD_REPLY:
            yield f"has {scene.memory(detail)} as a reply word, which is no aligned word of the LDM"
            yield from [_NEEDS_B] * is_local or [
                "declare it as a local variable, or __thread_local"
            ]
        case Fault.BAD_DMA_LDM if detail in scene.main:
            yield f"started a transfer whose LDM side is {scene.memory(detail)}, outside the LDM"
            yield from [_NEEDS_B] * is_local
            yield "the source comes before the target, and a buffer must be local or __thread_local"
        case Fault.BAD_DMA_LDM:
            yield f"started a transfer that does not fit in the LDM, at {scene.memory(detail)}"
            yield "check its size, which is in bytes, and its address in the LDM"
        case _:
            yield f"started a transfer that needs main memory at {scene.memory(detail)}"
            yield from ["the source comes before the target"] * (detail in scene.ldm)
