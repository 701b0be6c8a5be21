"""What the recordings need to know of each instruction of a program."""

import enum
import re
from collections.abc import Callable, Mapping
from functools import cache

import numpy as np

from waferlab.cosim.record.trace import Numbers
from waferlab.firmware.image import SourceLine
from waferlab.firmware.riscv import rv64
from waferlab.firmware.sunway.arch import Arch
from waferlab.firmware.sunway.cores import ISA, Csr
from waferlab.firmware.sunway.memory_map import CODE_BASE


class Kind(enum.IntFlag):
    SUM = 1  # a floating-point add, subtract or multiply
    FUSED = 2
    VECTOR = 4
    SETS_LENGTH = 8
    DMA = 16
    BARRIER = 32
    JOIN = 64
    POLLS = 128  # it is in a loop that only waits for a word to change
    POLLS_CPES = 256  # or for the register `running` to
    KNOWN = 512


_KINDS = {
    Kind.SUM: r"v?f(w?(add|r?sub|mul)|red[ou]sum)\.",
    Kind.FUSED: r"v?fw?n?m(add|sub|acc|sac)\.",
    Kind.VECTOR: r"vf",
    Kind.SETS_LENGTH: r"vset",
    Kind.DMA: r"dma\.",
    Kind.BARRIER: r"sync\.",
    Kind.JOIN: r"join",
}
_HARMLESS = {each.name for each in rv64.INTEGER} - {"sb", "sh", "sw", "sd", "jalr", "ecall"}
_LONGEST_POLL = 12  # instructions

Lines = Callable[[int], SourceLine | None]


class Code:
    """An instruction's *slot* is its place in the code memory."""

    def __init__(self, arch: Arch) -> None:
        self.slots = arch.code_bytes // 4
        self.words = np.zeros(self.slots, np.uint32)
        self.line: Lines = lambda _: None
        self._kinds = np.zeros(self.slots, np.int16)

    def load(self, pieces: Mapping[int, bytes], line: Lines | None = None) -> None:
        """`pieces` are by address. Those outside the code memory are ignored."""
        memory, self.line = self.words.view(np.uint8), cache(line or self.line)
        for address, data in pieces.items():
            if 0 <= (at := address - CODE_BASE) < len(memory):
                memory[at : at + len(data)] = np.frombuffer(data, np.uint8)

    def slots_of(self, pcs: Numbers) -> Numbers:
        return (pcs - CODE_BASE >> 2).clip(0, self.slots - 1)

    def kinds(self, slots: Numbers) -> Numbers:
        """Only what a core reaches is decoded."""
        for slot in set(slots[self._kinds[slots] == 0].tolist()):
            self._kinds[slot] = _decoded(int(self.words[slot]))[0] | self._polling(slot)
        return self._kinds[slots].astype(np.int64)

    def _polling(self, slot: int) -> Kind:
        """A core that waits for a DMA is woken by each word of it, so parking does not tell."""
        for last in range(slot, min(slot + _LONGEST_POLL, self.slots)):
            fields = _decoded(int(self.words[last]))[2]
            first = last + fields.get("target", 1 << 20) // 4
            if max(0, last - _LONGEST_POLL) <= first <= slot:
                return _polls(self.words[first : last + 1].tolist())
        return Kind(0)


@cache
def _decoded(word: int) -> tuple[Kind, str, dict[str, int]]:
    if not (found := ISA.decode(word)):
        return Kind.KNOWN, "", {}
    kinds = (kind for kind, pattern in _KINDS.items() if re.match(pattern, found.name))
    return Kind(sum(kinds, Kind.KNOWN)), found.name, found.fields(word)


def name_of(word: int) -> str:
    return _decoded(word)[1]


def _polls(loop: list[int]) -> Kind:
    """It does if it has no effect, and no turn of it hands anything to the next."""
    kind, given, written = Kind.POLLS, set[int](), set[int]()
    for _, name, fields in map(_decoded, loop):
        if fields.get("csr") == Csr.RUNNING:
            kind |= Kind.POLLS_CPES
        elif name not in _HARMLESS or "csr" in fields or (name == "jal" and fields["rd"]):
            return Kind(0)
        given |= {fields.get("rs1", 0), fields.get("rs2", 0)} - written
        written |= {fields.get("rd", 0)} - {0}
    return Kind(0) if given & written else kind
