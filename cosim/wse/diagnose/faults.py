"""The report of PEs that have halted."""

import numpy as np

from waferlab.cosim.run.failures import Faulted
from waferlab.cosim.wse.diagnose.findings import Findings
from waferlab.cosim.wse.link.host_ports import read_register, wait_for_backdoor
from waferlab.cosim.wse.link.link import HostLink
from waferlab.firmware.image import Image
from waferlab.firmware.wse import refusals
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.features import Feature
from waferlab.firmware.wse.instructions import DSR_FILES, DSR_INDEX_BITS, instruction_set
from waferlab.firmware.wse.naming import ProgramNames
from waferlab.firmware.wse.registers import FAULT_CAUSE, FAULT_DETAIL, FAULT_PC, Fault

# What `FAULT_DETAIL` adds to tell a FIFO from a queue, and a control task from another.
_FIRST_FIFO, _FIRST_CONTROL_TASK = 16, 64
_REGISTER_ACCESSES = "lh", "lhu", "sh"

_CAUSES = {
    Fault.ILLEGAL_INSTRUCTION: "an illegal instruction",
    Fault.BAD_FETCH: "a jump to {0:#06x}, which is not an instruction (is task.end missing?)",
    Fault.BAD_ADDRESS: "an access to address {0:#06x}, which is not memory or may not be written",
    Fault.MISALIGNED: "a misaligned access to address {0:#06x}",
    Fault.BREAKPOINT: "a breakpoint",
    Fault.STACK_OVERFLOW: "a stack overflow: sp would be {0:#06x}",
    Fault.BAD_TASK: "task {0} does not exist, is not bound, or cannot be activated",
    Fault.BAD_THREAD: (
        "t.async needs a fabric or FIFO operand, and a microthread that exists "
        "(with FIFOs alone, name it with thread=)"
    ),
    Fault.THREAD_IN_USE: "microthread {0} is still in use",
    Fault.COLOR_IN_USE: "color {0} is already being read",
    Fault.QUEUE_IN_USE: "output queue {0} is still in use",
    Fault.WAVELET_LOST: "a wavelet of color {0} is routed nowhere, or off the edge of the mesh",
    Fault.FIFO_MISS: "fifo{0} is empty or full, and its mode makes that a fault",
}


async def fault(link: HostLink) -> Faulted:
    await wait_for_backdoor(link)
    async with link.zero_time():
        causes = (await read_register(link, link.program.select(None), FAULT_CAUSE))[..., 0]
        halted = causes != Fault.NONE
        rest = [await read_register(link, halted, each) for each in (FAULT_PC, FAULT_DETAIL)]
    records = np.dstack([causes, *rest])
    findings, names = Findings(link.program), ProgramNames(link.program)
    for pe, mask in findings.distinct(records, halted):
        number, pc, detail = records[pe[::-1]].tolist()
        cause = Fault(number)
        # The router and the scheduler record a pc of 0, having no instruction to blame.
        has_line = bool(pc) or cause not in (Fault.WAVELET_LOST, Fault.BAD_TASK)
        words = _in_words(cause, detail, has_line=has_line)
        if refusal := _refusal(link.program.arch, names[pe].image, cause, pc, detail):
            words += f"; {refusal}"
        findings.add(f"{cause.name}: {words}{names[pe].at(pc) * has_line}", mask)
    y, x = np.argwhere(halted)[0].tolist()
    message = "\n".join(["the program faulted", *findings.lines()])
    return Faulted(message, (x, y), Fault(causes[y, x]), int(records[y, x, 2]))


def _refusal(arch: Arch, image: Image, cause: Fault, pc: int, detail: int) -> str | None:
    """The feature that the tile lacks, if that is behind the fault."""
    word = int.from_bytes(image.data[pc : pc + 4], "little")
    if cause is Fault.ILLEGAL_INSTRUCTION:
        return refusals.of_instruction(arch, word)
    if cause is Fault.BAD_ADDRESS:
        instruction = instruction_set(arch).decode(word)
        if instruction and instruction.name in _REGISTER_ACCESSES:
            return refusals.of_register(arch, detail)
    if cause is Fault.BAD_TASK and detail >= _FIRST_CONTROL_TASK and not pc:
        return arch.refusal("binding it", Feature.CONTROL_TASKS)
    return None


def _in_words(cause: Fault, detail: int, *, has_line: bool) -> str:
    if cause is Fault.BAD_DESCRIPTOR:
        file, index = divmod(detail, 1 << DSR_INDEX_BITS)
        dsr = f"{DSR_FILES[file]}{index}"
        return f"the descriptor in {dsr} is empty or does not suit the instruction"
    if cause is Fault.QUEUE_IN_USE and detail >= _FIRST_FIFO:
        return f"fifo{detail - _FIRST_FIFO} is still in use"
    if cause is Fault.BAD_TASK and detail >= _FIRST_CONTROL_TASK and not has_line:
        return f"a wavelet names control task {detail - _FIRST_CONTROL_TASK}, which is not bound"
    return _CAUSES[cause].format(detail)
