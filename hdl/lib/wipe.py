"""Zeroing a memory while reset lasts, which a reset does not do by itself."""

from typing import NamedTuple

from amaranth import Module, ResetSignal, Signal, Value
from amaranth.utils import ceil_log2


class Wipe(NamedTuple):
    """While it is `active`, write zeros at `address`."""

    active: Value
    address: Value


def wipe(m: Module, depth: int) -> Wipe:
    """The address may start anywhere, so reset must last `depth` cycles, rounded up to a power of
    two. It stands still at other times, so that a tile can sleep."""
    active = ResetSignal(allow_reset_less=True)  # a proof's clock has none
    address = Signal(ceil_log2(depth), name="wiped", reset_less=True)
    with m.If(active):
        m.d.sync += address.eq(address + 1)
    return Wipe(active, address)
