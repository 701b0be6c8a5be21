"""`debug_util`: reading any global, and <debug>'s traces, during a run or after it."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from waferlab.cosim.run.messages import warn
from waferlab.cosim.wse.host import addresses
from waferlab.cosim.wse.sdk.core import Core
from waferlab.cosim.wse.sdk.platform import refuse_system
from waferlab.cosim.wse.sdk.records import decode
from waferlab.cosim.wse.sdk.runtime import SdkRuntime
from waferlab.firmware.csl.folder import Output
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import Rect

# As library/debug.csl has them: a trace is a global of this name and its key, and its first two
# halfwords are how many follow, and whether any were dropped.
TRACE = "debug."
USED, OVERFLOWED, HEAD = 0, 1, 2


class debug_util:
    """Coordinates are the fabric's, so they include the offsets that `cslc` was given.

    It reads `corefile`, or else this script's run of `bindir`, or else the core of the last run.
    """

    def __init__(
        self,
        bindir: str | os.PathLike[str],
        cmaddr: str | None = None,
        *,
        corefile: str | os.PathLike[str] | None = None,
    ) -> None:
        refuse_system(cmaddr)
        self._folder = Path(bindir).absolute()
        self._corefile = None if corefile is None else Path(corefile).absolute()
        self._held = SdkRuntime.that_ran(self._folder)  # so that its mesh stays

    def get_symbol(self, col: int, row: int, symbol: str, dtype: DTypeLike) -> NDArray[Any]:
        values: NDArray[Any] = self.get_symbol_rect(((col, row), (1, 1)), symbol, dtype)[0, 0]
        return values

    def get_symbol_rect(
        self, rectangle: tuple[tuple[int, int], tuple[int, int]], symbol: str, dtype: DTypeLike
    ) -> NDArray[Any]:
        """As [column, row, element]."""
        (col, row), (width, height) = rectangle
        where, element = self._inside(col, row, width, height), np.dtype(dtype)
        if runtime := self._runtime:
            data = runtime.device.read(
                symbol, np.uint8, where=where, wait=False, timed=False, warn=True
            )
        else:
            data = self._core.read(symbol, where)
        if data.shape[-1] % element.itemsize:
            raise InputError(f"{symbol} has {data.shape[-1]:,} bytes, so it is not of {element}")
        return data.view(element).transpose(1, 0, 2)

    def read_trace(self, px: int, py: int, name: str) -> list[Any]:
        where = self._inside(px, py, 1, 1)
        if not addresses.having(self._output.program, TRACE + name)[where.y, where.x]:
            raise InputError(f"the PE at ({px}, {py}) imports no <debug> with the key {name}")
        halfwords = self.get_symbol(px, py, TRACE + name, np.uint16).tolist()
        if halfwords[OVERFLOWED]:
            warn(f"the trace {name} at ({px}, {py}) is cut off: raise its buffer_size")
        records, _ = decode(halfwords[HEAD : HEAD + halfwords[USED]])
        return [_plain(each.value) for each in records]

    @property
    def _runtime(self) -> SdkRuntime | None:
        self._held = self._held or SdkRuntime.that_ran(self._folder)
        return None if self._corefile else self._held

    @cached_property
    def _core(self) -> Core:
        return Core(self._folder, self._corefile)

    @property
    def _output(self) -> Output:
        return (self._runtime or self._core).output

    def _inside(self, col: int, row: int, width: int, height: int) -> Rect:
        output = self._output
        (left, top), program = output.fabric_offsets, output.program
        x, y = col - left, row - top
        if not (0 <= x < x + width <= program.width and 0 <= y < y + height <= program.height):
            raise InputError(
                f"{width} x {height} PEs from ({col}, {row}) do not lie within the program's "
                f"{program.width} x {program.height} rectangle, which starts at ({left}, {top})"
            )
        return Rect(x, y, width, height)


def _plain(value: Any) -> Any:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return float(value) if isinstance(value, np.floating) else value
