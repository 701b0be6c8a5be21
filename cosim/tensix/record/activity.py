"""What a worker's cores and units are doing, and how full its buffers are, from its trace."""

from collections import Counter
from collections.abc import Callable
from functools import cache

from waferlab.cosim.record.trace import Change, brief
from waferlab.firmware.image import SourceLine
from waferlab.firmware.tensix import cores, trace
from waferlab.firmware.tensix.arch import Arch
from waferlab.firmware.tensix.commands import PAGES, Op
from waferlab.firmware.tensix.cores import BUFFERS, HANDLE, Core
from waferlab.firmware.tensix.faults import Fault

UNITS = {Core.UNPACK: "unpackers", Core.MATH: "math_units", Core.PACK: "packer"}
BUFFER = "buffer_"
WORK_LANES = ("reader", "unpack", "unpackers", "math", "math_units", "pack", "packer", "writer")
LANES = (*WORK_LANES, *(f"{BUFFER}{number}" for number in range(BUFFERS)))

# How the text of a span starts.
RUNS, HALTED = "runs", "halted"
FOR_PAGES, FOR_ROOM = "waits for pages", "waits for room"
FOR_SEMAPHORE, FOR_NOC = "waits for a semaphore", "waits for the NoC"
FOR_QUEUE, FOR_REGISTERS, FOR_HOST = "waits for its queue", "waits for", "waits for the host"

_WAITS = {"cb.wait": FOR_PAGES, "cb.reserve": FOR_ROOM, "host": FOR_HOST}
_WAITS_BY_GROUP = {"wait": FOR_SEMAPHORE, "noc": FOR_NOC}
_REGISTERS = {trace.Blocked.SRC_A: "SrcA", trace.Blocked.SRC_B: "SrcB", trace.Blocked.DST: "Dst"}
_WITHOUT_WORK = frozenset((Op.POP, Op.PUSH, Op.ACQUIRE, Op.COMMIT, Op.WAIT, Op.RELEASE, Op.DEFINE))
_PAGES_GAINED = {Op.PUSH: 1, Op.POP: -1}

_PC = (1 << cores.PC_BITS) - 1
_WRITEBACK, _WAITING, _RUNNING = (
    trace.CORE.offsets[n] for n in ("writeback", "waiting", "running")
)
_CORE_BITS, _QUEUE_BITS = ((1 << each.width) - 1 for each in (trace.CORE, trace.QUEUE))
_BLOCKED, _WORKING = (trace.QUEUE.offsets[name] for name in ("blocked", "working"))
_ALL_CORES, _ALL_QUEUES = (1 << len(Core) * trace.CORE.width) - 1, (1 << 3 * trace.QUEUE.width) - 1
_STARTS = (1 << len(Core)) - 1

Lines = Callable[[Core, int], SourceLine | None]


@cache
def _name(instruction: int) -> str:
    found = cores.CORE.instructions.decode(instruction)
    return found.name if found else ""


class Lane:
    """A core or a unit. `worked` and `waited` are its cycles within the window, by pc."""

    def __init__(self, name: str, core: Core, window: range) -> None:
        self.name, self.core, self._window = name, core, window
        self.worked: Counter[int] = Counter()
        self.waited: Counter[int] = Counter()
        self.word = 0  # its part of the latest trace word
        self.doing, self.pc, self._since = "", 0, 0
        self.op, self.op_pc = "", 0  # a unit's latest command
        self.registers = [0] * 32  # a core's, since the trace does not give a push's operands

    def charge(self, until: int) -> None:
        """The cycles since the last charge go to `pc`."""
        cycles = min(until, self._window.stop) - max(self._since, self._window.start)
        if self.doing and cycles > 0:
            (self.waited if self.doing.startswith("waits") else self.worked)[self.pc] += cycles
        self._since = until


