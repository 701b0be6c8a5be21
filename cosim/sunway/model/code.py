"""A core's code, of which each word is decoded once."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import NamedTuple, TypeVar

from waferlab.cosim.sunway.model import accesses, floating, integers, system, vectors
from waferlab.cosim.sunway.model.hart import Action, faulting
from waferlab.cosim.sunway.model.memory import Ram
from waferlab.firmware.sunway.cores import FORBIDDEN, ISA, Csr, Role
from waferlab.firmware.sunway.faults import Fault
from waferlab.firmware.sunway.memory_map import CODE_BASE

_DECODERS = (
    integers.DECODERS | floating.DECODERS | vectors.DECODERS | accesses.DECODERS | system.DECODERS
)
_PASSIVE = {*integers.PLAIN, *integers.JUMPS, *accesses.INTEGER_LOADS, "fence"}

T = TypeVar("T")


class Decoded(NamedTuple):
    word: int
    act: Action
    name: str = ""  # none if it is no instruction of this core
    fields: Mapping[str, int] = {}
    passive: bool = False  # a loop that parks may have it
    loops: bool = False  # it is a backward branch or `j`


@lru_cache(maxsize=1 << 16)
def decode(word: int, role: Role) -> Decoded:
    instruction = ISA.decode(word)
    if instruction is None:
        return Decoded(word, faulting(Fault.ILLEGAL_INSTRUCTION))
    if instruction in FORBIDDEN[role]:
        return Decoded(word, faulting(Fault.WRONG_CORE))
    name, fields = instruction.name, instruction.fields(word)
    passive = name in _PASSIVE or fields.get("csr") == Csr.RUNNING
    loops = fields.get("target", 1) <= 0 and not fields.get("rd")
    return Decoded(word, _DECODERS[name](name, **fields), name, fields, passive, loops)


class _ByPc(dict[int, T]):
    def __init__(self, find: Callable[[int], T]) -> None:
        self._find = find

    def __missing__(self, pc: int) -> T:
        self[pc] = found = self._find(pc)
        return found


class Code:
    def __init__(self, memory: Ram, end: int, role: Role) -> None:
        def fetch(pc: int) -> Decoded:
            if pc % 4 or not CODE_BASE <= pc < end:
                return Decoded(0, faulting(Fault.BAD_FETCH))
            return decode(memory.number(pc, 4), role)

        self.decoded: dict[int, Decoded] = _ByPc(fetch)
        self.actions: dict[int, Action] = _ByPc(lambda pc: self.decoded[pc].act)

    def forget(self) -> None:
        self.decoded.clear()
        self.actions.clear()
