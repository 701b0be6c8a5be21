"""Each tensor builtin in each of its forms, against numpy. The operands make every result exact."""

import ml_dtypes
import numpy as np
import pytest

from tests.firmware.csl.support import compile_pe, run
from waferlab.firmware.riscv.disassembler import disassemble_word
from waferlab.firmware.wse.arch import WSE2, WSE3
from waferlab.firmware.wse.instructions import instruction_set
from waferlab.firmware.wse.operations import tensor_operations

DTYPES = {"h": np.float16, "s": np.float32, "i": np.int16, "w": np.int32}
CSL_TYPES = {"h": "@fp16()", "s": "f32", "i": "i16", "w": "i32"}
FIRST, SECOND, FACTOR = [12, -6, 5, 40], [1, 4, 2, 8], 3

# The types of the destination and of each source, and what it computes.
BUILTINS = {
    "mov16": ("ii", lambda b: b),
    "mov32": ("ww", lambda b: b),
    "fh2s": ("sh", lambda b: b),
    "fs2h": ("hs", lambda b: b),
    "faddhs": ("ssh", np.add),
    "fmachs": ("sshh", lambda a, b, c: a + b * c),
    "add16": ("iii", np.add),
    "addc16": ("iii", np.add),
    "sub16": ("iii", np.subtract),
    "and16": ("iii", np.bitwise_and),
    "or16": ("iii", np.bitwise_or),
    "xor16": ("iii", np.bitwise_xor),
    "sll16": ("iii", np.left_shift),
    "sar16": ("iii", np.right_shift),
    "slr16": ("iii", lambda a, b: a % 65536 >> b),
    "clz": ("ii", lambda b: 15 - np.log2(b)),
    "ctz": ("ii", np.log2),
    "popcnt": ("ii", np.bitwise_count),
    "mac8": ("wwww", lambda a, b, c: a + b * c),
    "fexp2s": ("ss", np.exp2),
    "flog2s": ("ss", np.log2),
    "frcps": ("ss", lambda b: 1 / b),
    "frsqrts": ("ss", lambda b: b**-0.5),
}
for f in "hs":
    BUILTINS |= {
        f"fmov{f}": (f * 2, lambda b: b),
        f"fadd{f}": (f * 3, np.add),
        f"fsub{f}": (f * 3, np.subtract),
        f"fmul{f}": (f * 3, np.multiply),
        f"fmax{f}": (f * 3, np.maximum),
        f"fmac{f}": (f * 4, lambda a, b, c: a + b * c),
        f"fneg{f}": (f * 2, np.negative),
        f"fabs{f}": (f * 2, np.abs),
        f"fnorm{f}": (f * 2, lambda b: 2 * np.frexp(b)[0]),
        f"fscale{f}": (f"{f}{f}i", lambda a, b: a * 2.0**b),
        f"xp162f{f}": (f"{f}i", lambda b: b),
        f"f{f}2xp16": (f"i{f}", lambda b: b),
    }


def forms(name):
    """Each operand is a list, for a DSD, or else a number."""
    sources = len(BUILTINS[name][0]) - 1
    if sources == 3:
        return [(FIRST, SECOND, FACTOR), (7, SECOND, FACTOR)]
    first = [12, 6, 5, 40] if name == "addc16" else FIRST  # so that nothing carries
    if sources == 2:
        return [(first, SECOND), (first, 2), *[(7, SECOND)] * (name != "faddhs")]
    return [(SECOND,), (4,)]


def vector(name, kind, values):
    return (
        f"var {name}_values = [4]{CSL_TYPES[kind]}{{{', '.join(map(str, values))}}};"
        f"const {name} = @get_dsd(mem1d_dsd, .{{.base_address = &{name}_values, .extent = 4}});"
    )


@pytest.mark.parametrize(("arch", "bf16"), [(WSE2, False), (WSE3, True)], ids=["wse2", "wse3-bf16"])
def test_every_operation(arch, bf16):
    dtypes = DTYPES | ({"h": ml_dtypes.bfloat16} if bf16 else {})
    declarations, statements, expected, results = [], [], {}, {}
    names = [each.name for each in tensor_operations(arch) if not each.discards_data]
    for name in ["fmovh", "fmovs", *names]:
        kinds, compute = BUILTINS[name]
        for number, operands in enumerate(forms(name)):
            arguments = [dest := f"{name}_{number}"]
            declarations.append(vector(dest, kinds[0], [0] * 4))
            for at, (kind, operand) in enumerate(zip(kinds[1:], operands, strict=True)):
                is_vector = isinstance(operand, list)
                arguments.append(f"{dest}_{at}" if is_vector else str(operand))
                declarations += [vector(arguments[-1], kind, operand)] if is_vector else []
            statements.append(f"@{name}({', '.join(arguments)});")
            expected[f"{dest}_values"] = np.broadcast_to(compute(*map(np.array, operands)), 4)
            results[f"{dest}_values"] = dtypes[kinds[0]]
    source = "\n".join([*declarations, "fn main() void {", *statements, "done(); }"])
    as_bytes = dict.fromkeys(results, np.uint8)
    for name, data in run(source, as_bytes, arch=arch, bf16=bf16, backend="tiled").items():
        values = data.view(results[name])
        bound = 2**-17 if name.startswith("frsqrts") else 0  # the one that is not exact
        np.testing.assert_allclose(values.astype(float), expected[name], bound, err_msg=name)


def test_the_scalar_of_a_mixed_sum_is_the_half():
    source = vector("v", "s", FIRST) + "fn main() void { @faddhs(v, @as(f16, 0.5), v); done(); }"
    assert list(run(source, {"v_values": np.float32})["v_values"]) == [12.5, -5.5, 5.5, 40.5]


def test_a_builtin_is_one_tensor_instruction_after_its_dsrs():
    source = vector("x", "s", FIRST) + vector("y", "s", SECOND)
    (image,) = compile_pe(source + "fn main() void { @fmacs(y, y, x, 2.0); }").program.images
    words = np.frombuffer(image.data[: image.code_end], "<u4")
    text = [disassemble_word(int(word), 0, instruction_set(WSE2)) for word in words]
    ours = [each.split(",")[0].split() for each in text if "." in each.split()[0]]
    assert ours == [["dsr.mem", "va0"], ["dsr.mem", "vb0"], ["t.fmacs", "va0"], ["task.end"]]
