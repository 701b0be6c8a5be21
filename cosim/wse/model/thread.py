"""One tensor instruction under way, and what it may do next."""

from typing import NamedTuple

from waferlab.cosim.riscv.core import Trapped
from waferlab.cosim.wse.model.datapath import Computation, Destination, Source
from waferlab.cosim.wse.model.dsr import Settings
from waferlab.cosim.wse.model.fabric_operands import FabricIn, FabricOut
from waferlab.cosim.wse.model.fifos import InFifo
from waferlab.cosim.wse.model.operands import Scalar
from waferlab.firmware.wse.instructions import OnControl, OnMiss
from waferlab.firmware.wse.registers import Fault


class WriteBack(NamedTuple):
    """A DSR to update when the thread ends."""

    dsr: int
    operand: Source | Destination
    steps: bool


class Beat(NamedTuple):
    """Some elements, or else one of the things below. With none, an empty operation ends."""

    elements: int = 0
    missed: InFifo | None = None
    stops: bool = False  # whether the miss ends the thread
    interrupted: FabricIn | None = None  # the source whose control wavelet ends the thread
    discarded: FabricIn | None = None  # the source whose data wavelet `dfilt` discards


class Thread:
    def __init__(
        self,
        pc: int,
        computation: Computation,
        length: int,
        endless: bool,
        settings: Settings | None,
        write_backs: list[WriteBack],
    ) -> None:
        self.pc, self.computation, self.left, self.settings = pc, computation, length, settings
        self.length, self.endless, self.write_backs = length, endless, write_backs
        self.steps = any(each.steps for each in write_backs)
        # In the order in which they fault and miss.
        operands = computation.src0, computation.src1, computation.dest
        self._operands = [each for each in operands if not isinstance(each, Scalar)]
        self.inputs = [each for each in operands if isinstance(each, FabricIn)]
        self.output = computation.dest if isinstance(computation.dest, FabricOut) else None
        self.fifos = [each for each in operands if isinstance(each, InFifo)]
        # In the order in which they name the default microthread.
        self.on_fabric: list[FabricIn | FabricOut] = [self.output] if self.output else []
        self.on_fabric += self.inputs
        self._may_wait = [*self.on_fabric, *self.fifos]

        if self.output:
            self.output.begin(length, self.steps, endless)
        for source in self.inputs:
            source.reads_control = not settings or settings.on_control == OnControl.READ
        for each in self.fifos:
            each.default_action = OnMiss.WAIT if settings else OnMiss.STOP

    def waits(self) -> bool:
        if self.left:
            for operand in self._may_wait:
                if operand.waits():
                    return True
        return False

    def plan(self, most: int) -> Beat:
        """The next beat of a thread that does not wait, with up to `most` elements. It may trap."""
        if not self.left:
            return Beat()
        for each in self.fifos:
            if each.lacks():
                if each.action == OnMiss.FAULT:
                    raise Trapped(Fault.FIFO_MISS, each.fifo.number)
                return Beat(missed=each, stops=each.action == OnMiss.STOP)
        for source in self.inputs:
            if not source.reads_control and source.wavelets[0].control:
                return Beat(interrupted=source)
        discards = self.inputs and self.computation.operation.discards_data
        if discards and not self.inputs[0].wavelets[0].control:
            return Beat(discarded=self.inputs[0])
        count = 1 if self.steps or discards else min(most, self.left)
        for operand in self._operands:
            count = operand.limit(count)
        return Beat(count)
