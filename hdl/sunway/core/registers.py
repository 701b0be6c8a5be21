"""The three register files, and the scoreboard of the results that they are owed."""

from collections.abc import Iterable, Sequence
from typing import Any

from amaranth import Module, Mux, Signal, Value

from waferlab.firmware.sunway.cores import File
from waferlab.firmware.sunway.trace import WORD_BITS
from waferlab.hdl.lib.logic import any_of, named, one_hot
from waferlab.hdl.lib.ram import RegisterFile

_WIDTHS = {File.INTEGER: 64, File.FLOAT: 64, File.VECTOR: WORD_BITS}


class Registers:
    """A read sees the writes of earlier cycles. The scoreboard keeps two writes from colliding."""

    def __init__(self, m: Module) -> None:
        self._m = m
        self._files = {
            file: RegisterFile(m, f"{file.name.lower()}_registers", shape=width, depth=32)
            for file, width in _WIDTHS.items()
        }

    def read(self, file: File, register: Any, *, when: Any = 1) -> Value:
        """Zero unless it is wanted, so that a simulator can skip the rest."""
        value = Mux(when, self._files[file].read(register), 0)
        return named(self._m, f"{file.name.lower()}_operand", value)

    def write(self, file: File, register: Any, value: Any, *, when: Any) -> None:
        self._files[file].write(register, value, when=when)

    def write_back(self, result: Any, traced: Any, files: Iterable[File] = File) -> None:
        """A result that names its file. The trace leaves out a write to x0, as the file does."""
        to_zero = (result.file == File.INTEGER) & (result.register == 0)
        valid = named(self._m, "writes_back", result.valid & ~to_zero)
        for file in files:
            self.write(file, result.register, result.value, when=valid & (result.file == file))
        self._m.d.comb += [traced[name].eq(result[name]) for name in ("file", "register", "value")]
        self._m.d.comb += traced.valid.eq(valid)


class Scoreboard:
    """`owed` has a mask for each `File`."""

    def __init__(self, m: Module) -> None:
        self._m = m
        self.owed = [Signal(32, name=f"{file.name.lower()}_owed") for file in File]

    def update(self, claims: Sequence[tuple[Value, Any]], releases: Iterable[Any]) -> None:
        """Each claim is a condition and masks. Each release names a register that is done."""
        done = [(each, named(self._m, "done", one_hot(each.register, 32))) for each in releases]
        for file, owed in zip(File, self.owed, strict=True):
            freed = any_of(Mux(each.valid & (each.file == file), bit, 0) for each, bit in done)
            claimed = any_of(Mux(condition, masks[file], 0) for condition, masks in claims)
            self._m.d.sync += owed.eq(owed & ~freed | claimed)


def waits_for(slot: Any, masks: Sequence[Value]) -> Value:
    """Whether the slot's instruction reads or writes a register of these masks."""
    return any_of((masks[file] & (slot.reads[file] | slot.writes[file])).any() for file in File)
