"""Which control task a wavelet starts."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import CONTROL_PAYLOAD, has_messages
from waferlab.firmware.wse.registers import (
    CONTROL_TASKS,
    NO_TASK,
    ROTATION_SETTINGS,
    ROTATIONS,
    TASK_ENTRY,
    TASKS,
)
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.logic import named, select
from waferlab.hdl.wse.ports import RegisterPort
from waferlab.hdl.wse.register_bus import stored_array
from waferlab.hdl.wse.task_table import keep_entries

REGISTER_PORTS = ("control_task", "control_base", "rotation", "rotation_count", "rotation_limit")
_TASK_BITS = CONTROL_PAYLOAD.widths["task"]


class ControlTasks(Component):
    """The scheduler `takes` a wavelet from `channel`, and its `payload` follows a cycle later.

    `diverts` says at once that the wavelet goes to a control task: it `is_control`, or a rotation
    has come round. From the next cycle, `index` and `entry` are that task's, if the wavelet
    `names_one`. On a tile without control tasks, every entry is unbound.
    """

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        super().__init__(
            {
                **dict.fromkeys(REGISTER_PORTS, In(RegisterPort())),
                "takes": In(1),
                "channel": In(range(TASKS)),
                "is_control": In(1),
                "ends_message": In(1),
                "diverts": Out(1),
                "payload": In(32),
                "names_one": Out(1),
                "index": Out(_TASK_BITS),
                "entry": Out(struct(TASK_ENTRY)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        task = struct(CONTROL_PAYLOAD)(self.payload[: CONTROL_PAYLOAD.width]).task
        base = Signal(_TASK_BITS)
        m.d.comb += self.diverts.eq(self.is_control)
        if has_messages(self._arch):
            is_data = Signal()  # though it has the control flag
            with m.If(self.takes):
                m.d.sync += is_data.eq(self.ends_message)
            task = Mux(is_data, NO_TASK, task)
        if self._arch.control_tasks and self._arch.generation == 3:
            bases = Signal(data.ArrayLayout(_TASK_BITS, len(self._arch.input_queues)))
            stored_array(m, self.control_base, bases)
            rotated = Signal()
            with m.If(self.takes):
                m.d.sync += [
                    base.eq(select(self.channel, list(bases))),
                    rotated.eq(~self.is_control),
                ]
            self._rotate(m)
            task = Mux(rotated, 0, task)

        task = named(m, "task", task)
        m.d.comb += [self.names_one.eq(task != NO_TASK), self.index.eq(task + base)]
        if self._arch.control_tasks:
            m.d.comb += self.entry.eq(keep_entries(m, self.control_task, CONTROL_TASKS, self.index))
        return m

    def _rotate(self, m: Module) -> None:
        rotations: Any = Signal(data.ArrayLayout(struct(ROTATION_SETTINGS), ROTATIONS))
        counts: Any = Signal(data.ArrayLayout(16, ROTATIONS))
        limits: Any = Signal.like(counts)
        free: Any = self.takes & ~self.is_control
        for rotation, count, limit in zip(rotations, counts, limits, strict=True):
            acts = rotation.on & (rotation.queue == self.channel)
            with m.If(free & acts):
                m.d.comb += self.diverts.eq(count == limit)
                m.d.sync += count.eq(Mux(count == limit, 0, count + 1))
            free = free & ~acts
        # A write comes second, and so wins.
        stored_array(m, self.rotation, rotations)
        stored_array(m, self.rotation_count, counts)
        stored_array(m, self.rotation_limit, limits)
