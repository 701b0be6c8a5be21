"""What a report calls a core, and the line of the user's program at which that core is."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby, islice

from waferlab.cosim.sunway.launched import Launched, Rank
from waferlab.cosim.sunway.space import BadPointer, Space
from waferlab.cosim.sunway.state import CoreState
from waferlab.firmware.sunway.cores import ISA
from waferlab.firmware.sunway.floorplan import MPE, Core

_RA, _SP = 1, 2
_MOST_FRAMES = 32
_STEPS = [ISA[each] for each in ("addi", "addiw", "lui", "sub", "sd")]


def names(launched: Launched, rank: Rank, numbers: Sequence[int]) -> str:
    """Of the MPE, or of some CPEs in rising order."""
    owner = f" of rank {rank.number}" if len(launched.ranks) > 1 else ""
    if numbers[0] == MPE:
        return f"the MPE{owner}"
    runs = ([n for _, n in run] for _, run in groupby(enumerate(numbers), lambda e: e[1] - e[0]))
    listed = ", ".join(f"{run[0]}..{run[-1]}" if run[1:] else str(run[0]) for run in runs)
    return f"{'each of the CPEs' if numbers[1:] else 'CPE'} {listed}{owner}"


def place(
    launched: Launched, rank: Rank, core: Core, state: CoreState, pc: int | None = None
) -> str:
    """Inside a library, it is the line that called the library."""
    pc = state.pc if pc is None else pc
    callee = None
    for at in islice(frames(launched, rank.space(core.number), state, pc), _MOST_FRAMES):
        if line := launched.line(at):
            return f"{line} (in {callee})" if callee else str(line)
        callee = _function_name(launched, at)
    return address(launched, pc)


def address(launched: Launched, pc: int) -> str:
    if line := launched.line(pc):
        return str(line)
    function = _function_name(launched, pc)
    return f"{pc:#x}, in {function}" if function else f"{pc:#x}"


def frames(launched: Launched, space: Space, state: CoreState, pc: int) -> Iterator[int]:
    """`pc`, and then each call that led to it. The libraries have no tables for unwinding."""
    sp, link = state.registers[_SP], state.registers[_RA]
    yield pc
    with suppress(BadPointer):
        while function := launched.function(pc):
            size, saved = _prologue(space, function.address, pc)
            sp += size
            link = link if saved is None else space.word(sp + saved)
            if not link:
                return
            pc, link = link - 4, 0
            yield pc


def _prologue(space: Space, start: int, pc: int) -> tuple[int, int | None]:
    """The bytes of a function's frame, and where ra is from the frame's top, if it is saved."""
    size, saved, constants = 0, None, {0: 0}
    for word in space.unpack(f"{(pc - start) // 4}I", start):
        if not (step := next((each for each in _STEPS if word & each.mask == each.match), None)):
            continue
        match step.name, step.fields(word):
            case "addi", {"rd": 2, "rs1": 2, "imm": change}:
                size += max(0, -change)  # an epilogue before `pc` is on another path
            case "sub", {"rd": 2, "rs1": 2, "rs2": register}:
                size += constants.get(register, 0)
            case "sd", {"rs1": 2, "rs2": 1, "imm": offset} if saved is None:
                saved = offset - size
            case "lui", {"rd": register, "imm": upper}:
                constants[register] = upper << 12
            case "addi" | "addiw", {"rd": register, "rs1": source, "imm": change} if register:
                constants[register] = constants.get(source, 0) + change
    return size, saved


def _function_name(launched: Launched, pc: int) -> str | None:
    function = launched.function(pc)
    return launched.executable.functions[function] if function else None
