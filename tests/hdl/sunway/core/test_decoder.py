"""The generated decoder against the table that it is made from."""

import random

import pytest

from tests.support.compiled import Compiled
from waferlab.firmware.sunway.cores import FORBIDDEN, ISA, File, Role
from waferlab.hdl.sunway.core.slot import Slot

FILES = {"r": File.INTEGER, "f": File.FLOAT, "v": File.VECTOR}


def registers(instruction, word):
    """The masks of those that it reads, and of those that it writes."""
    masks = {"s": [0, 0, 0], "d": [0, 0, 0]}
    for name, number in instruction.fields(word).items():
        if name[1:] in ("d", "s1", "s2", "s3"):
            masks[name[1]][FILES[name[0]]] |= 1 << number
    masks["s"][File.VECTOR] |= instruction.fields(word).get("vm") == 0
    masks["s"][File.VECTOR] |= instruction.syntax.endswith(", v0")
    masks["d"][File.INTEGER] &= ~1
    return masks["s"], masks["d"]


@pytest.mark.parametrize("role", Role)
def test_each_instruction_and_each_word_one_bit_from_it(role):
    slot, dice = Slot(role), random.Random(1)
    sim, table = Compiled(slot), {(each.mask, each.match): each for each in ISA}
    masks = {mask for mask, _ in table}
    for each in ISA:
        drawn = each.match | dice.getrandbits(32) & ~each.mask
        for word in (drawn, *(drawn ^ 1 << bit for bit in range(32) if each.mask >> bit & 1)):
            sim[slot.word] = word
            found = next(filter(None, (table.get((mask, word & mask)) for mask in masks)), None)
            assert sim[slot.legal] == bool(found), hex(word)
            assert sim[slot.usable] == (bool(found) and found not in FORBIDDEN[role]), hex(word)
            if word == drawn:
                seen = [[sim[mask] for mask in ports] for ports in (slot.reads, slot.writes)]
                assert tuple(seen) == registers(each, word), each.name
