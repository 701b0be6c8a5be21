"""How values appear in a mismatch."""

from waferlab.cosim.riscv.floats import arithmetic
from waferlab.cosim.riscv.operations import RESULT_FORMATS
from waferlab.cosim.wse.model.bits import members
from waferlab.cosim.wse.model.bus import Transfer
from waferlab.cosim.wse.model.tile import FaultRecord, Tile
from waferlab.firmware.floats import FloatFormat
from waferlab.firmware.riscv.disassembler import disassemble_word
from waferlab.firmware.wse.fabric import Direction
from waferlab.firmware.wse.instructions import TensorInstruction
from waferlab.firmware.wse.registers import Fault
from waferlab.firmware.wse.trace import LAUNCH_TASK


def result_format(tile: Tile, pc: int) -> FloatFormat | None:
    """The format of what the instruction at `pc` gives, if that is a float."""
    decoded = tile.core.isa.decode(tile.bus.fetch(pc))
    if isinstance(decoded, TensorInstruction):
        return decoded.operation.format
    return RESULT_FORMATS.get(decoded.name) if decoded else None


def value(bits: int, fmt: FloatFormat | None = None) -> str:
    if fmt is None:
        return f"{bits:#010x}"
    number = arithmetic(fmt).value(bits & (1 << fmt.width) - 1)
    return f"0x{bits:0{fmt.width // 4}x} ({fmt.name} {number:.9g})"


def instruction(tile: Tile, pc: int, word: int | None = None) -> str:
    """The instruction at `pc`, or `word` as if it were there."""
    text = disassemble_word(tile.bus.fetch(pc) if word is None else word, pc, tile.core.isa)
    return f"`{' '.join(text.split())}` at {pc:#06x}"


def wavelet(payload: int, color: int, control: int, fmt: FloatFormat | None = None) -> str:
    return f"{'control ' if control else ''}{value(payload, fmt)} on color {color}"


def directions(mask: int) -> str:
    return " and ".join(Direction(each).name for each in members(mask)) or "nowhere"


def tasks(mask: int) -> str:
    names = ("the launch" if each == LAUNCH_TASK else f"task {each}" for each in members(mask))
    return " or ".join(names) or "no task"


def transfer(access: Transfer | None) -> str:
    if access is None:
        return "no access"
    place = f"{access.size} bytes at {access.address:#06x}"
    return f"a read of {place}" if access.value is None else f"{access.value:#x} written to {place}"


def fault(record: FaultRecord | None) -> str:
    if record is None:
        return "no fault"
    name = next((each.name for each in Fault if each == record.cause), f"cause {record.cause}")
    return f"{name} at {record.pc:#06x} with detail {record.detail:#x}"
