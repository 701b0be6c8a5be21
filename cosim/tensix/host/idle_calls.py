"""Finding buffer calls that are compiled only for cores on which they do nothing."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from waferlab.cosim.tensix.host.building import Binary
from waferlab.cosim.tensix.host.lines import instructions
from waferlab.firmware.image import SourceLine
from waferlab.firmware.riscv.elf import Executable
from waferlab.firmware.tensix.cores import COMPUTE_CORES, CORE, Core

_CALLS = {Core.UNPACK: ("cb.wait", "cb.pop"), Core.PACK: ("cb.reserve", "cb.push")}
_VERBS = {Core.UNPACK: "waits for and pops pages", Core.PACK: "reserves and pushes pages"}


def idle_calls(binaries: Sequence[Binary]) -> list[str]:
    """A warning for each. See `acts` in api/compute/cb_api.h for the marks that the calls leave."""
    marked: dict[tuple[SourceLine, Core], set[Core]] = defaultdict(set)
    acting = set()
    for binary in (each for each in binaries if each.core in COMPUTE_CORES):
        for actor, names in _CALLS.items():
            if binary.core is actor:
                for call in (CORE.instructions[name] for name in names):
                    lines = _lines(binary.executable, call.mask, call.match)
                    acting |= {(line, actor) for line in lines}
            else:
                mark = CORE.instructions["addi"].encode(rd=0, rs1=0, imm=actor)
                for line in _lines(binary.executable, 0xFFFF_FFFF, mark):
                    marked[line, actor].add(binary.core)
    return [
        f"{line.file}:{line.line}: this buffer call does nothing, because it is compiled only for "
        f"the {core.name.lower()} core, "
        f"and it is the {actor.name.lower()} core that {_VERBS[actor]}"
        for (line, actor), (core, *others) in marked.items()
        # If both others have it, the compiler dropped the actor's because a fault comes first.
        if (line, actor) not in acting and not others
    ]


def _lines(executable: Executable, mask: int, match: int) -> Iterator[SourceLine]:
    found = (pc for pc, _ in instructions(executable, mask, match))
    return filter(None, map(executable.lines.get, found))
