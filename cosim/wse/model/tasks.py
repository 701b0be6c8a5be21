"""The task tables, and what the scheduler may choose."""

from collections.abc import Callable
from typing import NamedTuple

from waferlab.cosim.riscv.core import Trapped
from waferlab.cosim.wse.model.queues import InputQueues
from waferlab.cosim.wse.model.rotations import Rotations
from waferlab.cosim.wse.model.routes import Routes
from waferlab.cosim.wse.model.wavelet import Wavelet
from waferlab.firmware.wse.fabric import CONTROL_PAYLOAD, MESSAGE_COLORS, RAMP
from waferlab.firmware.wse.registers import (
    CONTROL_TASKS,
    NO_TASK,
    TASK_ENTRY,
    TASKS,
    TEARDOWN_TASK,
    Fault,
)
from waferlab.firmware.wse.trace import LAUNCH_TASK, PENDING_CONTROL_TASK

ALL_TASKS = (1 << TASKS) - 1
_BOUND = TASK_ENTRY.mask("bound")


class Start(NamedTuple):
    pc: int
    argument: int


class _ControlTask(NamedTuple):
    number: int
    payload: int


class Tasks:
    def __init__(self, inputs: InputQueues, routes: Routes) -> None:
        self._inputs, self._routes = inputs, routes
        self.table = [0] * TASKS
        self.control_table = [0] * CONTROL_TASKS
        self.control_bases = [0] * TASKS  # by channel; only generation 3 can set them
        self.rotations = Rotations()
        self.on_merge: Callable[[int], None] | None = None  # told of a task activated twice
        self.activated = 0
        self.blocked = 0
        self.high_priority = 0
        self.data_tasks = 0
        self.launch_address = 0
        self.busy = False
        self.running = False
        self._launch_waits = False
        self._pending: _ControlTask | None = None

    def bind(self, task: int, word: int) -> None:
        self.table[task] = word
        entry = TASK_ENTRY.unpack(word)
        self.data_tasks = self.data_tasks & ~(1 << task) | (entry.bound & entry.data) << task

    def launch(self, address: int) -> None:
        self.launch_address = address & ~3
        self._launch_waits = self.busy = True

    def activate(self, task: int) -> None:
        self._activate(self._bit(task))

    def block(self, task: int) -> None:
        self.blocked |= self._bit(task)

    def unblock(self, task: int) -> None:
        self.blocked &= ~self._bit(task)

    def notify(self, activate: int = NO_TASK, unblock: int = NO_TASK) -> None:
        """As a thread or a FIFO does, whose settings may name no task."""
        self._activate(1 << activate & ALL_TASKS)
        self.blocked &= ~(1 << unblock)

    def notify_teardown(self) -> None:
        if self.table[TEARDOWN_TASK] & _BOUND:
            self.activated |= 1 << TEARDOWN_TASK  # it looks for every cause, so a merge loses none

    def _activate(self, bit: int) -> None:
        if self.on_merge and self.activated & bit:
            self.on_merge(bit.bit_length() - 1)
        self.activated |= bit

    def ready(self, colors_read: int) -> int:
        """The IDs that the scheduler may choose, given the colors that live threads read."""
        if self._launch_waits:
            return 1 << LAUNCH_TASK
        if self._pending:
            return 1 << PENDING_CONTROL_TASK
        inputs, fed = self._inputs, 0
        if unread := inputs.unread & ~colors_read:
            fed = inputs.channels(unread) & self.data_tasks
            fed |= inputs.channels(unread & inputs.control_next)
        ready = (self.activated | fed) & ~self.blocked
        return ready & self.high_priority or ready

    def entry_point(self, task: int) -> int:
        if task == LAUNCH_TASK:
            return self.launch_address
        pending = self._pending if task == PENDING_CONTROL_TASK else None
        word = self.control_table[pending.number] if pending else self.table[task]
        return 4 * int(TASK_ENTRY.unpack(word).word)

    def choose(self, task: int) -> Start | None:
        """Take what made an ID ready. If that is a control wavelet, nothing starts yet."""
        pc, argument = self.entry_point(task), 0
        if task == LAUNCH_TASK:
            self._launch_waits = False
        elif task == PENDING_CONTROL_TASK and self._pending:
            number, argument = self._pending
            if not self.control_table[number] & _BOUND:
                raise Trapped(Fault.BAD_TASK, CONTROL_TASKS + number)
            self._pending = None
        elif self.activated >> task & 1:
            if self.data_tasks >> task & 1 or not self.table[task] & _BOUND:
                raise Trapped(Fault.BAD_TASK, task)
            self.activated ^= 1 << task
        else:
            wavelet = self._inputs.take_from_channel(task)
            argument = wavelet.payload
            if wavelet.control or self.rotations.turns(task):
                named = self._named_by(wavelet) if wavelet.control else 0
                if named != NO_TASK:
                    number = (self.control_bases[task] + named) % CONTROL_TASKS
                    self._pending = _ControlTask(number, argument)
                return None
        self.running = True
        return Start(pc, argument)

    def _named_by(self, wavelet: Wavelet) -> int:
        ends_message = self._routes.steered and wavelet.color == MESSAGE_COLORS[RAMP]
        return NO_TASK if ends_message else int(CONTROL_PAYLOAD.unpack(wavelet.payload).task)

    @staticmethod
    def _bit(task: int) -> int:
        if task >= TASKS:
            raise Trapped(Fault.BAD_TASK, task)
        return 1 << task
