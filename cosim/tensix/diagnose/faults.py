"""A halted worker's fault, in words."""

from collections import defaultdict

from waferlab.cosim.run.failures import Faulted
from waferlab.cosim.tensix.diagnose.scene import Actor, Scene
from waferlab.cosim.tensix.diagnose.words import counted, the, transfers, workers
from waferlab.cosim.tensix.state import Halt
from waferlab.firmware.grid import PE
from waferlab.firmware.tensix.commands import DST_SLOTS, PLAIN, SCRATCH, Op
from waferlab.firmware.tensix.cores import BUFFERS, HANDLE, RAM_BASE, WORD_BYTES, Core
from waferlab.firmware.tensix.faults import Fault
from waferlab.firmware.tensix.flits import MAX_TRANSFER, SIZE, TARGET
from waferlab.firmware.tensix.floorplan import FIRST_VIRTUAL
from waferlab.firmware.tensix.memory_map import (
    NO_BUFFER_BASE,
    NO_BUFFER_BYTES,
    NO_SEMAPHORE_BASE,
    SEMAPHORES,
)

FAULTS_SHOWN = 4

# What the core did, and what to do about it. `_figures` gives the fields.
WORDS = {
    Fault.ILLEGAL_INSTRUCTION: (
        "met an illegal instruction",
        "The compiler puts one where behaviour is undefined, as at the end of a function that "
        "should return a value.",
    ),
    Fault.BAD_FETCH: (
        "jumped to {detail:#x}, where there is no code",
        "Look for a bad function pointer, or an array that overran the stack.",
    ),
    Fault.BAD_ADDRESS: (
        "used the address {detail:#x}, which is outside L1",
        "L1 ends at {arch.l1_bytes:#x}, and a core's own RAM starts at {ram:#x}. "
        "DRAM and other workers are reached only by transfers, and a semaphore must be in L1.",
    ),
    Fault.MISALIGNED: (
        "used the misaligned address {place}",
        "A load or a store must be aligned to its size, and a tile to {word} bytes.",
    ),
    Fault.BREAKPOINT: ("met a breakpoint or a trap", "abort() and __builtin_trap() end here."),
    Fault.STACK_OVERFLOW: (
        "overflowed its stack",
        "Its RAM has {arch.ram_bytes:,} bytes. Keep large arrays in a circular buffer.",
    ),
    Fault.WRONG_CORE: (
        "made a call that is for another kind of core",
        "Only a reader or a writer can use the NoC, and only a compute kernel can compute.",
    ),
    Fault.BAD_BUFFER: ("named buffer {handle}", "Buffers are numbered from 0 to {last_buffer}."),
    Fault.NO_ROOM: (
        "pushed {pages} to buffer {detail} without room for them: {used} were already in use",
        "Call cb_reserve_back for at least as many pages first.",
    ),
    Fault.NO_DATA: (
        "popped {pages} from buffer {detail}, which held only {buffer.filled}",
        "Call cb_wait_front for at least as many pages first, and give a buffer only one consumer.",
    ),
    Fault.BAD_COMMAND: (
        "issued a command that the compute engine refuses: {op} ({detail:#010x})",
        "Check that the call suits its buffers' formats, and that its init came before it.",
    ),
    Fault.DST_RANGE: (
        "named {tile} of Dst, which is out of range",
        "An acquire gives {half} tiles, or {wide} with fp32_dest_acc_en. "
        "dst_full_sync_en doubles both.",
    ),
    Fault.BAD_LENGTH: (
        "started one transfer of {detail:,} bytes",
        "A call for one packet moves at most {most:,} bytes. Use the general call for more.",
    ),
    Fault.BAD_TARGET: (
        "aimed {target}, which is no place for it",
        "The workers are ({first}, {first}) to ({last[0]}, {last[1]}) in NoC coordinates, which "
        "worker_core_from_logical_core gives. A read is never a multicast, and DRAM takes no "
        "increments.",
    ),
    Fault.OUTSIDE_L1: (
        "used bytes from {detail:#x} that do not all lie in L1",
        "L1 ends at {arch.l1_bytes:#x}. Check the address, and the length or the tile's index.",
    ),
    Fault.BAD_REMOTE_ADDRESS: (
        "started a transfer whose remote bytes, from {detail:#x}, lie outside the memory there",
        "L1 ends at {arch.l1_bytes:#x}, and a bank of DRAM has {arch.dram_bytes:#x} bytes. "
        "Check the base address and the page's number.",
    ),
    Fault.MISALIGNED_TRANSFER: (
        "started a misaligned transfer, whose remote address is {detail:#x}",
        "The two addresses must be equal modulo 16, or modulo 32 for a read from DRAM. "
        "A semaphore must be aligned to 4 bytes.",
    ),
    Fault.WRONG_RECEIVERS: (
        "gave a multicast the wrong number of receivers{named}: its rectangle holds {detail}",
        "On silicon its barrier would hang. The sender counts only in a loopback multicast, "
        "and on NoC 1 the corners are swapped.",
    ),
    Fault.READ_BEFORE_BARRIER: (
        "used the data at {place} before the barrier of the read that brings it",
        "Call noc_async_read_barrier before you load, push or send what was read.",
    ),
    Fault.SOURCE_CHANGED: (
        "{changed} at {place} before it had all been sent",
        "Call noc_async_writes_flushed or noc_async_write_barrier before you change, pop or "
        "reuse the source.",
    ),
    Fault.IN_FLIGHT: (
        "ended with {pending} still in flight",
        "End the kernel with noc_async_read_barrier, noc_async_write_barrier or "
        "noc_async_atomic_barrier, whichever applies.",
    ),
    Fault.ASSERTION: ("failed an assertion", ""),
    Fault.POINTER_OVERRUN: (
        "ran its pointer off the end of buffer {detail}{capacity}",
        "A pointer wraps only when it lands exactly on the end. Make the buffer a multiple of "
        "the pages that are pushed or popped at a time, and push what is packed.",
    ),
    Fault.NO_SUCH_BUFFER: (
        "used buffer {detail}, which this worker does not have",
        "Give the program a circular buffer with that number on this worker.",
    ),
    Fault.BAD_FORMAT: (
        "used buffer {detail}, whose format does not suit that call",
        "Check the buffer's data format and page size.",
    ),
    Fault.NO_SUCH_ARGUMENT: (
        "read runtime argument {detail}, which it was not given",
        "Give this worker enough runtime arguments. They are counted from 0.",
    ),
    Fault.NO_SUCH_SEMAPHORE: (
        "used semaphore {detail}, which this worker does not have",
        "Give the program a semaphore with that number on this worker.",
    ),
}
_EARLIER = {
    Fault.READ_BEFORE_BARRIER: "the read was started",
    Fault.SOURCE_CHANGED: "the write was started",
    Fault.IN_FLIGHT: "the latest of them was started",
}


