"""The vector length and type at each line of assembly, and keeping them to what the cores have."""

import re

from waferlab.cosim.sunway.toolchain.flow import Block, Line, blocks_of

# The operands of a vsetivli, from the length on. Any may be UNSURE, and all may be missing.
State = tuple[str, ...]
UNSURE = "?"
WIDE = re.compile(r"^\tvset.*, e\d+, m[248],")
_SCALAR_MOVES = "vmv.x.s", "vmv.s.x", "vfmv.f.s", "vfmv.s.f"
# These depend only on the length, and on how many elements a register holds.
_TYPELESS = re.compile(
    r"[^v].*|vset.*|v[ls](?:e\d|1r|d[dsrc]|t[ds]).*|vmv1r\.v|vm\w+\.mm?|vcpop\.m"
)


def after(line: Line, state: State) -> State:
    if line.name == "vsetivli":
        return tuple(line.operands[1:])
    if line.name == "vsetvli":
        keeps = state and line.operands[:2] == ["zero", "zero"]
        return state[0] if keeps else UNSURE, *line.operands[2:]
    return () if line.calls else state


def states_on_entry(blocks: list[Block]) -> dict[Block, State]:
    states: dict[Block, State] = {block: () for block in blocks if block.entered}
    pending = list(states)
    while pending:
        block = pending.pop()
        state = states[block]
        for line in block.lines:
            state = after(line, state)
        for each in block.successors:
            pairs = zip(states.get(each, state), state, strict=False)
            merged = tuple(a if a == b else UNSURE for a, b in pairs)
            if states.get(each) != merged:
                states[each] = merged
                pending.append(each)
    return states


def narrowed(text: list[str]) -> list[str]:
    """To move one element without losing the length, LLVM may set a type of several registers.

    The type with as many elements in one register serves all else, and the move gets its own.
    If anything really needs several registers, the text stays as it is, and is refused later.
    """
    if not any(map(WIDE.match, text)):
        return text
    blocks = blocks_of(text)
    states, edits = states_on_entry(blocks), {}
    for block in blocks:
        state = states.get(block, ())
        for line in block.lines:
            state = after(line, state)
            if not (state and state[2] in ("m2", "m4", "m8") and UNSURE not in state[1:3]):
                continue
            narrow = f"e{int(state[1][1:]) // int(state[2][1:])}, m1, tu, mu"
            if line.name.startswith("vset"):
                edits[line.number] = [f"\t{line.name}\t{', '.join(line.operands[:2])}, {narrow}"]
            elif line.name in _SCALAR_MOVES:
                move = f"\tvsetivli\tzero, 1, {state[1]}, m1, tu, mu", text[line.number]
                edits[line.number] = [*move, f"\tvsetivli\tzero, {state[0]}, {narrow}"]
                if state[0] == UNSURE:  # nothing else uses gp
                    edits[line.number] = ["\tcsrr\tgp, vl", *move, f"\tvsetvli\tzero, gp, {narrow}"]
            elif not _TYPELESS.fullmatch(line.name):
                return text
    return [new for number, line in enumerate(text) for new in edits.get(number, [line])]
