"""The task table, and which tasks are ready."""

from waferlab.cosim.riscv.core import Trapped
from waferlab.cosim.wse.model.queues import InputQueues
from waferlab.firmware.wse.registers import TASK_ENTRY, TASKS, Fault
from waferlab.firmware.wse.trace import LAUNCH_TASK

ALL_TASKS = (1 << TASKS) - 1


class Tasks:
    def __init__(self, inputs: InputQueues) -> None:
        self._inputs = inputs
        self.table = [0] * TASKS
        self.activated = 0
        self.blocked = 0
        self.launch_address = 0
        self.busy = False
        self.running = False
        self._launch_waits = False
        self._data_tasks = 0

    def bind(self, task: int, word: int) -> None:
        self.table[task] = word
        entry = TASK_ENTRY.unpack(word)
        self._data_tasks = self._data_tasks & ~(1 << task) | (entry.bound & entry.data) << task

    def launch(self, address: int) -> None:
        self.launch_address = address & ~3
        self._launch_waits = self.busy = True

    def activate(self, task: int) -> None:
        self.activated |= self._bit(task)

    def block(self, task: int) -> None:
        self.blocked |= self._bit(task)

    def unblock(self, task: int) -> None:
        self.blocked &= ~self._bit(task)

    def ready(self, colors_read: int) -> int:
        """The tasks that the scheduler may choose, given the colors that live threads read."""
        if self._launch_waits:
            return 1 << LAUNCH_TASK
        fed = self._data_tasks & self._inputs.unread & ~colors_read
        return (self.activated | fed) & ~self.blocked

    def entry_point(self, task: int) -> int:
        if task == LAUNCH_TASK:
            return self.launch_address
        return 4 * int(TASK_ENTRY.unpack(self.table[task]).word)

    def is_data_task(self, task: int) -> bool:
        return bool(self._data_tasks >> task & 1)

    def start(self, task: int) -> int:
        """Take what made a task ready, and return its argument."""
        argument = 0
        if task == LAUNCH_TASK:
            self._launch_waits = False
        elif not self.activated >> task & 1:
            argument = self._inputs.pop(task).payload
        elif self.is_data_task(task) or not TASK_ENTRY.unpack(self.table[task]).bound:
            raise Trapped(Fault.BAD_TASK, task)
        else:
            self.activated ^= 1 << task
        self.running = True
        return argument

    @staticmethod
    def _bit(task: int) -> int:
        if task >= TASKS:
            raise Trapped(Fault.BAD_TASK, task)
        return 1 << task
