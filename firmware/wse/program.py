"""A program for a whole mesh: what each PE runs, and how the colors are routed."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from waferlab.firmware.errors import InputError
from waferlab.firmware.files import write_atomically
from waferlab.firmware.grid import MAX_MESH_SIDE, Mask, Rect, Where, describe, select
from waferlab.firmware.image import Image, SourceLine
from waferlab.firmware.wse import program_file, refusals, settings
from waferlab.firmware.wse.arch import WSE2, Arch
from waferlab.firmware.wse.assembly import register_writes
from waferlab.firmware.wse.fabric import (
    RAMP,
    SWITCH_AT_RESET,
    Direction,
    Pop,
    direction_mask,
    reset_route,
    route_word,
)
from waferlab.firmware.wse.features import Feature
from waferlab.firmware.wse.program_file import UNSET, Patch
from waferlab.firmware.wse.registers import (
    CODE_END,
    INJECT_HIGH,
    INJECT_LOW,
    RANDOM,
    RANDOM_SEED,
    ROUTES,
    STACK_LIMIT,
    STREAM_OUT,
    SWITCHES,
    register_map,
)
from waferlab.firmware.wse.route_check import route_warnings
from waferlab.firmware.wse.routing import Halfwords, Routing

__all__ = ["Program", "Rect"]

NO_IMAGE = -1

Directions = Direction | Iterable[Direction]


class Program:
    """Images, routes, switches and filters for a mesh of `width` x `height` PEs.

    `where` is a `Rect` or a boolean mask of shape (height, width), and by default every PE.
    A later call overrides an earlier one where they overlap, and any call overrides what an image's
    directives say. A PE with no image only routes.
    """

    def __init__(self, width: int, height: int, arch: Arch = WSE2) -> None:
        for name, side in (("width", width), ("height", height)):
            if not isinstance(side, int | np.integer) or not 1 <= side <= MAX_MESH_SIDE:
                raise InputError(f"{name} must be 1 to {MAX_MESH_SIDE}, not {side!r}")
        self.width, self.height, self.arch = int(width), int(height), arch
        self.images: list[Image] = []
        self.image_index = np.full((height, width), NO_IMAGE, np.int32)
        self.patches: list[Patch] = []
        self._numbers: dict[bytes, list[int]] = {}  # of `images`, by their data
        self._settings: dict[int, NDArray[np.int32]] = {}  # by register address
        # A bit for each color.
        self._streams_in = np.zeros((height, width), np.uint32)
        self._streams_out = np.zeros((height, width), np.uint32)

    def place(self, image: Image, where: Where = None) -> None:
        """Have those PEs run `image`."""
        mask = self.select(where)
        self.image_index[mask] = self._number(image)
        self._drop_patches(mask)

    def place_each(self, images: Sequence[Image], index: NDArray[np.integer[Any]]) -> None:
        """Have each PE run images[index[y, x]]. One whose index is NO_IMAGE stays as it is."""
        mask = self.select(index != NO_IMAGE)
        numbers = np.array([self._number(each) for each in images], np.int32)
        self.image_index[mask] = numbers[index[mask]]
        self._drop_patches(mask)

    def _number(self, image: Image) -> int:
        excess = image.size - self.arch.sram_bytes
        if excess > 0:
            raise InputError(
                f"the image takes {image.size:,} bytes, {excess:,} more than "
                f"a PE's {self.arch.sram_bytes:,}"
            )
        alike = self._numbers.setdefault(image.data, [])
        for number in alike:
            if self.images[number] == image:
                return number
        refusals.check_code(self.arch, image)
        refusals.check_registers(self.arch, register_writes(image))
        alike.append(len(self.images))
        self.images.append(image)
        return alike[-1]

    def patch(self, address: int, data: NDArray[Any], where: Where = None) -> None:
        """Load each of those PEs with its own row of `data`, over its image, in reading order."""
        pes, data = np.flatnonzero(self.select(where)).astype(np.int32), np.asarray(data)
        if data.ndim != 2 or len(data) != len(pes) or data.dtype.kind not in "biuf":
            raise InputError(
                f"data must have a row of numbers for each of the {len(pes):,} PEs, "
                f"and not be {data.dtype} of shape {data.shape}"
            )
        if not data.size:
            return
        rows = np.array(data, data.dtype.newbyteorder("<"), order="C").view(np.uint8)
        index = np.unique(self.image_index.flat[pes]).tolist()
        if NO_IMAGE in index:
            raise InputError("a patch needs an image under it: place that first")
        images, end = [self.images[each] for each in index], address + rows.shape[1]
        if not all(each.code_end <= address and end <= each.size for each in images):
            raise InputError(f"bytes {address:#06x} to {end - 1:#06x} are not all an image's data")
        self.patches.append(Patch(pes, int(address), rows))

    def patched(self) -> Iterator[tuple[Mask, int, NDArray[np.uint8]]]:
        """Each patch's PEs, its address, and its bytes as [y, x, length], in the order to load."""
        for pes, address, rows in self.patches:
            mask = np.zeros(self.image_index.shape, bool)
            mask.flat[pes] = True
            data = np.zeros((*mask.shape, rows.shape[1]), np.uint8)
            data[mask] = rows
            yield mask, address, data

    def _drop_patches(self, mask: Mask) -> None:
        kept = ((each, ~mask.flat[each.pes]) for each in self.patches)
        self.patches = [
            each if stays.all() else Patch(each.pes[stays], each.address, each.data[stays])
            for each, stays in kept
            if stays.any()
        ]

    def route(
        self,
        color: int,
        rx: Directions,
        tx: Directions,
        where: Where = None,
        *,
        swap_ns: bool = False,
        swap_ew: bool = False,
        pop: Pop = Pop.NEVER,
        teardown: bool = False,
    ) -> None:
        """Have those PEs take `color` from `rx` and pass it to `tx`."""
        flags = {"swap_ns": bool(swap_ns), "swap_ew": bool(swap_ew), "teardown": bool(teardown)}
        given = _masks(rx=rx, tx=tx) | flags | {"pop": pop}
        self._set(self.check_color(color), settings.route_words(self.arch, given), where)

    def switch(
        self,
        color: int,
        where: Where = None,
        *,
        rx1: Directions = (),
        tx1: Directions = (),
        rx2: Directions = (),
        tx2: Directions = (),
        rx3: Directions = (),
        tx3: Directions = (),
        ring: bool = False,
        position: int = 0,
    ) -> None:
        """Give `color` switch positions 1 to 3, each of which changes the route of the last."""
        sides = _masks(rx1=rx1, tx1=tx1, rx2=rx2, tx2=tx2, rx3=rx3, tx3=tx3)
        given = sides | {"ring": bool(ring), "position": position}
        self._set(self.check_color(color), settings.switch_words(self.arch, given), where)

    def filter(
        self, number: int, color: int, where: Where = None, *, kind: str = "counter", **options: int
    ) -> None:
        """Put filter `number` on `color`. The kinds and their options are those of `.filter`."""
        words = settings.filter_words(self.check_color(color), kind, options)
        self._set(settings.check_filter(self.arch, number), words, where)

    def inject(self, color: int, where: Where = None, *, high: bool) -> None:
        """Rank the ramp above or below the links that `color` receives from, in place of turns."""
        self.arch.require("ranking the ramp", Feature.INJECTION)
        if not INJECT_HIGH.count(self.arch):
            raise InputError(f"{self.arch.name} has no injection, which is for generation 2")
        (half, bit), mask = divmod(self.check_color(color), 16), self.select(where)
        for register, is_set in ((INJECT_HIGH, bool(high)), (INJECT_LOW, not high)):
            given = self._settings.get(address := register.at(half))
            words = 0 if given is None else np.maximum(given[mask], 0)
            self.set_register(address, words & ~(1 << bit) | is_set << bit, mask)

    def _set(self, index: int, words: settings.Words, where: Where) -> None:
        mask = self.select(where)
        for register, word in words.items():
            self.set_register(register.at(index), word, mask)

    def set_register(self, address: int, words: int | NDArray[np.integer[Any]], mask: Mask) -> None:
        """Load a register of those PEs with one word, or with one each in reading order."""
        refusals.check_registers(self.arch, {address: words})
        if address not in self._settings:
            self._settings[address] = np.full(mask.shape, UNSET, np.int32)
        self._settings[address][mask] = words

    def stream_in(self, color: int, where: Where = None) -> None:
        """Let the host send `color` to those PEs. Unless it has a route, it goes ramp to ramp."""
        self._streams_in[self.select(where)] |= 1 << self.check_color(color)

    def stream_out(self, color: int, where: Where = None) -> None:
        """Give the host what those PEs' routers deliver on `color`, routed as for `stream_in`."""
        self._streams_out[self.select(where)] |= 1 << self.check_color(color)

    def check(self) -> list[str]:
        """Warnings. None is an error, since a route may be unused or rewritten."""
        routing, known = self.routing(), register_map(self.arch)
        warnings = [
            f"the image on {describe(mask)} sets {min(unknown):#06x}, which is no register of "
            f"{self.arch.name}: was it assembled for another arch?"
            for index, image in enumerate(self.images)
            if (unknown := register_writes(image).keys() - known.keys())
            and (mask := self.image_index == index).any()
        ]
        to_host = {color: self.streams_out(color) for color in routing.colors}
        warnings += route_warnings(routing, has_image=self.image_index != NO_IMAGE, to_host=to_host)
        return warnings

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the program, with its symbols and source lines."""
        contents = program_file.Contents(
            self.arch,
            self.images,
            self.image_index,
            self._settings,
            self._streams_in,
            self._streams_out,
            self.patches,
        )
        write_atomically(path, program_file.encode(contents))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Program":
        """Read what `save` wrote."""
        contents = program_file.read(Path(path))
        height, width = contents.image_index.shape
        program = cls(width, height, contents.arch)
        program.images, program.image_index = contents.images, contents.image_index
        for number, image in enumerate(program.images):
            program._numbers.setdefault(image.data, []).append(number)
        program._settings, program.patches = contents.settings, contents.patches
        program._streams_in, program._streams_out = contents.streams_in, contents.streams_out
        return program

    def select(self, where: Where) -> Mask:
        """`where` as a mask over this mesh."""
        return select(where, self.width, self.height)

    def check_color(self, color: int) -> int:
        """Refuse a color that is not a program's."""
        arch = self.arch
        if isinstance(color, int | np.integer) and 0 <= color < arch.program_colors:
            return int(color)
        problem = "belongs to the host" if color in range(arch.colors) else "does not exist"
        raise InputError(
            f"color {color} {problem}: programs for {arch.name} "
            f"have colors 0 to {arch.program_colors - 1}"
        )

    def streams_in(self, color: int) -> Mask:
        return (self._streams_in >> color & 1).astype(bool)

    def streams_out(self, color: int) -> Mask:
        return (self._streams_out >> color & 1).astype(bool)

    def source(self, x: int, y: int, pc: int) -> SourceLine | None:
        """The line from which a PE's instruction came."""
        index = int(self.image_index[y, x])
        return None if index == NO_IMAGE else self.images[index].lines.get(pc)

    def per_pe(self, per_image: Iterable[int], default: int = 0) -> NDArray[np.int32]:
        """Spread one number for each of `images` over the mesh. PEs with none get `default`."""
        return np.array([*per_image, default], np.int32)[self.image_index]

    def routing(self) -> Routing:
        """Where each color can go, as the program is loaded."""
        return Routing(self.arch, self.image_index.shape, dict(self.registers()))

    def registers(self) -> Iterator[tuple[int, Halfwords]]:
        """The address of each register that loading sets, with its value on every PE."""
        writes = [
            {CODE_END.address: image.code_end, STACK_LIMIT.address: image.size}
            | register_writes(image)
            for image in self.images
        ]
        defaults = dict(self._stream_registers())
        for address in sorted(set(defaults).union(self._settings, *writes)):
            values = defaults[address] if address in defaults else self.at_reset(address)
            from_images = self.per_pe((each.get(address, UNSET) for each in writes), UNSET)
            for layer in (from_images, self._settings.get(address)):
                if layer is not None:
                    values = np.where(layer == UNSET, values, layer).astype(np.uint16)
            yield address, values

    def at_reset(self, address: int) -> Halfwords:
        """What a register that can be written holds on every PE, before it is loaded."""
        register, index = register_map(self.arch).get(address, (None, 0))
        shape = self.image_index.shape
        if register is RANDOM:  # its low half comes from x, and its high half from y
            seed = RANDOM_SEED >> 16 * index & 0xFFFF
            return np.asarray(np.indices(shape)[1 - index] ^ seed, np.uint16)
        words = {SWITCHES: SWITCH_AT_RESET, ROUTES: reset_route(self.arch, index)}
        return np.full(shape, words.get(register, 0) if register else 0, np.uint16)

    def _stream_registers(self) -> Iterator[tuple[int, Halfwords]]:
        for half in range(STREAM_OUT.count(self.arch)):
            yield STREAM_OUT.at(half), (self._streams_out >> 16 * half).astype(np.uint16)
        streams = self._streams_in | self._streams_out
        streamed = int(np.bitwise_or.reduce(streams, axis=None))
        for color in range(self.arch.program_colors):
            if streamed >> color & 1:
                words = (streams >> color & 1) * route_word([RAMP], [RAMP])
                yield ROUTES.at(color), words.astype(np.uint16)


def _masks(**sides: Directions) -> dict[str, int]:
    masks = {}
    for name, given in sides.items():
        several = list(given) if isinstance(given, Iterable) else [given]
        if not all(isinstance(each, Direction) for each in several):
            raise InputError(f"{name} must be a Direction or several, such as WEST, not {given!r}")
        masks[name] = direction_mask(several)
    return masks
