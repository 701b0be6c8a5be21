"""Giving clang's RVV code the loads and stores of a CPE.

simd.h marks each aligned access with a hint, which LLVM schedules as well as any other access.
Here the pair becomes a `vldd` or its kin, which faults if it is misaligned, and has an offset.
"""

import re

from waferlab.cosim.sunway.toolchain.flow import Block, Line, blocks_of
from waferlab.cosim.sunway.toolchain.vector_types import UNSURE, State, after, states_on_entry

_WHOLE = {**{f"vl1re{bits}.v": "vldd" for bits in (8, 16, 32, 64)}, "vs1r.v": "vstd"}
_FOUR_WORDS = {"vle32.v": "vlds", "vse32.v": "vsts"}
_WITH_OFFSET = re.compile(r"v(?:ld[dsrc]|st[ds])|ld[ds]e|ldde[rc]")
_OFFSETS = range(-2048, 2048)


def improve(text: list[str]) -> list[str]:
    if not any(line.startswith(("\tntl.", "\tvset")) for line in text):
        return text
    blocks = blocks_of(text)
    before = {line.number: (line.name, *line.operands) for each in blocks for line in each.lines}
    states = states_on_entry(blocks)
    for block in blocks:
        _choose_accesses(block, states.get(block, ()))
        _fold_offsets(block)
    edits = dict.fromkeys(before, "")
    for line in (line for block in blocks for line in block.lines):
        changed = before[line.number] != (line.name, *line.operands)
        new = f"\t{line.name}\t{', '.join(line.operands)}"
        edits[line.number] = new if changed else text[line.number]
    kept = ((edits.get(number, line), number) for number, line in enumerate(text))
    return [line for line, number in kept if line or number not in edits]


def without_vfirst(text: list[str]) -> list[str]:
    """LLVM tests a mask's first bit by asking whether its first 1 is at 0. The cores cannot ask."""
    if not any(line.startswith("\tvfirst.m") for line in text):
        return text
    edits = {}
    for block in blocks_of(text):
        for index, line in enumerate(block.lines):
            if line.name == "vfirst.m" and len(line.operands) == 2:
                result, mask = line.operands
                if _only_compared_with_zero(result, block.lines[index + 1 :], block):
                    edits[line.number] = [
                        f"\tvmv.x.s\t{result}, {mask}",
                        f"\tandi\t{result}, {result}, 1",
                        f"\taddi\t{result}, {result}, -1",
                    ]
    return [new for number, line in enumerate(text) for new in edits.get(number, [line])]


def _only_compared_with_zero(register: str, lines: list[Line], block: Block) -> bool:
    for line in lines:
        if register in line.reads and line.name not in ("seqz", "snez", "beqz", "bnez"):
            return False
        if register in line.writes:
            return True
    return register not in block.live


def _choose_accesses(block: Block, state: State) -> None:
    """A hinted access that the optimiser has reshaped stays an ordinary one."""
    kept, hinted = [], False
    for line in block.lines:
        before, state = state, after(line, state)
        if line.name.startswith("ntl."):
            hinted = True
            continue
        if line.name.startswith("vset"):
            # LLVM sets the type again after every `asm`, though ours leave it alone.
            if line.operands[0] == "zero" and state and state == before and UNSURE not in state:
                continue
        elif hinted:
            four = state[:1] == ("4",) and "ta" in state and len(line.operands) == 2
            if name := _WHOLE.get(line.name) or (four and _FOUR_WORDS.get(line.name)):
                line.name, line.operands[1] = name, f"0{line.operands[1]}"
            hinted = False
        kept.append(line)
    block.lines = kept


def _fold_offsets(block: Block) -> None:
    sums: dict[str, tuple[str, int]] = {}  # registers that are another plus a number
    for line in block.lines:
        if _WITH_OFFSET.fullmatch(line.name):
            address = re.fullmatch(r"(-?\d+)\((\w+)\)", line.operands[-1])
            if address and address[2] in sums:
                base, offset = sums[address[2]]
                if (offset := offset + int(address[1])) in _OFFSETS:
                    line.operands[-1] = f"{offset}({base})"
        sums = _sums_after(line, sums)
    kept, live = [], block.live
    for line in reversed(block.lines):
        if line.name != "addi" or line.writes & (live | {"sp"}) or not line.writes:
            kept.append(line)
            live = live - line.writes | line.reads
    block.lines = kept[::-1]


def _sums_after(line: Line, sums: dict[str, tuple[str, int]]) -> dict[str, tuple[str, int]]:
    if line.calls:
        return {}
    writes = line.writes
    rest = {name: sum_ for name, sum_ in sums.items() if not writes & {name, sum_[0]}}
    if line.name == "addi" and writes and re.fullmatch(r"-?\d+", line.operands[2]):
        target, source, step = line.operands[0], line.operands[1], int(line.operands[2])
        base, offset = sums.get(source, (source, 0))
        if base != target:
            rest[target] = base, offset + step
        else:  # the base of other sums moves
            moved = offset + step
            others = ((name, each) for name, each in sums.items() if name != target)
            rest |= {name: (base, at - moved) for name, (of, at) in others if of == base}
    return rest
