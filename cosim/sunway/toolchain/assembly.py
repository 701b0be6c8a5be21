"""The machine's own instructions in assembly text, and the last changes to what clang emits."""

import re
from functools import cache

from waferlab.cosim.sunway.toolchain import peephole, vector_types
from waferlab.cosim.toolchain.clang import Rejected
from waferlab.firmware.riscv.isa import OPCODE_MASK, Instruction
from waferlab.firmware.sunway.cores import ISA, OWN

# The aliases that clang or an `asm` statement may use beside the table's own names.
_ALIASES = re.compile(
    r"\..*|nop|li|l?la|mv|not|negw?|sext\.w|zext\.b|s(eq|ne|lt|gt)z|b(eq|ne|le|ge|lt|gt)z|b(gt|le)u?"
    r"|jr?|ret|call|tail|csr[rwsc]i?|rdcycle|f[rs](csr|rm|flags)i?|f(mv|neg|abs|gt|ge)\.[sd]"
    r"|unimp|(lr|sc|amo\w+)\.[wd]\.(aq|rl|aqrl)|v(neg|not|fneg|fabs)\.v|vl1r\.v"
    r"|vm(mv|not|clr|set)\.m|v(wcvtu?\.x\.x\.v|ncvt\.x\.x\.w)|vm[sf]g[te]u?\.vv|vms(lt|ge)u?\.vi"
)
_INSTRUCTION = re.compile(r"\t([a-z][\w.]*)\s*(.*)")
_COMPILERS_DATA = re.compile(r"\.L(?:CPI|JTI|switch\.table\.)\S*:")


def is_ours(mnemonic: str) -> bool:
    return mnemonic in _mnemonics() or bool(_ALIASES.fullmatch(mnemonic))


@cache
def _mnemonics() -> set[str]:
    return {each.mnemonic for each in ISA}


@cache
def macros() -> str:
    """They teach the assembler the instructions that RISC-V lacks."""
    return "".join(map(_macro, OWN))


def _macro(instruction: Instruction) -> str:
    match, names = instruction.match, [each.name for each in instruction.operands]
    start = f"{match & OPCODE_MASK:#x}, {match >> 12 & 7}"
    if "imm" in names:
        parameters = "data, address:vararg"
        body = rf"{'i' if 'vd' in names else 's'} {start}, \data, \address"
    else:
        parameters = ", ".join(names)
        slots = {name.replace("v", "r"): f"\\{name}" for name in names}
        registers = ", ".join(slots.get(slot, "x0") for slot in ("rd", "rs1", "rs2"))
        body = f"r {start}, {match >> 25}, {registers}"
    return f".macro {instruction.mnemonic} {parameters}\n.insn {body}\n.endm\n"


def finish(text: str) -> list[str]:
    """The lines of clang's output, with only instructions that the cores have."""
    lines = peephole.without_vfirst(text.split("\n"))
    lines = peephole.improve(vector_types.narrowed(lines))
    _move_literals(lines)
    for number, line in enumerate(lines):
        found = _INSTRUCTION.match(line) if line.startswith("\tv") else None
        if found and (not is_ours(found[1]) or vector_types.WIDE.match(line)):
            raise Rejected(
                f"{source_place(lines, number)}: error: this needs `{found[1]} {found[2]}`, "
                "which the cores lack; their vectors have at most 256 bits\n"
            )
    return lines


def _move_literals(lines: list[str]) -> None:
    """A CPE loads from the code as fast as from its LDM, so the compiler's tables go there."""
    for number, line in enumerate(lines):
        if _COMPILERS_DATA.match(line):
            section = f'\t.pushsection .literals.{number},"a",@progbits\n\t.p2align 3'
            if ".p2align" in lines[number - 1]:
                section += f"\n{lines[number - 1]}"
            lines[number] = f"{section}\n{line}"
            end = number + 1
            while re.match(r"\t\.(quad|word|half|byte|zero|ascii|asciz|size)\b", lines[end]):
                end += 1
            lines[end - 1] += "\n\t.popsection"


def source_place(lines: list[str], number: int) -> str:
    """The file and line that a line of clang's output comes from."""
    for line in reversed(lines[:number]):
        if found := re.match(r"\t\.loc\t(\d+) ([1-9]\d*)", line):
            file = re.compile(rf'\t\.file\t{found[1]} (?:"[^"]*" )?"([^"]*)"')
            return f"{next(filter(None, map(file.match, lines)))[1]}:{found[2]}"
    return next((each.split('"')[1] for each in lines if each.startswith('\t.file\t"')), "?")
