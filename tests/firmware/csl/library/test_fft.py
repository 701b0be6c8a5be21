import numpy as np
import pytest

from tests.firmware.csl.support import compile_files
from tests.support.marks import slow
from waferlab.cosim import Device
from waferlab.firmware import InputError
from waferlab.firmware.wse.arch import TINY, WSE2, WSE3

NORMS = ("backward", "ortho", "forward")


def program(size, pes, kind, arch=WSE2):
    layout = f"""
        const P = {pes};
        const host = @import_module("<memcpy/get_params>", .{{ .width = P, .height = P }});
        const fft = @import_module("<kernels/fft/fft3d_layout>", .{{ .width = P, .memcpy = host }});
        layout {{ @set_rectangle(P, P); fft.FFT_kernel(P, {size}, {kind}); }}"""
    return compile_files({"layout.csl": layout}, arch=arch).program


def transformed(device, pes, cube, function, *arguments, timed=True):
    """The cube is [y, x, z, part], and a PE holds [z, y, x, part]."""
    size, side = len(cube), len(cube) // pes
    turns = 2 * np.pi * np.arange(size // 2) / size
    device.write("twiddles", np.ravel([np.cos(turns), np.sin(turns)], "F").astype(cube.dtype))
    shared = cube.reshape(pes, side, pes, side, size, 2).transpose(0, 2, 4, 1, 3, 5)
    device.write("data", shared.reshape(pes, pes, -1))
    device.write("export.", np.int32(arguments))
    cycles = device.launch(f"export.{function}")
    assert not timed or cycles - 100 < device.read("elapsed", np.uint32).max() < cycles
    got = device.read("data", cube.dtype).reshape(shared.shape).transpose(0, 3, 1, 4, 2, 5)
    return got.reshape(cube.shape) @ [1, 1j]


def relative_error(got, cube, inverse, norm):
    exact = (np.fft.ifftn if inverse else np.fft.fftn)(cube @ [1, 1j], norm=NORMS[norm])
    return np.linalg.norm(got - exact) / np.linalg.norm(exact)


@pytest.mark.parametrize(
    ("size", "pes", "kind", "arch"),
    [(8, 2, "f32", WSE2), slow(8, 4, "f16", WSE3), slow(4, 4, "f32", WSE3), (2, 1, "f16", WSE2)],
)
def test_the_transform_is_numpys(size, pes, kind, arch):
    dtype = {"f32": np.float32, "f16": np.float16}[kind]
    cube = np.random.default_rng(4).standard_normal((size, size, size, 2)).astype(dtype)
    with Device(program(size, pes, kind, arch), backend="tiled") as device:
        for inverse, norm in ((0, 0), (1, 1)):
            got = transformed(device, pes, cube, "csfftExecC2C", norm, inverse)
            assert relative_error(got, cube, inverse, norm) < 3 * np.finfo(dtype).eps


def test_a_tile_with_no_loops_transposes_on_its_core():
    cube = np.random.default_rng(6).standard_normal((4, 4, 4, 2), np.float32)
    with Device(program(4, 2, "f32", TINY), backend="model") as device:
        got = transformed(device, 2, cube, "csfftExecC2C", 0, 0, timed=False)
    assert relative_error(got, cube, 0, 0) < 3 * np.finfo(np.float32).eps


def test_each_norm_of_real_data():
    cube = np.float32(np.random.default_rng(5).standard_normal((4, 4, 4, 2)) * [1, 0])
    with Device(program(4, 1, "f32"), backend="tiled") as device:
        for inverse, function in enumerate(("csfftExecR2C", "csfftExecC2R")):
            for norm in range(len(NORMS)):
                got = transformed(device, 1, cube, function, norm)
                assert relative_error(got, cube, inverse, norm) < 3 * np.finfo(np.float32).eps


@pytest.mark.parametrize(
    ("size", "pes", "kind", "message"),
    [(6, 2, "f32", "power of two"), (8, 3, "f32", "multiple"), (4, 2, "i16", "must be f32")],
)
def test_what_cannot_be_transformed_is_refused(size, pes, kind, message):
    with pytest.raises(InputError, match=message):
        program(size, pes, kind)
