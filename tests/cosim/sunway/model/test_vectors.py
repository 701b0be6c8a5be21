"""Vector instructions against numpy, which guards against a misreading that the RTL shares."""

import numpy as np
import pytest

from waferlab.cosim.sunway.model.chip import Chip
from waferlab.cosim.sunway.model.code import decode
from waferlab.cosim.sunway.model.schedule import FreeCore
from waferlab.firmware.sunway.arch import SMALL
from waferlab.firmware.sunway.cores import ISA
from waferlab.firmware.sunway.floorplan import Core, Floorplan

A, B, D = np.array([[-7, 100, 3, -128], [2, 90, -5, -1], [10, 20, 30, 40]])
INTEGER = {
    "vsub.vv": A - B,
    "vmax.vv": np.maximum(A, B),
    "vsadd.vv": (A + B).clip(-128, 127),
    "vdiv.vv": np.trunc(A / B),
    "vrem.vv": np.fmod(A, B),
    "vmulh.vv": A * B >> 8,
    "vmulhsu.vv": A * (B % 256) >> 8,
    "vmadd.vv": B * D + A,
    "vnmsac.vv": D - A * B,
    "vsra.vv": A >> B % 8,
    "vredsum.vs": [B[0] + A.sum(), *D[1:]],
    "vrgather.vv": [A[2], 0, 0, 0],
    "vslide1down.vx": [*A[1:], 0],
}
FLOATING = {
    "vfrdiv.vf": 0 / A,
    "vfdiv.vv": A / B,
    "vfmadd.vv": B * D + A,
    "vfnmadd.vv": -B * D - A,
    "vfnmsub.vv": A - B * D,
    "vfmsac.vv": A * B - D,
    "vfnmacc.vv": -A * B - D,
    "vfsgnjn.vv": np.copysign(A, -B),
    "vfredmin.vs": [A.min(), *D[1:]],
}


def result(name, dtype, result_dtype=None):
    core = Chip(Floorplan(SMALL, 1, 1), FreeCore).cores[Core(0, 0)]
    result_dtype = result_dtype or dtype
    for number, values in enumerate((A.astype(dtype), B.astype(dtype), D.astype(result_dtype)), 1):
        core.v[number] = int.from_bytes(values.tobytes(), "little")
    vtype = np.dtype(dtype).itemsize.bit_length() - 1 << 3
    for word in (
        ISA["vsetivli"].encode(rd=0, imm=4, vtype=vtype),
        ISA[name].encode(vs2=1, vs1=2, vd=3, rs1=0, fs1=0),
    ):
        decode(word, core.role).act(core, core.x, 0)
    return np.frombuffer(core.v[3].to_bytes(32, "little"), result_dtype)[:4].tolist()


@pytest.mark.parametrize("name", INTEGER)
def test_integers(name):
    assert result(name, np.int8) == np.array(INTEGER[name], int).astype(np.int8).tolist()


@pytest.mark.parametrize("name", FLOATING)
def test_floats(name):
    assert result(name, np.float64) == list(FLOATING[name])


def test_widening():
    assert result("vwmaccsu.vv", np.int8, np.int16) == list(D + B * (A % 256))
    assert result("vwmulsu.vv", np.int8, np.int16) == list(A * (B % 256))
    assert result("vfwnmsac.vv", np.float32, np.float64) == list(D - A * B)
    assert result("vfwcvt.f.x.v", np.int32, np.float64) == list(A)
