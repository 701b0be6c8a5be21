"""Quick access to a running design, for benches that touch signals in every cycle.

cocotb's `handle.value` builds an array of logic objects each time, and a handle for each word of a
memory. These classes call the layer beneath it, and nothing else in waferlab does.
"""

from collections.abc import Iterable
from functools import reduce
from typing import Any

from cocotb.handle import (
    HierarchyObject,
    LogicArrayObject,
    LogicObject,
    PackedObject,
    _GPISetAction,
)

from waferlab.firmware.diagnostics import suggestion
from waferlab.firmware.errors import InputError

_AT_ONCE = _GPISetAction.NO_DELAY.value


class Pin:
    """A port as an unsigned integer. A write takes effect at once."""

    def __init__(self, dut: Any, name: str) -> None:
        signal = dut[name]
        self._handle = signal._handle
        self._format = f"0{len(signal)}b"
        self._driven: int | None = None

    def read(self) -> int:
        return _number(self._handle.get_signal_val_binstr())

    def drive(self, value: int) -> None:
        if value != self._driven:
            self._driven = value
            self._handle.set_signal_val_binstr(_AT_ONCE, format(value, self._format))


class MemoryProbe:
    """The words of a Verilog memory, given its path from the top."""

    def __init__(self, dut: Any, path: Iterable[str], *, word_bits: int) -> None:
        self._word = reduce(lambda scope, name: scope[name], path, dut)._handle.get_handle_by_index
        self._format = f"0{word_bits}b"

    def read(self, rows: range) -> list[int]:
        return [_number(self._word(row).get_signal_val_binstr()) for row in rows]

    def write(self, rows: range, words: Iterable[int]) -> None:
        for row, word in zip(rows, words, strict=True):
            self._word(row).set_signal_val_binstr(_AT_ONCE, format(word, self._format))


def read_signal(dut: Any, path: str) -> int:
    """A signal by its dotted path from the top, as an unsigned integer."""
    found, names = dut, path.split(".")
    for depth, name in enumerate(names):
        scope = ".".join(names[:depth]) or "the design"
        if not isinstance(found, HierarchyObject):
            raise InputError(f"{scope} is not a scope, so it has no {name!r}")
        if (inner := found._get(name)) is None:
            hint = suggestion(name, [str(key) for key in found._keys()])
            raise InputError(f"{scope} has no signal named {name!r}{hint}")
        found = inner
    if not isinstance(found, LogicObject | LogicArrayObject | PackedObject):
        raise InputError(f"{path} is a scope or a memory, not a signal")
    return _number(found._handle.get_signal_val_binstr())


def _number(bits: str) -> int:
    try:
        return int(bits, 2)
    except ValueError:
        # Icarus gives X where Verilator gives 0, as for a read past the end of a memory.
        return int(bits.translate(str.maketrans("xXzZ", "0000")), 2)
