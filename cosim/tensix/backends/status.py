"""Reading a worker's state from the words of its host port."""

from collections.abc import Callable, Sequence

from waferlab.cosim.tensix.state import BufferState, CoreState, Halt, Head, Use, WorkerState
from waferlab.firmware.tensix.cores import BUFFERS, COMPUTE_CORES, CORE, Core
from waferlab.firmware.tensix.faults import Fault
from waferlab.firmware.tensix.trace import FAULT, Blocked
from waferlab.hdl.tensix import status
from waferlab.hdl.tensix.ports import HEAD
from waferlab.hdl.tensix.status import Word

Ask = Callable[[Sequence[int]], list[int]]  # those words of one worker

_NUMBERS = [
    Word.SUMMARY,
    Word.HALT,
    *(Word.CORES + core for core in Core),
    *(Word.HEADS + core for core in COMPUTE_CORES),
]


def read_state(ask: Ask) -> WorkerState:
    words = dict(zip(_NUMBERS, ask(_NUMBERS), strict=True))
    summary = status.SUMMARY.unpack(words[Word.SUMMARY])
    heads = {core: HEAD.from_bits(words[Word.HEADS + core]) for core in COMPUTE_CORES}
    numbers = [number for number in range(BUFFERS) if summary.buffers >> number & 1]
    buffers = zip(numbers, map(_buffer, ask([Word.BUFFERS + n for n in numbers])), strict=True)
    return WorkerState(
        cores={core: _core(words[Word.CORES + core]) for core in Core},
        heads={
            core: Head(head.command, head.pc, Blocked(head.blocked))
            for core, head in heads.items()
            if head.valid
        },
        buffers={number: buffer for number, buffer in buffers if buffer.producers},
        pending={Core.WRITER: summary.writer, Core.READER: summary.reader},
        halt=_halt(words[Word.HALT]),
    )


def read_events(ask: Ask) -> dict[str, int]:
    counts = ask(range(Word.EVENTS, Word.EVENTS + len(status.COUNTED)))
    return dict(zip(status.COUNTED, counts, strict=True))


def _core(word: int) -> CoreState:
    core = status.CORE.unpack(word)
    if core.waiting and (instruction := CORE.instructions.decode(core.instruction)):
        return CoreState(True, core.pc, instruction.name, core.rs1, core.rs2)
    return CoreState(bool(core.running), core.pc)


def _buffer(word: int) -> BufferState:
    buffer = status.BUFFER.unpack(word)
    counts, history = status.COUNTS.unpack(buffer.counts), status.HISTORY.unpack(buffer.history)
    (producers, push), (consumers, pop) = _uses(history.pushes), _uses(history.pops)
    return BufferState(counts.filled, counts.used, history.pushed, producers, consumers, push, pop)


def _uses(word: int) -> tuple[frozenset[Core], Use | None]:
    uses = status.USES.unpack(word)
    cores = frozenset(core for core in Core if uses.cores >> core & 1)
    return cores, Use(Core(uses.core), uses.pc) if cores else None


def _halt(word: int) -> Halt | None:
    halt = status.HALT.unpack(word)
    valid, cause, core, *others = FAULT.unpack(halt.fault)
    pc, detail, other_pc = others
    return Halt(Fault(cause), Core(core), pc, detail, other_pc, halt.cycle) if valid else None
