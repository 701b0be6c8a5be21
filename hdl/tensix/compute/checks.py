"""Why a command is refused as it is issued."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value

from waferlab.firmware.tensix.arch import Arch
from waferlab.firmware.tensix.commands import (
    DEFINE,
    ISSUED,
    PACK,
    SCRATCH,
    UNPACK,
    VECTOR_PROGRAM,
    VECTOR_REGISTERS,
    Format,
    Function,
    Op,
    Shape,
    Src,
)
from waferlab.firmware.tensix.cores import WORD_BYTES, Core
from waferlab.firmware.tensix.faults import Fault
from waferlab.hdl.lib.logic import any_of, named, one_hot
from waferlab.hdl.tensix.compute.decode import (
    MATH,
    OPERAND_NAMES,
    names_tile,
    read_as,
    reads_register,
    stores,
)
from waferlab.hdl.tensix.compute.dst import fits
from waferlab.hdl.tensix.compute.tiles import WORD_SHIFT, extent

_Reason = tuple[Value, Fault, Value]  # when, the cause, and the detail


def _refuse(m: Module, port: Any, is_bad: Value, *others: _Reason) -> None:
    reasons = (is_bad, Fault.BAD_COMMAND, port.command[:32]), *others
    for holds, cause, detail in reversed(reasons):
        with m.If(holds):
            m.d.comb += [port.refusal.cause.eq(cause), port.refusal.detail.eq(detail)]


def _is_foreign(port: Any, op: Value, core: Core, pages: Op) -> Value:
    return ~(op.matches(*ISSUED[core]) | Value.cast(port.trusted) & (op == pages))


def _misplaced(arch: Arch, tile: Any, applies: Value) -> tuple[_Reason, _Reason]:
    end = tile.address[WORD_SHIFT:] + extent(tile)
    return (
        (applies & tile.address[:WORD_SHIFT].any(), Fault.MISALIGNED, tile.address),
        (applies & (end > arch.l1_bytes // WORD_BYTES), Fault.OUTSIDE_L1, tile.address),
    )


def check_unpack(m: Module, arch: Arch, port: Any) -> None:
    command = read_as(UNPACK, port.command)
    reads = named(m, "checks_tile", command.op == Op.UNPACK)
    is_bfp8 = command.format == Format.BFP8
    is_bad = (
        _is_foreign(port, command.op, Core.UNPACK, Op.POP)
        | (command.op != Op.POP) & ~command.src.matches(Src.A, Src.B)
        | reads & ((command.format > Format.LOW) | is_bfp8 & command.stride.any())
    )
    _refuse(m, port, is_bad, *_misplaced(arch, command, reads))


def check_pack(m: Module, arch: Arch, port: Any) -> None:
    command = read_as(PACK, port.command)
    packs = named(m, "checks_tile", command.op == Op.PACK)
    misuses_bfp8 = (command.format == Format.BFP8) & (command.stride.any() | command.accumulate)
    is_bad = _is_foreign(port, command.op, Core.PACK, Op.PUSH)
    is_bad |= packs & ((command.format > Format.BFP8) | misuses_bfp8)
    outside = packs & ~fits(command.tile, command), Fault.DST_RANGE, command.tile
    _refuse(m, port, is_bad, outside, *_misplaced(arch, command, packs))


def check_math(m: Module, port: Any, enters: Value) -> None:
    """Follows the vector program as it is defined, which is well ahead of the vector unit."""
    command, instruction = read_as(MATH, port.command), read_as(DEFINE, port.command)
    op, defines = command.op, named(m, "checks_instruction", command.op == Op.DEFINE)

    length, written = Signal(range(VECTOR_PROGRAM + 1)), Signal(VECTOR_REGISTERS)
    mode, offered_mode = Signal(2), Cat(command.wide, command.whole)
    with m.If(enters & defines):
        writes = one_hot(instruction.d, VECTOR_REGISTERS, ~stores(instruction))
        m.d.sync += [length.eq(length + 1), written.eq(written | writes), mode.eq(offered_mode)]
    with m.If(enters & (op == Op.RUN)):
        m.d.sync += [length.eq(0), written.eq(0)]

    unwritten = any_of(
        reads_register(instruction, name) & ~written.bit_select(instruction[name], 1)
        for name in OPERAND_NAMES
    )
    is_bad = (
        ~op.matches(*ISSUED[Core.MATH])
        | (op == Op.COPY) & (command.src == 0)
        | (op == Op.MOVE) & ~command.src.matches(Src.A, Src.B)
        | (op == Op.MAX) & (command.part == Shape.WHOLE)
        | op.matches(Op.DEFINE, Op.RUN) & length.any() & (mode != offered_mode)
        | defines
        & ((instruction.function > max(Function)) | (length == VECTOR_PROGRAM) | unwritten)
    )
    tile = named(m, "checked_tile", Mux(defines, instruction.value, command.tile))
    has_tile = Mux(defines, names_tile(instruction), (op >= Op.MATMUL) & (op <= Op.MOVE))
    outside = has_tile & (tile != SCRATCH) & ~fits(tile, command)
    _refuse(m, port, is_bad, (outside, Fault.DST_RANGE, tile))
