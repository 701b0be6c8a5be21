"""Mistakes that silicon hides, as the model sees them."""

from functools import partial
from typing import cast

import numpy as np

from waferlab.cosim.wse.backend import Backend, HasModel
from waferlab.cosim.wse.diagnose.findings import Findings
from waferlab.cosim.wse.diagnose.monitor import Watchpoints
from waferlab.cosim.wse.model.mesh import Mesh
from waferlab.cosim.wse.model.operands import InMemory
from waferlab.cosim.wse.model.thread import Thread
from waferlab.cosim.wse.model.tile import Tile
from waferlab.firmware.grid import PE
from waferlab.firmware.image import Symbol
from waferlab.firmware.wse.naming import Names, ProgramNames
from waferlab.firmware.wse.program import Program
from waferlab.firmware.wse.registers import TASK_ENTRY


class _Hazards(Watchpoints):
    def __init__(self, tile: Tile, names: Names) -> None:
        super().__init__()
        self._tile, self._names = tile, names
        self.found: dict[tuple[int, object], str] = {}  # the first of each kind at each pc

    def merged(self, task: int) -> None:
        name = self._names.function(4 * TASK_ENTRY.unpack(self._tile.tasks.table[task]).word)
        text = f"task {task} ({name}) is activated again before it starts, so it runs only once"
        self.found.setdefault((self.pc, task), text + self._names.at(self.pc))

    def before_beat(self, thread: Thread, elements: int) -> None:
        super().before_beat(thread, elements)
        for role in ("dest", "src0", "src1") if elements else ():
            operand = getattr(thread.computation, role)
            if isinstance(operand, InMemory) and (variable := self._variable(operand.base)):
                self._check(operand, elements, *variable)

    def _variable(self, base: int) -> tuple[str, Symbol] | None:
        """A descriptor that saves its address may have come to rest just past the end."""
        return self._names.variable(base) or (
            self._names.variable(base - 1) if base < self._names.image.size else None
        )

    def _check(self, operand: InMemory, elements: int, name: str, variable: Symbol) -> None:
        offsets = 2 * operand.halfwords(elements)[:, 0] - variable.address
        outside = np.flatnonzero(
            (offsets < 0) | (offsets + operand.size > variable.size + variable.size % 2)
        )
        if outside.size:
            verb, offset = "writes" if operand.written else "reads", int(offsets[outside[0]])
            text = f"a descriptor runs past {name}, of {variable.size:,} bytes: "
            text += f"it {verb} byte {offset:,}"
            self.found.setdefault((self.pc, name), text + self._names.at(self.pc))


async def watch(program: Program, backend: Backend) -> None:
    await cast(HasModel, backend).on_model(partial(_watch, program))


async def found(program: Program, backend: Backend) -> list[str]:
    findings = Findings(program)
    for (x, y), text in await cast(HasModel, backend).on_model(_found):
        findings.masks[text][y, x] = True
    return findings.lines()


def _watch(program: Program, mesh: Mesh) -> None:
    names = ProgramNames(program)
    for pe, tile in mesh.tiles.items():
        tile.attach(_Hazards(tile, names[pe]))


def _found(mesh: Mesh) -> list[tuple[PE, str]]:
    return [
        (pe, text)
        for pe, tile in mesh.tiles.items()
        if isinstance(tile.monitor, _Hazards)
        for text in tile.monitor.found.values()
    ]
