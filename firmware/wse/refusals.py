"""Finding what a program asks of a feature that its tile leaves out, before it runs."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache, lru_cache

import numpy as np
from numpy.typing import ArrayLike

from waferlab.firmware.image import Image
from waferlab.firmware.wse.arch import WSE2, WSE3, Arch, MissingFeature
from waferlab.firmware.wse.fabric import ROUTE, ROUTE_NEEDS
from waferlab.firmware.wse.features import SWITCHED, Feature
from waferlab.firmware.wse.instructions import KEYWORD_NEEDS, MNEMONIC_NEEDS, instruction_set
from waferlab.firmware.wse.registers import ROUTES, Register, register_map

_FULLEST = replace(WSE3, fifos=8)  # it has every instruction of any tile


@cache
def with_every_feature(arch: Arch) -> Arch:
    """The tile of the same sizes that leaves nothing out."""
    counts = {"fifos": arch.fifos or WSE2.fifos, "filters": arch.filters or WSE2.filters}
    return replace(arch, **counts, **{each.key: True for each in SWITCHED})  # type: ignore[arg-type]


@lru_cache(maxsize=1 << 14)
def of_instruction(arch: Arch, word: int, name: str | None = None) -> str | None:
    """Why the tile lacks that instruction, which was written as `name`. None if no feature is."""
    if arch.has(*Feature) or not (instruction := instruction_set(_FULLEST).decode(word)):
        return None
    if refusal := arch.refusal(
        name or instruction.mnemonic, *MNEMONIC_NEEDS.get(instruction.mnemonic, ())
    ):
        return refusal
    given = [key for key, value in instruction.fields(word).items() if value]
    lacking = [key for key in given if key in KEYWORD_NEEDS and arch.lacks(KEYWORD_NEEDS[key])]
    return arch.refusal(" with ".join(lacking), *(KEYWORD_NEEDS[key] for key in lacking))


@cache
def _registers(arch: Arch) -> dict[int, tuple[Register, int]]:
    return register_map(with_every_feature(arch))


def of_register(arch: Arch, address: int, words: ArrayLike = 0) -> str | None:
    """Why the tile lacks that register, or a field that is set in any of `words`."""
    register, _ = _registers(arch).get(address, (None, 0))
    if register is not ROUTES:
        return arch.refusal(register.name, *register.needs) if register else None
    if arch.has(*ROUTE_NEEDS.values()):
        return None
    used = ROUTE.unpack(int(np.bitwise_or.reduce(np.maximum(words, 0), axis=None)))
    lacking = [key for key, need in ROUTE_NEEDS.items() if getattr(used, key) and arch.lacks(need)]
    return arch.refusal(f"a route's {' with '.join(lacking)}", *(ROUTE_NEEDS[k] for k in lacking))


def check_registers(arch: Arch, writes: Mapping[int, ArrayLike]) -> None:
    for address, words in writes.items():
        if refusal := of_register(arch, address, words):
            raise MissingFeature(refusal)


def check_code(arch: Arch, image: Image) -> None:
    """Refuse an image that was assembled for a tile with more features."""
    if arch.has(*Feature):
        return
    for pc, line in image.lines.items():
        if refusal := of_instruction(arch, int.from_bytes(image.data[pc : pc + 4], "little")):
            raise MissingFeature(f"{line.file}:{line.line}: {refusal}")
