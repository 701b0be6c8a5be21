"""Checks a core's trace: what it retires, writes and waits for, and why it halts."""

from collections import Counter
from typing import Any

from waferlab.cosim.sunway.lockstep.follower import Follower
from waferlab.cosim.sunway.lockstep.results import Results
from waferlab.cosim.sunway.lockstep.usage import Register, Usage, usage
from waferlab.cosim.sunway.lockstep.verdicts import Wrong, expect
from waferlab.cosim.sunway.model import accesses
from waferlab.cosim.sunway.model.code import Decoded
from waferlab.cosim.sunway.model.hart import Blocked, Faulting
from waferlab.cosim.sunway.model.integers import JUMPS
from waferlab.cosim.sunway.model.spinning import spins
from waferlab.cosim.sunway.state import CoreState, Halt
from waferlab.firmware.layout import Part
from waferlab.firmware.sunway.cores import CPE_REQUESTS, FORWARDING, MPE_REQUESTS, File, Role
from waferlab.firmware.sunway.faults import Fault
from waferlab.firmware.sunway.memory_map import PC_BITS
from waferlab.firmware.sunway.trace import CORE, Wait

_FIRST, _SECOND, _ACCESS, _START, _FAULT, _RUNNING, _WAIT, _NEXT_PC = (
    Part(CORE, name)
    for name in ("first", "second", "access", "start", "fault", "running", "wait", "next_pc")
)
_WRITES = [Part(CORE, name) for name in CORE.fields if name.endswith("_write")]
_EVENTS = sum(each.flag for each in (_FIRST, _SECOND, _ACCESS, _START, _FAULT, *_WRITES))
_PC_MASK = (1 << PC_BITS) - 1
_LONGEST_SPIN = 1 << 20

_REQUESTS = {each.name for each in (*CPE_REQUESTS, *MPE_REQUESTS)}
_SETTLING = {*_REQUESTS, "fence", "ecall", "stop"}  # these wait for the core's stores
_WAITERS = {
    Wait.HOST: {"ecall"},
    Wait.PUT: {"putr", "putc", *(each.name for each in FORWARDING)},
    Wait.GET: {"getr", "getc"},
    Wait.REQUEST: _REQUESTS,
    Wait.STOP: {"stop"},
}


