"""Checks task starts, instructions and register writes."""

from collections import deque
from typing import NamedTuple

from waferlab.cosim.riscv.core import SP, Trapped
from waferlab.cosim.wse.lockstep import show
from waferlab.cosim.wse.lockstep.scoreboard import Scoreboard
from waferlab.cosim.wse.model.state import FaultRecord
from waferlab.cosim.wse.model.tile import A0
from waferlab.firmware.riscv.rv32 import ABI_NAMES


class Writeback(NamedTuple):
    due: int | None  # the cycle; None for the write that follows reset
    register: int
    value: int
    pc: int | None  # of the instruction, if an instruction wrote it


class CoreCheck:
    def __init__(self, scoreboard: Scoreboard) -> None:
        self._scoreboard, self._tile = scoreboard, scoreboard.tile
        self.writebacks = deque([Writeback(None, SP, self._tile.core.registers[SP], None)])
        self._previous_pc: int | None = None

    def write_back(self, word: int) -> None:
        event, expected, actual = self._scoreboard.events.writeback, None, None
        if self.writebacks and (self.writebacks[0].due or 0) <= self._scoreboard.mesh.cycle:
            expected = self.writebacks.popleft()
        if word & event.valid:
            _, register, value = event.read(word)
            actual = Writeback(self._scoreboard.mesh.cycle, register, value, None)
        if expected is None and actual is None:
            return
        self._scoreboard.checked += 1
        if not (expected and actual and expected[1:3] == actual[1:3] and self._on_time(expected)):
            raise self.wrong_writeback(expected, actual)

    def wrong_writeback(self, expected: Writeback | None, actual: Writeback | None) -> Exception:
        pc = expected.pc if expected else self._previous_pc
        fmt = None if pc is None else show.result_format(self._tile, pc)
        what = (
            "a register write"
            if pc is None
            else f"the result of {show.instruction(self._tile, pc)}"
        )
        late = expected and actual and not self._on_time(expected)

        def text(write: Writeback | None) -> str:
            if write is None:
                return "no write"
            when = f" in cycle {write.due}" if late else ""
            return f"{ABI_NAMES[write.register]} = {show.value(write.value, fmt)}{when}"

        return self._scoreboard.mismatch(what, text(expected), text(actual), pc)

    def start_task(self, word: int, ready: int) -> None:
        """`ready` has the tasks that could start at the start of the cycle."""
        scoreboard, tile = self._scoreboard, self._tile
        task = scoreboard.events.task.read(word).id
        actual = show.tasks(1 << task)
        if not ready >> task & 1:
            raise scoreboard.mismatch("the task that starts", show.tasks(ready), actual)
        try:
            tile.choose_task(task)
        except Trapped as trap:
            expected = show.fault(FaultRecord.of(trap, 0))
            raise scoreboard.mismatch("the task that starts", expected, actual) from None
        if tile.tasks.running:
            argument = tile.core.registers[A0]
            self.writebacks.append(Writeback(scoreboard.mesh.cycle + 2, A0, argument, None))
        self._previous_pc = None
        scoreboard.checked += 1

    def retire(self, word: int, refusal: str | None) -> None:
        """`refusal` is the reason, if no instruction could retire at the start of the cycle."""
        scoreboard, tile, core = self._scoreboard, self._tile, self._tile.core
        _, pc, instruction = scoreboard.events.retire.read(word)
        if refusal:
            raise self._wrong_retire(f"none, as {refusal}", pc, instruction, None)
        if pc != core.pc or instruction != tile.bus.fetch(pc):
            blamed = pc if pc == core.pc else self._previous_pc
            raise self._wrong_retire(show.instruction(tile, core.pc), pc, instruction, blamed)
        try:
            tile.execute()
        except Trapped as trap:
            expected = show.fault(FaultRecord.of(trap, pc))
            raise self._wrong_retire(expected, pc, instruction, pc) from None
        if core.written:
            value = core.registers[core.written]
            self.writebacks.append(Writeback(scoreboard.mesh.cycle + 1, core.written, value, pc))
        self._previous_pc = pc
        scoreboard.checked += 1

    def _on_time(self, write: Writeback) -> bool:
        return write.due is None or write.due == self._scoreboard.mesh.cycle

    def _wrong_retire(self, expected: str, pc: int, word: int, blamed: int | None) -> Exception:
        actual = show.instruction(self._tile, pc, word)
        return self._scoreboard.mismatch("the instruction that retires", expected, actual, blamed)
