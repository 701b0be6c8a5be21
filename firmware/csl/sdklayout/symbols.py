"""Puts the data of `set_symbol_all` in the images of a region's PEs."""

from dataclasses import replace

import numpy as np

from waferlab.firmware.csl import syntax
from waferlab.firmware.csl.sdklayout.region import CodeRegion
from waferlab.firmware.errors import InputError
from waferlab.firmware.riscv.diagnostics import suggestion
from waferlab.firmware.riscv.image import Image
from waferlab.firmware.wse.program import NO_IMAGE, Program


def set_symbols(program: Program, region: CodeRegion, file: syntax.File) -> None:
    if not region.symbols:
        return
    for name in region.symbols:
        declaration = file.declarations.get(name)
        # The compiler may have built the value of anything else into the code.
        if declaration and getattr(declaration, "kind", "fn") != "var":
            raise InputError(f"set_symbol_all needs a var, and {name} of {file.name} is not one")
    old = program.image_index[region.rect.slices]
    images = [
        _with_data(program.images[old[y, x]], region, x, y) for y, x in np.ndindex(*old.shape)
    ]
    index = np.full(program.image_index.shape, NO_IMAGE, np.int32)
    index[region.rect.slices] = np.arange(len(images)).reshape(old.shape)
    program.place_each(images, index)


def _with_data(image: Image, region: CodeRegion, x: int, y: int) -> Image:
    memory = bytearray(image.data)
    for name, blocks in region.symbols.items():
        symbol, data = image.symbols.get(name), blocks[y, x].tobytes()
        if not symbol or symbol.address < image.code_end:
            hint = suggestion(name, image.symbols) or ": declare it with `export var`"
            raise InputError(f"PE ({x}, {y}) of {region.name} has no variable {name}{hint}")
        if len(data) > symbol.size:
            raise InputError(
                f"{name} holds {symbol.size:,} bytes on PE ({x}, {y}) of {region.name}, "
                f"and set_symbol_all gives it {len(data):,}"
            )
        memory = memory.ljust(symbol.address, b"\0")
        memory[symbol.address : symbol.address + len(data)] = data
    return replace(image, data=bytes(memory))
