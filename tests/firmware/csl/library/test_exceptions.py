"""Unmasked floating-point exceptions halt the PE. SoftFloat's flags say which should."""

import itertools

import numpy as np
import pytest
import softfloatpy as sf

from tests.firmware.csl.support import check, compile_pe, run
from waferlab.cosim import Faulted

PRELUDE = """const exceptions = @import_module("<tile_config>").exceptions;
const math = @import_module("<math>");
var zero: f32 = 0.0; var three: f32 = 3.0; var large: f16 = 60000.0; var small: f16 = 0.0001;"""


def test_the_manuals_example_halts_at_its_line():
    source = f"""{PRELUDE}
    fn fp_div_by_0() f32 {{
      exceptions.set_exception_mask(exceptions.FP_DIV_BY_0);
      var x: f32 = 42.0;
      var y: f32 = 0.0;
      return x / y;
    }}"""
    with pytest.raises(Faulted, match=r"pe\.csl:8: return x / y;"):
        check("_ = fp_div_by_0();", source, backend="tiled")


RAISING = {
    "FP_DIV_BY_0": "three / zero",
    "FP_INVALID": "math.sqrt(-three)",
    "FP_OVERFLOW": "large + large",
    "FP_UNDERFLOW": "small * small",
    "FP_INEXACT": "1.0 / three",
}


@pytest.mark.parametrize("name", RAISING)
def test_only_what_is_unmasked_halts(name):
    # The work is compiled before the mask is first seen, and another import masks it all again.
    source = f"""{PRELUDE} fn work() void {{ _ = {RAISING[name]}; }}
    const again = @import_module("<tile_config>").exceptions;"""
    others = " & ".join(
        f"exceptions.{each}" for each in RAISING if each not in (name, "FP_INEXACT")
    )
    unmask = f"exceptions.set_exception_mask(exceptions.{name});"
    check(f"work(); {unmask} again.set_exception_mask({others}); work();", source)
    with pytest.raises(Faulted, match="BREAKPOINT"):
        check("work();", f"{source} comptime {{ {unmask} }}")


def test_which_exceptions_each_operation_raises():
    corners = [0, 1, 3, 0x800000, 0x33800000, 0x3F800000, 0x3F800001, 0x40400000, 0x41100000]
    corners += [0xBF800000, 0x7F7FFFFF, 0x7F800000, 0x7F800001, 0x7FC00000]
    pairs = np.array(list(itertools.product(corners, repeat=2)), np.uint32)
    source = f"""{PRELUDE}
    export var pairs: [{len(pairs)}, 2]f32;
    export var masks: [{len(pairs)}, 5]u16;
    const Operation = exceptions.Operation;
    fn main() void {{
      for (@range(u16, {len(pairs)})) |at| {{
        const a = pairs[at, 0];
        const b = pairs[at, 1];
        for ([5]f32{{ a + b, a - b, a * b, a / b, @tile_sqrt(a) }}) |result, number| {{
          const other = if (number == 4) a else b;
          const operation = @bitcast(Operation, @as(u16, number));
          masks[at, number] = exceptions.raised(operation, a, other, result, 1.17549436e-38);
        }}
      }}
      done();
    }}"""
    flags = sf.ExceptionFlag
    bits = {flags.UNDERFLOW: 8, flags.OVERFLOW: 16, flags.INEXACT: 32, flags.INVALID: 64}
    bits[flags.INFINITE] = 128

    def expected(function, *words):
        sf.set_exception_flags(0)
        function(*(sf.Float32.from_bytes(int(each).to_bytes(4)) for each in words))
        return 0xFFFF - sum(bit for flag, bit in bits.items() if sf.get_exception_flags() & flag)

    binary = (sf.f32_add, sf.f32_sub, sf.f32_mul, sf.f32_div)
    wanted = [
        [*(expected(each, a, b) for each in binary), expected(sf.f32_sqrt, a)] for a, b in pairs
    ]
    got = run(source, {"masks": np.uint16}, {"pairs": pairs.reshape(1, 1, -1)})["masks"]
    assert got.reshape(-1, 5).tolist() == wanted


def test_a_tensor_operation_says_that_it_raises_none():
    source = f"""{PRELUDE} var row: [4]f32;
    const all = @get_dsd(mem1d_dsd, .{{ .base_address = &row, .extent = 4 }});
    fn main() void {{ @fmovs(all, 1.0);
      @fmuls(all, all, three);
    }}"""
    assert compile_pe(source).warnings == []
    unmask = "comptime { exceptions.set_exception_mask(exceptions.FP_OVERFLOW); }"
    (warning,) = compile_pe(source + unmask).warnings
    assert "pe.csl:6:1: warning: @fmuls raises no exception here" in warning
