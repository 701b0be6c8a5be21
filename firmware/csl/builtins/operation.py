"""One tensor instruction, with what must come before it: its DSRs, its index and its settings."""

from collections.abc import Callable

from waferlab.firmware.csl import types
from waferlab.firmware.csl.builtins import dsrs, threads
from waferlab.firmware.csl.builtins.fifos import length_of
from waferlab.firmware.csl.codegen.dsrs import DEST, SCRATCH, SRC0, SRC1, Dsr, Fifo
from waferlab.firmware.csl.language import constants, memory, places, tile
from waferlab.firmware.csl.language.conversions import as_pointer, convert
from waferlab.firmware.csl.language.flow import when
from waferlab.firmware.csl.language.frame import Frame
from waferlab.firmware.csl.language.operators import binary, select
from waferlab.firmware.csl.language.tile import Choice
from waferlab.firmware.csl.settings import Settings
from waferlab.firmware.csl.types import BOOL, FABIN, FABOUT, U32
from waferlab.firmware.csl.values import TRUE, Value, Variable, fields_of, whole
from waferlab.firmware.errors import InputError
from waferlab.firmware.wse.fabric import COLOR_BITS
from waferlab.firmware.wse.operations import TensorOperation
from waferlab.firmware.wse.registers import STOPPED, UNDONE

_ONE = Value(U32, 1)


def is_vector(value: Value) -> bool:
    return value.type in types.DSDS or value.type in dsrs.FILES or value.type is types.FIFO


def stopped(frame: Frame) -> Value:
    """Whether the main thread's last instruction found no element."""
    return convert(frame, tile.read_register(frame, whole(STOPPED.address)), BOOL)


