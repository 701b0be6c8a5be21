"""What the tensor, descriptor and task instructions do."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from waferlab.cosim.riscv.core import SP, Fields
from waferlab.cosim.riscv.operations import WORD_MASK, signed
from waferlab.cosim.wse.model.datapath import Computation
from waferlab.cosim.wse.model.descriptors import Dsr
from waferlab.cosim.wse.model.operands import Scalar
from waferlab.cosim.wse.model.tasks import Tasks
from waferlab.cosim.wse.model.threads import AsyncSettings, Thread
from waferlab.firmware.riscv.isa import Instruction
from waferlab.firmware.wse.instructions import DSR_INDEX_BITS, Descriptor, TensorInstruction

if TYPE_CHECKING:
    from waferlab.cosim.wse.model.tile import Tile

Action = Callable[["Tile", Fields], None]
_SOURCE_FILES = {"src0": 1, "src1": 2}


def execute(tile: Tile, instruction: Instruction, fields: Fields) -> None:
    if isinstance(instruction, TensorInstruction):
        _tensor(tile, instruction, fields)
    else:
        _CONTROL[instruction.name](tile, fields)


def _tensor(tile: Tile, instruction: TensorInstruction, fields: Fields) -> None:
    descriptors, pc, size = tile.descriptors, tile.core.pc, instruction.operation.element_bytes
    scalar = tile.core.registers[fields.get("rs1", 0)] & (1 << 8 * size) - 1
    numbers = {
        name: file << DSR_INDEX_BITS | fields[name]
        for name, file in _SOURCE_FILES.items()
        if name in fields
    }
    src0, src1 = (
        descriptors.source(numbers[name], size) if name in numbers else Scalar(scalar)
        for name in _SOURCE_FILES
    )
    dest = descriptors.destination(fields["dest"], size, (tile.x, tile.y, pc))
    length = descriptors.dsrs[next(iter(numbers.values()), fields["dest"])].extent
    computation = Computation(instruction.operation, dest, src0, src1, scalar)
    tile.threads.start(Thread(pc, computation, length, tile.async_settings))
    tile.async_settings = None


def _half(tile: Tile, register: int) -> int:
    return tile.core.registers[register] & 0xFFFF


def _load_dsr(kind: Descriptor) -> Action:
    def act(tile: Tile, fields: Fields) -> None:
        base, extent = _half(tile, fields["rs1"]), _half(tile, fields["rs2"])
        tile.descriptors.dsrs[fields["dsr"]] = Dsr(kind, base, extent, stride=1)

    return act


def _set_base(tile: Tile, fields: Fields) -> None:
    tile.descriptors.dsrs[fields["dsr"]].base = _half(tile, fields["rs1"])


def _set_extent(tile: Tile, fields: Fields) -> None:
    tile.descriptors.dsrs[fields["dsr"]].extent = _half(tile, fields["rs1"])


def _set_stride(tile: Tile, fields: Fields) -> None:
    tile.descriptors.dsrs[fields["dsr"]].stride = signed(_half(tile, fields["rs1"]), 8)


def _on_task(verb: Callable[[Tasks, int], None]) -> Action:
    return lambda tile, fields: verb(
        tile.tasks, tile.core.registers[fields["rs1"]] + fields["imm"] & WORD_MASK
    )


def _end_task(tile: Tile, fields: Fields) -> None:
    tile.core.write(SP, tile.arch.sram_bytes)
    tile.tasks.running = False
    tile.async_settings = None


def _host_done(tile: Tile, fields: Fields) -> None:
    tile.tasks.busy = False


def _make_async(tile: Tile, fields: Fields) -> None:
    tile.async_settings = AsyncSettings(**fields)


_CONTROL: dict[str, Action] = {
    "dsr.mem": _load_dsr(Descriptor.MEMORY),
    "dsr.in": _load_dsr(Descriptor.FABRIC_IN),
    "dsr.out": _load_dsr(Descriptor.FABRIC_OUT),
    "dsr.base": _set_base,
    "dsr.extent": _set_extent,
    "dsr.stride": _set_stride,
    "task.activate": _on_task(Tasks.activate),
    "task.block": _on_task(Tasks.block),
    "task.unblock": _on_task(Tasks.unblock),
    "task.end": _end_task,
    "host.done": _host_done,
    "t.async": _make_async,
}
