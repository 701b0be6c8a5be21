"""How values appear in a mismatch."""

from waferlab.cosim.riscv.floats import arithmetic
from waferlab.cosim.riscv.operations import RESULT_FORMATS
from waferlab.cosim.wse.model.bits import members
from waferlab.cosim.wse.model.memory import Transfer
from waferlab.cosim.wse.model.state import FaultRecord
from waferlab.cosim.wse.model.thread import Thread
from waferlab.cosim.wse.model.tile import Tile
from waferlab.firmware.floats import F32, FloatFormat
from waferlab.firmware.riscv.disassembler import disassemble_word
from waferlab.firmware.wse.fabric import Direction
from waferlab.firmware.wse.instructions import TensorInstruction
from waferlab.firmware.wse.operations import Element
from waferlab.firmware.wse.registers import Fault
from waferlab.firmware.wse.trace import LAUNCH_TASK, PENDING_CONTROL_TASK

_TASK_NAMES = {LAUNCH_TASK: "the launch", PENDING_CONTROL_TASK: "the pending control task"}


def element_format(element: Element, half: FloatFormat) -> FloatFormat | None:
    return {Element.HALF: half, Element.SINGLE: F32}.get(element)


def result_format(tile: Tile, pc: int) -> FloatFormat | None:
    """The format of what the instruction at `pc` gives, if that is a float."""
    decoded = tile.core.isa.decode(tile.bus.fetch(pc))
    if isinstance(decoded, TensorInstruction):
        return element_format(decoded.operation.dest, tile.half)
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
    return " or ".join(_TASK_NAMES.get(each, f"task {each}") for each in members(mask)) or "no task"


def awaited(thread: Thread) -> str:
    """What a thread that waits is waiting for."""
    needs = [f"a wavelet of color {each.color}" for each in thread.inputs if each.waits()]
    if thread.output and thread.output.waits():
        needs.append(f"room in its output queue, {thread.output.queue}")
    needs += [f"FIFO {each.fifo.number}" for each in thread.fifos if each.waits()]
    return " and ".join(needs)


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