class CoreChecker:
    def __init__(self, core: Follower, reached: Counter[str], faults: Counter[str]) -> None:
        self.core, self._reached, self._faults = core, reached, faults
        self.checked = 0
        self._results = Results(core)
        self._has_started = self._has_looped = self._went_out = False

    def __call__(self, word: int) -> None:
        core = self.core
        self._check_status(word)
        if not word & _EVENTS:
            return
        writes = [self._write(part.fields(word)) for part in _WRITES if word & part.flag]
        self.checked += len(writes)
        # The results of earlier instructions come first, since the next may use them.
        for register, value in [each for each in writes if each[0] in self._results.owed]:
            self._results.written(register, value)
            writes.remove((register, value))
        core.offered = _ACCESS.fields(word) if word & _ACCESS.flag else None
        if core.offered:
            self._went_out = core.role is Role.MPE or core.offered.address >= core.ldm_end
        if word & _START.flag:
            self._start(word)
        elif word & _FIRST.flag:
            first = self._retire(_FIRST.fields(word))
            if word & _SECOND.flag:
                self._check_pair(first, core.code.decoded[core.pc])
                self._retire(_SECOND.fields(word))
        elif word & _SECOND.flag:
            raise Wrong("`second` retires", "with `first`", "alone")
        elif core.offered:
            self._begin_access()
        if core.offered:
            raise Wrong("an access that no instruction makes", "none", core.offered.address)
        for register, value in writes:
            self._results.written(register, value)
        if word & _FAULT.flag:
            self._halt(_FAULT.fields(word))

    @staticmethod
    def _write(fields: Any) -> tuple[Register, int]:
        return Register(getattr(fields, "file", File.INTEGER), fields.register), fields.value

    def _check_status(self, word: int) -> None:
        core = self.core
        expect("whether the core is running", core.running, bool(word & _RUNNING.flag))
        core.wait = wait = Wait(_WAIT.bits(word))
        if not core.running or core.halt:
            expect("what a core that has ended waits for", Wait.NOTHING, wait)
            return
        expect("the next pc", core.pc & _PC_MASK, _NEXT_PC.bits(word))
        if wait and not (word & _FAULT.flag or self._may_wait(wait, word)):
            raise Wrong("what the core waits for", "something else", wait)

    def _may_wait(self, wait: Wait, word: int) -> bool:
        core = self.core
        name = core.code.decoded[core.pc].name
        if word & _FIRST.flag:
            return False
        if wait is Wait.PARKED:
            return self._has_looped
        if wait is Wait.MEMORY:
            return self._went_out or name in accesses.DECODERS or name in _SETTLING
        if wait is Wait.GET and core.unread[name == "getc"]:
            return False
        return name in _WAITERS[wait]

    def _start(self, word: int) -> None:
        core, (_, *given) = self.core, _START.fields(word)
        if core.running or word & (_FIRST.flag | _SECOND.flag):
            raise Wrong("a core that is started", "one that is idle", "one that is running")
        if core.role is Role.CPE:
            if not core.spawn:
                raise Wrong("a CPE starts", "after a `spawn`", "without one")
            for name, expected, actual in zip(("pc", "a0", "a1"), core.spawn, given, strict=True):
                expect(f"the {name} with which a CPE starts", expected, actual)
        core.start(*given)
        core.spawn, core.moved = None, core.group.cycle
        self._has_started, self._has_looped = True, False

    def _check_issue(self) -> tuple[Decoded, Usage | None]:
        core = self.core
        if not core.running or core.halt:
            raise Wrong("a core that has ended", "does nothing", "goes on")
        instruction = core.code.decoded[core.pc]
        if not instruction.name:
            return instruction, None
        used = usage(instruction.name, instruction.word)
        for register in self._results.owed:
            if register in used.registers:
                raise Wrong("an instruction issues", f"once {register} is written", "sooner")
        return instruction, used

    def _retire(self, fields: Any) -> Decoded:
        core, (instruction, used) = self.core, self._check_issue()
        name = instruction.name
        expect("the pc that retires", core.pc, fields.pc)
        expect("the instruction that retires", instruction.word, fields.instruction)
        if name in _SETTLING:
            self.check_settled(with_results=name in ("ecall", "stop"))
            core.cache.learned(core)
        elif name.startswith("sc."):
            self._results.before_sc()
        try:
            following = core.attempt()
        except Blocked as blocked:
            raise Wrong("an instruction", f"waits: {blocked.wait.name}", "retires") from None
        except Faulting as fault:
            raise Wrong("an instruction", _described(fault, core.pc), "retires") from None
        self._results.retired(name, used and used.result)
        self._has_looped = instruction.loops and following <= core.pc
        core.pc, core.moved = following, core.group.cycle
        core.instructions += 1
        self._reached[name] += 1
        self.checked += 1
        return instruction

    def check_settled(self, with_results: bool) -> None:
        core = self.core
        if core.unserved:
            raise Wrong("the core goes on", "once its accesses are served", "sooner")
        for register, owed in self._results.owed.items():
            if with_results:
                raise Wrong(f"{register} is written", "by now", "not yet", owed.origin)

    def _check_pair(self, first: Decoded, second: Decoded) -> None:
        """The scoreboard has the first's result, so `_retire` finds a second that uses it."""
        if first.name in JUMPS:
            raise Wrong("the second of a pair", "follows no branch", "follows one")
        if second.name:
            pipe, other = (usage(each.name, each.word).pipe for each in (first, second))
            if pipe and pipe == other:
                raise Wrong("a pair", "uses both pipes", f"uses the {pipe} pipe twice")

    def _begin_access(self) -> None:
        """The first word of two. If the second is a fault, the core may halt later."""
        self._check_issue()
        try:
            self.core.attempt()
        except (Blocked, Faulting):
            return
        raise Wrong("an instruction with no further access", "retires", "does not")

    def _halt(self, fields: Any) -> None:
        core = self.core
        if not core.running or core.halt:
            raise Wrong("a core that has ended", "has no fault", fields.cause)
        fault, pc = self._expected_fault(fields)
        if fault is None or fields[1:] != (
            fault.cause,
            pc & _PC_MASK,
            fault.detail,
            fault.other_pc,
        ):
            cause = next((each for each in Fault if each == fields.cause), fields.cause)
            actual = _described(Faulting(cause, fields.detail, fields.other_pc), fields.pc)
            raise Wrong("a fault", _described(fault, pc) if fault else "none", actual)
        core.halt = Halt(fault.cause, fields.pc, fault.detail, fault.other_pc)
        core.moved = core.group.cycle
        self._faults[fault.cause.name] += 1
        self.checked += 1

    def _expected_fault(self, fields: Any) -> tuple[Faulting | None, int]:
        core = self.core
        if core.flights and (late := core.flights[0].fault):
            pc = core.flights[0].transfer.pc
            if (late.cause, pc) == (fields.cause, fields.pc):
                return late, pc
        core.suspect = fields.other_pc if fields.cause == Fault.DMA_IN_FLIGHT else None
        try:
            core.attempt()
        except Faulting as fault:
            return fault, core.pc
        except Blocked:
            pass
        return None, core.pc

    def check_stuck(self) -> None:
        """The chip is asleep."""
        core = self.core
        self.check_settled(with_results=True)
        if core.spawn:
            raise Wrong("a CPE that was spawned", "starts", "sleeps")
        if not core.running or core.halt:
            return
        twin = core.twin()
        twin.is_free = True
        try:
            if core.wait is Wait.PARKED:
                if spins(twin, _LONGEST_SPIN) and (twin.pc, twin.x[:32]) == (core.pc, core.x[:32]):
                    return
            else:
                twin.attempt()
        except Blocked as blocked:
            if blocked.wait is not Wait.MEMORY:
                expect("what a sleeping core waits for", blocked.wait, core.wait)
                return
        except Faulting as fault:
            raise Wrong("the core", _described(fault, twin.pc), "sleeps") from None
        raise Wrong("the core", "goes on", f"sleeps, and waits for {core.wait.name}")

    def check_state(self, state: CoreState, is_quiet: bool) -> None:
        core, own = self.core, self.core.state()
        for name in ("running", "halt", "unread", "transfers", "unsent", "wait", "pc"):
            if name in ("unsent", "wait") and not is_quiet:
                continue
            if name != "pc" or self._has_started:
                expect(f"the host reads `{name}`", getattr(own, name), getattr(state, name))
        for number, value in enumerate(state.registers):
            if (register := Register(File.INTEGER, number)) not in self._results.owed:
                expect(f"the host reads {register}", core.x[number], value)
        self.checked += len(state.registers)


def _described(fault: Faulting, pc: int) -> str:
    name = getattr(fault.cause, "name", f"the cause {fault.cause}")
    other = f", for the transfer at {fault.other_pc:#x}" if fault.other_pc else ""
    return f"halts with {name} at {pc:#x}, and the detail {fault.detail:#x}{other}"
