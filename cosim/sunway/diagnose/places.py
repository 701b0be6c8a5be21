"""What a report calls a core, and the line of the user's program at which that core is."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import dropwhile, groupby, islice

from waferlab.cosim.sunway.launched import Launched, Rank
from waferlab.cosim.sunway.space import BadPointer, Space
from waferlab.cosim.sunway.state import CoreState
from waferlab.cosim.sunway.toolchain.target import PREFIX
from waferlab.firmware.riscv.frames import Frame
from waferlab.firmware.sunway.cores import ISA
from waferlab.firmware.sunway.floorplan import MPE, Core

_RA, _SP = 1, 2
_MOST_FRAMES, _MOST_CALLERS = 256, 4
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
    callee, pcs = None, _frames_from(launched, rank.space(core.number), state, pc)
    for at in pcs:
        if line := launched.line(at):
            return f"{line} (in {callee})" if callee else str(line)
        callee = _function_name(launched, at)
    return address(launched, pcs[0])


def address(launched: Launched, pc: int) -> str:
    if line := launched.line(pc):
        return str(line)
    function = _function_name(launched, pc)
    return f"{pc:#x}, in {function}" if function else f"{pc:#x}"


def callers(launched: Launched, space: Space, state: CoreState, pc: int | None = None) -> list[str]:
    """The user's calls that led to its `place`."""
    return calls(launched, _frames_from(launched, space, state, pc))


def _frames_from(launched: Launched, space: Space, state: CoreState, pc: int | None) -> list[int]:
    """The `pc` of a loop's test may be in another function than the core is just now."""
    pcs = list(islice(frames(launched, space, state), _MOST_FRAMES))
    if pc is None:
        return pcs
    own = launched.function(pc)
    return [pc, *list(dropwhile(lambda at: launched.function(at) != own, pcs))[1:]]


def calls(launched: Launched, pcs: Iterable[int]) -> list[str]:
    """Each of the user's lines after the first. A recursion shows once."""
    found = (str(line) for pc in dict.fromkeys(pcs) for line in launched.lines(pc))
    lines = list(dict.fromkeys(found))
    return [f"called from {line}" for line in lines[1:][:_MOST_CALLERS]]


def frames(launched: Launched, space: Space, state: CoreState) -> Iterator[int]:
    """Its pc, and then each call that led there."""
    pc, registers, tables = state.pc, [*state.registers], launched.executable.frames
    yield pc
    with suppress(BadPointer):
        while function := launched.function(pc):
            if not (frame := tables.at(pc) if tables else None):
                if launched.line(pc):  # a guess could name a wrong line of the user's
                    return
                frame = _prologue(space, function.address, pc)
            top = registers[frame.base] + frame.size
            for register, offset in frame.saved.items():
                if register < len(registers):
                    registers[register] = space.word(top + offset)
            if not registers[_RA]:
                return
            pc, registers[_RA], registers[_SP] = registers[_RA] - 4, 0, top
            yield pc


def _prologue(space: Space, start: int, pc: int) -> Frame:
    """The C library has no tables for unwinding, so its frames are found from its code."""
    size, constants = 0, {0: 0}
    saved: dict[int, int] = {}
    for word in space.unpack(f"{(pc - start) // 4}I", start):
        if not (step := next((each for each in _STEPS if word & each.mask == each.match), None)):
            continue
        match step.name, step.fields(word):
            case "addi", {"rd": 2, "rs1": 2, "imm": change}:
                size += max(0, -change)  # an epilogue before `pc` is on another path
            case "sub", {"rd": 2, "rs1": 2, "rs2": register}:
                size += constants.get(register, 0)
            case "sd", {
                "rs1": 2,
                "rs2": 1 | 8 as register,
                "imm": offset,
            }:  # ra, and the frame pointer
                saved.setdefault(register, offset - size)
            case "lui", {"rd": register, "imm": upper}:
                constants[register] = upper << 12
            case "addi" | "addiw", {"rd": register, "rs1": source, "imm": change} if register:
                constants[register] = constants.get(source, 0) + change
    return Frame(_SP, size, saved)


def _function_name(launched: Launched, pc: int) -> str | None:
    function = launched.function(pc)
    name = launched.executable.functions[function].removeprefix(PREFIX) if function else None
    return "C++ code" if name and name.startswith("_Z") else name
