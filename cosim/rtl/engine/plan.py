"""The structures of plan.h and memory.h, which tell the harness what a grid is."""

import ctypes
from collections.abc import Sequence
from ctypes import Structure, c_size_t, c_uint32, c_uint64
from typing import Any

import numpy as np
from amaranth.lib.wiring import In, Out

from waferlab.cosim.rtl.engine.kinds import CompiledKind, Memory
from waferlab.cosim.rtl.engine.seating import Seating, faces_of, fixed_cells
from waferlab.firmware.errors import InputError

_PAGE_BYTES = 512  # at the least. The pages of a large memory are larger, to keep its table small
_MOST_PAGES = 1 << 14
_PARCEL_STRIDE = 8
_PINS = ("enable", "row", "write", "write_data", "read_data")


def structure(*fields: tuple[Any, str]) -> Any:
    """From pairs of a type, and the names of the members that have it."""
    members = [(name, kind) for kind, names in fields for name in names.split()]
    return type("Structure", (Structure,), {"_fields_": members})


Array = structure((c_size_t, "data size"))
Slot = structure((c_uint32, "cell width is_flag"))
_Memory = structure(
    (c_uint64, "words"),
    (c_uint32, "word_bytes page_shift first_page bank_count"),
    (c_size_t, "banks"),
)
_Kind = structure(
    (c_size_t, "step show step_lane show_lane"),
    (c_uint32, "cells passing scratch_cells lane_scratch_cells first_register first_port pages"),
    (c_uint32, "close_cells"),
    (Slot, "asleep busy halted cycle hold"),
    (Array, "initial fixed inputs outputs memories"),
)
_Plan = structure(
    (Array, "kinds groups sources readers fixed buses bus_members"),
    (c_uint64, "resident_bytes"),
    (c_uint32, "chunks threads sleep"),
)


def slot(kind: CompiledKind, port: str) -> tuple[int, int, bool]:
    found = kind.map.ports.get(port)
    return (found.cell, found.width, found.is_flag) if found else (0, 0, False)


def cell_count(kind: CompiledKind) -> int:
    return -(-kind.map.cells // _PARCEL_STRIDE) * _PARCEL_STRIDE


def _whole_cells(size: int, lanes: int) -> int:
    """For that many bytes, and so that what follows is aligned for a machine word."""
    return -(-size // (8 * lanes)) * 4


def paging(kind: CompiledKind, memory: Memory) -> tuple[int, int]:
    """The bytes in a word, and the logarithm of the words in a page."""
    sizes = {kind.map.ports[f"{bank}__write"].width for bank in memory.banks}
    if len(sizes) != 1 or memory.size < 1 or memory.size % min(sizes):
        raise InputError(
            f"{memory.size} bytes of memory are not whole words of one size: {sorted(sizes)}"
        )
    words = -(-max(_PAGE_BYTES, memory.size // _MOST_PAGES) // min(sizes))
    return min(sizes), (words - 1).bit_length()


def page_count(kind: CompiledKind, memory: Memory) -> int:
    word_bytes, shift = paging(kind, memory)
    return -(-memory.size // (word_bytes << shift))


class Plan:
    """It owns the arrays to which its `structure` points."""

    def __init__(
        self,
        kinds: Sequence[CompiledKind],
        seating: Seating,
        resident_bytes: int,
        threads: int,
        sleep: int,
    ) -> None:
        self._arrays: list[Any] = []
        tables = *seating.tables(), seating.buses, seating.bus_members
        described = (_Kind * len(kinds))(*map(self._described, kinds))
        arrays = map(self._array, (described, *tables))
        self.structure = _Plan(*arrays, resident_bytes, seating.chunks, threads, sleep)

    def _array(self, items: Any) -> Any:
        self._arrays.append(items)
        is_numpy = isinstance(items, np.ndarray)
        return Array(items.ctypes.data if is_numpy else ctypes.addressof(items), len(items))

    def _described(self, kind: CompiledKind) -> Any:
        cells, memories, pages = kind.map, [], 0
        for memory in kind.kind.memories:
            word_bytes, shift = paging(kind, memory)
            pins = [[slot(kind, f"{bank}__{pin}") for pin in _PINS] for bank in memory.banks]
            banks = self._array(np.array(pins, np.uint32))
            memories.append(
                _Memory(memory.size // word_bytes, word_bytes, shift, pages, banks.size, banks.data)
            )
            pages += page_count(kind, memory)
        initial = np.zeros(cells.cells, np.uint16)
        for cell, value in cells.initial:
            initial[cell] = value
        fixed = [cells.ports[port].cell + at for port, at in fixed_cells(kind)]
        faces = (list(faces_of(kind, flow).values()) for flow in (In, Out))
        modules = "group" if "group" in cells.scratch_bytes else "lane", "lane"
        return _Kind(
            *(kind.functions[module, name] for module in modules for name in ("step", "show")),
            *(cell_count(kind), cells.passing),
            *(_whole_cells(cells.scratch_bytes[module], cells.lanes) for module in modules),
            *(cells.first_register, cells.first_port, pages),
            cells.first_port * kind.kind.solitary,
            *(slot(kind, port) for port in ("asleep", "busy", "halted", "cycle", "hold")),
            self._array(initial),
            *(self._array(np.array(each, np.uint32)) for each in (fixed, *faces)),
            self._array((_Memory * len(memories))(*memories)),
        )
