"""Gives each PE of a region its part of the data of `set_symbol_all`."""

from collections.abc import Iterator

import numpy as np

from waferlab.firmware.csl import syntax
from waferlab.firmware.csl.sdklayout.region import CodeRegion
from waferlab.firmware.diagnostics import suggestion
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import describe
from waferlab.firmware.wse.program import Program


def set_symbols(program: Program, region: CodeRegion, file: syntax.File) -> Iterator[str]:
    """Yields warnings."""
    for name, blocks in region.symbols.items():
        declaration = file.declarations.get(name)
        # The compiler may have built the value of anything else into the code.
        if declaration and getattr(declaration, "kind", "fn") != "var":
            raise InputError(f"set_symbol_all needs a var, and {name} of {file.name} is not one")
        index, length = program.image_index[region.rect.slices], blocks.shape[-1]
        for number in np.unique(index).tolist():
            image, here = program.images[number], index == number
            where = f"on {describe(here)} of {region.name}"
            if not (symbol := image.symbols.get(name)) or symbol.address < image.code_end:
                hint = suggestion(name, image.symbols) or ": declare it with `export var`"
                raise InputError(f"there is no variable {name} {where}{hint}")
            sizes = f"{name} holds {symbol.size:,} bytes {where}, and is given {length:,}"
            if length > symbol.size:
                raise InputError(sizes)
            if length < symbol.size:
                yield sizes
            mask = program.select(region.rect) & (program.image_index == number)
            program.patch(symbol.address, blocks[here], mask)
