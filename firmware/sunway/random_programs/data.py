"""Tables of numbers that are hard on the arithmetic."""

from collections.abc import Callable
from functools import partial

from waferlab.firmware.dice import Dice
from waferlab.firmware.floats import F32, F64, FloatFormat

TABLE_BYTES = 1024


def _float(fmt: FloatFormat, dice: Dice) -> int:
    if dice.chance(0.72):
        return dice.floating(fmt)
    if dice.chance(0.3):  # a subnormal, with its leading one anywhere
        return dice.pick(0, 0, fmt.sign) | dice.getrandbits(dice.randint(1, fmt.fraction_bits))
    # Products that underflow or overflow, the limits of conversions, and ties at any place.
    powers = (-fmt.bias // 2, fmt.bias // 2, -1, 23, 31, 32, 52, 62, 63, 64)
    power = dice.choice(powers + (-149, -127, -126, 127) * (fmt is F64)) + dice.randint(-1, 1)
    kept = dice.randint(1, fmt.fraction_bits)
    fraction = dice.pick(dice.getrandbits(kept) | 1, (1 << kept) - 1) << fmt.fraction_bits - kept
    return dice.getrandbits(1) * fmt.sign | fmt.bias + power << fmt.fraction_bits | fraction


def _integer(bits: int, dice: Dice) -> int:
    top = 1 << bits - 1
    return dice.pick(*[dice.integer(bits)] * 4, *[dice.getrandbits(bits)] * 2, top, top - 1)


def _index(bits: int, dice: Dice) -> int:
    return dice.randrange(dice.pick(2, 256 // bits, 256 // bits + 2))


# By name: the bits of an element, and how one is drawn.
KINDS: dict[str, tuple[int, Callable[[Dice], int]]] = {
    **{fmt.name: (fmt.width, partial(_float, fmt)) for fmt in (F32, F64)},
    **{f"i{bits}": (bits, partial(_integer, bits)) for bits in (8, 16, 32, 64)},
    **{f"index{bits}": (bits, partial(_index, bits)) for bits in (8, 16, 32, 64)},
}


def tables(dice: Dice) -> bytes:
    """One of each kind, in order."""
    return b"".join(
        draw(dice).to_bytes(bits // 8, "little")
        for bits, draw in KINDS.values()
        for _ in range(8 * TABLE_BYTES // bits)
    )