def fault(scene: Scene) -> Faulted:
    """The earliest comes first, since the others may only follow from it."""
    halts = [(pe, state.halt) for pe, state in scene.states.items() if state.halt]
    groups = defaultdict(list)
    for pe, halt in sorted(halts, key=lambda each: each[1].cycle or 0):
        groups[halt.cause, halt.core, scene.where(Actor(pe, halt.core), halt.pc)].append((pe, halt))
    alike = [*groups.values()]
    lines = [line for each in alike[:FAULTS_SHOWN] for line in _lines(scene, each)]
    if others := [pe for each in alike[FAULTS_SHOWN:] for pe, _ in each]:
        lines.append(f"there are other faults on {workers(others)}")
    pe, halt = halts[0]
    return Faulted("\n".join(lines), pe, halt.cause, halt.detail)


def _lines(scene: Scene, alike: list[tuple[PE, Halt]]) -> list[str]:
    (pe, halt), *others = alike
    meant, actor = _as_meant(halt), Actor(pe, halt.core)
    figures = _figures(scene, pe, meant)
    deed, remedy = (each.format_map(figures) for each in WORDS[meant.cause])
    when = "" if halt.cycle is None else f" in cycle {halt.cycle:,}"
    lines = [f"{workers([pe])} halted{when} ({halt.cause.name}): {the(halt.core)} {deed}"]
    if halt.cause != Fault.IN_FLIGHT and not _is_bystander(scene, actor, halt):
        lines.append(f"  at {scene.where(actor, halt.pc)}")
    if halt.cause in _EARLIER:
        lines.append(f"  {_EARLIER[halt.cause]} at {_started(scene, actor, halt)}")
    lines += [f"  {each}" for each in (_page_note(scene, actor, meant), remedy) if each]
    return lines + ([f"  likewise on {workers([each for each, _ in others])}"] if others else [])


