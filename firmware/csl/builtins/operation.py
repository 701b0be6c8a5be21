"""One tensor instruction, with what must come before it: its DSRs, its index and its settings."""

from collections.abc import Callable
from typing import Any

from waferlab.firmware.csl import types
from waferlab.firmware.csl.builtins import dsrs, threads
from waferlab.firmware.csl.builtins.fifos import length_of
from waferlab.firmware.csl.codegen.dsrs import (
    DEST,
    FILES,
    OPTIONS,
    SCRATCH,
    SRC0,
    SRC1,
    Dsr,
    DsrUse,
    Fifo,
    dsr_of,
)
from waferlab.firmware.csl.language import constants, memory, places, tile
from waferlab.firmware.csl.language.conversions import as_pointer, convert
from waferlab.firmware.csl.language.flow import when
from waferlab.firmware.csl.language.frame import Frame
from waferlab.firmware.csl.language.operators import binary, select
from waferlab.firmware.csl.language.tile import Choice
from waferlab.firmware.csl.settings import Settings
from waferlab.firmware.csl.source import unsupported
from waferlab.firmware.csl.types import BOOL, FABIN, FABOUT, U32
from waferlab.firmware.csl.values import TRUE, Value, Variable, fields_of, whole
from waferlab.firmware.errors import InputError
from waferlab.firmware.wse.fabric import COLOR_BITS
from waferlab.firmware.wse.instructions import Wavelets, Zero
from waferlab.firmware.wse.operations import TensorOperation
from waferlab.firmware.wse.registers import STOPPED, UNDONE

_ONE = Value(U32, 1)


def is_vector(value: Value) -> bool:
    return value.type in types.DSDS or value.type in FILES or value.type is types.FIFO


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
        for file, each in self._operands.items():
            if each.type is types.CIRCBUF:
                raise InputError("a circbuf_dsd is an operand only in a DSR; see @load_to_dsr_xdsr")
            if each.type in (FABIN, FABOUT) and (options := fields_of(each)["options"]).known:
                self._check_options(file, OPTIONS.unpack(options.data))

    def _size(self, file: int) -> int:
        return (self._operation.dest, self._operation.src0, self._operation.src1)[file].size

    def _check_options(self, file: int, options: Any) -> None:
        if options.zero == Zero.SRC0 and SRC0 not in self._operands:
            raise InputError("with one source, .zero must name .second_source")
        zeroed = options.zero and self._operands[SRC0 if options.zero == Zero.SRC0 else SRC1]
        if zeroed and zeroed.type not in (types.MEM1D, types.MEM4D, *FILES):
            raise InputError("the source that .zero names must be a DSD in memory")
        if self._size(file) == 2 and options.wavelets == Wavelets.TRANSFORM:
            raise unsupported(".control_transform with 16-bit elements, which have no index")
        if self._size(file) == 2 and options.wavelets == Wavelets.PACKED and options.indexed:
            raise InputError("a wavelet with two elements has no room for .wavelet_index_offset")

    def run(self, config: Settings | None = None, index: Value | None = None) -> Value:
        """Returns false if a FIFO ended it early."""
        frame = self._frame
        choices = threads.thread_settings(frame, config) if config else None
        names = {SRC0: self._register(SRC0)} if self._in_place else {}
        for file in self._operands:
            if file not in names:
                shares = file == DEST and self._in_place
                names[file] = names[SRC0] if shares else self._register(file, choices is not None)
        if index:
            tile.instruction(frame, "t.index a0", index, touches_memory=False)
        if choices is not None or len(self._uses()) > 1:
            self._settle_thread(choices)
        operands = [names[file] for file in self._operands]
        if self._operation.function.has_factor:
            operands.append("a0")
        may_end_early = self._fifos and choices is None
        undo = self._undoer() if may_end_early else None
        scalars = [self._scalar] if self._scalar else []
        tile.instruction(frame, f"t.{self._operation.name} {', '.join(operands)}", *scalars)
        return self._outcome(undo) if may_end_early else TRUE

    def _resolved(self, value: Value) -> Value:
        fifo = value.type in FILES and self._registers.fifo_in.get(dsr_of(value))
        return Value(types.FIFO, fifo) if fifo else value

    def _register(self, file: int, asynchronous: bool = False) -> str:
        """Load the operand, if it needs that, and name its register."""
        frame, value, size = self._frame, self._operands[file], self._size(file)
        if value.type in FILES:
            dsr = dsr_of(value)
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
            elif value.type in FILES:
                length = self._kept(self._registers.uses[dsr_of(value)].extent)
            elif value.type is types.FIFO:
                own = places.load(frame, length_of(value.data, each))
                length = select(frame, convert(frame, own, BOOL), convert(frame, own, U32), length)
        return length

    def _uses(self) -> dict[int, DsrUse]:
        """Of the operands that are the program's own DSRs, each under its first file."""
        found: dict[Dsr, int] = {}
        for file, each in self._operands.items():
            if each.type in FILES:
                found.setdefault(dsr_of(each), file)
        return {file: self._registers.uses[dsr] for dsr, file in found.items()}

    def _settle_thread(self, choices: dict[str, Choice] | None) -> None:
        """Join the operation's settings, if it has any, to those that its DSRs carry."""
        frame, uses = self._frame, self._uses()
        fabric = [each for each in self._operands.values() if each.type in (FABIN, FABOUT)]
        if choices is not None:
            if not (fabric or uses or (self._fifos and "thread" in choices)):
                or_named = ", or a .ut_id" * (bool(self._fifos) and frame.unit.arch.generation == 3)
                raise InputError(
                    f"an asynchronous operation needs an operand on the fabric{or_named}"
                )
            for level in self._priorities(fabric):
                if level.value.data:
                    choices.setdefault("priority", level)
        carried = {
            f"dsr{file}": Choice(self._kept(use.settings), use.possible_settings.__iter__, False)
            for file, use in uses.items()
        }

        def template(own: dict[str, int]) -> list[str]:
            in_dsrs = {file: self._registers.settings[own.pop(f"dsr{file}")] for file in uses}
            thread = self._thread(own.get("thread"), in_dsrs)
            mine = None if choices is None else own
            return threads.merged(mine, list(in_dsrs.values()), thread, on_fabric=bool(fabric))

        tile.with_immediates(frame, (choices or {}) | carried, template)

    def _thread(self, own: int | None, in_dsrs: dict[int, threads.Carried]) -> int | None:
        """The `ut_id` of the first operand that has one. A DSD has the operation's."""
        for file, each in self._operands.items():
            if named := (in_dsrs.get(file) or {}).get("thread"):
                return int(named.value.data)
            if own is not None and each.type in (*types.DSDS, types.FIFO):
                break
        return own

    def _kept(self, variable: Variable) -> Value:
        return places.load(self._frame, places.place_of_variable(variable))

    def _priorities(self, fabric: list[Value]) -> list[Choice]:
        """What the FIFOs, the input queues and the DSDs ask for."""
        setup = self._frame.unit.setup
        channels = [fields_of(each)["channel"] for each in fabric if each.type is FABIN]
        levels = [fifo.priority for fifo in self._fifos.values()]
        queues = [setup.input_queue(each.data >> COLOR_BITS) for each in channels if each.known]
        levels += [each.priority for each in queues if each]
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
