"""Runs a compute kernel alone, on buffers that the host fills and reads."""

from pathlib import Path

import numpy as np

from waferlab.cosim.tensix.backend import Memory
from waferlab.cosim.tensix.device import Device
from waferlab.firmware.tensix.arch import SMALL
from waferlab.firmware.tensix.encodings import decode, encode, tilize, untilize
from waferlab.firmware.tensix.formats import DataFormat
from waferlab.firmware.tensix.program import (
    CircularBuffer,
    ComputeConfig,
    KernelSpec,
    PageFormat,
    Program,
    Role,
    Source,
)

BF16, FP32, BFP8 = DataFormat.Float16_b, DataFormat.Float32, DataFormat.Bfp8_b
INT32, UINT32, UINT16 = DataFormat.Int32, DataFormat.UInt32, DataFormat.UInt16
WORKER = (0, 0)

_HEADERS = (
    *("bcast", "eltwise_binary", "eltwise_unary/eltwise_unary", "matmul", "pack_untilize"),
    *("eltwise_unary/sfpu_split_includes", "reduce", "tilize", "transpose", "transpose_dest"),
    *("untilize", "xlogy", "eltwise_unary/rand"),
)


def kernel(body):
    includes = "".join(f'#include "api/compute/{name}.h"\n' for name in _HEADERS)
    return f"{includes}void kernel_main() {{\n{body}\n}}\n"


def rounded(values, format=BF16):
    return decode(encode(values, format), format).reshape(np.shape(values))


def program_of(text, buffers, arch=SMALL, defines=None, **config):
    """`buffers` gives each number's format and its tiles."""
    compute = KernelSpec(
        source=Source(Path("kernel.cpp"), text),
        role=Role.COMPUTE,
        workers=[WORKER],
        defines=defines or {},
        compute=ComputeConfig(**config),
    )
    circular = [
        CircularBuffer(
            workers=[WORKER],
            size=tiles * format.tile_bytes,
            formats={number: PageFormat(format, format.tile_bytes)},
        )
        for number, (format, tiles) in buffers.items()
    ]
    return Program(arch, 1, 1, [compute], circular)


def run(text, inputs, outputs, device=None, **config):
    """Inputs are formats and tiles, and outputs formats and counts. Gives each output's tiles."""
    sizes = {number: (format, len(tiles)) for number, (format, tiles) in inputs.items()} | outputs
    program = program_of(text, sizes, **config)
    addresses = dict(zip(sizes, program.buffer_addresses(), strict=True))
    l1, results = Memory("l1", WORKER), {}
    with Device(program.floorplan, **(device or {"backend": "model"})) as chip:
        for number, (format, tiles) in inputs.items():
            chip.poke([l1], addresses[number], encode(faces(tiles), format))
        results["cycles"] = chip.launch(program)
        for number, (format, count) in outputs.items():
            values = decode(chip.peek(l1, addresses[number], count * format.tile_bytes), format)
            results[number] = tiles_of(values)
    return results


def faces(tiles):
    """The elements of some 32 x 32 tiles, in the order of L1."""
    return tilize(np.reshape(tiles, (-1, 32))).ravel()


def tiles_of(values):
    return untilize(np.ravel(values), np.size(values) // 32, 32).reshape(-1, 32, 32)
