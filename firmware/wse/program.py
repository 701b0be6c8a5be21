"""A program for a whole mesh: what each PE runs, and how the colors are routed."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from waferlab.firmware.errors import InputError
from waferlab.firmware.files import write_atomically
from waferlab.firmware.riscv.image import Image, SourceLine
from waferlab.firmware.wse import program_file
from waferlab.firmware.wse.arch import MAX_MESH_SIDE, WSE2, Arch
from waferlab.firmware.wse.assembly import register_writes
from waferlab.firmware.wse.fabric import RAMP, SWITCH_AT_RESET, Direction, route_word
from waferlab.firmware.wse.regions import Mask, Rect, Where, select
from waferlab.firmware.wse.registers import (
    CODE_END,
    ROUTES,
    STACK_LIMIT,
    STREAM_OUT,
    SWITCH_TX,
    SWITCHES,
)
from waferlab.firmware.wse.route_check import RouteWords, route_warnings

__all__ = ["Program", "Rect"]

NO_IMAGE = -1


class Program:
    """Images and routes for a mesh of `width` x `height` PEs.

    `where` is a `Rect` or a boolean mask of shape (height, width), and by default every PE.
    A later call overrides an earlier one where they overlap. A PE with no image only routes.
    """

    def __init__(self, width: int, height: int, arch: Arch = WSE2) -> None:
        for name, side in (("width", width), ("height", height)):
            if not isinstance(side, int | np.integer) or not 1 <= side <= MAX_MESH_SIDE:
                raise InputError(f"{name} must be 1 to {MAX_MESH_SIDE}, not {side!r}")
        self.width, self.height, self.arch = int(width), int(height), arch
        self.images: list[Image] = []
        self.image_index = np.full((height, width), NO_IMAGE, np.int32)
        self._routes: dict[int, RouteWords] = {}
        # A bit for each color.
        self._streams_in = np.zeros((height, width), np.uint32)
        self._streams_out = np.zeros((height, width), np.uint32)

    def place(self, image: Image, where: Where = None) -> None:
        """Have those PEs run `image`."""
        mask = self.select(where)
        excess = image.size - self.arch.sram_bytes
        if excess > 0:
            raise InputError(
                f"the image takes {image.size:,} bytes, {excess:,} more than "
                f"a PE's {self.arch.sram_bytes:,}"
            )
        if image not in self.images:
            self.images.append(image)
        self.image_index[mask] = self.images.index(image)

    def route(
        self,
        color: int,
        rx: Direction | Iterable[Direction],
        tx: Direction | Iterable[Direction],
        where: Where = None,
    ) -> None:
        """Have those PEs take `color` from `rx` and pass it to `tx`, whatever their images say."""
        color, mask = self.check_color(color), self.select(where)
        word = route_word(_directions("rx", rx), _directions("tx", tx))
        self._routes.setdefault(color, np.zeros(mask.shape, np.uint16))[mask] = word

    def stream_in(self, color: int, where: Where = None) -> None:
        """Let the host send `color` to those PEs. Unless it has a route, it goes ramp to ramp."""
        self._streams_in[self.select(where)] |= 1 << self.check_color(color)

    def stream_out(self, color: int, where: Where = None) -> None:
        """Give the host what those PEs' routers deliver on `color`, routed as for `stream_in`."""
        self._streams_out[self.select(where)] |= 1 << self.check_color(color)

    def check(self) -> list[str]:
        """Warnings about routes. None is an error, since a route may be unused or rewritten."""
        has_image = self.image_index != NO_IMAGE
        return [
            f"color {color} {warning}"
            for color, routes in self.routes().items()
            for warning in route_warnings(
                routes, has_image=has_image, to_host=self.streams_out(color)
            )
        ]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the program, with its symbols and source lines."""
        contents = program_file.Contents(
            self.arch,
            self.images,
            self.image_index,
            self._routes,
            self._streams_in,
            self._streams_out,
        )
        write_atomically(path, program_file.encode(contents))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Program":
        """Read what `save` wrote."""
        contents = program_file.read(Path(path))
        height, width = contents.image_index.shape
        program = cls(width, height, contents.arch)
        program.images, program.image_index = contents.images, contents.image_index
        program._routes = contents.routes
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

    def routes(self) -> dict[int, RouteWords]:
        """Each routed color's route words, from `route`, else the images, else the streams."""
        writes = [register_writes(image) for image in self.images]
        streams = self._streams_in | self._streams_out
        streamed = int(np.bitwise_or.reduce(streams, axis=None))
        found = {}
        for color in range(self.arch.program_colors):
            from_images = [each.get(ROUTES.at(color), 0) for each in writes]
            if any(from_images) or color in self._routes or streamed >> color & 1:
                words = (streams >> color & 1) * route_word([RAMP], [RAMP])
                for layer in (self.per_pe(from_images), self._routes.get(color, 0)):
                    words = np.where(layer != 0, layer, words)
                found[color] = words.astype(np.uint16)
        return found

    def registers(self) -> Iterator[tuple[int, NDArray[np.uint16]]]:
        """The address of each register that loading sets, with its value on every PE."""
        writes = [
            {CODE_END.address: image.code_end, STACK_LIMIT.address: image.size}
            | register_writes(image)
            for image in self.images
        ]
        routes = {ROUTES.at(color): words for color, words in self.routes().items()}
        for address in sorted(set().union(*writes) - set(routes)):
            reset = SWITCH_AT_RESET if SWITCHES.address <= address < SWITCH_TX.address else 0
            values = self.per_pe((each.get(address, reset) for each in writes), reset)
            yield address, values.astype(np.uint16)
        for half in range(STREAM_OUT.count(self.arch)):
            yield STREAM_OUT.at(half), (self._streams_out >> 16 * half).astype(np.uint16)
        yield from routes.items()


def _directions(name: str, given: Direction | Iterable[Direction]) -> list[Direction]:
    several = list(given) if isinstance(given, Iterable) else [given]
    if not all(isinstance(each, Direction) for each in several):
        raise InputError(f"{name} must be a Direction or several, such as WEST, not {given!r}")
    return several
