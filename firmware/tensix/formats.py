"""The formats of data, as hosts and kernels name them."""

import enum

from waferlab.firmware.tensix.commands import TILE_ROWS, TILE_SIDE


class DataFormat(enum.IntEnum):
    """The names and the numbers are those of Metalium's `DataFormat`."""

    Float32 = 0
    Float16_b = 5
    Bfp8_b = 6
    Int32 = 8
    UInt16 = 9
    UInt32 = 24
    UInt8 = 30

    @property
    def element_bytes(self) -> int:
        """Without BFP8's exponents."""
        return {"Float16_b": 2, "UInt16": 2, "Bfp8_b": 1, "UInt8": 1}.get(self.name, 4)

    @property
    def tile_bytes(self) -> int:
        exponents = TILE_ROWS if self is DataFormat.Bfp8_b else 0
        return TILE_SIDE**2 * self.element_bytes + exponents