def _page_note(scene: Scene, actor: Actor, halt: Halt) -> str | None:
    """What the host got wrong about the pages of the buffer at fault."""
    for buffer in scene.launched.program.buffers:
        if actor.pe in buffer.workers and (page := buffer.formats.get(halt.detail)):
            kind, size = page.format, counted(page.page_bytes, "byte")
            if halt.cause == Fault.BAD_FORMAT and buffer.is_uneven(halt.detail):
                return f"Its pages have {size}. A compute core needs a multiple of {WORD_BYTES}."
            if halt.cause == Fault.BAD_FORMAT:
                return f"Its format is {kind.name}."
            is_packing = (halt.cause, actor.core) == (Fault.POINTER_OVERRUN, Core.PACK)
            if is_packing and page.page_bytes < kind.tile_bytes:
                return f"Its pages have {size}, and a {kind.name} tile takes {kind.tile_bytes:,}."
    return None


def _as_meant(halt: Halt) -> Halt:
    """A buffer or a semaphore that does not exist has an address outside L1."""
    if halt.cause in (Fault.BAD_ADDRESS, Fault.OUTSIDE_L1, Fault.BAD_REMOTE_ADDRESS):
        if (number := (halt.detail - NO_BUFFER_BASE) // NO_BUFFER_BYTES) in range(BUFFERS):
            return halt._replace(cause=Fault.NO_SUCH_BUFFER, detail=number)
        if (number := (halt.detail - NO_SEMAPHORE_BASE) // WORD_BYTES) in range(SEMAPHORES):
            return halt._replace(cause=Fault.NO_SUCH_SEMAPHORE, detail=number)
    return halt


def _is_bystander(scene: Scene, actor: Actor, halt: Halt) -> bool:
    """The source of its write was changed by the packer or by a transfer, and by no core."""
    at = scene.code(actor.pe, actor.core).at(halt.pc)
    return halt.cause == Fault.SOURCE_CHANGED and at is not None and at.name == "noc.write"


def _started(scene: Scene, actor: Actor, halt: Halt) -> str:
    """A core's store may spoil another core's write, and the fault does not say whose."""
    if halt.cause == Fault.SOURCE_CHANGED:
        pending = scene.states[actor.pe].pending
        owners = [
            other
            for other in scene.cores([actor.pe])
            for site in scene.sites(other, "noc.write")
            if site.pc == halt.other_pc
        ]
        owners.sort(key=lambda each: (not pending.get(each.core), each != actor))
        actor = owners[0] if owners else actor
    return scene.where(actor, halt.other_pc)


def _figures(scene: Scene, pe: PE, halt: Halt) -> dict[str, object]:
    actor, detail, plan = Actor(pe, halt.core), halt.detail, scene.floorplan
    count = next((each.rs2 for each in scene.sites(actor) if each.pc == halt.pc), None)
    buffer, capacity = scene.buffer(pe, detail), scene.capacity(pe, detail)
    op = PLAIN.unpack(detail).op
    is_bystander = _is_bystander(scene, actor, halt)
    return {
        "detail": detail,
        "arch": plan.arch,
        "place": scene.place(pe, detail),
        "handle": HANDLE.unpack(detail).buffer,
        "buffer": buffer,
        "pages": "pages" if count is None else counted(count, "page"),
        "used": f"{buffer.used} of its {capacity}" if capacity else buffer.used,
        "capacity": f", which has {counted(capacity, 'page')}" if capacity else "",
        "op": Op(op).name if op in [*Op] else "none at all",
        "tile": "the scratch tile" if detail == SCRATCH else f"tile {detail}",
        "target": _target(detail),
        "named": "" if count is None else f", {SIZE.unpack(count).receivers}",
        "changed": "had the source of a write overwritten, by the packer or by a transfer,"
        if is_bystander
        else "changed the source of a write",
        "pending": transfers(detail),
        "first": FIRST_VIRTUAL,
        "last": plan.virtual((plan.width - 1, plan.height - 1)),
        "ram": RAM_BASE,
        "word": WORD_BYTES,
        "last_buffer": BUFFERS - 1,
        "half": DST_SLOTS // 2,
        "wide": DST_SLOTS // 4,
        "most": MAX_TRANSFER,
    }


def _target(word: int) -> str:
    fields = TARGET.unpack(word)
    if fields.multicast:
        return f"a multicast at {fields.start_x, fields.start_y} to {fields.x, fields.y}"
    return f"a transfer at {fields.x, fields.y}"
