"""Giving a kernel's instructions lines of the user's, where the compiler gave them none or ours."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from waferlab.firmware.image import SourceLine, Symbol
from waferlab.firmware.riscv.elf import Executable
from waferlab.firmware.tensix.cores import CORE
from waferlab.firmware.tensix.sources import is_users

_MAINS = ("_Z11kernel_mainv", "_ZN13older_dialect11kernel_mainEv")


def with_users_lines(executable: Executable) -> Executable:
    """An instruction borrows the line before it, and a library function that of its one caller."""
    own = {file for file in {each.file for each in executable.lines.values()} if is_users(file)}
    known = {pc: line for pc, line in executable.lines.items() if line.file in own}
    symbols, lines = executable.symbols, {}
    for addresses in map(_addresses, symbols.values()):
        if line := next((known[pc] for pc in addresses if pc in known), None):
            for pc in addresses:
                lines[pc] = line = known.get(pc, line)

    callers: dict[int, set[SourceLine | None]] = defaultdict(set)
    for pc, callee in _calls(executable):
        callers[callee].add(lines.get(pc))
    for symbol in symbols.values():
        if symbol.address not in lines and len(found := callers[symbol.address]) == 1:
            lines |= {pc: line for line in found if line for pc in _addresses(symbol)}

    # A kernel stops where its function ends.
    for main in (symbols[name] for name in _MAINS if name in symbols):
        if first := lines.get(main.address):
            body = (lines[pc] for pc in _addresses(main) if lines[pc].file == first.file)
            last = max(body, key=lambda each: each.line)
            lines |= dict.fromkeys(_addresses(symbols["waferlab_run"]), last)
    return replace(executable, lines=lines)


def instructions(executable: Executable, mask: int, match: int) -> Iterator[tuple[int, int]]:
    """The address and the word of each instruction that has those bits."""
    words = np.frombuffer(executable.contents(range(executable.code_end)), "<u4")
    return ((4 * at, int(words[at])) for at in np.flatnonzero(words & mask == match).tolist())


def _addresses(symbol: Symbol) -> range:
    return range(symbol.address, symbol.address + symbol.size, 4)


def _calls(executable: Executable) -> Iterator[tuple[int, int]]:
    """Without the linker's relaxation, each is an `auipc` and a `jalr`."""
    upper, jump = CORE.instructions["auipc"], CORE.instructions["jalr"]
    jumps = dict(instructions(executable, jump.mask, jump.match))
    for pc, word in instructions(executable, upper.mask, upper.match):
        if pc + 4 in jumps:
            distance = (upper.fields(word)["imm"] << 12) + jump.fields(jumps[pc + 4])["imm"]
            yield pc, pc + distance & 0xFFFF_FFFF