class Operation:
    """An operand is a vector or a scalar's bits, and `dest` may be a pointer.

    If `src0` is the very object `dest`, they share a DSR.
    """

    def __init__(
        self,
        frame: Frame,
        operation: TensorOperation,
        dest: Value,
        src0: Value | None,
        src1: Value,
        factor: Value | None = None,
    ) -> None:
        self._frame, self._registers, self._operation = frame, frame.unit.registers, operation
        self._in_place, self._scalar = src0 is dest, factor
        given = {DEST: dest, SRC0: src0, SRC1: src1}
        self._operands = {file: self._resolved(each) for file, each in given.items() if each}
        self._fifos: dict[int, Fifo] = {
            file: each.data for file, each in self._operands.items() if each.type is types.FIFO
        }
        if SRC0 in self._fifos:
            raise InputError("of two sources, only the second may be a FIFO")
        if frame.unit.arch.generation == 3 and src0 and src0.type is FABIN is src1.type:
            raise InputError(f"on {frame.unit.arch.name} only one source may be a fabin_dsd")

    def run(self, config: Settings | None = None, index: Value | None = None) -> Value:
        """Returns false if a FIFO ended it early."""
        frame = self._frame
        choices = threads.thread_settings(frame.unit, config) if config else None
        names = {SRC0: self._register(SRC0)} if self._in_place else {}
        for file in self._operands:
            if file not in names:
                shares = file == DEST and self._in_place
                names[file] = names[SRC0] if shares else self._register(file, choices is not None)
        if index:
            tile.instruction(frame, "t.index a0", index, touches_memory=False)
        if choices is not None:
            self._make_asynchronous(choices)
        operands = [names[file] for file in self._operands]
        if self._operation.function.has_factor:
            operands.append("a0")
        may_end_early = self._fifos and choices is None
        undo = self._undoer() if may_end_early else None
        scalars = [self._scalar] if self._scalar else []
        tile.instruction(frame, f"t.{self._operation.name} {', '.join(operands)}", *scalars)
        return self._outcome(undo) if may_end_early else TRUE

    def _resolved(self, value: Value) -> Value:
        fifo = value.type in dsrs.FILES and self._registers.fifo_in.get(dsrs.dsr_of(value))
        return Value(types.FIFO, fifo) if fifo else value

    def _register(self, file: int, asynchronous: bool = False) -> str:
        """Load the operand, if it needs that, and name its register."""
        frame, value = self._frame, self._operands[file]
        size = (self._operation.dest, self._operation.src0, self._operation.src1)[file].size
        if value.type in dsrs.FILES:
            dsr = dsrs.dsr_of(value)
            self._registers.uses[dsr].element_sizes.add(size)
            return self._registers.register(dsr, dsr.file if file == DEST else file)
        if isinstance(value.type, types.Integer):
            if not self._scalar:
                self._scalar = value
                return "a0"
            if asynchronous:
                raise InputError("an asynchronous operation takes at most one scalar")
            value = Value(types.ADDRESS, memory.spilled(frame, value), False)
        name = self._registers.register(Dsr(file, SCRATCH), file)
        if isinstance(value.type, types.Pointer):
            dsrs.set_field(
                frame, lambda: [name], "mem", as_pointer(value, types.ADDRESS), self._length(file)
            )
            dsrs.set_field(frame, lambda: [name], "stride", whole(0))
        elif value.type is types.FIFO:
            number = whole(self._registers.fifo_number(value.data))
            dsrs.set_field(frame, lambda: [name], "fifo", number, self._length(file))
        else:
            dsrs.load(frame, value, lambda: [name], (size,))
        return name

    def _length(self, file: int) -> Value:
        """For an operand with no extent: its FIFO's length if that is set, or else another's."""
        frame, length = self._frame, _ONE
        others = [each for each in (DEST, SRC1, SRC0) if each != file and each in self._operands]
        for each in (*others, file):  # the last that has one wins
            value = self._operands[each]
            if value.type in types.DSDS:
                length = convert(frame, fields_of(value)["extent"], U32)
            elif value.type in dsrs.FILES:
                length = self._kept(self._registers.uses[dsrs.dsr_of(value)].extent)
            elif value.type is types.FIFO:
                own = places.load(frame, length_of(value.data, each))
                length = select(frame, convert(frame, own, BOOL), convert(frame, own, U32), length)
        return length

    def _make_asynchronous(self, choices: dict[str, Choice]) -> None:
        frame, operands = self._frame, self._operands.values()
        fabric = [each for each in operands if each.type in (FABIN, FABOUT)]
        uses = [
            self._registers.uses[dsrs.dsr_of(each)] for each in operands if each.type in dsrs.FILES
        ]
        if not (fabric or uses or (self._fifos and "thread" in choices)):
            needs = "a .ut_id or a fabric operand" if self._fifos else "an operand on the fabric"
            raise InputError(f"an asynchronous operation needs {needs}")
        for level in self._priorities(fabric):
            if level.value.data:
                choices.setdefault("priority", level)

        first = Value(types.U16, 0)  # the settings of the first DSR that has any
        for use in reversed(uses):
            number = self._kept(use.settings)
            first = select(frame, convert(frame, number, BOOL), number, first)
        possible = Choice(first, lambda: [n for use in uses for n in use.possible_settings], False)

        def template(own: dict[str, int]) -> list[str]:
            carried = self._registers.settings[own.pop("carried")]
            return threads.merged(own, carried, on_fabric=bool(fabric))

        tile.with_immediates(frame, choices | {"carried": possible}, template)

    def _kept(self, variable: Variable) -> Value:
        return places.load(self._frame, places.place_of_variable(variable))

    def _priorities(self, fabric: list[Value]) -> list[Choice]:
        """What the FIFOs, the input queues and the DSDs ask for."""
        of_queues = self._frame.unit.setup.queue_priorities
        channels = [fields_of(each)["channel"] for each in fabric if each.type is FABIN]
        levels = [fifo.priority for fifo in self._fifos.values()]
        levels += [of_queues.get(each.data >> COLOR_BITS, 0) for each in channels if each.known]
        of_dsds = [dsrs.dsd_priority(self._frame, each) for each in reversed(fabric)]
        return [*map(threads.fixed, levels), *of_dsds]

    def _undoer(self) -> Callable[[], None] | None:
        """Puts back what a pointer points to, which a pop that runs dry must leave unchanged."""
        frame, dest = self._frame, self._operands[DEST]
        if not isinstance(dest.type, types.Pointer):
            return None
        pointer = constants.operand(frame.unit, dest)
        before = memory.load(frame, types.integer(8 * self._operation.dest.size, False), pointer)
        return lambda: memory.store(frame, before, pointer)

    def _outcome(self, undo: Callable[[], None] | None) -> Value:
        frame = self._frame
        missed = stopped(frame)

        def keep_remainder() -> None:
            if undo:
                undo()
            undone = tile.read_register(frame, whole(UNDONE.address))
            for file, fifo in self._fifos.items():
                length = places.load(frame, place := length_of(fifo, file))
                places.store(
                    frame, place, select(frame, convert(frame, length, BOOL), undone, length)
                )

        when(frame, missed, keep_remainder)
        actions = {
            fifo.mode["full" if file == DEST else "empty"] for file, fifo in self._fifos.items()
        }
        return TRUE if actions == {"stop"} else binary(frame, missed, "!=", TRUE)
