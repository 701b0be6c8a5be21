"""From a tensor instruction and its DSRs to a thread."""

from collections.abc import Iterable

from waferlab.cosim.riscv.core import Core, Fields
from waferlab.cosim.wse.model.datapath import Computation, Source
from waferlab.cosim.wse.model.descriptors import refuse
from waferlab.cosim.wse.model.dsr import Dsr
from waferlab.cosim.wse.model.fabric_operands import FabricIn, FabricOut
from waferlab.cosim.wse.model.fifos import InFifo
from waferlab.cosim.wse.model.operands import InMemory, Scalar
from waferlab.cosim.wse.model.state import TileState
from waferlab.cosim.wse.model.thread import Thread, WriteBack
from waferlab.firmware.wse.instructions import DSR_INDEX_BITS, ENDLESS, Descriptor, Zero
from waferlab.firmware.wse.operations import Element, TensorOperation

_SOURCE_FILES = {"src0": 1, "src1": 2}


def make_thread(tile: TileState, core: Core, operation: TensorOperation, fields: Fields) -> Thread:
    """It traps if a descriptor is malformed, and changes nothing."""
    # The operands that are DSRs, in the order in which they give the length.
    numbers = {
        name: file << DSR_INDEX_BITS | fields[name]
        for name, file in _SOURCE_FILES.items()
        if name in fields
    } | {"dest": fields["dest"]}
    dsrs = {name: tile.descriptors.dsrs[number] for name, number in numbers.items()}
    computation = _bind(tile, operation, numbers, core.registers[fields.get("rs1", 0)], core.pc)
    write_backs = {
        name: WriteBack(numbers[name], getattr(computation, name), bool(dsr.options.step))
        for name, dsr in dsrs.items()
        if dsr.is_written_back
    }
    if "dest" in write_backs and "src0" in write_backs:
        dest = numbers["dest"]
        refuse(dest, dest >> DSR_INDEX_BITS == _SOURCE_FILES["src0"] and dest != numbers["src0"])
    settings = tile.async_settings
    for dsr in (dsrs["dest"], *dsrs.values()):
        settings = settings or dsr.settings
    length, endless = _length(dsrs.values(), bool(tile.length_mode))
    return Thread(core.pc, computation, length, endless, settings, list(write_backs.values()))


def _length(dsrs: Iterable[Dsr], special_extents: bool) -> tuple[int, bool]:
    """The instruction's length, and whether it is endless."""
    for dsr in dsrs:
        if not special_extents or dsr.options.step:
            return dsr.extent, False
        if dsr.extent:
            has_rows = dsr.kind is Descriptor.MEMORY and dsr.loops[0].turns_at
            return dsr.extent, dsr.extent == ENDLESS and not has_rows
    return 0, False


def _bind(
    tile: TileState, operation: TensorOperation, numbers: dict[str, int], rs1: int, pc: int
) -> Computation:
    descriptors = tile.descriptors

    def scalar(element: Element) -> int:
        return rs1 & (1 << 8 * element.size) - 1

    def source(name: str, element: Element) -> Source:
        if name in numbers:
            return descriptors.source(numbers[name], element.size)
        return Scalar(scalar(element))

    src0 = source("src0", operation.src0)
    if "src0" in numbers:
        refuse(numbers["src0"], isinstance(src0, InFifo))
    src1 = source("src1", operation.src1)
    if isinstance(src0, FabricIn) and isinstance(src1, FabricIn):
        refuse(numbers["src1"], tile.arch.generation == 3)
    origin = tile.x, tile.y, pc
    dest = descriptors.destination(numbers["dest"], operation.dest.size, origin)

    zeroed = None
    if isinstance(dest, FabricOut) and (zero := descriptors.dsrs[numbers["dest"]].options.zero):
        named = src0 if zero == Zero.SRC0 else src1
        if isinstance(named, InMemory):
            zeroed, named.written = named, True
        refuse(numbers["dest"], zeroed is None)
    factor = scalar(operation.src1) if operation.function.has_factor else 0
    return Computation(operation, tile.half, dest, src0, src1, factor, zeroed)
