"""Late numbers at run time. The shared code loads each from the PE's own data."""

from typing import Any

from waferlab.firmware.csl import types
from waferlab.firmware.csl.codegen.ir import Code, Listing
from waferlab.firmware.csl.late.data import Hole
from waferlab.firmware.csl.late.number import Late
from waferlab.firmware.csl.late.values import key

# With this linkage LLVM keeps a constant whole, and assumes nothing of what it holds.
PATCHED = "dso_local externally_initialized"


def leave_hole(listing: Listing, symbol: str, offset: int, type_: Any, number: Late) -> None:
    listing.holes.append(Hole(symbol[1:], offset, type_.size, type_.bits, number))


def number(listing: Listing, type_: Any, data: Late) -> str:
    """An operand, for instructions only."""
    return listing.deferred(lambda code: _load(listing, code, type_, data))


def pointer(listing: Listing, base: str | None, offset: Late) -> str:
    """The same, for an address that is counted from `base` or from the start of memory."""
    text = f"i32 {number(listing, types.I32, offset)}"
    instruction = f"getelementptr i8, ptr {base}, {text}" if base else f"inttoptr {text} to ptr"
    return listing.deferred(lambda code: code.value(instruction))


def _load(listing: Listing, code: Code, type_: Any, data: Late) -> str:
    stored, align = f"i{8 * type_.size}", f"align {type_.alignment}"
    if not (symbol := listing.late_symbols.get(slot := key((type_, data)))):
        listing.late_symbols[slot] = symbol = listing.symbol()
        listing.declare(f"{symbol} = {PATCHED} constant {stored} 0, {align}")
        leave_hole(listing, symbol, 0, type_, data)
    if stored == type_.llvm or isinstance(type_, types.Float):
        return code.value(f"load {type_.llvm}, ptr {symbol}, {align}")
    whole = code.value(f"load {stored}, ptr {symbol}, {align}")
    return code.value(f"trunc {stored} {whole} to {type_.llvm}")