class Activity:
    """It must be given every word of its worker since reset."""

    def __init__(self, arch: Arch, lines: Lines, window: range) -> None:
        self._lines, layout = lines, trace.worker_layout(arch)
        self._cores = [Lane(core.name.lower(), core, window) for core in Core]
        self._units = [Lane(name, core, window) for core, name in UNITS.items()]
        self.lanes = [*self._cores, *self._units]
        self._compute, self._start = layout.offsets["compute"], layout.offsets["start"]
        self._fault = layout.offsets["fault"] - self._start
        # Most cycles change none of the bits that matter here, and retire and take nothing.
        self._watched = _ALL_CORES | _ALL_QUEUES << self._compute | layout.mask("start")
        self._watched |= 1 << layout.offsets["fault"]
        self._pulses = sum(1 << core * trace.CORE.width for core in Core)
        self._pulses |= sum(1 << self._compute + n * trace.QUEUE.width for n in range(len(UNITS)))
        self._word = 0
        self._fills: Counter[int] = Counter()
        self._is_halted = False
        self._found: list[Change] = []

    def changes(self, cycle: int, word: int) -> list[Change]:
        self._found = []
        before, self._word = self._word, word & self._watched
        if self._is_halted or (self._word == before and not before & self._pulses):
            return self._found
        rare = word >> self._start
        if rare & _STARTS:
            for number, pages in self._fills.items():
                self._fill(cycle, number, -pages)
        rest = word & _ALL_CORES
        for lane in self._cores:
            if (part := rest & _CORE_BITS) != lane.word or part & 1:
                self._follow_core(cycle, lane, part)
            rest >>= trace.CORE.width
        rest = word >> self._compute & _ALL_QUEUES
        for lane in self._units:
            if (part := rest & _QUEUE_BITS) != lane.word or part & 1:
                self._follow_unit(cycle, lane, part)
            rest >>= trace.QUEUE.width
        if rare >> self._fault & 1:
            self._halt(cycle, rare >> self._fault)
        return self._found

    def _follow_core(self, cycle: int, lane: Lane, word: int) -> None:
        lane.word = word
        if (writeback := word >> _WRITEBACK) & 1 and (register := writeback >> 1 & 31):
            lane.registers[register] = writeback >> 6 & 0xFFFF_FFFF
        if (waiting := word >> _WAITING) & 1:
            if lane.pc != (pc := waiting >> 1 & _PC) or lane.doing == RUNS or not lane.doing:
                name = _name(waiting >> 1 + cores.PC_BITS & 0xFFFF_FFFF)
                doing = _WAITS.get(name) or _WAITS_BY_GROUP.get(name.partition(".")[0], FOR_QUEUE)
                if doing in (FOR_PAGES, FOR_ROOM):
                    handle = waiting >> 33 + cores.PC_BITS
                    doing += f" in buffer {HANDLE.unpack(handle).buffer}"
                self._begin(cycle, lane, doing, pc)
        elif lane.doing != (doing := RUNS * (word >> _RUNNING & 1)):
            self._begin(cycle, lane, doing, lane.pc, with_line=False)
        if word & 1:
            lane.pc, instruction = word >> 1 & _PC, word >> 1 + cores.PC_BITS & 0xFFFF_FFFF
            lane.charge(cycle + 1)
            if (name := _name(instruction)) in ("cb.push", "cb.pop"):
                self._move_pages(cycle, lane, name, instruction)

    def _move_pages(self, cycle: int, lane: Lane, name: str, instruction: int) -> None:
        if (name, lane.core) not in (("cb.push", Core.PACK), ("cb.pop", Core.UNPACK)):  # queued
            fields = cores.CORE.instructions[name].fields(instruction)
            handle, pages = (lane.registers[fields[each]] for each in ("rs1", "rs2"))
            self._fill(cycle, HANDLE.unpack(handle).buffer, pages if name == "cb.push" else -pages)

    def _follow_unit(self, cycle: int, lane: Lane, word: int) -> None:
        lane.word = word
        if word & 1:
            command = PAGES.unpack(word >> 1)
            if command.op in _PAGES_GAINED:
                self._fill(cycle, command.buffer, _PAGES_GAINED[command.op] * command.pages)
            elif command.op not in _WITHOUT_WORK:
                lane.op, lane.op_pc = Op(command.op).name, word >> 65 & _PC
        if word >> _WORKING & 1:
            if (lane.doing, lane.pc) != (lane.op, lane.op_pc):
                self._begin(cycle, lane, lane.op, lane.op_pc)
            return
        blocked = trace.Blocked(word >> _BLOCKED & 3)
        doing = f"{FOR_REGISTERS} {_REGISTERS[blocked]}" if blocked else ""
        if doing != lane.doing:
            self._begin(cycle, lane, doing, 0, with_line=False)

    def _begin(
        self, cycle: int, lane: Lane, doing: str, pc: int, *, with_line: bool = True
    ) -> None:
        lane.charge(cycle)
        lane.doing, lane.pc = doing, pc
        text = f"{doing}: {brief(self._lines(lane.core, pc), pc)}" if with_line and doing else doing
        self._found.append((cycle, lane.name, text))

    def _fill(self, cycle: int, number: int, pages: int) -> None:
        if pages:
            self._fills[number] += pages
            fill = self._fills[number]
            text = f"{fill} page{'s' * (fill != 1)}" if fill else ""
            self._found.append((cycle, f"{BUFFER}{number}", text))

    def _halt(self, cycle: int, word: int) -> None:
        fault, self._is_halted = trace.FAULT.unpack(word), True
        for lane in self.lanes:
            self._begin(cycle, lane, "", 0)
        core = Core(fault.core)
        line = brief(self._lines(core, fault.pc), fault.pc)
        self._found.append(
            (cycle, core.name.lower(), f"{HALTED}, {Fault(fault.cause).name}: {line}")
        )
