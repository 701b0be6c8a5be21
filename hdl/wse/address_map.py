"""Where the SRAM and the cache lie."""

from amaranth import Const, Value
from amaranth.utils import ceil_log2, exact_log2

from waferlab.firmware.wse.arch import CACHE_BASE, Arch
from waferlab.firmware.wse.core import ADDRESS_BITS
from waferlab.hdl.lib.crossbar import Banking
from waferlab.hdl.lib.logic import any_of


def banking(arch: Arch) -> Banking:
    """Windows compare only the bits that tell one address in memory from another."""
    bits = ADDRESS_BITS if arch.cache_bytes else ceil_log2(arch.sram_bytes)
    return Banking(
        banks=arch.banks, rows=arch.bank_rows, word_bytes=arch.word_bytes, address_bits=bits
    )


def in_sram(arch: Arch, address: Value) -> Value:
    zeros = exact_log2(arch.sram_bytes & -arch.sram_bytes)  # the carry chain can skip those bits
    return address[zeros:] < arch.sram_bytes >> zeros


def in_cache(arch: Arch, address: Value) -> Value:
    if not arch.cache_bytes:
        return Const(0, 1)
    bits = exact_log2(arch.cache_bytes)
    return address[bits:] == CACHE_BASE >> bits


def in_last_word(arch: Arch, address: Value) -> Value:
    """Whether the SRAM, or the cache, ends with this word."""
    ends = [arch.sram_bytes, *[CACHE_BASE + arch.cache_bytes] * bool(arch.cache_bytes)]
    bits = exact_log2(arch.word_bytes)
    return any_of(address[bits:] == (end >> bits) - 1 for end in ends)
