"""Decodes commands, and refuses those that are at fault."""

from functools import lru_cache
from typing import Any, NamedTuple

from waferlab.cosim.riscv.core import Trapped
from waferlab.cosim.riscv.operations import WORD_MASK
from waferlab.cosim.tensix.model.registers import HALF_SLOTS
from waferlab.cosim.tensix.model.tiles import word_offsets
from waferlab.firmware.tensix.commands import (
    ISSUED,
    LAYOUTS,
    MATH,
    OPERANDS,
    PLAIN,
    SCRATCH,
    VECTOR_PROGRAM,
    Format,
    Function,
    Op,
    Shape,
    Src,
)
from waferlab.firmware.tensix.cores import WORD_BYTES, Core
from waferlab.firmware.tensix.faults import Fault

STORES = (Function.STORE, Function.STORE_RAW)
_ONE_SRC = (Src.A, Src.B)


class Command(NamedTuple):
    op: Op
    fields: Any  # as its layout unpacks them
    word: int
    pc: int


@lru_cache(maxsize=1 << 12)
def decode(word: int, pc: int) -> Command:
    op = Op(word & PLAIN.mask("op"))
    return Command(op, LAYOUTS[op].unpack(word), word, pc)


def registers_read(define: Any) -> list[str]:
    """The operands of a vector instruction, but for the one that is immediate."""
    return [name for name in OPERANDS[define.function] if name != " abc"[define.immediate]]


class Gate:
    """Checks commands as they are issued. It follows the vector program ahead of the queue."""

    def __init__(self, l1_bytes: int) -> None:
        self._l1_bytes = l1_bytes
        # Of the vector program: its `wide` and `whole`, and the registers that it has written.
        self._length = 0
        self._mode: tuple[int, int] | None = None
        self._written: set[int] = set()

    def check(self, core: Core, word: int, pc: int) -> Command:
        """Raises `Trapped` if the command is refused."""
        if word & PLAIN.mask("op") not in ISSUED[core]:
            raise Trapped(Fault.BAD_COMMAND, word & WORD_MASK)
        command = decode(word, pc)
        op, fields = command.op, command.fields
        if not self._is_well_formed(op, fields):
            raise Trapped(Fault.BAD_COMMAND, word & WORD_MASK)
        if op is Op.PACK or LAYOUTS[op] is MATH:
            _check_tile(fields.tile, fields, scratch=op is not Op.PACK)
        elif op is Op.DEFINE and fields.function in (Function.LOAD, *STORES):
            _check_tile(fields.value, fields, scratch=True)
        if op in (Op.UNPACK, Op.PACK):
            if fields.address % WORD_BYTES:
                raise Trapped(Fault.MISALIGNED, fields.address)
            words = word_offsets(Format(fields.format), fields.stride)[-1] + 1
            if fields.address + WORD_BYTES * words > self._l1_bytes:
                raise Trapped(Fault.OUTSIDE_L1, fields.address)
        return command

    def admit(self, command: Command) -> None:
        """The command has entered its queue."""
        if command.op is Op.RUN:
            self._length, self._mode, self._written = 0, None, set()
        elif command.op is Op.DEFINE:
            fields = command.fields
            self._length += 1
            self._mode = fields.wide, fields.whole
            if fields.function not in STORES:
                self._written.add(fields.d)

    def _is_well_formed(self, op: Op, fields: Any) -> bool:
        match op:
            case Op.GRANT | Op.MOVE:
                return fields.src in _ONE_SRC
            case Op.UNPACK:
                is_known = fields.src in _ONE_SRC and fields.format <= Format.LOW
                return is_known and not (fields.format == Format.BFP8 and fields.stride)
            case Op.PACK:
                if fields.format == Format.BFP8:
                    return not (fields.stride or fields.accumulate)
                return fields.format in (Format.BF16, Format.FP32)
            case Op.COPY:
                return bool(fields.src)
            case Op.MAX:
                return bool(fields.shape != Shape.WHOLE)
            case Op.RUN:
                return self._mode in (None, (fields.wide, fields.whole))
            case Op.DEFINE:
                return (
                    self._mode in (None, (fields.wide, fields.whole))
                    and fields.function in OPERANDS
                    and self._length < VECTOR_PROGRAM
                    and all(
                        getattr(fields, name) in self._written for name in registers_read(fields)
                    )
                )
        return True


def _check_tile(tile: int, fields: Any, *, scratch: bool) -> None:
    if tile >= HALF_SLOTS << fields.whole >> fields.wide and not (scratch and tile == SCRATCH):
        raise Trapped(Fault.DST_RANGE, tile)
