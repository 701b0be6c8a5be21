"""The model by itself: its parts take turns, in an order that is drawn from a seed."""

import random

from waferlab.cosim.riscv.operations import WORD_MASK
from waferlab.cosim.sunway.model.chip import Chip
from waferlab.cosim.sunway.model.core import Core, Group
from waferlab.cosim.sunway.model.hart import Blocked, Faulting
from waferlab.cosim.sunway.model.spinning import spins
from waferlab.cosim.sunway.model.transfers import Transfer
from waferlab.cosim.sunway.state import Halt
from waferlab.firmware.sunway import floorplan as plan
from waferlab.firmware.sunway.cores import Csr
from waferlab.firmware.sunway.trace import Wait

# A core's turns grow longer while it does not wait, so that little is spent on a short spin.
_SHORTEST_TURN, _LONGEST_TURN = 32, 8192
_LONGEST_SPIN = 256  # instructions in two turns of a loop, unless the turn is a long one


class FreeCore(Core):
    def __init__(self, group: Group, number: int) -> None:
        super().__init__(group, number)
        self.patience = _SHORTEST_TURN
        self._barrier: tuple[str, list[Core]] | None = None
        self._released = self._on_time = False

    def take_turn(self, budget: int) -> None:
        """Run until it waits, halts or stops, or for about `budget` instructions."""
        try:
            if spins(self, max(_LONGEST_SPIN, budget >> 4)):
                raise Blocked(Wait.PARKED)
            self._run(budget)
            self.wait, self.patience = Wait.NOTHING, min(2 * self.patience, _LONGEST_TURN)
        except Blocked as blocked:
            self.wait, self.patience = blocked.wait, _SHORTEST_TURN
        except Faulting as fault:
            self.halt_with(fault, self.pc)

    def _run(self, budget: int) -> None:
        actions, x, pc, done = self.code.actions, self.x, self.pc, 0
        try:
            for done in range(budget):  # noqa: B007
                pc = actions[pc](self, x, pc)
            done = budget
        finally:
            self.pc = pc
            self.instructions += done

    def halt_with(self, fault: Faulting, pc: int) -> None:
        self.halt = self.halt or Halt(fault.cause, pc, fault.detail, fault.other_pc)
        self.wait, self._barrier = Wait.NOTHING, None

    def sense(self, register: Csr) -> int:
        if register is Csr.CYCLE:  # it moves between rounds, so each reading waits for the next
            self._on_time = not self._on_time
            if self._on_time:
                raise Blocked(Wait.NOTHING)
        return super().sense(register)

    def stop(self) -> None:
        super().stop()
        self.instructions += 1
        raise Blocked(Wait.NOTHING)

    def spawned(self, pc: int, a0: int, a1: int) -> None:
        self.start(pc, a0, a1)

    def synchronise(self, barrier: str, partners: list[Core]) -> None:
        if not (self._barrier or self._released):
            self._barrier = barrier, partners
            waiting = {
                each: each._barrier[1]
                for each in self.group.cpes
                if isinstance(each, FreeCore) and each._barrier and each._barrier[0] == barrier
            }
            for core, needed in waiting.items():
                if len(needed) <= len(waiting) and all(each in waiting for each in needed):
                    core._barrier, core._released = None, True
        if not self._released:
            raise Blocked(Wait.REQUEST)
        self._released = False


class Schedule:
    def __init__(self, floorplan: plan.Floorplan, seed: int) -> None:
        self.chip = Chip(floorplan, FreeCore)
        self.is_asleep = True
        self.callers: list[plan.Core] = []  # of the last round
        self.halted: list[plan.Core] = []
        self._dice = random.Random(seed)

    def round(self, limit: int) -> int:
        """Give everything a turn, and say how many instructions the busiest core ran."""
        self.is_asleep, self.callers, self.halted = True, [], []
        busy = [
            (name, core)
            for name, core in self.chip.cores.items()
            if core.running or any(core.unsent)
        ]
        self._dice.shuffle(busy)
        steps = 0
        for name, core in busy:
            had_halted = core.halt
            self._deliver(core)
            self._serve(core)
            if core.running and not core.halt:
                steps = max(steps, self._run(name, core, limit))
            if core.halt and not had_halted:
                self.halted.append(name)
        return min(max(steps, not self.is_asleep), limit)

    def _run(self, name: plan.Core, core: FreeCore, limit: int) -> int:
        before, waited, answered = core.instructions, core.wait, core.answer is not None
        core.take_turn(min(limit, 1 + int(self._dice.random() * core.patience)))
        if waited is core.wait is Wait.PARKED:
            core.instructions = before
        steps = core.instructions - before
        if core.wait is Wait.HOST and (answered or waited is not Wait.HOST):
            self.callers.append(name)
        if steps or core.wait is not waited or core.wait is Wait.NOTHING:
            self.is_asleep = False
        return steps

    def _deliver(self, core: Core) -> None:
        for bus, queue in enumerate(core.unsent):
            while queue and core.can_send(bus):
                self.is_asleep = False
                if self._dice.random() < 1 / 8:
                    break
                message = queue.popleft()
                for receiver in message.receivers:
                    receiver.unread[bus].append(message.value)

    def _serve(self, core: FreeCore) -> None:
        transfers = core.transfers
        while transfers and not transfers[0].is_abandoned:
            self.is_asleep = False
            if self._dice.random() < 1 / 3:
                break
            try:
                _carry_out(transfers[0], core.group)
            except Faulting as fault:
                transfers[0].is_abandoned = True
                core.halt_with(fault, transfers[0].pc)
            else:
                transfers.popleft()


def _carry_out(transfer: Transfer, group: Group) -> None:
    for _, size, main, cpes, ldm in transfer.pieces():
        if transfer.puts:
            group.memory.write(main, group.cpes[cpes[0]].ldm.read(ldm, size))
        else:
            data = group.memory.read(main, size)
            for cpe in cpes:
                group.cpes[cpe].ldm.write(ldm, data)
    for cpe in transfer.replied:
        memory = group.cpes[cpe].ldm
        count = memory.number(transfer.reply, 4) + 1 & WORD_MASK
        memory.write(transfer.reply, count.to_bytes(4, "little"))
